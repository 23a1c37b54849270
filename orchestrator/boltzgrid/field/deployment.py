"""A folder for each host of a field deployment. docs/edge.md says how to install them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from boltzgrid.errors import InputError
from boltzgrid.field.certificates import Certificates, issue_certificates
from boltzgrid.field.units import broker_unit, node_unit
from boltzgrid.plugins.loading import tried_algorithm
from boltzgrid.scenario.schema import Scenario
from boltzgrid.scenario.tuning import tuning_of
from boltzgrid_broker import mosquitto
from boltzgrid_broker.access import MAX_PACKET_BYTES, Account, accounts_for, new_password
from boltzgrid_broker.launch import write_secret
from boltzgrid_node.algorithms.registry import PLUGINS
from boltzgrid_node.devices import SimulatedConfig, SunSpecConfig
from boltzgrid_node.explain import first_finding
from boltzgrid_node.standalone.config import WATTS_PER, FieldLogin, StandaloneConfig
from boltzgrid_node.wire.topics import edge_login, edge_topic, status_topic, topic_level

#: What one neighbour can add to a status, with the longest name and every count.
_STATUS_BYTES_PER_EDGE = 768
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NODE_HEADER = """\
# One DG. Run it with: boltzgrid node node.toml
# [tuning] must be the same at every DG. To drive an inverter, make [device]:
#   kind = "sunspec"
#   host = "192.0.2.10"
#   meter_position = "load"    # or "grid"
#   meter_sign = "import"      # or "export"

