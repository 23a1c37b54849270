"""Checks that span several tables of a scenario. Each message names the place and the remedy."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from boltzgrid.scenario.contents import Contents, Generator
from boltzgrid.scenario.events import CostChange, Cut, NetworkChange, Partition, Stuck
from boltzgrid.scenario.graph import components, index_of
from boltzgrid.scenario.grid_checks import check_grid
from boltzgrid.scenario.network import LayerStack, Link, Network
from boltzgrid_node.explain import suggestion
from boltzgrid_node.values import check_generator

MAX_TICKS = 100_000_000
MAX_DELAY_TICKS = 10_000


def check(scenario: Contents) -> None:
    _check_names(scenario)
    _check_tie(scenario)
    check_grid(scenario)
    _check_demand(scenario)
    _check_connected(scenario)
    _check_references(scenario)
    _check_profiles(scenario)
    for place, link in links_over_time(scenario):
        _check_link(place, link, scenario.tick_length_ms)
    _check_profiles_start_together(scenario)
    for name, profile in scenario.profiles.items():
        if profile.length_s > 1e300 * scenario.speed * scenario.tick_s:
            raise ValueError(f"profile_speed: profiles.{name} would last too many ticks to count; raise it")
    if (scenario.ticks or 0) > MAX_TICKS:
        raise ValueError(
            f"duration_s: {scenario.ticks:,} ticks are over the limit of {MAX_TICKS:,}; "
            "lower duration_s or raise tick_ms"
        )


def _check_names(scenario: Contents) -> None:
    if len(scenario.index) < len(scenario.names):
        name = Counter(scenario.names).most_common(1)[0][0]
        raise ValueError(f"generators: the name {name!r} is used twice; give each generator its own name")


def _check_tie(scenario: Contents) -> None:
    if len(ties := [generator.name for generator in scenario.generators if generator.tie]) > 1:
        raise ValueError(
            f"generators.{ties[1]}.tie: {ties[0]!r} is the tie already, and one bus does not say how two "
            "would share what is left over; make them one"
        )
    for number, event in enumerate(scenario.events):
        if isinstance(event, Stuck) and event.node in ties:
            raise ValueError(f"events.{number}: a tie carries whatever is left over; to open it, use a trip")


def _check_demand(scenario: Contents) -> None:
    if (
        scenario.demand is None
        and (scenario.zones is None or not len(scenario.zones.load))
        and all(g.load is None and g.load_profile is None for g in scenario.generators)
    ):
        raise ValueError(
            "demand: no load is given; give each generator a load, or the total with --set demand=850"
        )
    if scenario.capacity == 0:
        raise ValueError("generators: every limit is 0, so there is nothing to dispatch; raise a p_max")
    _ = scenario.loads


def _check_connected(scenario: Contents) -> None:
    apart = np.flatnonzero(components(len(scenario.names), *scenario.pairs.T))
    if len(apart):
        names = ", ".join(repr(scenario.names[i]) for i in apart[:5]) + (", …" if len(apart) > 5 else "")
        raise ValueError(
            f"graph.edges: the graph is not connected: {names} cannot reach {scenario.names[0]!r}; "
            f"add an edge such as {[scenario.names[0], scenario.names[apart[0]]]}"
        )


def _check_references(scenario: Contents) -> None:
    for number, event in enumerate(scenario.events):
        if isinstance(event, Partition):
            for name in event.nodes:
                index_of(name, scenario.index, f"events.{number}.nodes")
        elif hasattr(event, "node"):
            index_of(event.node, scenario.index, f"events.{number}.node")
        if isinstance(event, CostChange):
            unit = scenario.generators[scenario.index[event.node]]
            check_generator(unit.p_min, unit.p_max, event.cost, f"events.{number}.cost: ")

    named_edges = list(_named_edges(scenario))
    pairs = set(map(tuple, scenario.pairs.tolist())) if named_edges else set()
    for place, edge in named_edges:
        if tuple(sorted(index_of(name, scenario.index, place) for name in edge)) not in pairs:
            raise ValueError(
                f"{place}: the graph has no edge between {edge[0]!r} and {edge[1]!r}; "
                "name two neighbours, or add it to graph.edges"
            )


def _named_edges(scenario: Contents) -> Iterator[tuple[str, tuple[str, str]]]:
    for place, layer in _network_layers(scenario):
        for number, settings in enumerate(layer.links):
            yield f"{place}.links.{number}.edge", settings.edge
    for number, event in enumerate(scenario.events):
        if isinstance(event, Cut):
            yield f"events.{number}.edge", event.edge


def _network_layers(scenario: Contents) -> list[tuple[str, Network]]:
    changes = [(f"events.{n}", e) for n, e in enumerate(scenario.events) if isinstance(e, NetworkChange)]
    changes.sort(key=lambda change: change[1].first_tick(scenario.tick_s))
    return [("network", scenario.network), *changes]


def links_over_time(scenario: Contents) -> Iterator[tuple[str, Link]]:
    """Every setting that a link has at some time, after the place that makes it so."""
    stack = LayerStack()
    for place, layer in _network_layers(scenario):
        stack.add(layer)
        ordinary, special = stack.links()
        yield from ((place, link) for link in (ordinary, *special.values()))


def _check_link(place: str, link: Link, tick_ms: float) -> None:
    shortest_burst = max(link.loss / (1 - link.loss), 1) if link.loss < 1 else 1
    if 0 < link.burst < shortest_burst - 1e-9:
        raise ValueError(
            f"{place}.burst: runs of {link.burst:g} cannot make a loss of {link.loss:g}; "
            f"raise burst to at least {shortest_burst:.3g}, or set it to 0 for independent losses"
        )
    if link.longest_delay_ms > MAX_DELAY_TICKS * tick_ms:
        raise ValueError(
            f"{place}: a delay of up to {link.longest_delay_ms:g} ms is over the limit of "
            f"{MAX_DELAY_TICKS:,} ticks; lower the delay or raise tick_ms"
        )


def _check_profiles(scenario: Contents) -> None:
    for generator in scenario.generators:
        for key in ("load_profile", "available_profile"):
            if (name := getattr(generator, key)) is not None and name not in scenario.profiles:
                raise ValueError(
                    f"generators.{generator.name}.{key}: there is no table [profiles.{name}]; "
                    + (suggestion(name, scenario.profiles) if scenario.profiles else "add one with a file")
                )
        if generator.load_profile is not None:
            _check_not_scaled_twice(scenario, generator)
    loads = {generator.load_profile for generator in scenario.generators}
    available = {generator.available_profile for generator in scenario.generators}
    for name in scenario.profiles.keys() - loads - available:
        raise ValueError(
            f"profiles.{name}: no generator uses it; name it as a load_profile or available_profile"
        )
    for name, profile in scenario.profiles.items():
        as_written = not profile.normalise and profile.scale is None
        if name in available and (profile.factors.max() > 1.1 or (as_written and profile.unit)):
            raise ValueError(
                f"profiles.{name}: available power is a fraction of p_max, but this reaches "
                f"{profile.factors.max():g}{f' {profile.unit}' if profile.unit else ''}; "
                "set scale to 1/p_max (for percent, 0.01), or normalise = true to make its peak 1"
            )
        if as_written and profile.unit not in (None, scenario.unit):
            raise ValueError(
                f"profiles.{name}: its file is in {profile.unit} and the scenario in {scenario.unit}; "
                "set scale to convert it, or normalise = true to make its peak 1"
            )


def _check_profiles_start_together(scenario: Contents) -> None:
    """Files of different days or years may well belong together. Those of different hours seldom do."""
    starts = {name: p.start_h for name, p in scenario.profiles.items() if p.start_h is not None}
    for (first, first_h), (name, start_h) in pairwise(starts.items()):
        if start_h != first_h:
            raise ValueError(
                f"profiles.{name}: its file starts {start_h:g} h after midnight and that of profiles.{first} "
                f"{first_h:g} h (in UTC, if it has offsets), yet both would start with the run; cut them to "
                f"the same start, or if they do belong together, set profiles.{name}.start_h = {first_h:g}"
            )


def _check_not_scaled_twice(scenario: Contents, generator: Generator) -> None:
    """A profile is a factor on a load, or the load itself. One that could be either is refused."""
    profile = scenario.profiles[generator.load_profile or ""]
    if generator.load is None and scenario.demand is not None:
        raise ValueError(
            f"generators.{generator.name}: its profile is its load, which demand cannot scale; "
            "remove demand, or give it a load and the profile normalise = true"
        )
    if generator.load is not None and profile.unit and not profile.normalise and profile.scale is None:
        raise ValueError(
            f"generators.{generator.name}: its load would multiply a profile in {profile.unit}; "
            "remove the load, or give the profile normalise = true or a scale"
        )
