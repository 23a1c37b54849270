"""What each DG learns from its own device in one tick."""

from typing import NamedTuple

from boltzgrid_node.control.arrays import Floats
from boltzgrid_node.control.fleet import Fleet


class Readings(NamedTuple):
    #: Its cost and its present limits.
    fleet: Fleet
    load: Floats
    #: Measured minus nominal, in Hz. None or 0 where there is no frequency, or a larger grid decides it.
    frequency_error: Floats | None
    #: What its unit makes, without what droop adds; at a tie, the import. None or NaN where it is not known.
    output: Floats | None = None
    #: On a network with limits: each load that it meters, and each loading that it watches, where 1 is full.
    loads: Floats | None = None
    loading: Floats | None = None
