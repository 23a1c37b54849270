"""The rules of tests/tiers.py, on a small suite of their own."""

import subprocess
import sys
from pathlib import Path


def test_the_quick_tier_starts_no_process_and_a_skip_can_fail():
    samples = Path(__file__).with_name("tier_samples.py")
    options = "-m", "not slow", "--no-skips", "--tb=line", "-p", "no:cacheprovider"
    said = subprocess.run(
        [sys.executable, "-m", "pytest", *options, samples], capture_output=True, text=True
    ).stdout
    assert "2 failed, 1 passed, 1 deselected" in said
    assert "this test starts a process" in said and "no reason, and --no-skips" in said
