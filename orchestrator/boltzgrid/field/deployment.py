"""A folder for each host of a field deployment. docs/edge.md says how to install them."""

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
from boltzgrid.provision import GridProvision
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_broker import mosquitto
from boltzgrid_broker.access import Account, new_password
from boltzgrid_broker.launch import write_secrets
from boltzgrid_node.devices import SimulatedConfig, SunSpecConfig
from boltzgrid_node.explain import first_finding
from boltzgrid_node.standalone.config import WATTS_PER, FieldLogin, StandaloneConfig
from boltzgrid_node.wire.topics import edge_login, edge_topic, status_topic, topic_level

#: What one neighbour can add to a status, with the longest name and every count.
_STATUS_BYTES_PER_EDGE = 768
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NODE_HEADER = """\
# One DG. Run it with: boltzgrid-node node.toml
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
    #: By DG name, for `boltzgrid-node`.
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
    if scenario.unit not in WATTS_PER:
        raise InputError(
            f"unit: devices work in watts, so use one of {', '.join(WATTS_PER)}, not {scenario.unit!r}"
        )
    if unknown := set(devices or ()) - set(scenario.names):
        raise InputError(f"a device is given for {min(unknown)!r}, which is no DG of the scenario; remove it")
    tried_algorithm(scenario)
    provision = GridProvision(Layout([scenario]), grid=scenario.name)
    configs = {
        name: _node_config(provision, dg, login, (devices or {}).get(name), status_s)
        for dg, name in enumerate(scenario.names)
    }
    for part in ("broker", "nodes", "observer"):
        if (folder / part).exists():
            raise InputError(f"{folder / part}: exists, and its secrets may be in use; choose another folder")

    certificates, observer = issue_certificates(host), _add_field_accounts(provision)

    def client_files(account: Account) -> dict[str, str]:
        return {"password": f"{account.password}\n", "ca.pem": certificates.authority}

    nodes, stems = {}, {"broker", "observer"}
    for name, config in configs.items():
        stem = _unused(re.sub(r"[^A-Za-z0-9_]", "_", name), stems)
        stems.add(stem.lower())
        files = {"node.toml": _NODE_HEADER + tomli_w.dumps(config), **client_files(provision.accounts[name])}
        if provision.plugin:
            files["plugin.py"] = provision.plugin.code.decode()
        files[f"boltzgrid-{stem}.service"] = node_unit(stem, files)
        nodes[name] = write_secrets(folder / "nodes" / stem, files)

    watching = {
        "grid": provision.grid,
        "unit": scenario.unit,
        "nodes": scenario.names,
        "edges": [[scenario.names[dg] for dg in pair] for pair in scenario.pairs.tolist()],
        "broker": login | {"username": observer.username},
    }
    observer_files = {"observer.toml": tomli_w.dumps(watching), **client_files(observer)}
    broker = write_secrets(folder / "broker", _broker_files(provision, host, port, certificates))
    return FieldDeployment(broker, nodes, write_secrets(folder / "observer", observer_files))


def _login(host: str, port: int) -> dict[str, Any]:
    login = {"host": host, "port": port, "ca_file": "ca.pem", "password_file": "password"}
    try:
        FieldLogin.model_validate(login)
    except ValidationError as error:
        raise InputError(f"the broker's {first_finding(error)}") from None
    if host in ("0.0.0.0", "::"):
        raise InputError(f"the broker's host: {host} is no address to call; give the one that the nodes use")
    return login


def _add_field_accounts(provision: GridProvision) -> Account:
    """One for each end of an edge, and the observer's, which is returned."""
    grid, accounts = provision.grid, provision.accounts
    for name, own in accounts.items():
        # A node reads its own status back, since a broker drops a forbidden one without a word.
        accounts[name] = replace(own, reads=(*own.reads, status_topic(grid, name)))
        for other in provision.neighbours[name]:
            reads, writes = (edge_topic(grid, other, name),), (edge_topic(grid, name, other),)
            edge_account = replace(own, username=edge_login(own.username, other), reads=reads, writes=writes)
            provision.other_accounts.append(edge_account)
    username = _unused("observer", {account.username.lower() for account in accounts.values()})
    observer = Account(username, new_password(), reads=(f"boltzgrid/{topic_level(grid)}/#",), writes=())
    provision.other_accounts.append(observer)
    return observer


def _node_config(
    provision: GridProvision,
    dg: int,
    login: dict[str, Any],
    device: SimulatedConfig | SunSpecConfig | None,
    status_s: float,
) -> dict[str, Any]:
    scenario, tuning = provision.scenario, provision.layout.tunings[0]
    generator, load = scenario.generators[dg], scenario.loads[dg].item()
    if generator.load_profile is not None:
        load *= float(scenario.profiles[generator.load_profile].factors.mean())
    device = device or SimulatedConfig(load_w=load * WATTS_PER[scenario.unit])
    # The scenario's secondary gain suits its ideal plant, and would make real inverters ring.
    testbed_only = {"secondary_gain", "secondary_leak", "tie_gain", "response_ticks"}
    config = provision.dg_settings(dg) | {
        "unit": scenario.unit,
        **({"plugin": "plugin.py"} if provision.plugin else {}),
        "status_s": status_s,
        "broker": login | {"connection_per_neighbour": True},
        "device": {"kind": device.kind} | device.model_dump(mode="json", exclude_defaults=True),
        "tuning": tuning.model_dump(mode="json", exclude_defaults=True, exclude=testbed_only),
    }
    if tuning.slowest_ramp is None:
        config.pop("ramp_per_s", None)
    try:
        StandaloneConfig.model_validate(config)
    except ValidationError as error:
        raise InputError(f"{generator.name} cannot run on its own: {first_finding(error)}") from None
    return config


def _broker_files(
    provision: GridProvision, host: str, port: int, certificates: Certificates
) -> dict[str, str]:
    # On its own host, a name often resolves to the loopback address.
    listen = host if host in _LOOPBACK else ""
    largest_status = max(
        _STATUS_BYTES_PER_EDGE * len(provision.neighbours[each.name]) + len(each.cost.model_dump_json())
        for each in provision.scenario.generators
    )
    largest = provision.max_packet_bytes + largest_status
    files = mosquitto.files(provision.all_accounts, listen, port, max_packet_bytes=largest)
    # The configuration ends in its listener's section, which then speaks nothing but TLS 1.2 or later.
    files[mosquitto.CONFIG] += "certfile broker.pem\nkeyfile broker.key\ntls_version tlsv1.2\n"
    files |= {"broker.pem": certificates.broker, "broker.key": certificates.broker_key}
    return files | {"boltzgrid-broker.service": broker_unit(files)}


def _unused(name: str, taken_in_lower_case: set[str]) -> str:
    candidate, number = name, 1
    while candidate.lower() in taken_in_lower_case:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
