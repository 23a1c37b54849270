"""An emulated inverter, with its load and its meter. The caller tells it the time."""

from boltzgrid_node.devices.emulator.controls import CONTROLS
from boltzgrid_node.devices.emulator.meter import EmulatedMeter
from boltzgrid_node.devices.emulator.profiles import PROFILES
from boltzgrid_node.devices.emulator.registers import (
    Chain,
    NotWritableError,
    Surroundings,
    blank_model,
    common_model,
    show,
    written,
)
from boltzgrid_node.devices.emulator.settings import MAX_POWER, Settings
from boltzgrid_node.devices.simulated import follow
from boltzgrid_node.devices.sunspec.models import OUTPUTS, BasicSettings, Capacity, Nameplate, Output, Status
from boltzgrid_node.devices.sunspec.points import Block, Point


def stuck_within(settings: Settings) -> dict[Point, float]:
    return {
        Surroundings.STUCK_MIN: -MAX_POWER if settings.stuck_min is None else settings.stuck_min,
        Surroundings.STUCK_MAX: MAX_POWER if settings.stuck_max is None else settings.stuck_max,
    }


class EmulatedInverter:
    def __init__(self, settings: Settings, now: float) -> None:
        self.settings, self.profile, self.now = settings, PROFILES[settings.profile], now
        self.controls = [CONTROLS[name](settings) for name in self.profile.controls]
        self.surroundings = blank_model(Surroundings.IDS[0])
        around = {
            Surroundings.LOAD: settings.load,
            Surroundings.AVAILABLE: settings.rating if settings.available is None else settings.available,
            Surroundings.FREQUENCY: settings.frequency,
        }
        self._set_surroundings(Surroundings.counts(around | stuck_within(settings)))
        self.own_power = self._target()  # What it delivers at the nominal frequency.
        self.droop_power = 0.0  # What an island's frequency adds to that.
        self.bus_frequency, self.grid_forming = settings.frequency, False

        self._measured, self._status = blank_model(settings.output_model), blank_model(Status.IDS[0])
        models = [common_model("emulated inverter", self.profile.imitates), self._measured, *self._ratings()]
        models += [*(control.block for control in self.controls), self._status, self.surroundings]
        self.units = {settings.unit_id: Chain(models)}
        self.meter = None if settings.meter_position == "none" else EmulatedMeter(settings, now)
        self.meter_units: dict[int, Chain] = {}  # At the meter's own port.
        if self.meter:
            units = self.units if settings.meter_port is None else self.meter_units
            units.setdefault(settings.meter_unit_id or settings.unit_id, Chain()).models += self.meter.models

    @property
    def output(self) -> float:
        return self.within_limits(self.own_power + self.droop_power)

    def within_limits(self, power: float) -> float:
        return min(max(power, self.least), self.most)

    def advance(self, now: float) -> None:
        """Exact for any step, also across a timer's expiry."""
        for control in sorted(self.controls, key=lambda control: control.expiry or 0.0):
            if control.expiry is not None and control.expiry <= now:
                self._follow_target(until=control.expiry)
                control.expire()
        self._follow_target(until=now)

    def join(self, frequency: float, droop_power: float, grid_forming: bool) -> None:
        """Take the state of the bus, and let the meter see what follows."""
        self.bus_frequency, self.droop_power, self.grid_forming = frequency, droop_power, grid_forming
        if self.meter:
            seen = self.output if self.settings.meter_position == "grid" else 0.0
            self.meter.record(self.now, self.load - seen, frequency)

    def write(self, model: Block, offset: int, registers: list[int]) -> None:
        """All or nothing. NotWritableError blames the address, and ValueError a value."""
        if model is self.surroundings:
            self._set_surroundings(written(Surroundings.WRITABLE, offset, registers))
        elif control := next((each for each in self.controls if each.block is model), None):
            control.write(self.now, offset, registers)
        else:
            raise NotWritableError

    def show(self) -> None:
        """Bring the registers up to date."""
        table = OUTPUTS[self.settings.output_model]
        show(self._measured, {table.POWER: self.output})
        finest = -3 if table is Output else -2
        show(self._measured, {table.FREQUENCY: self.bus_frequency if self.connected else 0.0}, finest)
        self._measured.put(table.STATE, table.RUNNING if self.connected else table.DISCONNECTED[0])
        if table.MODE:
            forming = self.grid_forming and self.connected
            self._measured.put(table.MODE, table.GRID_FORMING if forming else table.GRID_FOLLOWING)
        if self.profile.gives_available:
            show(self._status, {Status.AVAILABLE: self._surrounding(Surroundings.AVAILABLE)})
        self.surroundings.put(Surroundings.SETTING_WRITES, sum(each.setting_writes for each in self.controls))
        for control in self.controls:
            control.show(self.now)
        if self.meter:
            self.meter.show()

    def _set_surroundings(self, values: dict[Point, int]) -> None:
        for point, raw in values.items():
            self.surroundings.put(point, raw)
        self.load = self._surrounding(Surroundings.LOAD)
        self.frequency = self._surrounding(Surroundings.FREQUENCY)  # On a bus, it only says whether it is on.
        self.connected = self.frequency > 0
        least = -self.settings.charge_rating if self.connected else 0.0
        most = min(self.settings.rating, self._surrounding(Surroundings.AVAILABLE)) if self.connected else 0.0
        self.least = min(max(self._surrounding(Surroundings.STUCK_MIN), least), most)
        self.most = min(max(self._surrounding(Surroundings.STUCK_MAX), self.least), most)

    def _surrounding(self, point: Point) -> float:
        return (self.surroundings.raw(point) or 0) / Surroundings.counts_per_unit(point)

    def _target(self) -> float:
        target = self.most
        for control in self.controls:
            target = control.target(target, self.load)
        return self.within_limits(target)

    def _follow_target(self, until: float) -> None:
        until = max(until, self.now)
        self.own_power = follow(self.own_power, self._target(), until - self.now, self.settings.lag)
        self.now = until

    def _ratings(self) -> list[Block]:
        rating, charge = self.settings.rating, self.settings.charge_rating
        if self.settings.output_model in Output.IDS:
            capacity = blank_model(Capacity.IDS[0])
            values = {Capacity.RATING: rating, Capacity.CHARGE_RATING: charge}
            if not self.profile.gives_rating:
                values |= {Capacity.RATING: 0, Capacity.DISCHARGE_RATING: rating}
            show(capacity, values)
            return [capacity]
        nameplate, basic = blank_model(Nameplate.IDS[0]), blank_model(BasicSettings.IDS[0])
        show(nameplate, {Nameplate.RATING: rating})
        if charge:
            show(nameplate, {Nameplate.CHARGE_RATING: charge})
        show(basic, {BasicSettings.MOST_OUTPUT: rating})
        return [nameplate, basic]
