"""Real nodes, Mosquitto and emulated inverters. `benchmarks/site_faults.py` also times each recovery."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from boltzgrid.field import add_dg, remove_dg, replace_password
from boltzgrid_node.standalone.loading import load_node
from running_site import RunningSite
from support import needs_mosquitto, wait_until


def reach(site, *events):
    """The largest error on the way to where `sim` ends."""
    predicted = site.predicted(*events)

    def arrived(samples):
        recent = samples[-10:]
        return len(recent) == 10 and all(max(each.error, site.off(each, predicted)) < 0.01 for each in recent)

    return max(each.error for each in site.watch(until=arrived))


def operate(folder, tie):
    # DG6 makes little, so that it is soon handed over.
    values, dead = {"tick_ms": 50, "generators.*.metered": tie}, {"kind": "crash", "node": "DG6"}
    with ExitStack() as stack:
        site = RunningSite(folder, stack, tie, values | {"generators.DG6.revert_s": 4})
        reach(site)
        device = load_node(site.files.nodes["DG6"]).device

        samples = site.stop("DG6") + site.carry_out(remove_dg(site.folder, "DG6"))
        assert site.nodes["DG6"].returncode == 0 and abs(samples[-1].outputs["DG6"]) < 0.001
        samples += site.carry_out(add_dg(site.folder, "DG6", site.scenario, device=device))
        samples += site.carry_out(replace_password(site.folder, "DG1"))
        assert max(reach(site), *(each.error for each in samples)) < 0.05
        assert site.log("DG5").count("reloaded; changed: neighbours") == 2
        wait_until(lambda: "hears 'DG2'" in site.log("DG1").partition("reloaded; changed: broker")[2])

        config = site.files.nodes["DG2"]
        config.write_text(config.read_text().replace("p_max = 5", "p_max = five"))
        site.nodes["DG2"].send_signal(signal.SIGHUP)
        wait_until(lambda: "not reloaded" in site.log("DG2"))

        site.nodes["DG6"].kill()
        site.change("DG7", "--stuck-min", 0)
        assert reach(site, dead, {"kind": "stuck", "node": "DG7", "p_min": 0}) > 0.1
        assert "does not follow" in site.log("DG7") and site.nodes["DG2"].poll() is None


@needs_mosquitto
def test_a_site_stays_balanced_as_it_is_operated_and_after_faults(tmp_path):
    with ThreadPoolExecutor() as threads:
        list(threads.map(operate, [tmp_path / "tie", tmp_path / "island"], [True, False]))
