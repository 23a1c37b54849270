"""A SunSpec inverter with its meter, to try a node on."""
