"""Collected only by test_tiers.py. Two of them are meant to fail."""

import importlib

import pytest

from support import summary_of


@pytest.fixture
def summary():
    return summary_of("sim")


def test_found_through_a_fixture_and_two_helpers(summary):
    assert summary


def test_plain():
    assert importlib.import_module("subprocess")


def test_hidden():
    importlib.import_module("subprocess").run(["true"])


def test_skipped():
    pytest.skip("no reason")
