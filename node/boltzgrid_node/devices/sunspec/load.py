"""An inverter's local load, from the readings of its meter."""

from boltzgrid_node.devices.meters import LoadBehindMeter, SignCheck
from boltzgrid_node.devices.sunspec.config import SunSpecConfig

#: A load that reads negative for so long, and has never read positive, is suspect.
NEGATIVE_S = 5.0


class LocalLoad:
    """It outlives a connection, and with it what has been learnt about the meter's sign."""

    def __init__(self, config: SunSpecConfig, clear_w: float) -> None:
        """A power of `clear_w` stands out from a meter's noise."""
        self._config, self._clear_w = config, clear_w
        self._sign = SignCheck(clear_w)
        # A reading is the mean of one period, and is shown for the next. Each of two polls adds its delay.
        self._behind = LoadBehindMeter(2 * (config.meter_period_s + config.poll_s))
        self._was_positive = False
        self._negative_since: float | None = None

    def estimate(
        self, now_s: float, imported: float, output: float | None
    ) -> tuple[float | None, str | None]:
        """The load, and what is wrong with the meter."""
        load = imported
        if self._config.meter_position == "grid":
            if output is None:
                return None, "the inverter reports no W, so the load behind its grid meter is unknown"
            # Against the present output, a late reading can look reversed. A slower meter needs longer spans.
            period_s = self._config.meter_period_s
            seen = self._behind.mean_output(now_s - 2 * period_s, output)
            imported = self._sign.corrected(now_s / max(period_s, 1.0), seen, imported)
            load = self._behind.estimate(now_s, output, imported)
        other = "export" if self._config.meter_sign == "import" else "import"
        if self._sign.reversed:
            return load, (
                "the meter's import rises with the inverter's output, so its sign is taken as reversed: "
                f'set meter_sign = "{other}"'
            )
        if self._only_negative(now_s, load) and not self._sign.proved_right:
            return (
                load,
                f'the load reads negative, and never positive: check meter_sign, which may be "{other}"',
            )
        return load, None

    def _only_negative(self, now_s: float, load: float) -> bool:
        self._was_positive |= load >= self._clear_w
        if self._was_positive or load > -self._clear_w:
            self._negative_since = None
        elif self._negative_since is None:
            self._negative_since = now_s
        return self._negative_since is not None and now_s - self._negative_since >= NEGATIVE_S
