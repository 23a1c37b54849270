from collections import deque
from dataclasses import replace

import pytest

from boltzgrid import Scenario
from boltzgrid.field import write_field_deployment
from boltzgrid_node.devices.simulated import SimulatedConfig, SimulatedDevice
from boltzgrid_node.standalone.loading import load_node
from boltzgrid_node.standalone.station import Station


class SlowIsland(SimulatedDevice):
    """10 kW at 5% droop, with readings 1 s old, and 1 kW of load that no meter sees."""

    def __init__(self):
        self.now, self.readings = 0.0, deque(maxlen=10)
        config = SimulatedConfig(load_w=2000, load_steps=[(5, 4000)], lag_s=1)
        super().__init__(config, clock=lambda: self.now)

    def read(self):
        true = super().read()
        surplus = true.output - true.load - 1000
        self.readings.append(replace(true, frequency_hz=50 * (1 + 0.05 * surplus / 10_000)))
        return self.readings[0]


@pytest.mark.parametrize(("table", "end"), [("", 4), ("[secondary]\nfrequency_hz = 50\ndroop = 0.05\n", 5)])
def test_secondary_control_is_off_unless_asked_for_and_settles_on_a_slow_device(tmp_path, table, end):
    scenario = Scenario(
        unit="kW", tick_ms=100, generators=[{"name": "A", "p_max": 10, "load": 2, "cost": {"c2": 1}}]
    )
    path = write_field_deployment(scenario, tmp_path, open_loop=True).nodes["A"]
    without = load_node(path)
    path.write_text(path.read_text() + table)
    station = Station(load_node(path), device := SlowIsland(), tmp_path / "checkpoint")
    for _ in range(800):
        device.now += 0.1
        station.tick()
    assert station.setpoint == pytest.approx(end, abs=2e-3)

    switched_off = Station(without, device, tmp_path / "checkpoint")
    for _ in range(10):
        switched_off.tick()
    assert switched_off.setpoint == pytest.approx(4)
