"""A node's physical side: load and frequency in, set-point out. Importing this needs no extra."""

from boltzgrid_node.devices.base import Device, Measurement, UnfitDeviceError
from boltzgrid_node.devices.simulated import SimulatedConfig, SimulatedDevice
from boltzgrid_node.devices.sunspec.config import SunSpecConfig, require_pymodbus

__all__ = ["Device", "Measurement", "SimulatedConfig", "SunSpecConfig", "UnfitDeviceError", "device_for"]


def device_for(config: SimulatedConfig | SunSpecConfig) -> Device:
    """The device, to be entered with `async with`."""
    if config.kind == "simulated":
        return SimulatedDevice(config)
    require_pymodbus()
    from boltzgrid_node.devices.sunspec.device import SunSpecDevice

    return SunSpecDevice(config)
