"""One small picture for each suite that gains from one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bench.results import OURS, Result
from bench.suites import floors, sizes, sustained, ycsb
from bench.tables import quantity

# A peer has the same colour and marker in every picture.
STYLES = {
    "lsmkv": ("black", "o"),
    "lsmkv-mob": ("dimgray", "P"),
    "lsmkv-inline": ("darkgray", "X"),
    "rocksdb": ("tab:blue", "s"),
    "rocksdb-cells": ("tab:cyan", "D"),
    "leveldb": ("tab:green", "v"),
    "sqlite": ("tab:red", "^"),
    "sqlite-files": ("tab:orange", ">"),
    "lmdb": ("tab:purple", "p"),
}


def _values(result: Result, workload: str, name: str) -> dict[str, float]:
    return {f.peer: f.value for f in result.figures if (f.workload, f.name) == (workload, name)}


def _draw(axes: Axes, peer: str, points: Sequence[tuple[float, float]], line: str) -> None:
    colour, marker = STYLES.get(peer, (None, "."))
    x, y = zip(*points)
    axes.plot(x, y, marker=marker, color=colour, linestyle=line, label=peer)


def _peers(result: Result) -> list[str]:
    return list(dict.fromkeys(figure.peer for figure in result.figures))


def _speeds(figure: Figure, result: Result, rows: Sequence[tuple[str, str]]) -> None:
    """A dot for lsmkv's speed against each peer, in each row."""
    axes = figure.subplots()
    table = {name: v for workload, name in rows if OURS in (v := _values(result, workload, name))}
    for peer in _peers(result):
        points = [(v[peer] / v[OURS], y) for y, v in enumerate(table.values()) if peer in v]
        if points and peer != OURS:
            _draw(axes, peer, points, line="")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set_yticks(range(len(table)), list(table))
    axes.invert_yaxis()
    axes.set_xlabel("The peer's time divided by lsmkv's: right of 1, lsmkv is faster")


def _lines(
    axes: Axes, result: Result, title: str, ticks: dict[str, tuple[str, str]], seconds: bool = True
) -> None:
    """A line for each peer, through the figures that `ticks` names."""
    columns = [_values(result, *row) for row in ticks.values()]
    for peer in _peers(result):
        if points := [(x, values[peer]) for x, values in enumerate(columns) if peer in values]:
            _draw(axes, peer, points, line="-")
    axes.set_xticks(range(len(ticks)), list(ticks))
    axes.set_title(title, fontsize="medium")
    if seconds:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator())
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda v, _: quantity(v, "seconds")))
    else:
        axes.set_ylim(bottom=0)


def _tails(figure: Figure, result: Result) -> None:
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("newest 20", "push a post")):
        ticks = {label: ("feed", f"{name}, {label}") for label in sustained.PERCENTILES}
        _lines(axes, result, name, ticks)


def _sizes(figure: Figure, result: Result) -> None:
    figure.set_figwidth(11)
    for axes, name in zip(figure.subplots(1, 3), ("overwrite", "get", "written per byte")):
        ticks = {size: (size, name) for size in sizes.SIZES}
        _lines(axes, result, name, ticks, seconds=name != "written per byte")


PLOTS: dict[str, Callable[[Figure, Result], None]] = {
    "floors": lambda figure, result: _speeds(figure, result, floors.TIMED),
    "ycsb": lambda figure, result: _speeds(figure, result, [("ycsb", mix) for mix in ycsb.MIXES]),
    "sustained": _tails,
    "sizes": _sizes,
}


def save(result: Result, folder: Path) -> None:
    """Write `bench-<suite>.png`, if the suite has a picture."""
    if result.suite not in PLOTS:
        return
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    PLOTS[result.suite](figure, result)
    for axes in figure.axes:
        axes.grid(color="0.9")
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", frameon=False)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"bench-{result.suite}.png", dpi=100)
