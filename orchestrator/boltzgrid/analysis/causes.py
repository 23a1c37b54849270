"""Why a run has not converged: one word for the summary, which `verdict` puts into a sentence."""

import numpy as np

from boltzgrid.analysis.metrics import Metrics


def has_diverged(metrics: Metrics, grid: int) -> bool:
    dgs, stretch = metrics.layout.dgs_of(grid), metrics.stretch
    largest = np.abs(stretch.setpoint[-1, dgs]).max()
    if largest < 100 * metrics.layout.scenarios[grid].capacity:
        return False
    # Huge units that trade with each other are far beyond the capacity, which caps their size.
    load = stretch.conditions.load[metrics.layout.loads_of(grid)]
    return not largest < 100 * (np.abs(load).sum() + np.abs(metrics.scores.targets.optimum[-1, dgs]).sum())


def cause_of(metrics: Metrics, grid: int) -> str:
    """The first that applies."""
    layout, now, stop = metrics.layout, metrics.stretch.conditions, metrics.stretch.stop
    dgs, settling = layout.dgs_of(grid), metrics.settling
    if has_diverged(metrics, grid):
        return "diverged"
    if settling.settled_from[grid] < stop:
        return "too_brief"
    shortfall = now.demand[grid] - metrics.scores.targets.optimum[-1, dgs].sum()
    if abs(shortfall) > metrics.tolerance[grid]:
        return "overload" if shortfall > 0 else "underload"
    if metrics.reference.lines is not None and metrics.reference.lines.cannot_hold()[grid]:
        return "limits"
    if metrics.reference.groups[grid] > 1:
        return "groups"
    links = [now.links[number] for number in np.unique(now.link[layout.ends_of(grid)])]
    if links and all(link.loss == 1 for link in links):
        return "no_messages"
    if metrics.is_still(grid):
        return "stuck"
    since_change, since_nearest = stop - settling.last_change[grid], stop - settling.nearest_at[grid]
    return "no_progress" if since_nearest > max(since_change / 2, 100) else "moving"
