"""Brings a testbed up, and checks that every edge carries a message before tick 0."""

import sys
from collections.abc import Callable

from boltzgrid.errors import RunError
from boltzgrid.live.external import Reception
from boltzgrid.live.peers import Life, Peers
from boltzgrid.provision import BROKER
from boltzgrid_node.testbed.protocol import Probe

SUPERVISOR_PATIENCE_S = 120
#: How long the start may go on without any node or edge coming up.
PROGRESS_PATIENCE_S = 10


async def bring_up(peers: Peers, reception: Reception, stopped: Callable[[], bool]) -> None:
    dgs, deadline = len(peers.names), peers.clock.now() + SUPERVISOR_PATIENCE_S
    while not await peers.wait_for(lambda: not peers.unsupervised(), 0.1):
        if stopped():
            return
        if peers.supervisor_exited() or peers.clock.now() > deadline:
            raise RunError(f"the supervisor of {peers.name(peers.unsupervised()[0])} did not start")
    for process in sorted(peers.life):
        peers.launch(process)

    obstacles = None
    while not stopped() and (remaining := _obstacles(peers, dgs)):
        if obstacles is None or len(remaining) < obstacles:
            obstacles, deadline = len(remaining), peers.clock.now() + PROGRESS_PATIENCE_S
        if peers.clock.now() > deadline:
            raise RunError(remaining[0])
        for dg in range(dgs):
            if peers.life[dg] is Life.UP:
                peers.tell(dg, Probe())
        await peers.wait_for(stopped, 0.02 + 0.002 * dgs)
    await _await_external(peers, reception, stopped)


async def _await_external(peers: Peers, reception: Reception, stopped: Callable[[], bool]) -> None:
    wait_s, names = reception.wait_s, peers.names
    for dg, path in reception.files.items():
        print(
            f"Waiting up to {wait_s:g} s for the external DG {names[dg]!r} (Ctrl-C gives up). "
            f"Its credentials are in {path}",
            file=sys.stderr,
            flush=True,
        )
    deadline = peers.clock.now() + wait_s
    while not stopped() and (absent := [dg for dg in reception.files if not peers.readiness[dg].joined]):
        if peers.clock.now() > deadline:
            raise RunError(
                f"the external DG {names[min(absent)]!r} did not join within {wait_s:g} s. It must log in "
                "with this run's credentials, and send the probe on its reading topic back on its set-point "
                "topic; --wait gives it longer"
            )
        for dg in absent:
            peers.tell(dg, Probe())
        await peers.wait_for(stopped, 0.05)


def _obstacles(peers: Peers, dgs: int) -> list[str]:
    """What keeps the run from starting, causes before effects. A node counts less as it gets further."""
    absent = [f"{peers.name(dg)} did not start" for dg in range(dgs) if dg not in peers.readiness]
    offline = [
        f"{peers.name(dg)} cannot connect to {peers.name(BROKER)}: {state.broker_fault}"
        for dg, state in peers.readiness.items()
        if state.broker_fault is not None
    ]
    silent = [
        f"{peers.name(dg)} hears nothing from {state.unheard[0]!r} over {peers.name(BROKER)}; "
        "check that its ACL allows the topics boltzgrid/#"
        for dg, state in peers.readiness.items()
        if state.unheard
    ]
    return 3 * absent + offline + silent
