"""What a site on default settings does under each fault, with a tie and as an island.

python benchmarks/site_faults.py

It runs the two side by side, in about ten minutes, and prints the table of docs/site.md.
"""

import signal
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from boltzgrid.field import add_dg, remove_dg
from boltzgrid_node.standalone.loading import load_node
from running_site import RunningSite, Sample

#: A fault's name, and its cells.
Row = tuple[str, str]
Deploy = Callable[..., RunningSite]
WATCH_S, REST_S = 40, 5


def cells(site: RunningSite, samples: list[Sample], *events: dict[str, Any], since_s: float = 0) -> str:
    """The largest error; the time until it stays under 1%; and at the end, the swing and `sim`'s error."""
    last_off = max((each.time_s for each in samples if each.error > 0.01), default=0.0)
    back = "never" if samples[-1].error > 0.01 else f"{max(last_off - since_s, 0):.0f} s"
    rest = [list(each.outputs.values()) for each in samples if each.time_s > samples[-1].time_s - REST_S]
    swing, off = np.ptp(rest, axis=0).max() / site.demand, site.off(samples[-1], site.predicted(*events))
    return f"{max(each.error for each in samples):.1%} | {back} | {swing:.1%} | {off:.1%}"


def joined(*parts: list[Sample]) -> list[Sample]:
    samples: list[Sample] = []
    for part in parts:
        start_s = samples[-1].time_s if samples else 0.0
        samples += [each._replace(time_s=start_s + each.time_s) for each in part]
    return samples


def with_load_meters(deploy: Deploy) -> Iterator[Row]:
    site, dead = deploy(), {"kind": "crash", "node": "DG1"}
    site.watch(WATCH_S)
    site.nodes["DG1"].kill()
    samples = site.watch(10 + WATCH_S)
    revert_s = next(each.time_s for each in samples if each.error > 0.01)
    yield "DG1's node is killed, and its inverter reverts", cells(site, samples, dead, since_s=revert_s)
    site.start("DG1")
    yield "it starts again", cells(site, site.watch(30))

    device = load_node(site.files.nodes["DG1"]).device
    yield "it is stopped cleanly", cells(site, joined(site.stop("DG1"), site.watch(20)), dead)
    removal = site.carry_out(remove_dg(site.folder, "DG1"))
    yield "it is removed from the site", cells(site, joined(removal, site.watch(10)), dead)
    addition = site.carry_out(add_dg(site.folder, "DG1", site.scenario, device=device))
    yield "it is added as a new DG", cells(site, joined(addition, site.watch(30)))

    site.change("DG7", "--stuck-min", 0)
    yield (
        "the battery does not charge",
        cells(site, site.watch(WATCH_S), {"kind": "stuck", "node": "DG7", "p_min": 0}),
    )
    site.change("DG7", "--unstuck")
    yield "it charges again", cells(site, site.watch(WATCH_S))

    config = site.files.nodes["DG2"]
    config.write_text(config.read_text().replace("c1 = 0.11", "c1 = 0.2"))
    site.nodes["DG2"].send_signal(signal.SIGHUP)
    dearer = {"kind": "cost", "node": "DG2", "cost": {"c2": 0.01, "c1": 0.2}}
    yield "DG2 reloads a higher cost", cells(site, site.watch(30), dearer)


def with_no_load_meters(deploy: Deploy) -> Iterator[Row]:
    site = deploy({"generators.*.metered": False})
    yield "no load has a meter: the start", cells(site, site.watch(WATCH_S))
    site.change("DG3", "--load", 6000)
    site.demand += 4
    step = {"kind": "load", "node": "DG3", "change": 4}
    yield "then 4 kW more load", cells(site, site.watch(WATCH_S), step)
    if site.tied:
        site.change("utility", "--tie", "open")
        site.tied = False
        yield "the tie opens", cells(site, site.watch(WATCH_S), step, {"kind": "trip", "node": "utility"})
        site.change("utility", "--tie", "closed")
        site.tied = True
        yield "it closes", cells(site, site.watch(WATCH_S), step)


def with_grid_meters(deploy: Deploy) -> Iterator[Row]:
    site = deploy(edit=lambda _, text: text.replace('meter_position = "load"', 'meter_position = "grid"'))
    yield "each DG has a slow `grid` meter: the start", cells(site, site.watch(WATCH_S))
    site.change("DG3", "--load", 6000)
    site.demand += 4
    yield "and 4 kW more load", cells(site, site.watch(WATCH_S), {"kind": "load", "node": "DG3", "change": 4})


def rows_of(tie: bool) -> dict[str, str]:
    rows: dict[str, str] = {}
    for faults in (with_load_meters, with_no_load_meters, with_grid_meters):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            rows.update(faults(lambda *a, f=folder, s=stack, **k: RunningSite(f, s, tie, *a, **k)))
    return rows


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        tied, island = threads.map(rows_of, [True, False])
    heading = "largest error | within 1% after | swing | `sim` is off by"
    print(f"| | tie: {heading} | island: {heading} |\n|---|{'--:|' * 8}")
    for fault, row in tied.items():
        print(f"| {fault} | {row} | {island.get(fault, ' | | | ')} |")
