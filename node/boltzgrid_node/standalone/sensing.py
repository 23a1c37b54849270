"""From a device's measurement to what its DG goes by: at a generator, and at the tie to a larger grid."""

import math
from dataclasses import dataclass

from boltzgrid_node.control.constants import Tuning
from boltzgrid_node.devices import Measurement
from boltzgrid_node.devices.meters import SignCheck
from boltzgrid_node.standalone.config import StandaloneConfig

#: Where no [secondary] gives them, the droop to allow for, around the nearer of these frequencies.
USUAL_DROOP, USUAL_FREQUENCIES_HZ = 0.05, (50.0, 60.0)
#: As shares of the base power: the most that the meter of an open tie reads, the test signal that shows when
#: it has closed, and the least change that tells of its sign.
_OPEN_READING, _TEST_SIGNAL, _TELLING_CHANGE = 0.0005, 0.002, 0.02
_TEST_PERIOD_S = 10.0
#: An export beyond the limit that lasts this long casts doubt on a sign that is not yet proved.
_DOUBT_S = 20.0


@dataclass
class Sensed:
    """Powers are in the config's unit."""

    limits: tuple[float, float]
    load: float
    #: As measured, and without what droop may have added.
    output: float | None = None
    own_output: float | None = None
    frequency_error: float | None = None
    islanded: bool = False
    meter_fault: str | None = None


def at_generator(
    config: StandaloneConfig, measured: Measurement, limits: tuple[float, float], load: float, setpoint: float
) -> Sensed:
    watts, secondary, frequency_hz = config.watts, config.secondary, measured.frequency_hz
    most = limits[1] if measured.available is None else min(limits[1], measured.available / watts)
    least = limits[0] if measured.intake is None else max(limits[0], -measured.intake / watts)
    sensed = Sensed((min(least, most), most) if measured.connected else (0.0, 0.0), load)
    sensed.meter_fault = measured.meter_fault
    if measured.output is not None:
        sensed.output = sensed.own_output = measured.output / watts
    nominal_hz = secondary and secondary.frequency_hz
    sensed.islanded = secondary is not None and (measured.grid_forming or not secondary.has_tie)
    if frequency_hz is None:
        if sensed.islanded and nominal_hz and measured.connected:
            sensed.meter_fault = sensed.meter_fault or "no frequency is measured, so it corrects no imbalance"
        return sensed
    if sensed.islanded and nominal_hz:
        sensed.frequency_error = frequency_hz - nominal_hz
    if sensed.output is not None:
        # Its droop may be anything from none to twice the site's softest, so take what fits best.
        nominal_hz = nominal_hz or min(USUAL_FREQUENCIES_HZ, key=lambda usual: abs(usual - frequency_hz))
        droop = (secondary and secondary.droop) or USUAL_DROOP
        other = sensed.output + 2 * max(config.p_max, 0.0) * (frequency_hz / nominal_hz - 1) / droop
        sensed.own_output = sorted([sensed.output, setpoint, other])[1]
    return sensed


class TieMeter:
    """Tells from the tie's meter alone whether the tie is open, and whether the meter's sign is right.

    An open tie reads zero whatever its set-point. But so does one that has just closed on a balanced site. So
    while it is taken to be open, its DG adds a small square wave to its load, which a closed tie would show.
    """

    def __init__(self, tuning: Tuning) -> None:
        self._base_power = tuning.base_power
        self._patience_s = 2 * (tuning.response_ticks or 0.0) * tuning.tick_s
        self.sign = SignCheck(_TELLING_CHANGE * tuning.base_power)
        self._lag_share = 1 / max(tuning.response_ticks or 0.0, 1.0)
        #: What has been asked of the other DGs, as far as the meter can show it yet.
        self._answered: float | None = None
        self._open = False
        self._alive_at_s = self._plausible_at_s = 0.0

    def sense(
        self,
        now_s: float,
        imported: float | None,
        limits: tuple[float, float],
        load: float,
        asked: float,
        setpoint: float,
    ) -> Sensed:
        """`imported` is None if the meter has no voltage. `asked` is what other DGs make for this one."""
        signal = _TEST_SIGNAL * self._base_power
        if imported is not None and abs(imported) > _OPEN_READING * self._base_power:
            self._open, self._alive_at_s = False, now_s
        elif abs(setpoint) < signal and not self._open:
            self._alive_at_s = now_s
        self._open |= now_s - self._alive_at_s > self._patience_s
        if imported is None or self._open:
            self._plausible_at_s = now_s
            load += math.copysign(signal, now_s % _TEST_PERIOD_S - _TEST_PERIOD_S / 2) * (
                imported is not None
            )
            return Sensed((0.0, 0.0), load, imported, islanded=True)

        before = asked if self._answered is None else self._answered
        self._answered = before + self._lag_share * (asked - before)
        imported, fault = self.sign.corrected(now_s, self._answered, imported), None
        if self.sign.proved_right or imported > min(limits[0], 0.0) - _TELLING_CHANGE * self._base_power:
            self._plausible_at_s = now_s
        if self.sign.reversed:
            fault = "the meter's sign is reversed, which the node allows for; change device.meter_sign"
        elif now_s - self._plausible_at_s > _DOUBT_S:
            fault = "the meter shows an export that the DGs cannot lower; check device.meter_sign"
        return Sensed(limits, load, imported, imported, meter_fault=fault)
