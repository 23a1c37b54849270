"""An emulated meter."""

from boltzgrid_node.devices.emulator.registers import blank_model, common_model, show
from boltzgrid_node.devices.emulator.settings import Metered
from boltzgrid_node.devices.sunspec.models import METERS

VOLTAGE = 230.0


class EmulatedMeter:
    """At the end of each period it takes that period's mean power, and shows it throughout the next."""

    def __init__(self, settings: Metered, now: float) -> None:
        self.settings = settings
        self.block = blank_model(settings.meter_model)
        self.models = [common_model("emulated meter"), self.block]
        self._now = self._period_start = now
        self._energy = 0.0
        self._reading: tuple[float, float] | None = None

    def record(self, now: float, imported: float, frequency: float) -> None:
        """The power is taken to have flowed since the last call."""
        period = self.settings.meter_period
        if self._reading is None or not period:
            self._reading = imported, frequency
        elif periods := (now - self._period_start) // period:
            energy = self._energy + imported * (self._period_start + period - self._now)
            self._reading = energy / period if periods == 1 else imported, frequency
            self._now = self._period_start = min(self._period_start + periods * period, now)
            self._energy = 0.0
        self._energy += imported * (now - self._now)
        self._now = now

    def show(self) -> None:
        table = METERS[self.settings.meter_model]
        imported, frequency = self._reading or (0.0, 0.0)
        show(self.block, {table.POWER: imported if self.settings.meter_sign == "import" else -imported})
        show(self.block, {table.FREQUENCY: frequency}, finest=-2)
        show(self.block, {table.VOLTAGE: VOLTAGE if frequency else 0.0})
