"""What Windows lacks is taken away from our code. Libraries keep it, since they have their own ways there."""

import json
import os
import sys

import pytest

from support import ROOT, boltzgrid

#: As `sitecustomize`, it reaches the workers too.
WITHOUT_POSIX = """
import builtins, importlib, subprocess, sys, types

MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty", "uvloop"}
NAMES = {
    "os": "chown fchown fork getegid geteuid getgid getpgid getuid killpg mkfifo nice pread pwrite setpgid "
    "setsid statvfs sched_getaffinity sysconf uname wait O_DIRECTORY O_NONBLOCK O_NOFOLLOW O_CLOEXEC WNOHANG",
    "select": "epoll poll",
    "signal": "alarm pause pthread_kill pthread_sigmask setitimer sigpending sigwait SIGALRM SIGCHLD SIGCONT "
    "SIGHUP SIGKILL SIGPIPE SIGQUIT SIGSTOP SIGTSTP SIGUSR1 SIGUSR2 SIGXFSZ",
    "socket": "AF_UNIX",
    "time": "clock_gettime tzset",
}


def is_ours(frame):
    return str(frame.f_globals.get("__package__")).startswith("boltzgrid")


def without(names):
    class Module(types.ModuleType):
        def __getattribute__(self, name):
            if name in names and is_ours(sys._getframe(1)):
                raise AttributeError(f"Windows has no {name}")
            return super().__getattribute__(name)

    return Module


class System(types.ModuleType):
    def __getattribute__(self, name):
        if name == "platform" and is_ours(sys._getframe(1)):
            return "win32"
        return super().__getattribute__(name)


def load(name, *arguments, real=builtins.__import__, **keywords):
    if name in MODULES and is_ours(sys._getframe(1)):
        raise ModuleNotFoundError(f"Windows has no {name}")
    return real(name, *arguments, **keywords)


def spawn(self, *arguments, real=subprocess.Popen.__init__, **keywords):
    if {"pass_fds", "preexec_fn", "process_group", "start_new_session"} & set(keywords):
        assert not is_ours(sys._getframe(1)), f"Windows has no {keywords}"
    real(self, *arguments, **keywords)


for module, names in NAMES.items():
    importlib.import_module(module).__class__ = without(set(names.split()))
sys.__class__, builtins.__import__, subprocess.Popen.__init__ = System, load, spawn
sys.modules["uvloop"] = None
"""
#: Each process waits at its first batch until another has one too, so the sweep needs its worker.
MEETING = """
import os, pathlib, time

class Meeting(PriceFlows):
    name = "meeting"

    def start(self, now):
        super().start(now)
        if len(now.load) > 100:
            pathlib.Path(f"{os.getpid()}.mark").touch()
            deadline = time.monotonic() + 60
            while len(list(pathlib.Path().glob("*.mark"))) < 2 and time.monotonic() < deadline:
                time.sleep(0.01)
"""


@pytest.fixture
def windows(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(WITHOUT_POSIX)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}
    return lambda *arguments: boltzgrid(*arguments, cwd=tmp_path, env=env)


def test_sim_sweep_and_report_work(windows, tmp_path):
    def outcome(*arguments):
        done = windows(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert json.loads(outcome("sim", "ieee30", "--out", "run", "--json"))["cost"] == pytest.approx(
        767.6, abs=0.1
    )
    (tmp_path / "run" / "report.html").unlink()
    outcome("report", "run")
    assert "Plotly" in (tmp_path / "run" / "report.html").read_text()

    (tmp_path / "meeting.py").write_text((ROOT / "examples" / "price_flows.py").read_text() + MEETING)
    plugin = ["--plugin", "meeting.py", "--set", "controller.algorithm=meeting"]
    outcome("sweep", *plugin, "--vary", "duration_s=0.9,1", "--seeds", 20, "--workers", 2, "--out", "sweep")
    assert len(list(tmp_path.glob("*.mark"))) == 2
    assert len((tmp_path / "sweep" / "results.csv").read_text().splitlines()) == 1 + 40


@pytest.mark.parametrize("command", [["run"], ["sweep", "--live"]], ids=" ".join)
def test_a_live_run_is_refused(windows, tmp_path, command):
    done = windows(*command, "--out", "out")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "WSL" in done.stderr
    assert not (tmp_path / "out").exists()
