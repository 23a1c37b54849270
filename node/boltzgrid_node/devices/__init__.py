"""A node's physical side: load and frequency in, set-point out. Importing this needs no extra."""

from boltzgrid_node.devices.base import Device, Measurement, UnfitDeviceError
from boltzgrid_node.devices.simulated import SimulatedConfig, SimulatedDevice
from boltzgrid_node.devices.sunspec.config import MeterConfig, SunSpecConfig, require_pymodbus

__all__ = [
    "Device",
    "Measurement",
    "MeterConfig",
    "SimulatedConfig",
    "SunSpecConfig",
    "UnfitDeviceError",
    "device_for",
]


def device_for(config: SimulatedConfig | SunSpecConfig | MeterConfig) -> Device:
    """The device, to be entered with `async with`."""
    if config.kind == "simulated":
        return SimulatedDevice(config)
    require_pymodbus()
    from boltzgrid_node.devices.sunspec.device import SunSpecDevice
    from boltzgrid_node.devices.sunspec.meter import MeterDevice

    return MeterDevice(config) if config.kind == "meter" else SunSpecDevice(config)
