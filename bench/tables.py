"""Results as tables of text, for the terminal and for the docs."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.results import OURS, Figure, Result, Unit

LEGEND = (
    "In brackets: the peer's figure divided by lsmkv's. Above 1 lsmkv wins, and below 1 it loses."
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
        peers = list(dict.fromkeys(peer for _, peer in figures))
        rows = [
            [Cell(name), *(_cell(figures.get((name, p)), figures.get((name, OURS))) for p in peers)]
            for name in dict.fromkeys(name for name, _ in figures)
        ]
        yield Table(workload, [workload, *peers], rows)


def goal_table(result: Result) -> Table:
    rows = [
        [
            Cell(f"{verdict.workload}: {verdict.what}"),
            Cell(number(verdict.value)),
            Cell(f"{verdict.kind}: {verdict.sense} {verdict.bound:,g}"),
            Cell("met" if verdict.met else "missed", bad=not verdict.met),
        ]
        for verdict in result.verdicts
    ]
    return Table("goals", ["What", "Measured", "Goal", "Result"], rows)


def machine_table(result: Result) -> Table:
    facts = result.machine | {
        "versions": ", ".join(f"{name} {version}" for name, version in result.versions.items()),
        "run": f"{result.started[:10]}, size {result.size:g}, {result.rounds} rounds",
    }
    return Table("machine", ["Machine", ""], [[Cell(k), Cell(v)] for k, v in facts.items()])


def of(result: Result) -> list[Table]:
    every = (machine_table(result), *figure_tables(result), goal_table(result))
    return [table for table in every if table.rows]
