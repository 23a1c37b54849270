"""Where to draw the buses of a network that has no coordinates, and which of them if it is large."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from boltzgrid_node.control.arrays import Floats, Ints

_PIVOTS, _ROUNDS, _RATE, _MOMENTUM = 12, 70, 0.9, 0.8


def adjacency(buses: int, ends: Ints) -> sparse.csr_array:
    """`ends` has a row for each end of the lines."""
    return sparse.csr_array((np.ones(ends.shape[1]), tuple(ends.astype(np.int32))), (buses, buses))


def buses_around(network: sparse.csr_array, centres: Ints, count: int) -> Ints:
    """At most `count` buses: as many `centres` as fit, the paths that join them, and what lies nearest."""
    _, towards_first = dijkstra(network, False, centres[0], return_predecessors=True, unweighted=True)
    spine: set[int] = set()
    for bus in centres.tolist():
        path = []
        while bus >= 0 and bus not in spine:
            path.append(bus)
            bus = int(towards_first[bus])
        if len(spine) + len(path) <= count // 2:
            spine.update(path)
    hops = dijkstra(network, False, sorted(spine), unweighted=True, min_only=True)
    nearest = np.argsort(hops, kind="stable")[:count]
    return np.sort(nearest[np.isfinite(hops[nearest])])


def positions(network: sparse.csr_array) -> Floats:
    """A row of x and a row of y, with the long side along x, in which a line is about 1 long.

    Distances on the page follow the counts of lines between buses, by least stress.
    """
    size = network.shape[0]
    if size == 1:
        return np.zeros((2, 1))
    hops = dijkstra(network, False, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1  # Islands lie side by side.
    # Classical scaling on a few buses gives the rough shape. The noise parts buses that it cannot tell apart.
    squares = hops[:, :: max(size // _PIVOTS, 1)] ** 2
    squares -= squares.mean(axis=0)
    rough = _along_main_axes(squares - squares.mean(axis=1, keepdims=True))
    rough *= np.sqrt(np.mean(hops**2)) / (2 * rough.std())
    points = rough + np.random.default_rng(0).normal(0, 0.1, rough.shape)

    # Each bus moves towards where the others want it. Solving for all at once would wake BLAS's threads,
    # which on a busy machine takes several times as long as all of this.
    pull = np.divide(1, hops, out=np.zeros_like(hops), where=hops > 0).astype(np.float32)
    weight, step = pull**2, np.zeros_like(points)
    rate = _RATE / weight.sum(axis=1, keepdims=True)
    across, up, force = np.empty((3, size, size), np.float32)  # Fresh arrays would cost more than the sums.
    for _ in range(_ROUNDS):
        x, y = points.T.astype(np.float32)
        np.square(np.subtract(x[:, None], x, out=across), out=force)
        force += np.subtract(y[:, None], y, out=up) ** 2
        force += 1e-6
        np.divide(pull, np.sqrt(force, out=force), out=force)
        force -= weight
        moves = np.column_stack([np.einsum("ij,ij->i", force, offset) for offset in (across, up)])
        step = _MOMENTUM * step + rate * moves
        points += step
    return _along_main_axes(points - points.mean(axis=0)).T


def _along_main_axes(points: Floats) -> Floats:
    """The two coordinates in which the rows of `points`, whose mean is zero, spread most."""
    _, axes = np.linalg.eigh(points.T @ points)
    flat: Floats = points @ axes[:, [-1, -2]]
    return flat
