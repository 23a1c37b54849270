"""External DGs on the orchestrator's side: what cannot be done to them, and their credentials files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from boltzgrid.analysis.attendance import external_dgs
from boltzgrid.errors import InputError
from boltzgrid.scenario.events import AnyEvent, Crash, Outage, Skew, Stall
from boltzgrid.scenario.schema import Scenario
from boltzgrid_broker.launch import write_secret
from boltzgrid_node.testbed.external import Credentials
from boltzgrid_node.wire.topics import topic_level

WAIT_S = 120.0
_LONGEST_FILE_STEM = 200


@dataclass
class Reception:
    """Where external DGs find their credentials (None for a temporary folder), and how long they have."""

    folder: Path | None = None
    wait_s: float = WAIT_S
    #: By DG, the credentials files that have been handed out.
    files: dict[int, Path] = field(default_factory=dict)

    def check(self, scenario: Scenario, out: Path | None) -> None:
        if self != Reception() and not external_dgs(scenario):
            raise InputError(
                "--credentials and --wait: the scenario has no external DG; "
                "mark one with --set generators.NAME.external=true"
            )
        if not 0 < self.wait_s < math.inf:
            raise InputError(f"--wait: give a number of seconds above 0, not {self.wait_s:g}")
        if self.folder and out and self.folder.resolve().is_relative_to(out.resolve()):
            raise InputError("--credentials: is in the run's folder, which gets shared; choose another")
        for number, event in enumerate(scenario.events):
            check_event(scenario, event, f"events.{number}")


def check_event(scenario: Scenario, event: AnyEvent, place: str) -> None:
    """Refuse what the testbed could only pretend to do."""
    if isinstance(event, Crash | Stall | Skew) and scenario.generators[scenario.index[event.node]].external:
        raise InputError(
            f"{place}: the testbed cannot {event.kind} {event.node!r}, which is external; "
            "cut it off with a partition, or trip its generator"
        )
    if isinstance(event, Outage) and (external := external_dgs(scenario)):
        raise InputError(
            f"{place}: an outage would also cut the external DG {scenario.names[external[0]]!r} off from "
            "its device, which it reaches over the broker; use a partition, or a network event with loss = 1"
        )


def refuse_external(scenario: Scenario) -> None:
    """For a testbed whose services are deployed."""
    for dg in external_dgs(scenario):
        raise InputError(
            f"generators.{scenario.names[dg]}.external: a deployed testbed has no place for an external DG; "
            "use `boltzgrid run`, or set it to false"
        )


@contextmanager
def credentials_file(folder: Path, dg: int, credentials: Credentials) -> Iterator[Path]:
    """It appears whole, so a script may wait for it, and is gone afterwards."""
    stem = topic_level(credentials.name)
    path = folder.absolute() / f"{stem if len(stem) <= _LONGEST_FILE_STEM else f'#{dg + 1}'}.json"
    if path.exists():
        raise InputError(f"{path}: exists, perhaps for another run; delete it, or choose other --credentials")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        text = credentials.model_dump_json(indent=2, exclude_none=True)
        write_secret(path.with_suffix(".json.part"), text + "\n").rename(path)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; choose another folder with --credentials") from None
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
