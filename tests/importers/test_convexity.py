from random import Random

import numpy as np
import pytest

from boltzgrid.errors import InputError
from boltzgrid.importers.convexity import mend_convexity


def test_a_convex_curve_is_kept_without_its_repeated_points():
    assert mend_convexity([[0, 1], [1, 2], [3, 9], [3, 9]], "G") == ([[0, 1], [1, 2], [3, 9]], False)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_rounded_straight_lines_are_mended_in_any_unit_of_power(scale):
    random, mended = Random(3), 0
    for _ in range(100):
        slope, powers = random.uniform(5, 90), np.linspace(10, random.uniform(50, 400), 7)
        points = [[round(p, 3) * scale, round(100 + slope * p, 2)] for p in powers]
        result, changed = mend_convexity(points, "G")
        x, y = np.transpose(result)
        assert (np.diff(np.diff(y) / np.diff(x)) >= 0).all()
        assert [np.interp(p, x, y) for p, _ in points] == pytest.approx([c for _, c in points], abs=0.11)
        mended += changed
    assert mended > 90


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0, 0], [100, 1000], [200, 1990]], "not convex"),
        ([[0, 1e7], [100, 1e7 + 1000], [200, 1e7 + 1990]], "not convex"),
        ([[p, 10 * p - 1e-4 * p * p] for p in range(1000)], "not convex"),
        ([[0, 0], [5, 1], [5, 2]], "rising power"),
        ([[5, 1], [5, 1]], "two different points"),
        ([[0, 0], [1, float("nan")]], "finite"),
    ],
)
def test_anything_else_is_refused_by_name(points, message):
    with pytest.raises(InputError, match=f"^Diesel: .*{message}"):
        mend_convexity(points, "Diesel")
