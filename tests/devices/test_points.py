"""Our register tables and arithmetic, against pysunspec2's."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sunspec2 import mb
from sunspec2.device import get_model_def

from boltzgrid_node.devices.sunspec import models, points
from boltzgrid_node.devices.sunspec.models import Controls, Meter
from boltzgrid_node.devices.sunspec.points import Block, Integer, Point, nearest_raw

TABLES = [table for table in vars(models).values() if hasattr(table, "IDS") and table is not models.Common]
SAME_AS = {"enum16": "uint16", "bitfield16": "uint16", "bitfield32": "uint32", "sunssf": "int16"}


@pytest.mark.parametrize(("table", "model_id"), [(table, each) for table in TABLES for each in table.IDS])
def test_points_lie_where_the_published_models_put_them(table, model_id):
    published, offset = {}, 0
    for point in get_model_def(model_id)["group"]["points"]:
        kind = SAME_AS.get(point["type"], point["type"])
        published[point["name"]] = (offset, kind, point.get("sf"))
        offset += point["size"]
    ours = [point for point in vars(table).values() if isinstance(point, Point)]
    assert ours
    for point in ours + [point.scale for point in ours if point.scale]:
        kind = "float32" if point.floating else point.type.name.lower()
        assert (point.offset, kind, point.scale and point.scale.name) == published[point.name]


@pytest.mark.parametrize("kind", Integer)
def test_not_implemented_is_no_number(kind):
    assert kind.decode(points.to_registers(mb.create_unimpl_value(kind.name.lower()))) is None


@settings(derandomize=True, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(points.SCALE_FACTORS))
def test_any_setpoint_is_rounded_or_saturates_and_never_wraps(watts, exponent):
    step = 10.0**exponent
    registers = Integer.INT32.encode(nearest_raw(Controls.SETPOINT, watts, step))
    seen = mb.data_to_s32(b"".join(word.to_bytes(2) for word in registers))
    assert mb.is_impl_int32(seen)
    assert abs(seen - watts / step) <= 0.5 or seen == (2**31 - 1) * (1 if watts > 0 else -1)


@pytest.mark.parametrize(
    ("scale", "watts"), [(2, -500.0), (0xFFFF, -0.5), (0x8000, None), (11, None), (0xFFF5, None)]
)
def test_a_value_needs_a_valid_scale_factor(scale, watts):
    assert Block([0xFFFB, 0, 0, 0, scale], start=18).value(Meter.POWER) == watts
