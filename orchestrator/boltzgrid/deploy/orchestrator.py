"""A deployment's orchestrator, whose supervisors are started by others and call in."""

import socket
from pathlib import Path

from boltzgrid.deploy.services import PLUGIN, ROSTER, RUN_NAME, Address
from boltzgrid.errors import InputError
from boltzgrid.live.run import Player, prepare
from boltzgrid.plugins.loading import load_plugin, tried_algorithm
from boltzgrid.provision import Roster
from boltzgrid.record.folder import SCENARIO, new_folder
from boltzgrid.record.record import Record
from boltzgrid.record.recorder import Progress
from boltzgrid.scenario.schema import Scenario
from boltzgrid.world.layout import Layout
from boltzgrid_node.testbed.supervisor import mark_in_use


def orchestrate(
    folder: Path, channel: Address, runs: Path, progress: Progress, player: Player, until_stopped: bool
) -> Record:
    """Play the scenario in the orchestrator's `folder`, and record it in a folder under `runs`."""
    if not (folder / ROSTER).is_file():
        raise InputError(f"{ROSTER}: is not here; start in a deployment's services/orchestrator")
    mark_in_use(folder)
    for plugin in (folder / PLUGIN).glob("*.py"):
        load_plugin(plugin)
    scenario, named = Scenario.load(folder / SCENARIO), folder / RUN_NAME
    tried_algorithm(scenario)
    with socket.create_server(channel) as listener:
        out = runs / named.read_text("utf-8") if named.exists() else new_folder(scenario.name, runs)
        session = prepare(Layout([scenario]), Roster.read(folder / ROSTER), out, progress, until_stopped)
        return player(session, listener)
