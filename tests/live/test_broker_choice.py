"""An installed Mosquitto that cannot start, and one that loses its supervisor."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from boltzgrid import RunError, run
from boltzgrid.live.broker_choice import choose_broker
from boltzgrid.provision import write_private
from boltzgrid_broker import trial
from boltzgrid_node.config import ChannelLogin
from boltzgrid_node.testbed.protocol import Order
from boltzgrid_node.testbed.supervisor import SupervisorConfig
from support import boltzgrid, needs_mosquitto, paper, wait_until

EXITS = "#!/bin/sh\necho 'Error: no room at the inn' >&2\nexit 3\n"
ITS_WORDS = "Mosquitto stopped with exit status 3:\nError: no room at the inn\n"
#: A wrapper, whose child would be left if only the wrapper were killed.
HANGS = "#!/bin/sh\necho 'Thinking'\nsleep 600 &\necho $! > \"$0.pid\"\nwait\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(script):
        (program := tmp_path / "mosquitto").write_text(script)
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        return program

    return install


def child_of(program):
    noted = program.with_suffix(".pid")
    return int(wait_until(lambda: noted.exists() and noted.read_text()))


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (EXITS, "no room at the inn"),
        ("\x7fELF of another machine", "cannot be executed:\n.*Exec format error"),
        (HANGS, "did not listen within 1 s:\nThinking"),
    ],
    ids=["exits", "cannot be executed", "hangs"],
)
def test_auto_takes_the_embedded_broker_and_mosquitto_fails(install, monkeypatch, capsys, script, words):
    monkeypatch.setattr(trial, "PATIENCE_S", 1)
    program = install(script)
    with pytest.raises(RunError, match=words) as refusal:
        run(paper(duration_s=0.1), broker="mosquitto")
    assert choose_broker("auto") == "embedded"
    reason = str(refusal.value).removeprefix("the broker ")
    assert capsys.readouterr() == ("", f"Using the embedded broker, because {reason}\n")
    if script == HANGS:
        wait_until(lambda: has_ended(child_of(program)))


@pytest.mark.parametrize("command", [["run"], ["sweep", "--live"]], ids=" ".join)
def test_the_commands_say_so_and_go_on(install, tmp_path, command):
    install(EXITS)
    done = boltzgrid(*command, "--set", "duration_s=0.2", "--out", tmp_path / "out", "--json")
    assert done.returncode == 0, done.stderr
    assert f"Using the embedded broker, because {ITS_WORDS}" in done.stderr
    assert "error" not in json.loads(done.stdout)


def test_a_broker_that_will_not_start_is_named_with_its_own_words(install, tmp_path):
    install(EXITS)
    done = boltzgrid("run", "--broker", "mosquitto", "--out", tmp_path / "run")
    assert (done.returncode, done.stderr) == (1, f"boltzgrid: the broker {ITS_WORDS}")
    assert not (tmp_path / "run").exists()


@needs_mosquitto
def test_a_sound_mosquitto_is_taken_without_a_word(capsys):
    assert choose_broker("auto") == "mosquitto"
    assert capsys.readouterr() == ("", "")


def test_a_deployed_broker_ends_with_its_killed_supervisor(install, tmp_path):
    program = install(HANGS)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        login = ChannelLogin(host="127.0.0.1", port=listener.getsockname()[1], token="token")
        config = write_private(tmp_path / "s.toml", SupervisorConfig(testbed=login, children=[["mosquitto"]]))
        command = [sys.executable, "-m", "boltzgrid_node.testbed.supervisor", config]
        env = os.environ | {"TMPDIR": str(tmp_path)}
        with subprocess.Popen(command, env=env) as supervisor, listener.accept()[0] as channel:
            channel.sendall(Order(kind="launch", child=0).encode())
            broker = child_of(program)
            assert not has_ended(broker)
            supervisor.kill()
            wait_until(lambda: has_ended(broker), 20)
