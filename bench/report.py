"""Puts results into a Markdown page, between marks that the page's author has placed:

    <!-- bench: summary -->
    <!-- /bench -->

A mark names `summary`, `picture` or `appendix`. Each is made anew from the results that are given,
so no figure of an earlier run stays behind.
"""

import re
from collections.abc import Iterator, Sequence

from bench import suites, tables
from bench.results import OURS, Result
from bench.tables import Cell, Table

SECTION = re.compile(r"^(<!-- bench: (.*?) -->\n)(?:(?!<!-- bench).*\n)*?(<!-- /bench -->)", re.M)
PICTURE = "img/bench-shapes.png"  # beside the page that shows it

RECOMMENDED = "attributes + MOB family, short values"
# What a row of the summary is called, its table's shape, and the suite, workload and figure.
SUMMARY = [
    ("`put`", RECOMMENDED, "floors", "people-mob", "put"),
    ("`put_many`, each row", RECOMMENDED, "floors", "people-mob", "put_many"),
    ("`get`", RECOMMENDED, "floors", "people-mob", "get"),
    ("A page of 20 rows", RECOMMENDED, "floors", "people-mob", "page of 20"),
    ("Full scan, each row", RECOMMENDED, "floors", "people-mob", "full scan"),
    ("Filtered scan, each row", RECOMMENDED, "floors", "people-mob", "filtered scan"),
    ("`get` of an image", "attributes + MOB family, 5 KB", "floors", "images", "random pass"),
    ("A user's newest report", "MOB family, 200 KB", "floors", "reports", "newest report"),
    ("1,000 faces in one `get`", "one family, wide rows", "floors", "faces", "1,000 faces"),
    ("A user's newest 20 posts", "one family", "floors", "feed", "newest 20"),
    ("The same under writes, p99", "one family", "sustained", "feed", "newest 20, p99"),
]


def markdown(table: Table) -> str:
    """Losses and misses are bold."""
    rows = [[f"**{text}**" if bad else text for text, bad in row] for row in table.rows]
    lines = [table.header, ["---"] * len(table.header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _has_gil(result: Result) -> bool:
    return result.versions.get("GIL") != "off"


def summary(results: Sequence[Result]) -> str:
    usual = filter(_has_gil, results)
    figures = {(r.suite, f.workload, f.name, f.peer): f for r in usual for f in r.figures}
    rows = []
    for label, shape, *place in SUMMARY:
        if ours := figures.get((*place, OURS)):
            peers = [figures.get((*place, peer)) for peer in ("rocksdb", "sqlite")]
            speeds = [tables.speed_cell(peer and peer.value / ours.value) for peer in peers]
            time = Cell(tables.quantity(ours.value, ours.unit))
            rows.append([Cell(label), Cell(shape), time, *speeds])
    header = ["Operation", "Table", "lsmkv takes", "Against RocksDB", "Against SQLite"]
    return markdown(Table("summary", header, rows))


def appendix_of(result: Result) -> Iterator[str]:
    """Its paragraphs. A grid stands for the workloads that are its shapes."""
    suite = suites.load(result.suite)
    machine = "; ".join(f"{name}: {fact}" for name, fact in result.machine.items())
    yield f"### Suite {result.suite}{'' if _has_gil(result) else ', with no GIL'}\n"
    yield (
        f"{result.started[:10]}, size {result.size:g}, {result.rounds} rounds, "
        f"{result.seconds:.0f} s. {machine}. "
        f"{', '.join(f'{name} {version}' for name, version in result.versions.items())}.\n"
    )
    shapes = {shape for grid in suite.grids for shape in grid.shapes}
    shown = [tables.grid_table(result, grid) for grid in suite.grids]
    shown += [table for table in tables.figure_tables(result) if table.name not in shapes]
    yield from (markdown(table) for table in shown if table.rows)
    if suite.goals:
        missed = [verdict for verdict in result.verdicts if not verdict.met]
        yield tables.tally(result) + "\n"
        if missed:
            yield markdown(tables.goal_table(missed))


def sections(results: Sequence[Result]) -> dict[str, str]:
    return {
        "summary": summary(results),
        "picture": f"![Speed for each operation on each shape of table]({PICTURE})\n",
        "appendix": "\n".join(part for result in results for part in appendix_of(result)),
    }


def fill(page: str, results: Sequence[Result]) -> str:
    """The page with its marked sections replaced."""
    known = sections(results)

    def replace(match: re.Match[str]) -> str:
        opening, name, closing = match.groups()
        if name not in known:
            raise ValueError(f"there is no section {name!r}; there are {', '.join(known)}")
        return f"{opening}\n{known[name]}\n{closing}"

    filled, count = SECTION.subn(replace, page)
    if count != len(re.findall(r"^<!-- bench:", page, re.M)):
        raise ValueError("every <!-- bench: ... --> needs a <!-- /bench --> before the next")
    return filled
