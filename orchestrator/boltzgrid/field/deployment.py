"""A folder for each host of a field deployment. docs/edge.md says how to install them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from boltzgrid.errors import InputError
from boltzgrid.field.accounts import dg_accounts, status_bytes
from boltzgrid.field.certificates import Certificates, issue_certificates
from boltzgrid.field.closed_loop import secondary_table
from boltzgrid.field.emulated import emulated_site
from boltzgrid.field.names import folder_name, unused
from boltzgrid.field.node_config import node_text, simulated_device
from boltzgrid.field.tuning import field_tuning
from boltzgrid.field.units import broker_unit, node_unit, unit_file
from boltzgrid.plugins.loading import tried_algorithm
from boltzgrid.provision import GridProvision
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_broker import mosquitto
from boltzgrid_broker.access import Account, new_password
from boltzgrid_broker.launch import write_secret, write_secrets
from boltzgrid_node.explain import first_finding
from boltzgrid_node.standalone.config import WATTS_PER, DeviceConfig, FieldLogin
from boltzgrid_node.standalone.loading import OBSERVER
from boltzgrid_node.wire.topics import topic_level

EMULATOR = "emulator.toml"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class FieldDeployment:
    """The configuration files that were written. Each stands in the folder of its host."""

    #: Run `mosquitto -c mosquitto.conf` in its folder.
    broker: Path
    #: By DG name, for `boltzgrid-node`.
    nodes: dict[str, Path]
    #: For `boltzgrid watch`.
    observer: Path
    #: For `boltzgrid emulate --site`, if one was asked for.
    emulator: Path | None = None


def check_one_bus(scenario: Scenario) -> None:
    if scenario.has_lines:
        raise InputError(
            "grid.model: standalone nodes do not measure lines, so they would not keep their limits; "
            "to run the site as one bus, use what boltzgrid init SCENARIO --set grid.model=bus writes"
        )


def write_field_deployment(
    scenario: Scenario,
    folder: Path,
    host: str = "localhost",
    port: int = 8883,
    *,
    devices: Mapping[str, DeviceConfig] | None = None,
    status_s: float = 1.0,
    open_loop: bool = False,
    emulator: tuple[str, int] | None = None,
) -> FieldDeployment:
    """Write `broker/`, `observer/` and `nodes/<DG>/` into `folder`, with fresh secrets.

    `host` is the broker's name or address as the nodes reach it. A DG that is not in `devices` gets a
    simulated one with the scenario's load. The scenario needs a tie or a plant, by which the site
    corrects its balance, unless it is to run as an `open_loop`. Its events and links play no part.

    With the host and first port of an `emulator`, the devices are its, and `emulator.toml` describes them.
    """
    login = _login(host, port)
    if scenario.unit not in WATTS_PER:
        raise InputError(
            f"unit: devices work in watts, so use one of {', '.join(WATTS_PER)}, not {scenario.unit!r}"
        )
    check_one_bus(scenario)
    if unknown := set(devices or ()) - set(scenario.names):
        raise InputError(f"a device is given for {min(unknown)!r}, which is no DG of the scenario; remove it")
    tried_algorithm(scenario)
    provision = GridProvision(Layout([scenario]), grid=scenario.name)
    emulator_text, emulated = emulated_site(scenario, *emulator) if emulator else ("", {})
    devices = {**emulated, **(devices or {})}
    fleet = [devices.get(name) or simulated_device(scenario, dg) for dg, name in enumerate(scenario.names)]
    shared = {
        "unit": scenario.unit,
        **({"plugin": "plugin.py"} if provision.plugin else {}),
        "status_s": status_s,
        "broker": login | {"connection_per_neighbour": True},
        "tuning": field_tuning(provision.layout.tunings[0]),
        **({} if open_loop else {"secondary": secondary_table(scenario, fleet)}),
    }
    texts = {name: node_text(provision, dg, fleet[dg], shared) for dg, name in enumerate(scenario.names)}
    for part in ("broker", "nodes", "observer"):
        if (folder / part).exists():
            raise InputError(f"{folder / part}: exists, and its secrets may be in use; choose another folder")

    certificates, accounts = issue_certificates(host), dg_accounts(provision.grid, provision.neighbours)
    username = unused(OBSERVER, {own.username.lower() for own, *_ in accounts.values()})
    observer = Account(username, new_password(), (f"boltzgrid/{topic_level(provision.grid)}/#",), writes=())

    def client_files(account: Account) -> dict[str, str]:
        return {"password": f"{account.password}\n", "ca.pem": certificates.authority}

    nodes, stems = {}, set[str]()
    for name, text in texts.items():
        stem = folder_name(name, stems)
        stems.add(stem.lower())
        files = {"node.toml": text, **client_files(accounts[name][0])}
        if provision.plugin:
            files["plugin.py"] = provision.plugin.code.decode()
        files[unit_file(stem)] = node_unit(stem)
        nodes[name] = write_secrets(folder / "nodes" / stem, files)

    watching = {
        "grid": provision.grid,
        "unit": scenario.unit,
        "nodes": scenario.names,
        "edges": [[scenario.names[dg] for dg in pair] for pair in scenario.pairs.tolist()],
        "broker": login | {"username": observer.username},
    }
    observer_files = {"observer.toml": tomli_w.dumps(watching), **client_files(observer)}
    everyone = [*chain.from_iterable(accounts.values()), observer]
    broker = write_secrets(folder / "broker", _broker_files(provision, everyone, host, port, certificates))
    emulator_path = write_secret(folder / EMULATOR, emulator_text) if emulator else None
    return FieldDeployment(broker, nodes, write_secrets(folder / "observer", observer_files), emulator_path)


def _login(host: str, port: int) -> dict[str, Any]:
    login = {"host": host, "port": port, "ca_file": "ca.pem", "password_file": "password"}
    try:
        FieldLogin.model_validate(login)
    except ValidationError as error:
        raise InputError(f"the broker's {first_finding(error)}") from None
    if host in ("0.0.0.0", "::"):
        raise InputError(f"the broker's host: {host} is no address to call; give the one that the nodes use")
    return login


def _broker_files(
    provision: GridProvision, accounts: list[Account], host: str, port: int, certificates: Certificates
) -> dict[str, str]:
    # On its own host, a name often resolves to the loopback address.
    listen = host if host in _LOOPBACK else ""
    largest_status = max(
        status_bytes(provision.neighbours[each.name], each.cost) for each in provision.scenario.generators
    )
    largest = provision.max_packet_bytes + largest_status
    files = mosquitto.files(accounts, listen, port, max_packet_bytes=largest)
    # The configuration ends in its listener's section, which then speaks nothing but TLS 1.2 or later.
    files[mosquitto.CONFIG] += "certfile broker.pem\nkeyfile broker.key\ntls_version tlsv1.2\n"
    files |= {"broker.pem": certificates.broker, "broker.key": certificates.broker_key}
    return files | {unit_file("broker"): broker_unit()}
