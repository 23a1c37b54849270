"""The kinds of emulated inverter. The quirks come from published driver notes, not from hardware."""

from dataclasses import dataclass, field
from typing import Literal

ControlName = Literal["setpoint", "storage", "cap_704", "cap_123"]
ProfileName = Literal["setpoint", "pv-704", "pv-123", "storage-124", "like-fronius", "like-sma", "like-agate"]


@dataclass(frozen=True)
class Profile:
    controls: tuple[ControlName, ...]  # Each acts on what the one before leaves.
    defaults: dict[str, object] = field(default_factory=dict)  # Of the settings.
    imitates: str = ""  # A maker, whose name it adds to its own.
    gives_available: bool = False
    gives_rating: bool = True
    takes_negative: bool = True
    enable_applies_a_cap: bool = False
    command_s: float = 0.0  # A command that comes sooner is acknowledged and dropped.


PROFILES: dict[ProfileName, Profile] = {
    "setpoint": Profile(("setpoint",), gives_available=True),
    "pv-704": Profile(("cap_704",)),
    "pv-123": Profile(("cap_123",), {"output_model": 103}),
    "storage-124": Profile(("storage", "cap_123"), {"output_model": 103, "charge_rating": 5000}),
    "like-fronius": Profile(
        ("storage", "cap_123"),  # It has model 124 even without a battery.
        {
            "output_model": 113,
            "meter_model": 213,
            "meter_unit_id": 240,
            "meter_position": "grid",
            "meter_period": 1,
        },
        imitates="Fronius",
        enable_applies_a_cap=True,
    ),
    "like-sma": Profile(
        ("cap_123",), {"output_model": 103, "meter_position": "none"}, imitates="SMA", command_s=1.0
    ),
    "like-agate": Profile(
        ("setpoint",),
        {"meter_position": "none", "charge_rating": 5000, "revert_timer": "dead"},
        imitates="FranklinWH",
        gives_rating=False,
        takes_negative=False,
    ),
}
