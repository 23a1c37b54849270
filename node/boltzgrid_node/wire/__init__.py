"""A message on its way: its codec, the filter, the topics, and the MQTT client."""
