"""Changes to a site that runs. Each edits the deployment's folder, and returns what to do on the hosts."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from boltzgrid.errors import InputError
from boltzgrid.field.deployment import check_one_bus
from boltzgrid.field.graph import Neighbours, joined, one_of_each_part, pairs_of, without
from boltzgrid.field.names import folder_name, unused
from boltzgrid.field.node_config import holding_units, node_text, simulated_device
from boltzgrid.field.site_broker import SiteBroker
from boltzgrid.field.site_folder import SiteFolder, opened
from boltzgrid.field.steps import SiteChange
from boltzgrid.field.tuning import widened_for, with_graph
from boltzgrid.field.units import node_unit, unit_file
from boltzgrid.provision import GridProvision
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_broker.access import new_password
from boltzgrid_node.control.costs import Cost
from boltzgrid_node.explain import suggestion
from boltzgrid_node.standalone.config import DeviceConfig
from boltzgrid_node.standalone.loading import OBSERVER

#: The keys that a new DG takes from its first neighbour.
_OF_THE_SITE = ("grid", "unit", "status_s", "tuning", "secondary")


def add_dg(
    folder: Path,
    name: str,
    scenario: Scenario,
    *,
    neighbours: Sequence[str] = (),
    device: DeviceConfig | None = None,
) -> SiteChange:
    """Add the scenario's generator `name`, with the `neighbours` that it has there unless they are given."""
    check_one_bus(scenario)
    with opened(folder) as site:
        dg = _new_dg(site, name, scenario)
        provision = GridProvision(Layout([scenario]), site.observer.grid)
        neighbours = list(dict.fromkeys(neighbours or provision.neighbours[name]))
        if not neighbours or not set(neighbours) <= site.nodes.keys():
            absent = next((repr(other) for other in neighbours if other not in site.nodes), "no DG")
            raise InputError(
                f"{name!r} would talk to {absent}; name its neighbours in the site with --neighbour"
            )
        broker, password, first = SiteBroker(site), new_password(), neighbours[0]
        broker.enrol(name, password)
        swing = sum(config.p_max - config.p_min for config in site.nodes.values())
        bounds = widened_for(site.nodes[first].tuning, scenario, dg, swing)
        graph = joined(site.neighbours, name, neighbours)
        _change_graph(site, broker, graph, bounds, {name: scenario.generators[dg].cost})

        shared, files = _inherited_from(site, first)
        text = node_text(
            provision, dg, device or simulated_device(scenario, dg), shared | {"neighbours": neighbours}
        )
        stem = folder_name(name, {path.name.lower() for path in (site.folder / "nodes").iterdir()})
        path = site.paths[name] = site.folder / "nodes" / stem / "node.toml"
        files |= {path.name: text, "password": f"{password}\n", unit_file(stem): node_unit(stem)}
        for file, content in files.items():
            site.write(path.with_name(file), content)
        if device is None:
            site.notes.append(
                f"{path} has a simulated [device]. On a site with real units, replace that table first."
            )
        if name in holding_units(scenario):
            site.notes.append(f"{name!r} has no fallback, so it will hold its output if its node dies.")
        reloads = site.at_nodes("reload", *site.changed_nodes())
        return site.save(
            site.reload_broker(), *reloads, *site.at_nodes("start", name), site.at_observer("reload")
        )


def remove_dg(folder: Path, name: str) -> SiteChange:
    """Its folder moves to `removed/`, and its password no longer works."""
    with opened(folder) as site:
        if site.node(name).tie:
            raise InputError(
                f"{name!r} is the tie, by which the site keeps its balance; it cannot be removed"
            )
        if not (graph := without(site.neighbours, name)):
            raise InputError(f"{name!r} is the site's only DG; to end the site, stop its node")
        if len(parts := one_of_each_part(graph)) > 1:
            raise InputError(
                f"without {name!r}, {parts[0]!r} could not reach {parts[1]!r}; "
                "first join the two sides with boltzgrid site link"
            )
        _change_graph(site, SiteBroker(site), graph, {}, {})
        own, removed = site.paths[name].parent, site.folder / "removed"
        kept = removed / unused(own.name, {path.name.lower() for path in removed.glob("*")})
        site.notes.append(f"The folder of {name!r} is now {kept}.")
        nodes = [*site.at_nodes("stop", name), *site.at_nodes("reload", *site.changed_nodes())]
        return site.save(*nodes, site.reload_broker(), site.at_observer("reload"), moves={own: kept})


