"""The command line."""

import fnmatch
import sys
from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from time import perf_counter
from typing import Any

import click
import msgspec
import rich.box
import rich.console
import rich.table
import rich.text

from bench import report, suites, tables
from bench.harness import WrongAnswer
from bench.peers import PEERS, CannotRun
from bench.results import OURS, Result
from bench.runner import run_suite
from bench.suites.floors import WARM

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Commands(click.Group):
    """A suite is imported only when it is named, so it runs without the others' libraries."""

    def list_commands(self, context: click.Context) -> list[str]:
        return sorted([*suites.SUITES, *self.commands])

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return suite_command(name) if name in suites.SUITES else self.commands.get(name)

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in context.help_option_names):
            args = ["floors", *args]
        return super().parse_args(context, args)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except OSError as error:
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Measure lsmkv beside other stores. With no command, run `floors`.

    The exit status is 1 if a floor is missed or an answer is wrong.
    """


def matching(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise click.BadParameter(f"{pattern!r} is none of {', '.join(names)}")
    return list(dict.fromkeys(name for p in patterns for name in fnmatch.filter(names, p)))


def suite_command(name: str) -> click.Command:
    suite = suites.load(name)

    @click.command(name, help=suites.summary(name))
    @click.option(
        "-w",
        "--workload",
        "workloads",
        multiple=True,
        metavar="NAME",
        callback=lambda _, __, patterns: matching(patterns, list(suite.workloads)),
        help=f"Run this workload, with * for any letters. Repeatable. {', '.join(suite.workloads)}",
    )
    @click.option(
        "-p",
        "--peer",
        "peers",
        multiple=True,
        type=click.Choice(list(PEERS)),
        help=f"Run lsmkv and this peer. Repeatable.  [default: {', '.join(suite.peers)}]",
    )
    @click.option(
        "-o",
        "--only",
        multiple=True,
        metavar="ROW",
        help="Measure this row of the table, such as 'get' or 'newest*'. Repeatable.",
    )
    @click.option(
        "-s",
        "--size",
        default=1.0,
        type=click.FloatRange(0, min_open=True),
        help="Multiply the amount of data by this. The goals are meant for 1.",
    )
    @click.option("-r", "--rounds", default=suite.rounds, type=click.IntRange(1), show_default=True)
    @click.option(
        "--cpu",
        is_flag=True,
        help="Time rounds of reads and writes by the processor's clock, for tuning on a busy "
        "machine. Waits for the disk are then left out.",
    )
    @click.option(
        "--folder",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Keep the stores here while they are measured.  [default: the temporary folder]",
    )
    @click.option(
        "--json",
        "output",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Also write the result to this file.",
    )
    def command(peers: Sequence[str], output: Path | None, **choices: Any) -> None:
        start = perf_counter()

        def announce(step: str) -> None:
            click.echo(f"{perf_counter() - start:4.0f} s  {step}", err=True)

        if not isfinite(choices["size"]):
            raise click.UsageError("--size must be a finite number")
        if output:
            output.parent.mkdir(parents=True, exist_ok=True)
        chosen = list(dict.fromkeys([OURS, *peers])) if peers else suite.peers
        try:
            result = run_suite(name, peers=chosen, announce=announce, **choices)
        except WrongAnswer as error:
            raise click.ClickException(f"wrong answer from {error}") from error
        except CannotRun as error:
            raise click.ClickException(str(error)) from error
        if not result.figures:
            raise click.UsageError("--only matches no row of this suite's tables")
        if output:
            output.write_bytes(msgspec.json.format(msgspec.json.encode(result), indent=1) + b"\n")
        show(result)
        sys.exit(int(any(v.kind == "floor" and not v.met for v in result.verdicts)))

    return command


def show(result: Result) -> None:
    console = rich.console.Console(width=None if sys.stdout.isatty() else 200, highlight=False)
    for table in tables.of(result):
        drawn = rich.table.Table(*table.header, box=rich.box.SIMPLE_HEAD)
        for column in drawn.columns:
            column.overflow = "fold"
        for row in table.rows:
            drawn.add_row(*(rich.text.Text(text, "red" if bad else "") for text, bad in row))
        console.print(drawn)
    console.print(tables.LEGEND)
    console.print(
        tables.tally(result),
        f"Size {result.size:g}, {result.rounds} rounds, {result.seconds:.0f} s.",
    )


@main.command("report")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--project",
    default=Path(__file__).parents[1],
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that holds README.md and docs/.  [default: this checkout]",
)
def report_command(files: Sequence[Path], project: Path) -> None:
    """Rewrite the figures of README.md and docs/performance.md from results of --json.

    The figures of any suite that is not among FILES are removed.
    """
    try:
        results = [msgspec.json.decode(file.read_bytes(), type=Result) for file in files]
    except msgspec.DecodeError as error:
        raise click.ClickException(f"not a result from --json: {error}") from error
    if unknown := {result.suite for result in results} - set(suites.SUITES):
        raise click.ClickException(f"there is no suite {', '.join(sorted(unknown))}")
    results.sort(key=lambda result: list(suites.SUITES).index(result.suite))
    pictured = next((result for result in results if WARM.speeds(result.figures)), None)
    if pictured is None:
        raise click.ClickException(
            "the pages open with the people workloads of suite floors: give a result that has them"
        )

    filled = {}
    for page in project / "README.md", project / "docs" / "performance.md":
        try:
            filled[page] = report.fill(page.read_text("utf-8"), results)
        except ValueError as error:
            raise click.ClickException(f"{page}: {error}") from error

    from bench import plots  # Only this command needs matplotlib.

    plots.save(pictured, WARM, project / "docs" / report.PICTURE)
    for page, text in filled.items():
        page.write_text(text, "utf-8")


if __name__ == "__main__":
    main(prog_name="python -m bench")
