"""Compose's one-shot service: writes fresh secrets into each service's volume, and makes the run's folder."""

import fcntl
import os
import shutil
from pathlib import Path

from boltzgrid.deploy import services
from boltzgrid.deploy.image import USER_ID
from boltzgrid.deploy.services import ORCHESTRATOR, RUN_NAME, Site
from boltzgrid.errors import InputError
from boltzgrid.record.folder import new_folder
from boltzgrid.scenario.schema import Scenario


def fill_volumes(scenario: Scenario, site: Site, parent: Path, runs: Path, project: Path) -> bool:
    """Returns False, with nothing changed, while services use them: `docker compose up` may be repeated."""
    services.check_deployable(scenario)
    volumes = list(parent.iterdir())
    if {volume.name for volume in volumes} != set(services.all_services(scenario)):
        raise InputError(
            "generators: docker-compose.yml was written for another number of them; "
            "write a new one with `boltzgrid deploy`"
        )
    if any(map(_in_use, volumes)):
        return False
    for path in [path for volume in volumes for path in volume.iterdir()]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    services.write_services(scenario, site, parent)
    run = new_folder(scenario.name, runs)
    (parent / ORCHESTRATOR / RUN_NAME).write_text(run.name, encoding="utf-8")
    if os.geteuid() == 0:
        _hand_over(volumes, run, project.stat())
    return True


def _in_use(volume: Path) -> bool:
    descriptor = os.open(volume, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _hand_over(volumes: list[Path], run: Path, project: os.stat_result) -> None:
    """The run's folder becomes the host user's, to read and delete, and its group lets the service write."""
    for volume in volumes:
        for path in (volume, *volume.rglob("*")):
            os.chown(path, USER_ID, USER_ID)
    # Docker makes a missing ./runs as root.
    if run.parent.stat().st_uid == 0:
        os.chown(run.parent, project.st_uid, project.st_gid)
    # Under a strict umask the service could not get through it.
    run.parent.chmod(run.parent.stat().st_mode | 0o001)
    os.chown(run, project.st_uid, USER_ID)
    run.chmod(0o775)
