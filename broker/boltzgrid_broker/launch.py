"""Configure either broker, and give the command that runs it."""

import json
import os
import secrets
import shutil
import socket
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from boltzgrid_broker import mosquitto
from boltzgrid_broker.access import Account
from boltzgrid_broker.passwords import hash_password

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
    kind: Literal["mosquitto", "embedded"], folder: Path, accounts: Iterable[Account], host: str, port: int
) -> list[str]:
    """Write a broker's configuration into `folder`, and return the argv that runs it in the foreground.

    The broker keeps nothing on disk, so the same argv starts it again after a kill.
    """
    accounts = list(accounts)
    for username, count in Counter(account.username for account in accounts).items():
        if count > 1:
            raise ValueError(f"{count} accounts have the user name {username}: give each its own")
    folder = folder.absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write = {"mosquitto": _write_mosquitto, "embedded": _write_embedded}[kind]
    return write(folder, accounts, host, port)


def _write_mosquitto(folder: Path, accounts: list[Account], host: str, port: int) -> list[str]:
    program = find_mosquitto()
    if program is None:
        raise ValueError("Mosquitto is not installed: install it, or use the embedded broker")
    for name, text in mosquitto.files(accounts, host, port, str(folder)).items():
        write_secret(folder / name, text)
    return [program, "-c", str(folder / mosquitto.CONFIG)]


def _write_embedded(folder: Path, accounts: list[Account], host: str, port: int) -> list[str]:
    users = {
        account.username: {
            "password_hash": hash_password(account.password),
            "reads": account.reads,
            "writes": account.writes,
        }
        for account in accounts
    }
    config = json.dumps({"host": host, "port": port, "users": users}, indent=2)
    path = write_secret(folder / "embedded.json", config)
    # -P: a file in the working directory must not stand in for a library.
    return [sys.executable, "-P", "-m", "boltzgrid_broker.embedded", str(path)]


def write_secret(path: Path, text: str) -> Path:
    """Write a file that only its owner can read."""
    path.unlink(missing_ok=True)  # An older file would keep its mode.
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(text, encoding="utf-8")
    return path
