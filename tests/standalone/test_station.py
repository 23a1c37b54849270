"""Standalone nodes joined by hand, so that thousands of ticks take a moment."""

import fcntl
import json
import random
from dataclasses import replace

import pytest

from boltzgrid import Scenario
from boltzgrid.field import write_field_deployment
from boltzgrid_broker.launch import free_port
from boltzgrid_node.devices import Measurement
from boltzgrid_node.devices.simulated import SimulatedConfig, SimulatedDevice
from boltzgrid_node.schemas import schema_files
from boltzgrid_node.standalone.loading import load_node
from boltzgrid_node.standalone.service import NodeError, run_standalone
from boltzgrid_node.standalone.station import Station
from support import PAPER_EQUILIBRIUM, ROOT, paper


class Meter:
    fault = "unplugged"

    def __init__(self):
        self.reading, self.written = Measurement(12_000 / 7, output=700.0), None

    def read(self):
        follows = self.reading and self.written is not None
        return replace(self.reading, output=self.written) if follows else self.reading

    def write(self, setpoint):
        self.written = setpoint

    def assumed_output(self):
        return 0.0


class Grid:
    def __init__(self, folder):
        self.paths = write_field_deployment(paper(), folder, open_loop=True).nodes
        self.configs = {name: load_node(path) for name, path in self.paths.items()}
        self.meters = {name: Meter() for name in self.paths}
        self.stations = {n: Station(c, self.meters[n], folder / n) for n, c in self.configs.items()}

    def tick(self):
        sent = {name: station.tick() for name, station in self.stations.items()}
        for name, payloads in sent.items():
            assert 0 <= self.meters[name].written <= 1000 * self.configs[name].p_max
            for other, payload in zip(self.configs[name].neighbours, payloads.values(), strict=True):
                self.stations[other].receive(self.configs[other].neighbours.index(name), payload)
        self.genuine = json.loads(sent["DG2"][self.configs["DG2"].neighbours.index("DG1")])
        return [meter.written / 1000 for meter in self.meters.values()]

    def settle(self, reached=lambda power: power == pytest.approx(PAPER_EQUILIBRIUM, abs=2e-3)):
        streak = 0
        for _ in range(4000):
            if (streak := streak + 1 if reached(self.tick()) else 0) == 30:
                return
        pytest.fail(f"it ends at {self.tick()}")

    def forge(self, **changes):
        return self.stations["DG1"].receive(0, json.dumps(self.genuine | changes).encode())


@pytest.fixture
def grid(tmp_path):
    return Grid(tmp_path)


def test_it_starts_from_the_output_and_neighbours_take_over_from_a_dead_device(grid):
    assert grid.tick() == pytest.approx([0.7] * 7)
    grid.meters["DG3"].reading = None
    grid.settle(lambda power: power[2] == 0 and abs(sum(power) - 12) < 1e-3)
    assert grid.stations["DG3"].status(0, 0).reading.device_fault == "unplugged"
    grid.meters["DG3"].reading = Measurement(12_000 / 7, available=1000)
    grid.settle(lambda power: power[2] == pytest.approx(1, abs=1e-3) and abs(sum(power) - 12) < 1e-3)


def test_a_battery_that_is_off_the_grid_is_not_counted_on_to_charge(tmp_path):
    battery = {"name": "A", "p_min": -5, "p_max": 10, "load": 2, "cost": {"c2": 1}}
    path = write_field_deployment(Scenario(unit="kW", generators=[battery]), tmp_path, open_loop=True).nodes[
        "A"
    ]
    station = Station(load_node(path), meter := Meter(), tmp_path / "checkpoint")
    for connected, watts in ((True, -2000), (False, 0)):
        meter.reading = Measurement(-2000, available=0, connected=connected)
        station.tick()
        assert meter.written == pytest.approx(watts)


def test_bad_messages_are_counted_and_change_nothing(grid):
    grid.settle()
    bad = {
        "malformed": {"f": "1"},
        "oversized": {"padding": "x" * 3000},
        "non_finite": {"f": float("nan")},
        "out_of_range": {"flow": 1e12},
        "stale": {"seq": 0, "flow": 3.0},
    }
    for reason, changes in bad.items():
        assert grid.forge(**{"seq": 10**6} | changes) == reason
        assert grid.tick() == pytest.approx(PAPER_EQUILIBRIUM, abs=2e-3)
    assert grid.stations["DG1"].status(0, 0).reading.edges["DG2"].ignored == dict.fromkeys(bad, 1)


@pytest.mark.parametrize("boot", [{}, {"boot": "made up"}])
def test_the_grid_recovers_from_lies_within_bounds_with_a_huge_sequence_number(grid, boot):
    chance = random.Random(1)
    for count in range(60):
        grid.tick()
        lie = {"flow": 179.0, "f": chance.uniform(-200, 200), "x": chance.uniform(0, 20)}
        assert grid.forge(seq=2**53 - 60 + count, **lie, **boot) is None
    grid.settle()
    assert grid.stations["DG1"].filters[0].silence == 0


def test_no_mangled_payload_raises_or_breaks_a_limit(grid):
    chance, reasons = random.Random(2), set()
    for _ in range(300):
        grid.tick()
        payload = bytearray(json.dumps(grid.genuine | {"seq": grid.genuine["seq"] + 1}).encode())
        payload[chance.randrange(len(payload))] = chance.choice(b'\xff\0"-e9[{,')
        reasons.add(grid.stations["DG1"].receive(0, bytes(payload)))
    assert {None, "malformed", "out_of_range"} <= reasons
    grid.settle()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("neighbours", "neighbors", "did you mean 'neighbours'"),
        ('password_file = "password"', 'password = "hunter2"', "broker.password: a config holds no password"),
        ('"ca.pem"', '"node.toml"', "broker.ca_file"),
        ('"localhost"', '"mqtt://localhost"', "broker.host: give a bare host"),
        ('"localhost"', '"local\\thost"', "broker.host: is no host name"),
        ('"simulated"', '"sunspec"\nhost = "192.0.2.10:502"', "device.host: give a bare host"),
        ("tick_s = 0.02", "tick_s = 0", "tuning.tick_s"),
    ],
)
def test_a_typing_mistake_is_named(grid, old, new, words):
    path = grid.paths["DG1"]
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=words) as caught:
        load_node(path)
    assert "hunter2" not in str(caught.value)


def test_a_checkpoint_that_is_a_folder_or_another_nodes_is_refused(grid, tmp_path):
    with pytest.raises(NodeError, match="directory; choose another with --checkpoint"):
        run_standalone(grid.configs["DG1"], tmp_path)
    with (tmp_path / "DG1").open() as held, pytest.raises(NodeError, match="another node is running"):
        fcntl.flock(held, fcntl.LOCK_EX)
        run_standalone(grid.configs["DG1"], tmp_path / "DG1")


def test_a_device_of_ones_own_takes_the_place_of_the_configs(grid, tmp_path):
    class Mine(SimulatedDevice):
        def write(self, setpoint):
            raise LookupError(f"commanded {setpoint:.0f} W")

    device = Mine(SimulatedConfig(load_w=0, output_w=1234))
    login = grid.configs["DG1"].broker.model_copy(update={"port": free_port()})
    with pytest.raises(LookupError, match="commanded 1234 W"):
        run_standalone(grid.configs["DG1"].model_copy(update={"broker": login}), tmp_path / "mine", device)


def test_the_published_schemas_are_those_of_the_models():
    published = {path.name: json.loads(path.read_text()) for path in (ROOT / "docs/schemas").iterdir()}
    assert published == {name: json.loads(text) for name, text in schema_files().items()}
