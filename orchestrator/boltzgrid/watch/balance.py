"""The site's powers, as far as the live statuses show them. What they do not show is None, never a guess."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from boltzgrid.watch.node_status import Dg, quoted

#: For a node whose status gives none. It is the default of a scenario.
ASSUMED_DROOP = 0.05
_MOST_NAMES = 5


@dataclass(frozen=True)
class Balance:
    #: The sum of the ratings of the units, without the tie.
    capacity: float
    #: The sum of the set-points, with the tie's.
    generation: float | None
    #: The sum of the measured outputs and the import, if no power can come or go by another way.
    supply: float | None
    demand: float | None
    frequency_hz: float | None
    island: bool
    #: Above zero, the units make too little.
    imbalance: float | None
    #: In an island, the share of their p_max that the frequency draws from the units.
    droop_share: float | None
    #: Whether a small imbalance proves anything. A larger grid holds the frequency whatever the site does.
    conclusive: bool
    #: What is not known, and why, in sentences.
    doubts: Sequence[str]


def balance_of(dgs: Sequence[Dg]) -> Balance:
    ties, units = [dg for dg in dgs if dg.is_tie], [dg for dg in dgs if not dg.is_tie]
    readings = [dg.reading for dg in dgs if dg.reading]
    said_islanded = any(reading.islanded for reading in readings)
    blind_ties = [tie for tie in ties if tie.output is None and not tie.islanded]
    if ties:
        # The tie knows best. But its node may have died with the grid, and then the others tell.
        island = all(tie.islanded or (said_islanded and tie in blind_ties) for tie in ties)
    else:
        island = said_islanded or any(dg.setup and dg.setup.nominal_frequency_hz for dg in dgs)

    strangers, doubts = _unlisted_neighbours(dgs), []
    unlisted = f"the config does not list {_some(map(quoted, strangers))}"
    outputs = None if strangers else _total(0.0 if dg.is_tie and dg.islanded else dg.output for dg in dgs)
    loads = None if strangers else _total(dg.load for dg in dgs)
    supply = outputs if ties or island else None
    if strangers:
        doubts.append(f"The totals are not known, since {unlisted}.")

    # The median, so that one bad sensor neither raises nor hides an imbalance.
    share = _median(map(droop_share, dgs)) if island else None
    if island:
        imbalance = None if share is None else share * sum(map(_droop_capacity, units))
        gap = "no live DG compares the frequency with a nominal one"
        if blind_ties:
            doubts.append(f"The site may be connected, since {_why_unmeasured(blind_ties)}.")
        elif not ties and not said_islanded and (unseen := [dg for dg in dgs if dg.setup is None]):
            doubts.append(f"The site is taken for an island, but {_why_unmeasured(unseen)} and may be a tie.")
    elif ties:
        imbalance = _total(0.0 if tie.islanded else tie.deviation for tie in ties)
        gap = _why_unmeasured(blind_ties)
    else:
        imbalance = None if loads is None or outputs is None else loads - outputs
        gap = unlisted if strangers else _why_unmeasured(dg for dg in dgs if None in (dg.output, dg.load))
    if imbalance is None:
        doubts.append(f"The imbalance is not known, since {gap}.")

    return Balance(
        capacity=sum(dg.rating for dg in units),
        generation=None if strangers else _total(dg.reading.setpoint if dg.reading else None for dg in dgs),
        supply=supply,
        demand=loads if supply is None else supply,
        frequency_hz=_median(reading.frequency_hz for reading in readings),
        island=island,
        imbalance=imbalance,
        droop_share=share,
        conclusive=not blind_ties,
        doubts=doubts,
    )


def power_text(power: float | None, unit: str) -> str:
    return "not known" if power is None else f"{float(f'{power:.5g}') + 0:,.12g} {unit}"


def droop_share(dg: Dg) -> float | None:
    """The share of its p_max that the frequency draws from a unit in an island."""
    if not (dg.reading and dg.setup and dg.setup.nominal_frequency_hz) or dg.reading.frequency_hz is None:
        return None
    return (1 - dg.reading.frequency_hz / dg.setup.nominal_frequency_hz) / (dg.setup.droop or ASSUMED_DROOP)


def _droop_capacity(unit: Dg) -> float:
    if unit.reading and not (unit.reading.derated or unit.reading.device_fault):
        return max(unit.reading.p_max, 0.0)
    # A unit whose node has lost it still has its droop.
    return max(unit.setup.rated_p_max, 0.0) if unit.setup else 0.0


def _unlisted_neighbours(dgs: Sequence[Dg]) -> list[str]:
    heard = {
        name
        for dg in dgs
        if dg.reading
        for name, edge in dg.reading.edges.items()
        if edge.state not in ("waiting", "silent")
    }
    return sorted(heard - {dg.name for dg in dgs})


def _total(powers: Iterable[float | None]) -> float | None:
    every = list(powers)
    return None if None in every else sum(power or 0.0 for power in every)


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _why_unmeasured(dgs: Iterable[Dg]) -> str:
    return _some(f"{dg.name!r} {dg.why_unmeasured}" for dg in dgs)


def _some(phrases: Iterable[str]) -> str:
    every = list(phrases)
    more = len(every) - _MOST_NAMES
    return ", ".join(every[:_MOST_NAMES]) + f" (and {more} more)" * (more > 0)
