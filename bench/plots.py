"""The picture: lsmkv's speed for each operation on each shape of table."""

from math import log2, nan
from pathlib import Path

from matplotlib.figure import Figure

from bench.results import Grid, Result
from bench.tables import number, shape_name


def save(result: Result, grid: Grid, path: Path) -> None:
    speeds = grid.speeds(result.figures)
    rows = [[speeds.get((shape, name), nan) for shape in grid.shapes] for name in grid.operations]
    figure = Figure(figsize=(8, 5.4), layout="constrained")
    axes = figure.subplots()
    # On this scale twice as fast is as blue as half as fast is red.
    shades = [list(map(log2, row)) for row in rows]
    axes.imshow(shades, cmap="RdBu", vmin=-4, vmax=4, aspect="auto")
    for (shape, name), value in speeds.items():
        place = grid.shapes.index(shape), grid.operations.index(name)
        colour = "white" if abs(log2(value)) > 2.5 else "black"
        axes.text(*place, number(value), color=colour, ha="center", va="center")
    axes.set_xticks(range(len(grid.shapes)), list(map(shape_name, grid.shapes)))
    axes.set_yticks(range(len(grid.operations)), grid.operations)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.set_xlabel("Speed against the faster of RocksDB and SQLite. Above 1 (blue), lsmkv wins.")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
