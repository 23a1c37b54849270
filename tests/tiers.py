"""Sorts the tests into two tiers, and can make a skip a failure.

A test is `slow` if it is marked so, or if it leads to a name in `_STARTERS` through its fixtures and helpers.
That is a guess, so a guard fails any other test that starts a process.
"""

import _posixsubprocess
import inspect
import os
import subprocess
from functools import cache
from pathlib import Path
from types import CodeType

import pytest

import boltzgrid
from boltzgrid.live.broker_choice import choose_broker

_ROOT = Path(__file__).parent.parent
_HELPERS = str(_ROOT / "tests"), str(_ROOT / "benchmarks")
_STARTERS = subprocess, boltzgrid.run, boltzgrid.sweep, boltzgrid.margin, choose_broker
#: Python's ways to start a process. The last is that of multiprocessing and loky.
_CALLS = (
    *((os, name) for name in ("fork", "forkpty", "posix_spawn", "posix_spawnp", "system")),
    (subprocess.Popen, "__init__"),
    (_posixsubprocess, "fork_exec"),
)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="a test that would be skipped fails")


@pytest.hookimpl(tryfirst=True)  # Before -m selects.
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = [each.func for named in item._fixtureinfo.name2fixturedefs.values() for each in named]
        if "chromium" in item.fixturenames or any(map(_starts_processes, [item.function, *fixtures])):
            item.add_marker(pytest.mark.slow)


@cache
def _starts_processes(function):
    seen, pending = set(), [function]
    while pending:
        thing = pending.pop()
        if any(thing is starter for starter in _STARTERS):
            return True
        if id(thing) not in seen:
            seen.add(id(thing))
            pending += _used_by(thing)
    return False


def _used_by(thing):
    """The methods of a class, and the globals that a function of the tests names."""
    if inspect.isclass(thing):
        return [*vars(thing).values()]
    if not inspect.isfunction(thing):
        return []
    function = getattr(getattr(thing, "hypothesis", None), "inner_test", inspect.unwrap(thing))
    if not function.__code__.co_filename.startswith(_HELPERS):
        return []
    return [function.__globals__.get(name) for name in _names_in(function.__code__)]


def _names_in(code):
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    def refuse(*_, **__):
        pytest.fail("this test starts a process; mark it with @pytest.mark.slow")

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("slow"):
            for owner, name in _CALLS:
                patch.setattr(owner, name, refuse, raising=False)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unskipped(item.config, (yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unskipped(collector.config, (yield))


def _unskipped(config, report):
    if report.skipped and config.getoption("--no-skips") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}, and --no-skips allows no skip"
    return report
