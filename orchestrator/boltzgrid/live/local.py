"""A live run on this machine: one supervisor for the nodes, and one for our own broker."""

import os
import resource
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from boltzgrid.analysis.attendance import external_dgs
from boltzgrid.errors import InputError
from boltzgrid.live.broker_choice import choose_broker
from boltzgrid.live.external import Reception, credentials_file
from boltzgrid.live.run import Player, prepare
from boltzgrid.provision import BROKER, Provision, write_private
from boltzgrid.record.record import Record
from boltzgrid.record.recorder import Progress
from boltzgrid.scenario.events import Outage
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_broker.launch import BrokerKind, free_port, write_broker
from boltzgrid_node.config import BrokerLogin

LOOPBACK = "127.0.0.1"
MAX_LIVE_GENERATORS = 500
_BROKER_NAMES = {"mosquitto": "the broker Mosquitto", "embedded": "the embedded broker"}


def run_locally(
    scenario: Scenario,
    out: Path | None,
    broker_choice: str,
    progress: Progress | None,
    player: Player,
    until_stopped: bool,
    reception: Reception,
) -> Record:
    broker = choose_broker(broker_choice)
    check_runs_locally(scenario, broker)
    reception.check(scenario, out)
    _allow_open_files(len(scenario.generators) + 200)
    layout = Layout([scenario])
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="boltzgrid-", ignore_cleanup_errors=True))
        )
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        name = (
            _BROKER_NAMES[broker] if isinstance(broker, str) else f"the broker at {broker.host}:{broker.port}"
        )
        provision = Provision(layout, listener.getsockname(), name, external_dgs(scenario))

        supervisors, port = [], free_port()
        if isinstance(broker, str):
            accounts, largest = provision.all_accounts, provision.max_packet_bytes
            command = write_broker(broker, folder / "broker", accounts, LOOPBACK, port, largest)
            supervisors.append(provision.write_supervisor(folder / "broker.toml", {BROKER: command}))
        plugin, nodes = provision.copy_plugin(folder / "plugin"), {}
        for dg in range(layout.size):
            node = provision.node(dg, (LOOPBACK, port) if isinstance(broker, str) else broker, plugin)
            if dg in provision.roster.external:
                node, told = provision.relay(dg, node)
                handed_out = credentials_file(reception.folder or folder / "external", dg, told)
                reception.files[dg] = stack.enter_context(handed_out)
            nodes[dg] = write_private(folder / f"node-{dg}.toml", node)
        secrets = {"remove": folder, "remove_files": list(reception.files.values())}
        supervisors.append(provision.write_supervisor(folder / "nodes.toml", nodes, **secrets))

        session = prepare(layout, provision.roster, out, progress, until_stopped)
        session.reception = reception
        processes = [stack.enter_context(_supervisor(config)) for config in supervisors]
        session.peers.supervisor_exited = lambda: any(process.poll() is not None for process in processes)
        return player(session, listener)


def check_live_limit(scenario: Scenario) -> None:
    if (size := len(scenario.generators)) > MAX_LIVE_GENERATORS:
        raise InputError(
            f"generators: {size:,} are over the live limit of {MAX_LIVE_GENERATORS}; use `boltzgrid sim`"
        )


def check_runs_locally(scenario: Scenario, broker: BrokerKind | BrokerLogin) -> None:
    check_live_limit(scenario)
    if isinstance(broker, BrokerLogin) and (external := external_dgs(scenario)):
        raise InputError(
            f"--broker: at a URL all DGs share one login, with which the external DG "
            f"{scenario.names[external[0]]!r} could bypass the faults of its links; use --broker auto"
        )
    for number, event in enumerate(scenario.events):
        if isinstance(event, Outage) and isinstance(broker, BrokerLogin):
            raise InputError(f"events.{number}: an outage cannot stop a broker at a URL; use --broker auto")


def _allow_open_files(needed: int) -> None:
    files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= files < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed if most < 0 else min(needed, most), most))


@contextmanager
def _supervisor(config: Path) -> Iterator[subprocess.Popen[bytes]]:
    # In a group of its own, Ctrl-C reaches the orchestrator alone, which then ends the run in good order.
    # A whole session would have Linux give all the nodes together only as much time as the orchestrator.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "boltzgrid_node.testbed.supervisor", str(config)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        process_group=0,
        # OpenBLAS's threads would not survive a fork, and are not needed.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()
        process.wait()
