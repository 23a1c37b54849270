"""systemd units. Each runs as a user of its own, who gets a private copy of one root-only folder.

LoadCredential makes such a copy too, but only at the start, so a reload would see the old files.
"""

INSTALL_FOLDER = "/etc/boltzgrid"
#: The broker has two for each edge, and one for each DG.
_MANY_CONNECTIONS = "LimitNOFILE=524288"


def unit_file(stem: str) -> str:
    return f"boltzgrid-{stem}.service"


def node_unit(stem: str) -> str:
    node = f"/usr/bin/env boltzgrid-node {_private_copy(stem)}/node.toml"
    return _unit(
        f"boltzgrid node {stem}",
        stem,
        # So that a broker on the same host outlasts the handover when the host shuts down.
        f"network.target {unit_file('broker')}",
        f"ExecStart={node} --checkpoint ${{RUNTIME_DIRECTORY}}/checkpoint",
        "# A bad config makes the reload fail, and the node runs on as it was.",
        f"ExecReload={node} --check",
        "# The checkpoint is written at every tick, so it is kept in memory and spares the flash.",
        "RuntimeDirectoryPreserve=yes",
        "# A node hands its power over before it ends, which may take 70 s.",
        "TimeoutStopSec=90",
    )


def broker_unit() -> str:
    command = f"ExecStart=/usr/bin/env --chdir={_private_copy('broker')} mosquitto -c mosquitto.conf"
    return _unit("boltzgrid broker", "broker", "network.target", command, _MANY_CONNECTIONS)


def _private_copy(stem: str) -> str:
    """It is outside the runtime directory, where the service could lay a link for root to write through."""
    return f"/run/boltzgrid-{stem}.files"


def _unit(description: str, stem: str, after: str, *service: str) -> str:
    copy = _private_copy(stem)
    # systemd gives the runtime directory to the service's user, whose number is not known before.
    refresh = [
        f"+/usr/bin/env cp -RLT {INSTALL_FOLDER}/{stem} {copy}",
        f"+/usr/bin/env chown -R --reference=/run/boltzgrid-{stem} {copy}",
    ]
    lines = [
        "[Unit]",
        f"Description={description}",
        f"After={after}",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        "Environment=PATH=/opt/boltzgrid/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/bin",
        f"RuntimeDirectory=boltzgrid-{stem}",
        "# Root copies the files at each start and reload, and only the service's user can read the copy.",
        f"ExecStartPre=+/usr/bin/env install -d -m 0700 {copy}",
        *(f"{when}={command}" for when in ("ExecStartPre", "ExecReload") for command in refresh),
        *service,
        "ExecReload=/usr/bin/env kill -HUP $MAINPID",
        f"ExecStopPost=+/usr/bin/env rm -rf {copy}",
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
