"""SunSpec inverters and meters, alone or on the bus of a site, to try nodes on."""
