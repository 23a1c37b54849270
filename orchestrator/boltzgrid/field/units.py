"""systemd units. Each runs as a user of its own, to whom systemd hands the files of one root-only folder."""

from collections.abc import Iterable

INSTALL_FOLDER = "/etc/boltzgrid"
#: The broker has two for each edge, and one for each DG.
_MANY_CONNECTIONS = "LimitNOFILE=524288"


def node_unit(stem: str, files: Iterable[str]) -> str:
    return _unit(
        f"boltzgrid node {stem}",
        stem,
        files,
        "ExecStart=/usr/bin/env boltzgrid-node ${CREDENTIALS_DIRECTORY}/node.toml"
        " --checkpoint ${RUNTIME_DIRECTORY}/checkpoint",
        "# The checkpoint is written at every tick, so it is kept in memory and spares the flash.",
        f"RuntimeDirectory=boltzgrid-{stem}",
        "RuntimeDirectoryPreserve=yes",
    )


def broker_unit(files: Iterable[str]) -> str:
    command = "ExecStart=/usr/bin/env --chdir=${CREDENTIALS_DIRECTORY} mosquitto -c mosquitto.conf"
    return _unit("boltzgrid broker", "broker", files, command, _MANY_CONNECTIONS)


def _unit(description: str, stem: str, files: Iterable[str], *service: str) -> str:
    lines = [
        "[Unit]",
        f"Description={description}",
        "After=network.target",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        "Environment=PATH=/opt/boltzgrid/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
        *(f"LoadCredential={file}:{INSTALL_FOLDER}/{stem}/{file}" for file in files),
        *service,
        "Restart=always",
        "RestartSec=2",
        "DynamicUser=yes",
        "PrivateDevices=yes",
        "ProtectHome=yes",
        "",
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return "".join(f"{line}\n" for line in lines)
