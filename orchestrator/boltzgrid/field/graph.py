"""A site's graph, as each DG's list of neighbours."""

from collections.abc import Mapping, Sequence

from boltzgrid.scenario.graph import Graph, components
from boltzgrid_node.control.arrays import Ints

Neighbours = Mapping[str, Sequence[str]]


def joined(neighbours: Neighbours, name: str, others: Sequence[str]) -> Neighbours:
    """With edges from `name`, which may be new, to the `others`."""
    ends = {other: [*neighbours[other], name] for other in others}
    return {**neighbours, **ends, name: [*neighbours.get(name, ()), *others]}


def without(neighbours: Neighbours, name: str) -> Neighbours:
    return {
        dg: [other for other in others if other != name] for dg, others in neighbours.items() if dg != name
    }


def pairs_of(neighbours: Neighbours) -> Ints:
    """Each edge once, as a row of two indices into the names."""
    edges = [(name, other) for name, others in neighbours.items() for other in others]
    return Graph(edges=edges).pairs(list(neighbours))


def one_of_each_part(neighbours: Neighbours) -> list[str]:
    """A connected graph has one part."""
    labels = components(len(neighbours), *pairs_of(neighbours).T)
    return [name for number, name in enumerate(neighbours) if labels[number] == number]
