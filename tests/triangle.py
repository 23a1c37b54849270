"""The three units on a small network, in which B's cheap power fills the line from bus 20 to 10."""

from support import THREE_UNITS

GRID = """
[grid]
buses = { number = [10, 20, 30, 40] }

[grid.lines]
from_bus = [30, 10, 20, 30]
to_bus = [40, 20, 30, 10]
reactance = [0.1, 0.1, 0.1, 0.1]
rating = [0, 2, 20, 5]
"""
#: What the canvas of a diagram draws: each trace's texts on hover, by its name.
DRAWN = "(canvas) => Object.fromEntries(canvas.data.map(({ name, hovertext }) => [name, hovertext ?? []]))"


def triangle(first_name="A"):
    text = THREE_UNITS.replace("duration_s = 2", "duration_s = 10")
    for name, bus in zip("ABC", (10, 20, 40), strict=True):
        text = text.replace(f'name = "{name}"', f'name = "{name}"\nbus = {bus}')
    return text.replace('"A"', f"'{first_name}'") + GRID
