"""Configure either broker, and give the command that runs it."""

import json
import os
import secrets
import shutil
import socket
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from boltzgrid_broker import mosquitto
from boltzgrid_broker.access import MAX_PACKET_BYTES, Account
from boltzgrid_broker.passwords import hash_password

BrokerKind = Literal["mosquitto", "embedded"]
# Packages put Mosquitto here, which is often outside a normal user's PATH.
_SBIN_FOLDERS = ("/usr/local/sbin", "/usr/sbin", "/sbin", "/opt/homebrew/sbin")


def find_mosquitto() -> str | None:
    """The path of Mosquitto, if it is installed."""
    return shutil.which("mosquitto", path=os.pathsep.join([*os.get_exec_path(), *_SBIN_FOLDERS]))


def free_port() -> int:
    """A loopback TCP port that is free now.

    It lies below the range from which systems hand out ports, or any new connection could take it before
    the broker listens, or during an outage.
    """
    for _ in range(100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := 12_000 + secrets.randbelow(20_000)))
            return port
    raise OSError("no free port was found on 127.0.0.1 for the broker")


def write_broker(
    kind: BrokerKind,
    folder: Path,
    accounts: Iterable[Account],
    host: str,
    port: int,
    max_packet_bytes: int = MAX_PACKET_BYTES,
) -> list[str]:
    """Write a broker's configuration into `folder`, and return the argv that runs it in the foreground.

    The broker keeps nothing on disk, so the same argv starts it again after a kill.
    """
    accounts, folder = list(accounts), folder.absolute()
    for username, count in Counter(account.username for account in accounts).items():
        if count > 1:
            raise ValueError(f"{count} accounts have the user name {username}: give each its own")
    if kind == "embedded":
        users = {each.username: (hash_password(each.password), each.reads, each.writes) for each in accounts}
        config = {"host": host, "port": port, "max_packet_bytes": max_packet_bytes, "users": users}
        path = write_secrets(folder, {"embedded.json": json.dumps(config, indent=2)})
        # -P: a file in the working directory must not stand in for a library.
        return [sys.executable, "-P", "-m", "boltzgrid_broker.embedded", str(path)]
    if (program := find_mosquitto()) is None:
        raise ValueError("Mosquitto is not installed: install it, or use the embedded broker")
    path = write_secrets(folder, mosquitto.files(accounts, host, port, str(folder), max_packet_bytes))
    return [program, "-c", str(path)]


def write_secrets(folder: Path, files: Mapping[str, str]) -> Path:
    """Write each text under its name into a private folder. Returns the first, which is the configuration."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    paths = [write_secret(folder / name, text) for name, text in files.items()]
    return paths[0]


def write_secret(path: Path, text: str) -> Path:
    """Write a file that only its owner can read."""
    path.unlink(missing_ok=True)  # An older file would keep its mode.
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(text, encoding="utf-8")
    return path
