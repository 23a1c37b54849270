"""What an operator does on the hosts to put a change of a deployment's folder into effect."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from boltzgrid.field.units import INSTALL_FOLDER, unit_file

Action = Literal["stop", "copy", "reload", "start", "restart"]


@dataclass(frozen=True)
class Step:
    #: To stop is to send SIGTERM and wait for the end, and to reload is to send SIGHUP.
    action: Action
    role: Literal["node", "broker", "observer"]
    #: That host's, in the deployment.
    folder: Path
    #: The DG's name, for a node.
    dg: str | None = None

    def __str__(self) -> str:
        stem = self.folder.name
        unit, installed = shlex.quote(unit_file(stem)), f"{INSTALL_FOLDER}/{stem}"
        enable = f"systemctl enable --now {shlex.quote(f'{installed}/{unit_file(stem)}')}"
        disable = f"systemctl stop {unit} && systemctl disable {unit}"
        owner = f"the {self.role}" if self.dg is None else repr(self.dg)
        host, process = f"the host of {owner}", "Mosquitto" if self.role == "broker" else "the node"
        match self.action:
            case "copy":
                place = host if self.role == "observer" else f"{shlex.quote(installed)} on {host}"
                return f"Copy the files in {shlex.quote(str(self.folder))} to {place}."
            case "stop":
                return f"On {host}, send the node SIGTERM and wait for its end: {disable}"
            case "reload" if self.role == "observer":
                return f"On {host}, send boltzgrid watch SIGHUP."
            case "reload":
                return f"On {host}, send {process} SIGHUP: systemctl reload {unit}"
            case "start":
                return f"On {host}, start the node: {enable}"
            case "restart" if self.role == "observer":
                return f"On {host}, start boltzgrid watch again."
            case "restart":
                return f"On {host}, restart {process}: systemctl daemon-reload && systemctl restart {unit}"


@dataclass(frozen=True)
class SiteChange:
    """What was done to the folder, and what is left to do."""

    #: In order. There are none if the folder was already as asked.
    steps: list[Step]
    #: The files that were written.
    files: list[Path]
    #: What to know before the first step.
    notes: list[str] = field(default_factory=list)
