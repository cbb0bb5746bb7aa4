"""Runs the statements of a script, or those that were typed."""

import time
from collections.abc import Callable, Iterable

from lsmkv._shell.interpreter import CommandError, execute
from lsmkv._shell.parser import Parser
from lsmkv._shell.session import Session
from lsmkv._shell.tokens import ParseError
from lsmkv._shell.values import ShellError, literal


def run_script(
    shell: Session, lines: Iterable[str], on_error: Callable[[ShellError], None] | None = None
) -> None:
    """An error names its line. It is raised, or else given to `on_error` and the script goes on."""
    parser = Parser(lines)
    shell.read_answer = parser.answer
    while True:
        try:
            if not _run_next(shell, parser):
                return
        except ShellError as error:
            if not isinstance(error, ParseError):
                error.args = (f"{error} (line {shell.line})",)
            if on_error is None:
                raise
            on_error(error)


def run_typed(shell: Session, source: str, ask: Callable[[], str | None]) -> None:
    """Prints each error and goes on with the next line, as HBase's shell does with a paste."""
    parser = Parser(source.split("\n"))
    shell.read_answer = lambda: parser.answer() or ask()
    while True:
        started = time.perf_counter()
        try:
            if not _run_next(shell, parser):
                return
        except ShellError as error:
            shell.out.line(f"\nERROR: {error}\n")
            if isinstance(error, CommandError):
                shell.out.line(f"For usage try 'help \"{error.command.name}\"'\n")
                shell.out.took(started)
            shell.out.flush()


def _run_next(shell: Session, parser: Parser) -> bool:
    """False at the end of the input. After an error, the parser is ready for the next statement."""
    try:
        if (statement := parser.statement()) is None:
            return False
        shell.line = parser.line
        if (value := execute(shell, statement)) is not None:
            shell.out.line(f"=> {literal(value)}")
    except RecursionError:
        shell.line = parser.line
        parser.recover()
        raise ShellError("This statement, or a value in it, is nested too deeply") from None
    except ShellError:
        parser.recover()
        raise
    finally:
        shell.out.flush()
    return True
