"""Puts results into a Markdown page, between marks that the page's author has placed:

    <!-- bench: floors feed -->
    <!-- /bench -->

A mark names a suite and one of its tables: a workload, `goals` or `machine`.
"""

import re
from collections.abc import Iterable

from bench import tables
from bench.results import Result

SECTION = re.compile(r"^(<!-- bench: (.*?) -->\n)(?:(?!<!-- bench).*\n)*?(<!-- /bench -->)", re.M)


def markdown(table: tables.Table) -> str:
    """Losses and misses are bold."""
    rows = [[f"**{text}**" if bad else text for text, bad in row] for row in table.rows]
    lines = [table.header, ["---"] * len(table.header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def sections(results: Iterable[Result]) -> dict[str, str]:
    """Each table, by the name that marks it."""
    return {
        f"{result.suite} {table.name}": markdown(table)
        for result in results
        for table in tables.of(result)
    }


def fill(page: str, results: list[Result]) -> str:
    """The page with the sections of these suites replaced. Other suites' sections stay."""
    known, suites = sections(results), {result.suite for result in results}

    def replace(match: re.Match[str]) -> str:
        opening, name, closing = match.groups()
        if name.partition(" ")[0] not in suites:
            return match[0]
        if name not in known:
            raise ValueError(f"the results have no table {name!r}; they have {', '.join(known)}")
        return f"{opening}\n{known[name]}\n{closing}"

    filled, count = SECTION.subn(replace, page)
    if count != len(re.findall(r"^<!-- bench:", page, re.M)):
        raise ValueError("every <!-- bench: ... --> needs a <!-- /bench --> before the next")
    return filled
