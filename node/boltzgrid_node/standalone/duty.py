"""Whether a DG is in service, on its way out, or in maintenance, and the limits that follow from that.

Theory of operation. A DG that is to go moves its handover's window to the power at which its unit will be
left: its fallback, or else as near to zero as it can run. It then waits until its neighbours' units have
answered. After that a node that is leaving ends, and one in maintenance stops commanding its unit.
"""

import math
from typing import Literal

from boltzgrid_node.control.handover import SHARE_IN_TRANSIT
from boltzgrid_node.dg import DG
from boltzgrid_node.standalone.config import StandaloneConfig

#: However slow the handover, a node that is stopped is gone after this long.
LONGEST_LEAVE_S = 60.0


class Duty:
    def __init__(self, config: StandaloneConfig, dg: DG) -> None:
        self._config, self._dg = config, dg
        self._leaving, self._ticks_leaving = False, 0
        #: The ticks until the handover is complete, once its window has arrived.
        self._ticks_to_wait = 0.0
        self._handed_over = config.maintenance
        #: The power of a unit that holds, of which it keeps what the others cannot take.
        self._held: float | None = None
        dg.handover.window[:, 0] = dg.handover.goal[:, 0] = self._goal = config.p_min, config.p_max

    @property
    def state(self) -> Literal["leaving", "maintenance"] | None:
        if self._config.maintenance and self._handed_over:
            return "maintenance"
        return "leaving" if self._leaving or self._config.maintenance else None

    @property
    def commands(self) -> bool:
        return not (self._config.maintenance and self._handed_over)

    @property
    def has_left(self) -> bool:
        too_long = self._ticks_leaving * self._config.tuning.tick_s > LONGEST_LEAVE_S
        return self._leaving and (self._handed_over or too_long)

    def limits(self, setpoint: float) -> tuple[float, float]:
        """Wide enough for the way to the goal, which the window then enforces."""
        return min(self._goal[0], setpoint), max(self._goal[1], setpoint)

    def reconfigure(self, config: StandaloneConfig, setpoint: float) -> None:
        self._config = config
        self._handed_over = config.maintenance and (self._handed_over or config.tie)
        if self._handed_over:
            return
        self._move(setpoint, self._resting() if config.maintenance else (config.p_min, config.p_max))

    def leave(self, setpoint: float, orderly: bool) -> None:
        self._leaving = True
        self._handed_over |= not orderly
        if not self._handed_over:
            self._held = setpoint if self._config.reverts_to is None else None
            self._move(setpoint, self._resting())

    def step(self, setpoint: float) -> None:
        self._ticks_leaving += self._leaving
        if not self.commands:
            return
        if self._held is not None and self._dg.algorithm.out_of_reach()[self._held < self._goal[0]].item():
            # Some more than was in transit comes back, so that the others are left with room.
            back = 3 * SHARE_IN_TRANSIT * self._config.tuning.base_power
            kept = setpoint + min(max(self._held - setpoint, -back), back)
            self._move(setpoint, (kept, kept))
            self._held = None
        elif self.state == "leaving" and self._dg.handover.arrived.item():
            self._ticks_to_wait -= 1
            self._handed_over = self._ticks_to_wait <= 0

    def _resting(self) -> tuple[float, float]:
        config = self._config
        power = min(max(0.0, config.p_min), config.p_max) if config.reverts_to is None else config.reverts_to
        return power, power

    def _move(self, setpoint: float, goal: tuple[float, float]) -> None:
        self._goal, self._ticks_to_wait = goal, self._dg.handover.answer_ticks.item()
        left = 0.9 * LONGEST_LEAVE_S / self._config.tuning.tick_s - self._ticks_leaving - self._ticks_to_wait
        self._dg.handover.move(setpoint, goal, max(left, self._ticks_to_wait) if self._leaving else math.inf)
