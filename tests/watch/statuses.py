"""Statuses as nodes publish them. Without further keys, they have only the fields of the first release."""

from boltzgrid_node.standalone.status import Setup

TIE = {"tie": True, "rated_p_min": -5, "rated_p_max": 8, "p_min": -5, "p_max": 8}


def status(name, tick, state="running", unit="kW", **keys):
    """A unit rated 10, that makes the 4 that it should and has no load meter."""
    setup = {"algorithm": "bbdrd", "unit": unit, "tick_s": 0.02, "status_s": 1, "base_power": 10}
    setup |= {"rated_p_min": 0, "rated_p_max": 10, "cost": {"c2": 1}, "nominal_frequency_hz": None}
    reading = {"tick": tick, "uptime_s": tick, "missed_ticks": 0, "setpoint": 4, "output": 4, "load": None}
    reading |= {"fitness": -1, "p_min": 0, "p_max": 10, "tau": None, "frequency_hz": None, "secondary": 0}
    reading |= {"device_fault": None, "edges": {}}
    for key, value in keys.items():
        (setup if key in Setup.model_fields else reading)[key] = value
    head = {"v": 1, "name": name, "boot": "b", "state": state}
    return head if state == "lost" else head | {"setup": setup, "reading": reading}
