"""What a node asks of its device. Powers are in watts, and generation and load are both positive."""

from dataclasses import dataclass
from typing import Protocol, Self


class UnfitDeviceError(ValueError):
    """The device answers, but cannot be driven safely as configured."""


@dataclass(frozen=True, slots=True)
class Measurement:
    """One reading. None marks what the device does not measure."""

    load: float | None = None
    frequency_hz: float | None = None
    available: float | None = None  # The most that the generator could deliver now.
    output: float | None = None  # At a tie, the import.
    connected: bool = True  # Off the grid, a battery cannot charge either.
    intake: float | None = None  # The most that it could take in now, as a positive number.
    only_capped: bool = (
        False  # It makes what its source gives, up to the set-point, and does not say how much.
    )
    grid_forming: bool = False  # It says that it is holding up an island's frequency.
    meter_fault: str | None = None  # What is wrong with a meter, while the generator itself is well.


class Device(Protocol):
    """A generator and its local load. Only entering and leaving wait: all I/O runs in the background."""

    async def __aenter__(self) -> Self:
        """Make first contact. An unfit device raises UnfitDeviceError; an absent one is tried again."""

    async def __aexit__(self, *exception: object) -> None: ...

    def read(self) -> Measurement | None:
        """The newest measurement, or None while the device is slow, dead or unfit."""

    def write(self, setpoint: float) -> None:
        """Command a power. Call it every tick: a device that hears nothing reverts to its safe set-point.

        It has no effect while `read` gives None.
        """

    def assumed_output(self) -> float:
        """What the generator is taken to deliver while `read` gives None.

        Losing the link does not stop a generator, so the neighbours must take over only the rest.
        """

    @property
    def fault(self) -> str | None:
        """Why `read` gives None, in words for an operator; None while all is well."""
