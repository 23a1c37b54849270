"""The bus that emulated inverters share, and its tie to a larger grid. The caller tells it the time."""

import math
from collections.abc import Sequence

from boltzgrid_node.devices.emulator.inverter import EmulatedInverter
from boltzgrid_node.devices.emulator.meter import EmulatedMeter
from boltzgrid_node.devices.emulator.registers import Breaker, Chain, blank_model, written
from boltzgrid_node.devices.emulator.settings import Settings, SiteSettings, TieSettings
from boltzgrid_node.devices.sunspec.points import Block

STEP_S = 0.02  # Of the sums that meters take their means from.
COLLAPSE = 0.2  # How far off the frequency of an island goes that nothing can balance, as a share of it.


class EmulatedTie:
    """A breaker, with a meter on the site's side of it."""

    def __init__(self, settings: TieSettings, now: float) -> None:
        self.settings = settings
        self.meter = EmulatedMeter(settings, now)
        self.breaker = blank_model(Breaker.IDS[0])
        self.breaker.put(Breaker.CLOSED, settings.closed)
        self.units = {settings.unit_id: Chain([*self.meter.models, self.breaker])}

    @property
    def closed(self) -> bool:
        return bool(self.breaker.raw(Breaker.CLOSED))

    def write(self, model: Block, offset: int, registers: list[int]) -> None:
        closed = written([Breaker.CLOSED] if model is self.breaker else [], offset, registers)[Breaker.CLOSED]
        if closed not in (0, 1):
            raise ValueError(f"Closed cannot be {closed}")
        self.breaker.put(Breaker.CLOSED, closed)

    def show(self) -> None:
        self.meter.show()


class Site:
    """Inverters on one bus. One that is given alone is on a grid at the frequency that it is told."""

    def __init__(self, settings: SiteSettings | Settings, now: float) -> None:
        self.bus = settings if isinstance(settings, SiteSettings) else None
        members = settings.inverters if isinstance(settings, SiteSettings) else [settings]
        self.inverters = [EmulatedInverter(each, now) for each in members]
        self.tie = EmulatedTie(self.bus.tie, now) if self.bus and self.bus.tie else None
        meters = [each.meter for each in self.inverters] + ([self.tie.meter] if self.tie else [])
        self._memory_s = 2 * max((meter.settings.meter_period for meter in meters if meter), default=0.0)
        self._step(now)

    def advance(self, now: float) -> None:
        """It need only run when someone asks, and takes small steps only as far back as a meter remembers."""
        if now - self._memory_s > self.now:
            self._step(now - self._memory_s)
        while self.now + STEP_S < now:
            self._step(self.now + STEP_S)
        self._step(now)

    def _step(self, now: float) -> None:
        self.now = now
        for inverter in self.inverters:
            inverter.advance(now)
        if self.bus is None:
            self.inverters[0].join(self.inverters[0].frequency, 0.0, grid_forming=False)
            return
        island = not (self.tie and self.tie.closed)
        demand = sum(inverter.load for inverter in self.inverters)
        boost = _boost(self.inverters, demand) if island else 0.0
        # Droop is the share of the frequency that is lost as an inverter adds its whole rating.
        frequency = self.bus.frequency_hz * (1 - min(max(self.bus.droop * boost, -COLLAPSE), COLLAPSE))
        if island and not any(inverter.connected for inverter in self.inverters):
            frequency = 0.0
        for inverter in self.inverters:
            inverter.join(frequency, boost * inverter.settings.rating, grid_forming=island)
        if self.tie:
            imported = 0.0 if island else demand - sum(inverter.output for inverter in self.inverters)
            self.tie.meter.record(now, imported, frequency)


def _boost(inverters: Sequence[EmulatedInverter], demand: float) -> float:
    """The share of its rating that each inverter must add to meet the demand; infinite if none would do."""

    def shortfall(boost: float) -> float:
        return demand - sum(
            each.within_limits(each.own_power + boost * each.settings.rating) for each in inverters
        )

    boost, short = 0.0, shortfall(0.0)
    tolerance = 1e-9 * sum(each.settings.rating for each in inverters)
    if abs(short) <= tolerance:
        return 0.0
    # The shortfall is straight between the points at which an inverter meets a limit.
    corners = [
        (limit - each.own_power) / each.settings.rating
        for each in inverters
        for limit in (each.least, each.most)
    ]
    for corner in sorted((corner for corner in corners if corner * short > 0), key=abs):
        left = shortfall(corner)
        if left * short <= 0 or abs(left) <= tolerance:
            return boost + (corner - boost) * short / (short - left)
        boost, short = corner, left
    return math.copysign(math.inf, short)
