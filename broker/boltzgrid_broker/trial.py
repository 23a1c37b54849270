"""Finds out whether the installed Mosquitto can start. An AppArmor profile, for one, may forbid it."""

import socket
import subprocess
import tempfile
import time
from pathlib import Path

from boltzgrid_broker.access import accounts_for
from boltzgrid_broker.launch import free_port, write_broker
from boltzgrid_node.testbed.lifeline import lifeline

PATIENCE_S = 5.0
_HOST, _POLL_S, _LAST_WORDS = "127.0.0.1", 0.002, 4000


def mosquitto_fault() -> str | None:
    """None if it listens with a run's kind of configuration. Otherwise what it did, and its own words."""
    with tempfile.TemporaryDirectory(prefix="boltzgrid-") as name, lifeline() as line:
        folder, port = Path(name), free_port()
        accounts = accounts_for("trial", {"a": ["b"], "b": ["a"]}).values()
        command = write_broker("mosquitto", folder / "broker", accounts, _HOST, port)
        with (folder / "output").open("wb") as output:
            try:
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=line.group
                )
            except OSError as error:
                return f"cannot be executed:\n{command[0]}: {error.strerror}"
        try:
            fault = _await_listening(process, port)
        finally:
            process.kill()
            process.wait()
        words = (folder / "output").read_bytes()[-_LAST_WORDS:].decode(errors="replace").strip()
        return f"{fault}:\n{words}" if fault and words else fault


def _await_listening(process: subprocess.Popen[bytes], port: int) -> str | None:
    # Counted in polls, so that a pause of this process does not use up the patience.
    for _ in range(round(PATIENCE_S / _POLL_S)):
        if (status := process.poll()) is not None:
            return f"stopped with exit status {status}" if status >= 0 else f"was killed by signal {-status}"
        with socket.socket() as probe:
            if probe.connect_ex((_HOST, port)) == 0:
                return None
        time.sleep(_POLL_S)
    return f"did not listen within {PATIENCE_S:g} s"
