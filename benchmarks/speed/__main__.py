"""boltzgrid beside its peers, in one run.

    python benchmarks/speed [live] [scale] [virtual] [growth] [commands]

Needs Mosquitto, the extra `bench`, and an idle machine. Each row is measured several times, ours and the
peer's in turn, and gives the median ratio with its range.
"""

import sys
from collections.abc import Callable, Iterator
from statistics import median

import virtual

import live

#: A row's name, its unit, our figure and the peer's.
Sample = tuple[str, str, float, float]
PARTS: dict[str, tuple[Callable[[], Iterator[Sample]], int]] = {
    "live": (live.seven_dgs, 3),
    "scale": (live.many_dgs, 3),
    "virtual": (virtual.per_message, 5),
    "growth": (virtual.growth, 3),
    "commands": (virtual.commands, 9),
}


def main(parts: list[str]) -> None:
    print("| what | ours | beside | ratio (range) |\n|---|--:|--:|--:|")
    for measure, repeats in (PARTS[part] for part in parts):
        for samples in zip(*(list(measure()) for _ in range(repeats)), strict=True):
            (name, *_), (unit, *_), ours, theirs = zip(*samples, strict=True)
            ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
            figures = " | ".join(f"{median(values):,.3g} {unit}" for values in (ours, theirs))
            print(
                f"| {name} | {figures} | {median(ratios):.3g} ({min(ratios):.3g} to {max(ratios):.3g}) |",
                flush=True,
            )


main(sys.argv[1:] or list(PARTS))
