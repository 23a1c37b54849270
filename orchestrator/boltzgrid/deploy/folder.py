"""What `boltzgrid deploy` writes."""

from pathlib import Path
from typing import Any

from boltzgrid.deploy.compose import compose_text
from boltzgrid.deploy.image import write_build_context
from boltzgrid.deploy.services import Address, Site, check_deployable, write_services
from boltzgrid.errors import InputError
from boltzgrid.field import FIELD, write_field_deployment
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

To add or remove a DG, or to replace a password, keep this folder and see `boltzgrid site --help`.
"""


def write_deployment(
    scenario: Scenario,
    folder: Path,
    site: Site,
    until_stopped: bool,
    field: Address | None,
    **field_options: Any,
) -> None:
    """`site` is for the services without containers, and `field` the broker of a field deployment, if any.

    `field_options` are keywords of `write_field_deployment`.
    """
    check_deployable(scenario)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder}: is not empty, and is never overwritten; choose a new --out")
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; choose another folder with --out") from None
    files = {"README.md": _README.encode(), ".gitignore": b"/runs/\n/services/\n"}
    # The field comes first: it may refuse the scenario, and the folder then stays empty.
    if field is not None:
        write_field_deployment(scenario, folder / FIELD, *field, **field_options)
        files["README.md"] += _FIELD_README.encode()
        files[".gitignore"] += f"/{FIELD}/\n".encode()
    if scenario.name in BUILT_IN and scenario == Scenario.load(scenario.name):
        source = [scenario.name]
    else:
        source, files[SCENARIO] = [f"/project/{SCENARIO}"], scenario.to_toml().encode()
    if (plugin := PLUGINS.get(scenario.controller.algorithm)) is not None:
        source, files["plugin.py"] = [*source, "--plugin=/project/plugin.py"], plugin.code
    files["docker-compose.yml"] = compose_text(scenario, source, until_stopped).encode()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    write_build_context(folder)
    write_services(scenario, site, folder / "services")
