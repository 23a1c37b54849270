"""From an electrical network to a sparse graph of who talks to whom.

A site is a bus with units, and its zone is the buses nearer to it than to any other site. Two sites border
on each other if a branch joins their zones. Units talk to units up to three borders away, or further
where a hub must be relieved.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, repeat
from random import Random
from typing import Any

Branch = tuple[int, int, float]  # Two buses and the impedance between them.

_STRIDES = (3, 3, 3, 3, 2, 1) * 4  # Borders crossed on the way to each candidate for a link.
_LEAST_DEGREE = 5
_MOST_DEGREE = 7
_TREE_DEGREE = 4  # Leaves every unit room for links that close loops.
_HORIZON = 150  # How many units around it a unit looks at, to tell which candidates are already near.
_ISLAND_TIES = 4


def branches_of(lines: Mapping[str, Any], dc_links: Iterable[Sequence[int]]) -> tuple[Branch, ...]:
    """From the columns of a grid's `lines`. A DC link counts as a long line."""
    parts = zip(lines.get("resistance") or repeat(0.0), lines["reactance"], strict=False)
    lengths = (math.sqrt(r * r + x * x) for r, x in parts)
    links = ((start, end, 1.0) for start, end in dc_links)
    return (*zip(lines["from_bus"], lines["to_bus"], lengths, strict=True), *links)


def nearest_sites(sites: Iterable[int], branches: Sequence[Branch]) -> Mapping[int, int]:
    """The site nearest to each bus by impedance. A bus with no path to any is left out."""
    return _nearest_sites(frozenset(sites), tuple(branches))


@lru_cache(maxsize=1)  # A case's graph, its zones and those of each altered copy all ask the same.
def _nearest_sites(sites: frozenset[int], branches: tuple[Branch, ...]) -> Mapping[int, int]:
    adjacent: dict[int, list[tuple[int, float]]] = {}
    for start, end, impedance in branches:
        adjacent.setdefault(start, []).append((end, impedance))
        adjacent.setdefault(end, []).append((start, impedance))
    nearest: dict[int, int] = {}
    queue = [(0.0, site, site) for site in sorted(sites)]
    while queue:
        distance, site, bus = heapq.heappop(queue)
        if bus not in nearest:
            nearest[bus] = site
            for other, impedance in adjacent.get(bus, ()):
                if other not in nearest:  # No branch is of length 0, so that a site keeps its own bus.
                    heapq.heappush(queue, (distance + impedance + 1e-9, site, other))
    return nearest


def communication_edges(units_at: dict[int, list[int]], branches: Sequence[Branch]) -> list[tuple[int, int]]:
    """Edges that connect all units, which are numbered from 0."""
    nearest = nearest_sites(units_at, branches)
    borders: dict[int, dict[int, None]] = {site: {} for site in units_at}  # Sets that keep their order.
    for start, end, _ in branches:
        if start in nearest and nearest[start] != nearest[end]:
            borders[nearest[start]][nearest[end]] = borders[nearest[end]][nearest[start]] = None
    _tie_islands(borders)
    links: dict[int, dict[int, None]] = {unit: {} for units in units_at.values() for unit in units}
    _span(links, units_at, borders)
    _close_loops(links, units_at, {site: list(others) for site, others in borders.items()})
    return sorted((unit, other) for unit in links for other in links[unit] if unit < other)


def _outwards(graph: dict[int, dict[int, None]], start: int) -> Iterator[tuple[int, int]]:
    """Each node in order of its distance from `start`, with the node from which it was reached."""
    seen, queue = {start}, deque([start])
    yield start, start
    while queue:
        node = queue.popleft()
        for other in graph[node]:
            if other not in seen:
                seen.add(other)
                queue.append(other)
                yield other, node


def _ranks_around(links: dict[int, dict[int, None]], start: int) -> dict[int, int]:
    """The places in `_outwards`' order, up to the horizon. Merging whole sets is several times quicker."""
    found: dict[int, None] = {start: None}
    visited = 0
    while visited < len(found) < _HORIZON:
        frontier, visited = list(found)[visited:], len(found)
        for unit in frontier:
            found |= links[unit]
            if len(found) >= _HORIZON:
                break
    return dict(zip(found, range(_HORIZON), strict=False))


def _tie_islands(borders: dict[int, dict[int, None]]) -> None:
    islands: list[list[int]] = []
    seen: set[int] = set()
    for site in borders:
        if site not in seen:
            islands.append([member for member, _ in _outwards(borders, site)])
            seen.update(islands[-1])
    islands.sort(key=len, reverse=True)
    for number, island in enumerate(islands[1:]):
        # Each island hangs on a larger one, as in a binary tree, so that none becomes a hub.
        larger = islands[number // 2]
        for tie in range(_ISLAND_TIES):
            here, there = (sites[tie * len(sites) // _ISLAND_TIES] for sites in (island, larger))
            borders[here][there] = borders[there][here] = None


def _span(
    links: dict[int, dict[int, None]], units_at: dict[int, list[int]], borders: dict[int, dict[int, None]]
) -> None:
    """A shallow spanning tree. A unit whose place is full hangs on the nearest unit with room."""
    hooks: dict[int, deque[int]] = {}  # For each site, the units that newcomers may hang on.
    for site, parent in _outwards(borders, max(borders, key=lambda site: len(borders[site]))):
        hooks[site] = deque()
        for unit in units_at[site]:
            place = hooks[site] or hooks[parent]
            if place:
                while len(links[place[0]]) >= _TREE_DEGREE:
                    full = place.popleft()
                    if not place:
                        around = (other for other, _ in _outwards(links, full))
                        place.extend(
                            islice((u for u in around if len(links[u]) < _TREE_DEGREE), _TREE_DEGREE)
                        )
                links[unit][place[0]] = links[place[0]][unit] = None
            hooks[site].append(unit)


def _close_loops(
    links: dict[int, dict[int, None]], units_at: dict[int, list[int]], borders: dict[int, list[int]]
) -> None:
    """Give each unit more links, each to the unit within reach that is the most hops away so far."""
    draw = Random(0).random  # The one method whose stream is the same in every Python.

    def pick(options: list[int]) -> int:
        return options[int(draw() * len(options))]

    def wander(site: int, steps: int) -> int:
        previous = site
        for _ in range(steps):
            step = pick(borders[site] or [site])
            previous, site = site, pick(borders[site]) if step == previous != site else step  # Seldom back.
        return pick(units_at[site])

    for degree in range(2, _LEAST_DEGREE + 1):
        for site, units in units_at.items():
            for unit in units:
                if len(links[unit]) >= degree:
                    continue
                drawn = (wander(site, steps) for steps in _STRIDES)
                free = [
                    u for u in drawn if u != unit and u not in links[unit] and len(links[u]) < _MOST_DEGREE
                ]
                if free:
                    near = _ranks_around(links, unit)
                    other = max(free, key=lambda u: (near.get(u, _HORIZON), -len(links[u])))
                    links[unit][other] = links[other][unit] = None
