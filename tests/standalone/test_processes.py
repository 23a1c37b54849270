"""The command, against Mosquitto with TLS as a field deployment configures it."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from boltzgrid.field.certificates import issue_certificates
from boltzgrid_broker.launch import free_port
from boltzgrid_node.config import PASSWORD_VARIABLE
from standalone.field_site import OPTIMUM, site  # noqa: F401
from support import ROOT, THREE_UNITS, needs_mosquitto, summary_of, wait_until

pytestmark = needs_mosquitto
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


def test_a_deployed_plugin_runs_with_a_password_from_the_environment_and_nodes_say_how_they_end(site):  # noqa: F811
    (site.folder / "g.toml").write_text(THREE_UNITS)
    plugin = shutil.copy(ROOT / "examples/price_flows.py", site.folder)
    algorithm = ["--plugin", plugin, "--set", "controller.algorithm=price-flows"]
    field = ["--field", "localhost", "--open-loop", "--field-port", free_port(), "--out", site.folder / "out"]
    site.use(Path(summary_of("deploy", site.folder / "g.toml", *algorithm, *field)["field"]))
    Path(plugin).unlink()
    config, file = site.files.nodes["A"], site.files.nodes["A"].with_name("password")
    config.write_text(config.read_text().replace('password_file = "password"\n', ""))
    password = file.read_text().strip()
    file.unlink()

    a = site.node("A", **{PASSWORD_VARIABLE: password})
    site.start_broker()
    b = site.node("B", **{PASSWORD_VARIABLE: "a file outranks this"})
    site.node("C")
    site.reach(OPTIMUM)
    assert site.statuses["A"]["setup"]["algorithm"].startswith("price-flows@")
    a.terminate()
    b.kill()
    assert a.wait() == 0
    wait_until(lambda: [site.statuses[name]["state"] for name in "AB"] == ["stopped", "lost"])
    assert password not in site.log("A")
    assert site.node("A").wait(60) == 1


@pytest.mark.skipif(FAKETIME is None, reason="libfaketime is not installed")
def test_a_wall_clock_that_steps_by_years_changes_nothing(site):  # noqa: F811
    def set_clock(offset):
        (site.folder / "next").write_text(offset)
        (site.folder / "next").replace(site.folder / "clock")

    site.deploy().start_broker()
    set_clock("-50y")
    faked = {"FAKETIME_TIMESTAMP_FILE": str(site.folder / "clock"), "FAKETIME_NO_CACHE": "1"}
    began = time.monotonic()
    a = site.node("A", LD_PRELOAD=str(FAKETIME), FAKETIME_DONT_FAKE_MONOTONIC="1", **faked)
    wait_until(lambda: "connected to" in site.log("A"))
    for offset, neighbour in (("+20y", "B"), ("-20y", "C")):
        set_clock(offset)
        site.node(neighbour)
        wait_until(lambda: f"hears {neighbour!r}" in site.log("A"))  # noqa: B023
    site.reach(OPTIMUM)
    reading = site.reading("A")
    assert (reading["tick"] + reading["missed_ticks"] - 1) * 0.02 <= reading["uptime_s"] + 0.02
    assert reading["uptime_s"] < time.monotonic() - began
    a.terminate()
    assert a.wait() == 0
    # The log's dates show that the node's clock did step.
    years = {round((int(line[:4]) - time.gmtime().tm_year) / 10) for line in site.log("A").splitlines()}
    assert years == {-5, 2, -2}


def test_a_wrong_password_certificate_tls_setting_or_acl_is_named(site):  # noqa: F811
    site.deploy()
    assert {path.stat().st_mode & 0o777 for path in site.folder.glob("field/**/*password*")} == {0o600}
    acl = site.files.broker.with_name("mosquitto.acl")
    acl.write_text(acl.read_text().replace("topic write boltzgrid/g/edge/A/B\n", ""))
    site.start_broker()
    site.node("A"), site.node("B")
    password = site.files.nodes["C"].with_name("password")
    password.write_text("hunter2")
    assert site.node("C").wait(60) == 1
    assert "or the password" in site.log("C")
    assert "hunter2" not in site.log("C")
    password.with_name("ca.pem").write_text(issue_certificates("localhost").authority)
    assert site.node("C").wait(60) == 1
    assert "certificate is not trusted" in site.log("C")
    config = site.files.nodes["C"]
    config.write_text(config.read_text().replace('ca_file = "ca.pem"', "tls = false"))
    site.node("C")
    wait_until(lambda: "broker.tls" in site.log("C"))
    words = "ACL lacks an entry to write or to read boltzgrid/g/edge/A/B"
    wait_until(lambda: words in site.log("A") and words in site.log("B"))


@pytest.mark.skipif(shutil.which("systemd-analyze") is None, reason="systemd is not installed")
def test_systemd_accepts_the_units(site):  # noqa: F811
    site.deploy()
    units = list(site.folder.glob("field/**/*.service"))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (len(units), done.returncode, "boltzgrid" in done.stderr) == (4, 0, False)
