"""Results as tables of text, for the terminal and for the docs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bench import suites
from bench.harness import SMALL_CACHE
from bench.results import OURS, Figure, Grid, Result, Unit, Verdict, capped_mean
from bench.workloads.people import SHAPES

LEGEND = (
    "In brackets, and in a table of shapes: the peer's figure divided by lsmkv's. "
    "Above 1 lsmkv wins, and below 1 it loses."
)
_SCALES: dict[Unit, list[tuple[float, str]]] = {
    "seconds": [(1, " s"), (1e-3, " ms"), (1e-6, " µs")],
    "bytes": [(1e9, " GB"), (1e6, " MB"), (1e3, " KB"), (1, " B")],
    "per second": [(1, "/s")],
    "ratio": [(1, "")],
}


class Cell(NamedTuple):
    text: str
    bad: bool = False  # a loss or a miss


class Table(NamedTuple):
    name: str
    header: list[str]
    rows: list[list[Cell]]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def quantity(value: float, unit: Unit) -> str:
    scale, suffix = next((pair for pair in _SCALES[unit] if value >= pair[0]), _SCALES[unit][-1])
    return number(value / scale) + suffix


def _cell(figure: Figure | None, ours: Figure | None) -> Cell:
    if figure is None:
        return Cell("")
    text = quantity(figure.value, figure.unit)
    if ours is None or figure is ours or figure.unit == "per second" or not ours.value:
        return Cell(text)
    ratio = figure.value / ours.value
    return Cell(f"{text} ({number(ratio)})", bad=ratio < 1)


def figure_tables(result: Result) -> Iterator[Table]:
    """One for each workload, with a column for each peer."""
    for workload in dict.fromkeys(figure.workload for figure in result.figures):
        figures = {(f.name, f.peer): f for f in result.figures if f.workload == workload}
        peers = sorted(dict.fromkeys(peer for _, peer in figures), key=OURS.__ne__)
        rows = [
            [Cell(name), *(_cell(figures.get((name, p)), figures.get((name, OURS))) for p in peers)]
            for name in dict.fromkeys(name for name, _ in figures)
        ]
        yield Table(workload, [workload, *peers], rows)


def speed_cell(value: float | None) -> Cell:
    return Cell("") if value is None else Cell(number(value), bad=value < 1)


def shape_name(workload: str) -> str:
    return SHAPES[workload].name


def grid_table(result: Result, grid: Grid) -> Table:
    """A row for each operation and a column for each shape, with the shapes' means below."""
    speeds = grid.speeds(result.figures)
    shapes = list(dict.fromkeys(shape for shape, _ in speeds))
    rows = [
        [
            Cell(name.removesuffix(SMALL_CACHE)),
            *(speed_cell(speeds.get((shape, name))) for shape in shapes),
        ]
        for name in dict.fromkeys(name for _, name in speeds)
    ]
    if rows:
        means = [capped_mean(v for (s, _), v in speeds.items() if s == shape) for shape in shapes]
        rows.append([Cell("geometric mean"), *map(speed_cell, means)])
    return Table(grid.name, [grid.name, *map(shape_name, shapes)], rows)


def goal_table(verdicts: Sequence[Verdict]) -> Table:
    rows = [
        [
            Cell(f"{verdict.workload}: {verdict.what}"),
            Cell(number(verdict.value)),
            Cell(f"{verdict.kind}: {verdict.sense} {verdict.bound:,g}"),
            Cell("met" if verdict.met else "missed", bad=not verdict.met),
        ]
        for verdict in verdicts
    ]
    return Table("goals", ["What", "Measured", "Goal", "Result"], rows)


def tally(result: Result) -> str:
    met, judged = sum(verdict.met for verdict in result.verdicts), len(result.verdicts)
    unjudged = len(suites.load(result.suite).goals) - judged
    return f"Goals: {met} met, {judged - met} missed, {unjudged} not measured."


def machine_table(result: Result) -> Table:
    facts = result.machine | {
        "versions": ", ".join(f"{name} {version}" for name, version in result.versions.items()),
        "run": f"{result.started[:10]}, size {result.size:g}, {result.rounds} rounds",
    }
    return Table("machine", ["Machine", ""], [[Cell(k), Cell(v)] for k, v in facts.items()])


def of(result: Result) -> list[Table]:
    grids = [grid_table(result, grid) for grid in suites.load(result.suite).grids]
    every = (machine_table(result), *figure_tables(result), *grids, goal_table(result.verdicts))
    return [table for table in every if table.rows]
