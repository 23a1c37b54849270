"""What `boltzgrid deploy` writes."""

from dataclasses import dataclass
from pathlib import Path

from boltzgrid.deploy.compose import compose_text
from boltzgrid.deploy.image import write_build_context
from boltzgrid.deploy.services import Address, Site, check_deployable, write_services
from boltzgrid.errors import InputError
from boltzgrid.record.folder import SCENARIO
from boltzgrid.scenario.loading import BUILT_IN
from boltzgrid.scenario.schema import Scenario
from boltzgrid_node.algorithms.registry import PLUGINS

_README = """\
# A boltzgrid testbed

    docker compose up

The dashboard is at http://127.0.0.1:8050, and the results appear in `runs/`.
Each start writes fresh secrets into a volume per container.

`services/` is for running without containers, and Compose does not read it. It holds passwords: give each
machine its own folder only. `node/`, `broker/` and `orchestrator/` are boltzgrid's source, for the image.
"""
_FIELD_README = """
`field/` is for DGs on their own hosts, over TLS, with no orchestrator. It holds passwords and a private key.
Copy each host's folder into `/etc/boltzgrid/` there, and enable the systemd unit in it. To follow the grid:

    boltzgrid watch field/observer/observer.toml
"""
FIELD = "field"


@dataclass(frozen=True)
class Deployment:
    scenario: Scenario
    folder: Path
    #: For the services that run without containers.
    site: Site
    #: Whether the run under Compose ignores the scenario's length.
    until_stopped: bool = True
    #: The broker of a field deployment, if one is wanted too.
    field: Address | None = None

    def write(self) -> None:
        check_deployable(self.scenario)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if any(self.folder.iterdir()):
                raise InputError(f"{self.folder}: is not empty, and is never overwritten; choose a new --out")
        except OSError as error:
            raise InputError(f"{self.folder}: {error.strerror}; choose another folder with --out") from None
        # The field comes first: it may refuse the scenario, and the folder then stays empty.
        if self.field is not None:
            from boltzgrid.field import write_field_deployment

            write_field_deployment(self.scenario, self.folder / FIELD, *self.field)
        _write_compose(self)
        write_build_context(self.folder)
        write_services(self.scenario, self.site, self.folder / "services")


def _write_compose(deployment: Deployment) -> None:
    scenario, folder = deployment.scenario, deployment.folder
    files = {"README.md": _README.encode(), ".gitignore": b"/runs/\n/services/\n"}
    if deployment.field is not None:
        files["README.md"] += _FIELD_README.encode()
        files[".gitignore"] += f"/{FIELD}/\n".encode()
    if scenario.name in BUILT_IN and scenario == Scenario.load(scenario.name):
        source = [scenario.name]
    else:
        source, files[SCENARIO] = [f"/project/{SCENARIO}"], scenario.to_toml().encode()
    if (plugin := PLUGINS.get(scenario.controller.algorithm)) is not None:
        source, files["plugin.py"] = [*source, "--plugin=/project/plugin.py"], plugin.code
    files["docker-compose.yml"] = compose_text(scenario, source, deployment.until_stopped).encode()
    for name, content in files.items():
        (folder / name).write_bytes(content)
