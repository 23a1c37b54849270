"""The [tuning] table, which is the same at every DG of a site."""

from typing import Any

from boltzgrid_node.control.constants import Tuning

#: The scenario's gains suit its ideal plant, and would make real inverters ring.
_TESTBED_ONLY = {"secondary_gain", "secondary_leak", "tie_gain", "response_ticks"}


def field_tuning(tuning: Tuning) -> dict[str, Any]:
    return tuning.model_dump(mode="json", exclude_defaults=True, exclude=_TESTBED_ONLY)