def link_dgs(folder: Path, one: str, other: str) -> SiteChange:
    """Make two DGs neighbours."""
    with opened(folder) as site:
        if site.node(one) is site.node(other):
            raise InputError(f"{one!r} cannot be its own neighbour; give two DGs")
        if other in site.neighbours[one]:
            return SiteChange([], [])
        _change_graph(site, SiteBroker(site), joined(site.neighbours, one, [other]), {}, {})
        reloads = site.at_nodes("reload", *site.changed_nodes())
        return site.save(site.reload_broker(), *reloads, site.at_observer("reload"))


def replace_password(folder: Path, name: str | None) -> SiteChange:
    """That of the DG `name`, or with None the observer's."""
    with opened(folder) as site:
        broker, password = SiteBroker(site), new_password()
        if name is None:
            login, path = site.observer.broker, site.observer_path
            usernames, steps = [login.username or OBSERVER], [site.at_observer("restart")]
        else:
            login, path = site.node(name).broker, site.paths[name]
            usernames, steps = (
                [each.username for each in broker.accounts[name]],
                site.at_nodes("reload", name),
            )
        if login.password_file is None or str(login.password_file) != login.password_file.name:
            raise InputError(
                f'{path}: broker.password_file: is no file in that folder; make it "password", '
                "so that the new one is copied with the folder"
            )
        broker.set_password(usernames, password)
        site.write(path.parent / login.password_file, f"{password}\n")
        return site.save(site.reload_broker(), *steps)


def set_maintenance(folder: Path, name: str, on: bool) -> SiteChange:
    with opened(folder) as site:
        if site.node(name).maintenance != on:
            site.set_keys(site.paths[name], {"maintenance": on or None})
        # Also if the file was already so, since its host may not have it yet.
        return site.save(*site.at_nodes("reload", name))


def _new_dg(site: SiteFolder, name: str, scenario: Scenario) -> int:
    if name in site.nodes:
        raise InputError(f"{name!r} is a DG of the site already; to change it, edit {site.paths[name]}")
    if name not in scenario.index:
        raise InputError(f"the scenario has no generator {name!r}; {suggestion(name, scenario.names)}")
    if scenario.unit != site.observer.unit:
        raise InputError(f"unit: the site is in {site.observer.unit}, so write the scenario in it too")
    if scenario.generators[scenario.index[name]].tie:
        raise InputError(f"{name!r} is a tie, which changes the control at every DG; write a new deployment")
    return scenario.index[name]


def _change_graph(
    site: SiteFolder,
    broker: SiteBroker,
    graph: Neighbours,
    bounds: Mapping[str, Any],
    new_costs: Mapping[str, Cost],
) -> None:
    """At the broker, the observer, and the DGs that stay. `bounds` are changes to the tuning."""
    first, *others = staying = [name for name in graph if name in site.nodes]
    tuning = site.nodes[first].tuning
    if odd := [name for name in others if site.nodes[name].tuning != tuning]:
        raise InputError(
            f"{site.paths[odd[0]]}: [tuning] differs from {site.paths[first]}; make them the same"
        )
    if changes := with_graph(tuning, graph, bounds):
        site.notes.append(
            f"The site no longer fits its [tuning], so every DG has a new {', '.join(changes)}."
        )
    for name in staying:
        if graph[name] != site.neighbours[name]:
            site.set_keys(site.paths[name], {"neighbours": graph[name]})
        if changes:
            site.set_keys(site.paths[name], changes, table="tuning")
    names = list(graph)
    edges = [[names[dg] for dg in pair] for pair in pairs_of(graph).tolist()]
    site.set_keys(site.observer_path, {"nodes": names, "edges": edges})
    broker.follow(graph, {name: site.nodes[name].cost for name in staying} | dict(new_costs))


def _inherited_from(site: SiteFolder, name: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The keys and the files that a new DG shares with this one."""
    path, config, files = site.paths[name], site.nodes[name], {}
    tables = tomllib.loads(site.read(path))
    shared: dict[str, Any] = {key: tables[key] for key in _OF_THE_SITE if key in tables}
    shared["algorithm"] = config.algorithm
    shared["broker"] = {
        key: value for key, value in tables["broker"].items() if key not in ("username", "client_id")
    }
    shared["broker"]["password_file"] = "password"
    if config.broker.ca_file is not None:
        shared["broker"]["ca_file"], files["ca.pem"] = (
            "ca.pem",
            site.read(path.parent / config.broker.ca_file),
        )
    if config.plugin is not None:
        shared["plugin"], files["plugin.py"] = "plugin.py", site.read(path.parent / config.plugin)
    return shared, files
