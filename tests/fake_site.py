"""Standalone nodes joined by hand to a bus on a fake clock, so that minutes take a moment.

Its inverters take a command once a second, each at its own moment, and its meters refresh as slowly.
"""

import math
from random import Random

from boltzgrid import Scenario
from boltzgrid.field import write_field_deployment
from boltzgrid_node.devices import Measurement
from boltzgrid_node.standalone.loading import load_node
from boltzgrid_node.standalone.station import Station
from support import ROOT

TICK_S, PERIOD_TICKS, DEMAND = 0.05, 20, 14
WATTS_PER_HZ = 5000 / (0.05 * 60)


def site_scenario(tie=True, **values):
    values = {"events": [], "tick_ms": 1000 * TICK_S} | ({} if tie else {"generators.utility": None}) | values
    return Scenario.load(ROOT / "examples/site.toml", values)


class Unit:
    fault = "unplugged"

    def __init__(self, site, metered, phase):
        self.site, self.metered, self.phase = site, metered, phase
        self.load, self.power, self.target, self.wanted = 2000.0, 0.0, 0.0, None
        self.keeps_to, self.commanded_at, self.reading, self.plugged = (-5000, 5000), 0, Measurement(), True
        self.commands, self.fallback, self.only_capped = 0, 0.0, False

    def read(self):
        return self.reading if self.plugged else None

    def write(self, setpoint):
        self.wanted = setpoint if self.plugged else None

    def assumed_output(self):
        return self.target

    def tick(self):
        site = self.site
        due = (site.ticks + self.phase) % PERIOD_TICKS == 0
        if due and self.wanted is not None:
            self.target, self.wanted, self.commanded_at = self.wanted, None, site.ticks
            self.commands += 1
        if (site.ticks - self.commanded_at) * TICK_S > 10 and self.fallback is not None:
            self.target = self.fallback
        self.power += 0.6 * (min(max(self.target, self.keeps_to[0]), self.keeps_to[1]) - self.power)
        error_hz = -site.shortfall / (WATTS_PER_HZ * len(site.units)) if site.islanded else 0.0
        self.reading = Measurement(
            load=(self.load if due or not site.ticks else self.reading.load) if self.metered else None,
            frequency_hz=60 + (error_hz if site.islanded else site.grid_error_hz),
            output=self.power - WATTS_PER_HZ * error_hz,
            only_capped=self.only_capped,
            grid_forming=site.islanded,
        )


class TieMeter:
    fault = None

    def __init__(self, site):
        self.site, self.sign, self.reading = site, 1, None

    def read(self):
        return self.reading

    def write(self, setpoint):
        pass

    def tick(self):
        if self.site.ticks % PERIOD_TICKS == 0:
            self.reading = Measurement(output=0.0 if self.site.islanded else self.sign * self.site.shortfall)


class FakeSite:
    def __init__(self, folder, tie=True, metered=True, open_loop=False, **values):
        self.folder, self.scenario = folder, site_scenario(tie, **values)
        self.paths = write_field_deployment(self.scenario, folder, open_loop=open_loop).nodes
        self.islanded, self.grid_error_hz, self.ticks, chance = not tie and not open_loop, 0.0, 0, Random(1)
        self.units = {f"DG{n}": Unit(self, metered, chance.randrange(PERIOD_TICKS)) for n in range(1, 8)}
        self.devices = self.units | ({"utility": TieMeter(self)} if tie else {})
        self.stations = {}
        for name in self.devices:
            self.start(name)

    def start(self, name):
        self.stations[name] = Station(load_node(self.paths[name]), self.devices[name], self.folder / name)

    def reload(self, name, **changes):
        self.stations[name].reconfigure(self.stations[name].config.model_copy(update=changes))

    @property
    def shortfall(self):
        """In watts: what the tie carries, or else the droop."""
        return sum(unit.load - unit.power for unit in self.units.values())

    @property
    def powers(self):
        return {name: unit.power / 1000 for name, unit in self.units.items()}

    def reading(self, name):
        return self.stations[name].status(0, 0).reading

    def run(self, seconds):
        """The shortfall in each tick, in kW."""
        return [self._tick() for _ in range(math.ceil(seconds / TICK_S))]

    def _tick(self):
        for device in self.devices.values():
            device.tick()
        self.stations = {name: station for name, station in self.stations.items() if not station.has_left}
        sent = {name: station.tick() for name, station in self.stations.items()}
        for name, payloads in sent.items():
            for edge, payload in payloads.items():
                other = self.stations.get(self.stations[name].config.neighbours[edge])
                if other is not None and name in other.config.neighbours:
                    other.receive(other.config.neighbours.index(name), payload)
        self.ticks += 1
        return self.shortfall / 1000