"""


@dataclass(frozen=True)
class FieldDeployment:
    """The configuration files that were written. Each stands in the folder of its host."""

    #: Run `mosquitto -c mosquitto.conf` in its folder.
    broker: Path
    #: By DG name, for `boltzgrid node`.
    nodes: dict[str, Path]
    #: For `boltzgrid watch`.
    observer: Path


def write_field_deployment(
    scenario: Scenario,
    folder: Path,
    host: str = "localhost",
    port: int = 8883,
    *,
    devices: Mapping[str, SimulatedConfig | SunSpecConfig] | None = None,
    status_s: float = 1.0,
) -> FieldDeployment:
    """Write `broker/`, `observer/` and `nodes/<DG>/` into `folder`, with fresh secrets.

    `host` is the broker's name or address as the nodes reach it. A DG that is not in `devices` gets a
    simulated one with the scenario's load. The scenario's events, links and plant play no part.
    """
    login = _login(host, port)
    neighbours = _neighbours(scenario)
    configs = _node_configs(scenario, neighbours, login, devices or {}, status_s)
    for part in ("broker", "nodes", "observer"):
        if (folder / part).exists():
            raise InputError(f"{folder / part}: exists, and its secrets may be in use; choose another folder")

    certificates, grid = issue_certificates(host), scenario.name
    # A node reads its own status back, since a broker drops a forbidden one without a word.
    accounts = {
        name: replace(account, reads=(*account.reads, status_topic(grid, name)))
        for name, account in accounts_for(grid, neighbours).items()
    }
    edge_accounts = [
        replace(
            account,
            username=edge_login(account.username, other),
            reads=(edge_topic(grid, other, name),),
            writes=(edge_topic(grid, name, other),),
        )
        for name, account in accounts.items()
        for other in neighbours[name]
    ]
    observer_name = _unused("observer", {account.username.lower() for account in accounts.values()})
    observer = Account(observer_name, new_password(), reads=(f"boltzgrid/{topic_level(grid)}/#",), writes=())

    def client_files(account: Account) -> dict[str, str]:
        return {"password": f"{account.password}\n", "ca.pem": certificates.authority}

    nodes, stems = {}, {"broker", "observer"}
    for name, config in configs.items():
        stem = _unused(re.sub(r"[^A-Za-z0-9_]", "_", name), stems)
        stems.add(stem.lower())
        files = {"node.toml": _NODE_HEADER + tomli_w.dumps(config), **client_files(accounts[name])}
        if plugin := PLUGINS.get(scenario.controller.algorithm):
            files["plugin.py"] = plugin.code.decode()
        files[f"boltzgrid-{stem}.service"] = node_unit(stem, files)
        nodes[name] = _write(folder / "nodes" / stem, files)

    watching = {
        "grid": grid,
        "unit": scenario.unit,
        "nodes": scenario.names,
        "edges": [[scenario.names[dg] for dg in pair] for pair in scenario.pairs.tolist()],
        "broker": login | {"username": observer.username},
    }
    largest_status = max(
        _STATUS_BYTES_PER_EDGE * len(neighbours[each.name]) + len(each.cost.model_dump_json())
        for each in scenario.generators
    )
    all_accounts = [*accounts.values(), *edge_accounts, observer]
    broker_files = _broker_files(host, port, all_accounts, certificates, largest_status)
    return FieldDeployment(
        broker=_write(folder / "broker", broker_files),
        nodes=nodes,
        observer=_write(
            folder / "observer", {"observer.toml": tomli_w.dumps(watching), **client_files(observer)}
        ),
    )


def _login(host: str, port: int) -> dict[str, Any]:
    login = {"host": host, "port": port, "ca_file": "ca.pem", "password_file": "password"}
    try:
        FieldLogin.model_validate(login)
    except ValidationError as error:
        raise InputError(f"the broker's {first_finding(error)}") from None
    if host in ("0.0.0.0", "::"):
        raise InputError(f"the broker's host: {host} is no address to call; give the one that the nodes use")
    return login


def _neighbours(scenario: Scenario) -> dict[str, list[str]]:
    neighbours: dict[str, list[str]] = {name: [] for name in scenario.names}
    for one, other in scenario.pairs.tolist():
        neighbours[scenario.names[one]].append(scenario.names[other])
        neighbours[scenario.names[other]].append(scenario.names[one])
    return neighbours


def _node_configs(
    scenario: Scenario,
    neighbours: Mapping[str, list[str]],
    login: dict[str, Any],
    devices: Mapping[str, SimulatedConfig | SunSpecConfig],
    status_s: float,
) -> dict[str, dict[str, Any]]:
    if scenario.unit not in WATTS_PER:
        raise InputError(
            f"unit: devices work in watts, so use one of {', '.join(WATTS_PER)}, not {scenario.unit!r}"
        )
    if unknown := devices.keys() - neighbours.keys():
        raise InputError(f"a device is given for {min(unknown)!r}, which is no DG of the scenario; remove it")
    algorithm = tried_algorithm(scenario).name
    # The scenario's secondary gain suits its ideal plant, and would make real inverters ring.
    tuning = tuning_of(scenario).model_dump(
        mode="json", exclude_defaults=True, exclude={"secondary_gain", "secondary_leak"}
    )
    configs = {}
    for generator, load, ramp in zip(
        scenario.generators, scenario.loads.tolist(), scenario.ramps.tolist(), strict=True
    ):
        if generator.load_profile is not None:
            load *= float(scenario.profiles[generator.load_profile].factors.mean())
        device = devices.get(generator.name) or SimulatedConfig(load_w=load * WATTS_PER[scenario.unit])
        configs[generator.name] = config = {
            "grid": scenario.name,
            "name": generator.name,
            "neighbours": neighbours[generator.name],
            "unit": scenario.unit,
            "p_min": generator.p_min,
            "p_max": generator.p_max,
            **({"ramp_per_s": ramp} if math.isfinite(ramp) and "slowest_ramp" in tuning else {}),
            "algorithm": algorithm,
            **({"plugin": "plugin.py"} if algorithm in PLUGINS else {}),
            "status_s": status_s,
            "cost": generator.cost.model_dump(mode="json", exclude_none=True),
            "broker": login | {"connection_per_neighbour": True},
            "device": {"kind": device.kind} | device.model_dump(mode="json", exclude_defaults=True),
            "tuning": tuning,
        }
        try:
            StandaloneConfig.model_validate(config)
        except ValidationError as error:
            raise InputError(f"{generator.name} cannot run on its own: {first_finding(error)}") from None
    return configs


def _broker_files(
    host: str, port: int, accounts: list[Account], certificates: Certificates, largest_status: int
) -> dict[str, str]:
    # On its own host, a name often resolves to the loopback address.
    listen = host if host in _LOOPBACK else ""
    files = mosquitto.files(accounts, listen, port, max_packet_bytes=MAX_PACKET_BYTES + largest_status)
    files[mosquitto.CONFIG] += mosquitto.tls_text("broker.pem", "broker.key")
    files |= {"broker.pem": certificates.broker, "broker.key": certificates.broker_key}
    return files | {"boltzgrid-broker.service": broker_unit(files)}


def _unused(name: str, taken_in_lower_case: set[str]) -> str:
    candidate, number = name, 1
    while candidate.lower() in taken_in_lower_case:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _write(folder: Path, files: Mapping[str, str]) -> Path:
    """Returns the first file, which is the configuration."""
    folder.mkdir(mode=0o700, parents=True)
    paths = [write_secret(folder / name, text) for name, text in files.items()]
    return paths[0]
