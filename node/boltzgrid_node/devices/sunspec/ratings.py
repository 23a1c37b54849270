"""What an inverter says about itself once: its ratings, and its maker."""

from dataclasses import dataclass
from typing import Self

from boltzgrid_node.devices.sunspec.modbus import Model, first, read_optional
from boltzgrid_node.devices.sunspec.models import BasicSettings, Capacity, Common, Nameplate
from boltzgrid_node.devices.sunspec.points import Point


@dataclass(frozen=True)
class Ratings:
    """In watts. None marks what the inverter does not say."""

    output: float | None
    reference: float | None  # What a cap of 100% means.
    charge: float | None
    discharge: float | None
    maker: str

    @classmethod
    async def read(cls, chain: list[Model]) -> Self:
        rated, charge, discharge, set_to, charge_set_to = await _values(
            first(chain, Capacity.IDS),
            Capacity.RATING,
            Capacity.CHARGE_RATING,
            Capacity.DISCHARGE_RATING,
            Capacity.MOST_OUTPUT,
            Capacity.MOST_CHARGE,
        )
        if not rated and not discharge:
            rated, charge, discharge = await _values(
                first(chain, Nameplate.IDS),
                Nameplate.RATING,
                Nameplate.CHARGE_RATING,
                Nameplate.DISCHARGE_RATING,
            )
        if not set_to:
            [set_to] = await _values(first(chain, BasicSettings.IDS), BasicSettings.MOST_OUTPUT)
        common = first(chain, Common.IDS)
        # Some units give 0 for what they do not implement. A charge rating of 0 counts beside a real rating.
        return cls(
            output=least(rated or None, set_to or None) or discharge or None,
            reference=set_to or rated or None,
            charge=least(charge if rated else charge or None, charge_set_to or None),
            discharge=discharge or None,
            maker=await common.text(Common.MAKER) if common else "",
        )

    # No register tells of the next two. They come from the published notes of other drivers.

    @property
    def timer_never_fires(self) -> bool:
        return "franklinwh" in self.maker.lower()

    @property
    def enable_applies_a_cap(self) -> bool:
        return "fronius" in self.maker.lower()


def least(*limits: float | None) -> float | None:
    """The tightest of those that are known."""
    return min((limit for limit in limits if limit is not None), default=None)


async def _values(model: Model | None, *points: Point) -> list[float | None]:
    block = await read_optional(model, *points)
    return [block.value(point) for point in points]
