"""The [graph] table: who talks to whom."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
import rustworkx as rx
from pydantic import ValidationInfo, field_validator, model_validator

from boltzgrid.importers.inputs import MAX_EDGES
from boltzgrid.randomness import keys_of, uniform_pair
from boltzgrid.scenario.base import Seed, Table, beside_scenario
from boltzgrid_node.control.arrays import Ints
from boltzgrid_node.explain import suggestion
from boltzgrid_node.values import Name


class Graph(Table):
    kind: Literal["ring", "line", "star", "complete", "small-world"] | None = None
    edges: list[tuple[Name, Name]] | None = None
    seed: Seed = 1

    @field_validator("edges", mode="before")
    @classmethod
    def _read_edges(cls, edges: Any, info: ValidationInfo) -> Any:
        if not isinstance(edges, str):
            return edges
        from boltzgrid.importers.edges import read_edges

        return read_edges(beside_scenario(edges, info))

    @model_validator(mode="after")
    def _kind_or_edges(self) -> Self:
        if self.kind is not None and self.edges is not None:
            raise ValueError("give either kind or edges, not both")
        return self

    def pairs(self, names: Sequence[str]) -> Ints:
        """Each edge once, as a row of two indices into `names`, the lower first."""
        size = len(names)
        ends = np.array(self._shaped(size) if self.edges is None else self._listed(names), np.int64)
        low, high = np.sort(ends.reshape(-1, 2), axis=1).T
        distinct: Ints = np.column_stack(np.divmod(np.unique((low * size + high)[low != high]), size))
        _check_size(len(distinct))
        return distinct

    def _listed(self, names: Sequence[str]) -> list[tuple[int, int]]:
        index = {name: i for i, name in enumerate(names)}
        pairs = []
        for number, (first, second) in enumerate(self.edges or []):
            place = f"graph.edges.{number}"
            pairs.append((index_of(first, index, place), index_of(second, index, place)))
            if first == second:
                raise ValueError(f"{place}: joins {first!r} to itself; remove it")
        return pairs

    def _shaped(self, size: int) -> list[tuple[int, int]]:
        line = [(i, i + 1) for i in range(size - 1)]
        match self.kind or ("ring" if size <= 10 else "small-world"):
            case "line":
                return line
            case "ring":
                return [*line, (size - 1, 0)]
            case "star":
                return [(0, i) for i in range(1, size)]
            case "complete":
                _check_size(size * (size - 1) // 2)
                return list(combinations(range(size), 2))
            case _:
                # A second ring, in random order, gives every DG two shortcuts and makes no hubs.
                order = np.argsort(uniform_pair(keys_of(self.seed, ["graph"]), np.arange(size), 0)[0].ravel())
                return [*line, (size - 1, 0), *zip(order.tolist(), np.roll(order, 1).tolist(), strict=True)]


def index_of(name: str, index: dict[str, int], place: str) -> int:
    if name not in index:
        raise ValueError(f"{place}: unknown node {name!r}; {suggestion(name, index)}")
    return index[name]


def _check_size(edges: int) -> None:
    if edges > MAX_EDGES:
        raise ValueError(f"graph: {edges:,} edges are over the limit of {MAX_EDGES:,}; use a sparser graph")


def components(size: int, first: Ints, second: Ints) -> Ints:
    """For each DG, the lowest index that it can reach over the edges from `first` to `second`."""
    # A run asks again at each fault. Building a graph for rustworkx would take ten times as long as this.
    label = np.arange(size)
    while (label[first] != label[second]).any():
        left, right = label[first], label[second]
        np.minimum.at(label, np.maximum(left, right), np.minimum(left, right))
        while (label[label] != label).any():
            label = label[label]
    return label


def diameter(size: int, pairs: Ints) -> int:
    """The most edges from the DG that is farthest from the first: exact on trees, and near it otherwise."""
    # Of equally far DGs, the last that is met counts, with each DG's neighbours taken in rising order.
    # rustworkx takes the newest link first, so they are added in falling order.
    links = np.concatenate([pairs[:, ::-1], pairs])[::-1]
    graph = rx.PyDiGraph[int, None]()
    graph.add_nodes_from(range(size))
    graph.add_edges_from_no_data(list(zip(*links.T.tolist(), strict=True)))
    farthest = rx.bfs_layers(graph, [0])[-1][-1]
    return len(rx.bfs_layers(graph, [farthest])) - 1
