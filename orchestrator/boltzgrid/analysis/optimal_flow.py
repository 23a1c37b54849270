"""The DC optimal power flow of one grid, by Clarabel. A line is put in once an answer overloads it."""

from typing import Any, NamedTuple

import clarabel
import numpy as np
from scipy import sparse

from boltzgrid.errors import RunError
from boltzgrid.world.dc_flow import DcFlow
from boltzgrid_node.control.arrays import Floats, Ints
from boltzgrid_node.control.fleet import Fleet

#: So many of the most overloaded lines join the problem in each round.
_LINES_PER_ROUND = 40
_OVERLOADED = 1 + 1e-7
#: The price of an excess, over that of the dearest unit.
_PENALTY = 1e5


class Flow(NamedTuple):
    #: Per DG. The price is a fitness.
    power: Floats
    price: Floats
    #: Per line: its loading, and what one more unit of its rating would save.
    loading: Floats
    line_price: Floats


class OptimalFlow:
    """A limit that cannot be met is exceeded by as little as can be."""

    def __init__(self, network: DcFlow, base_power: float, scale: float) -> None:
        """The solver counts power in `base_power`, and prices in `scale`."""
        self._network, self._base_power, self._scale = network, base_power, scale

    def solve(self, fleet: Fleet, load: Floats, tau: float) -> Flow:
        """With a finite `tau`, this is the logit equilibrium."""
        lines = np.zeros(0, np.int64)
        while True:
            flow = self._solve_with(fleet, load, tau, lines, penalty=None)
            if flow is None:
                flow = self._solve_with(fleet, load, tau, lines, penalty=_PENALTY * self._scale)
            if flow is None:
                raise RunError(
                    "the optimal power flow could not be solved; check the grid's reactances and costs"
                )
            over = np.setdiff1d(np.flatnonzero(np.abs(flow.loading) > _OVERLOADED), lines)
            if not len(over):
                return flow
            worst = over[np.argsort(-np.abs(flow.loading[over]), kind="stable")]
            lines = np.append(lines, worst[:_LINES_PER_ROUND])

    def _solve_with(
        self, fleet: Fleet, load: Floats, tau: float, lines: Ints, penalty: float | None
    ) -> Flow | None:
        """The variables are the pieces' powers, each line's excess, and with τ each DG's entropy term."""
        network, unit, scale = self._network, self._base_power, self._scale
        dg, *segments = fleet.segments()
        dg, (width, marginal, slope) = dg[segments[0] > 0], np.compress(segments[0] > 0, segments, axis=1)
        weights = np.array([network.sensitivity(line)[0] for line in lines.tolist()]).reshape(-1, len(fleet))
        rating, total = network.rating[lines], np.clip(load.sum() - fleet.p_min.sum(), 0.0, width.sum())
        at_minimum = network.loading(fleet.p_min, load)[lines] * rating
        explorers = np.unique(dg) if tau < np.inf else dg[:0]
        pieces, excesses, each = len(dg), len(lines) * (penalty is not None), sparse.eye_array
        excess = -each(len(lines), excesses)

        # Each block is rows of A and of b, for b − Ax in its cone.
        blocks: list[tuple[list[Any], Any]] = [
            ([np.ones((1, pieces)), None, None], [total]),
            ([weights[:, dg], excess, None], rating - at_minimum),
            ([-weights[:, dg], excess, None], rating + at_minimum),
            ([-each(pieces), None, None], np.zeros(pieces)),
            ([each(pieces), None, None], width),
            ([None, -each(excesses), None], np.zeros(excesses)),
        ]
        inequalities = sum(len(bounds) for _, bounds in blocks) - 1
        # t ≥ x·ln x is (−t, x, 1) in the exponential cone.
        share = sparse.kron(sparse.coo_array(dg == explorers[:, None]), np.array([[0], [-1], [0]]))
        entropy = sparse.kron(each(len(explorers)), np.array([[1], [0], [0]]))
        below = (fleet.p_min - fleet.origin)[explorers]
        blocks.append(
            ([share, None, entropy], np.outer(below, [0, 1, 0]).ravel() + np.tile([0, 0, unit], len(below)))
        )
        linear = [marginal - 1 / tau, np.full(excesses, penalty or 0.0), np.full(len(explorers), 1 / tau)]
        curvature = np.append(slope * unit, np.zeros(excesses + len(explorers)))

        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
        answer = clarabel.DefaultSolver(
            sparse.diags_array(curvature / scale, format="csc"),
            np.concatenate(linear) / scale,
            sparse.block_array([row for row, _ in blocks], format="csc"),
            np.concatenate([bounds for _, bounds in blocks]) / unit,
            [
                clarabel.ZeroConeT(1),
                clarabel.NonnegativeConeT(inequalities),
                *[clarabel.ExponentialConeT()] * len(explorers),
            ],
            settings,
        ).solve()
        if answer.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
            return None
        power = fleet.clip(fleet.p_min + unit * np.bincount(dg, answer.x[:pieces], len(fleet)))
        of_balance, up, down = np.split(scale * np.array(answer.z[: 1 + 2 * len(lines)]), [1, 1 + len(lines)])
        line_price = np.zeros(len(network.rating))
        line_price[lines] = up + down
        return Flow(power, of_balance + (up - down) @ weights, network.loading(power, load), line_price)
