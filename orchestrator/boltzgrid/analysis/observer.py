"""Watches a run, live or virtual, and sums it up. docs/results.md describes each key."""

from typing import Any, Literal

import numpy as np

from boltzgrid.analysis.attendance import Attendance, external_dgs
from boltzgrid.analysis.causes import cause_of, has_diverged
from boltzgrid.analysis.metrics import Metrics, Scores
from boltzgrid.analysis.spans import SINCE_FIRST_EVENT, WHOLE_RUN
from boltzgrid.analysis.traffic import EdgeDetails, Traffic
from boltzgrid.errors import InputError
from boltzgrid.scenario.remarks import remarks_on
from boltzgrid.world.layout import Layout
from boltzgrid.world.stretch import Stretch
from boltzgrid_node import __version__

RECORD_FORMAT = 2
#: Above this share of late messages or missed ticks, the machine has shaped the result.
VALID_SHARE = 0.01
_EARLY = "The first event came before the grid had settled, so its figures include the rest of the start-up."

Summary = dict[str, Any]


def machine_kept_up(messages: dict[str, int], missed_ticks: int, samples: int) -> bool:
    return messages["late"] <= VALID_SHARE * messages["sent"] and missed_ticks <= VALID_SHARE * samples


class Observer:
    def __init__(self, layout: Layout, mode: Literal["live", "sim"], *, edges: bool = True) -> None:
        """`edges` is whether the summary has its table of edges."""
        self.layout = layout
        self.mode = mode
        #: By external DG.
        self.attendance: dict[int, Attendance] = {}
        for scenario in layout.scenarios:
            for dg in external_dgs(scenario):
                if mode == "sim":
                    raise InputError(
                        f"generators.{scenario.names[dg]}.external: this DG cannot run in virtual time; "
                        "use `boltzgrid run`, or set it to false to put the scenario's algorithm in its place"
                    )
                self.attendance[dg] = Attendance(scenario.names[dg], layout.tick_s)
        self.metrics = Metrics(layout)
        self.traffic = Traffic(layout)
        self._edges = EdgeDetails(layout) if edges else None
        self.ticks = 0
        #: What the machine did to a live run that no count shows, as a sentence. The run is then not valid.
        self.disturbance: str | None = None

    def absorb(self, stretch: Stretch) -> Scores:
        self.traffic.absorb(stretch)
        if self._edges is not None:
            self._edges.absorb(stretch)
        scores = self.metrics.absorb(stretch)
        self.ticks = stretch.stop
        return scores

    def summary(self, grid: int, *, finished: bool = True) -> Summary:
        """The run of one grid up to now. A number that is not finite is written to JSON as null."""
        layout, metrics, ticks = self.layout, self.metrics, self.ticks
        scenario, dgs, scores = layout.scenarios[grid], layout.dgs_of(grid), metrics.scores
        stretch, settling, spans = metrics.stretch, metrics.settling, metrics.spans
        setpoints, generation = stretch.setpoint[-1, dgs], scores.generation[-1, grid].item()
        demand = stretch.conditions.load[layout.loads_of(grid)].sum().item()
        settled_from, converged = int(settling.settled_from[grid]), metrics.converged(grid)
        settling_ticks = max(settled_from - int(settling.last_change[grid]), 0)
        messages, missed = self.traffic.messages(grid), self.traffic.missed_ticks
        served = demand if stretch.conditions.connected[grid] else generation
        tie = metrics.ties and metrics.ties.summary(grid)
        external = [attendance.row() for attendance in self.attendance.values()]

        def by_name(values: np.ndarray) -> dict[str, float]:
            return dict(zip(scenario.names, values.tolist(), strict=True))

        return {
            "format": RECORD_FORMAT,
            "version": __version__,
            "mode": self.mode,
            "name": scenario.name,
            "algorithm": layout.algorithm_label,
            "unit": scenario.unit,
            "ticks": ticks,
            "tick_ms": scenario.tick_length_ms,
            "finished": finished,
            "stiffness": layout.tunings[grid].stiffness,
            "tuning": layout.tunings[grid].model_dump(mode="json"),
            "demand": demand,
            "generation": generation,
            "unserved": max(demand - served, 0.0),
            "surplus": max(served - demand, 0.0),
            **({"tie": tie} if tie else {}),
            "setpoints": by_name(setpoints),
            "equilibrium": by_name(scores.targets.equilibrium[-1, dgs]),
            "optimum": by_name(scores.targets.optimum[-1, dgs]),
            "distance_to_equilibrium": np.abs(setpoints - scores.targets.equilibrium[-1, dgs]).sum().item(),
            "distance_to_optimum": np.abs(setpoints - scores.targets.optimum[-1, dgs]).sum().item(),
            "islands": int(metrics.reference.groups[grid] + metrics.reference.dead[grid]),
            "dead_controllers": int(metrics.reference.dead[grid]),
            "cost": scores.cost[-1, grid].item(),
            "optimal_cost": scores.optimal_cost[-1, grid].item(),
            "converged": converged,
            "cause": None if converged else cause_of(metrics, grid),
            "diverged": has_diverged(metrics, grid),
            "optimum_in_groups": by_name(scores.targets_in_groups.optimum[-1, dgs]),
            "optimal_cost_in_groups": scores.optimal_cost_in_groups[-1, grid].item(),
            "converged_in_groups": metrics.converged_in_groups(grid),
            "settling_s": round(settling_ticks * layout.tick_s, 9) if converged else None,
            "settled_for_s": round((ticks - settled_from) * layout.tick_s, 9),
            "still_for_s": round((ticks - int(settling.still_from[grid])) * layout.tick_s, 9),
            "settled_fraction": int(settling.settled_ticks[grid]) / ticks,
            "peak_imbalance": spans.peak_imbalance[SINCE_FIRST_EVENT, grid].item(),
            "imbalance_integral": spans.summed_imbalance[SINCE_FIRST_EVENT, grid].item() * layout.tick_s,
            "limit_violation": metrics.limit_violation[grid].item(),
            "delivery_gap": scenario.plant and np.abs(stretch.power[-1, dgs] - setpoints).sum().item(),
            **self._frequency(grid),
            **self._lines(grid),
            "follows_profiles": bool(scenario.profiles),
            "totals": {key: total[grid].item() for key, total in metrics.totals.items()},
            "messages": messages,
            "mean_delay_ms": self.traffic.mean_delay_ms(grid),
            "missed_ticks": missed,
            "valid": machine_kept_up(messages, missed, ticks * len(setpoints))
            and all(row["kept_up"] for row in external)
            and self.disturbance is None,
            "disturbance": self.disturbance,
            **({"external": external} if external else {}),
            "events": spans.events(grid, ticks),
            **({"edges": self._edges.rows(grid, self.traffic)} if self._edges else {}),
            "notes": remarks_on(scenario, ticks if finished else None)
            + [_EARLY] * bool(spans.disturbed_early[grid]),
        }

    def _lines(self, grid: int) -> Summary:
        if (lines := self.metrics.reference.lines) is None:
            return {}
        prices = -self.metrics.scores.targets.price[-1, self.layout.dgs_of(grid)]
        prices = np.where(lines.cannot_hold()[grid], np.nan, prices).tolist()
        return lines.summary(grid) | {
            "prices": dict(zip(self.layout.scenarios[grid].names, prices, strict=True))
        }

    def _frequency(self, grid: int) -> Summary:
        keys = ("frequency_min_hz", "frequency_max_hz", "frequency_final_hz")
        if (plant := self.layout.scenarios[grid].plant) is None:
            return dict.fromkeys(keys)
        spans, run = self.metrics.spans, (WHOLE_RUN, grid)
        errors = (-spans.dip_hz[run], spans.rise_hz[run], self.metrics.stretch.error_hz[-1, grid])
        return {key: plant.frequency_hz + float(error) for key, error in zip(keys, errors, strict=True)}
