import hashlib
import json

import pytest

from boltzgrid.errors import InputError
from boltzgrid.importers.synthetic import synthetic_fleet


@pytest.mark.parametrize("size", [1, 2, 30, 10_000])
def test_a_fleet_can_serve_its_load_and_a_step_of_a_tenth(size):
    units = synthetic_fleet(size, 1)["generators"]
    least, demand, most = (sum(unit[key] for unit in units) for key in ("p_min", "load", "p_max"))
    assert len({unit["name"] for unit in units}) == size
    assert least < demand * 0.9 < demand * 1.1 < most
    assert all(0 <= unit["p_min"] < unit["p_max"] and unit["cost"]["c2"] >= 0 for unit in units)


def test_each_seed_gives_its_own_fleet_and_always_the_same():
    """The digest pins the stream, since users cite a fleet by its size and seed."""
    fleets = [json.dumps(synthetic_fleet(200, seed)["generators"]) for seed in (1, -1, 2)]
    assert len(set(fleets)) == 3
    assert hashlib.sha256(fleets[0].encode()).hexdigest()[:16] == "be39dcee70379e23"


@pytest.mark.parametrize("size", [0, 10**9])
def test_sizes_past_the_limits_are_refused(size):
    with pytest.raises(InputError, match="1 to 100,000"):
        synthetic_fleet(size, 1)
