"""Runs statements: a script up to its first error, or what was typed, through any errors."""

import time
from collections.abc import Callable, Iterable
from typing import Final

from lsmkv import Error, NoSuchFamilyError
from lsmkv._shell.commands import Command, find
from lsmkv._shell.parser import Call, Parser, Statement
from lsmkv._shell.session import Session
from lsmkv._shell.tokens import NOT_RUBY
from lsmkv._shell.values import ShellError, TableReference, Value, literal

_FAILURES: Final = (Error, ValueError, OverflowError, OSError)
_UNTIMED: Final = ("help", "table_help", "puts")


class CommandError(ShellError):
    """A known command failed."""

    def __init__(self, message: str, command: Command) -> None:
        super().__init__(message)
        self.command = command


def run_script(shell: Session, lines: Iterable[str]) -> None:
    """Raises ShellError, naming the line, at the first statement that fails."""
    parser = Parser(lines, shell.variables)
    shell.read_answer = parser.answer
    while statement := parser.statement():
        try:
            _run(shell, statement)
        except ShellError as error:
            raise ShellError(f"{error} (line {statement.line})") from error
        finally:
            shell.out.flush()


def run_typed(shell: Session, source: str, ask: Callable[[], str | None]) -> None:
    """Prints each error and goes on with the next line, as HBase's shell does with a paste."""
    parser = Parser(source.split("\n"), shell.variables)
    shell.read_answer = lambda: parser.answer() or ask()
    while True:
        started = time.perf_counter()
        try:
            if not (statement := parser.statement()):
                return
            _run(shell, statement)
        except ShellError as error:
            shell.out.line(f"\nERROR: {error}\n")
            if isinstance(error, CommandError):
                shell.out.line(f"For usage try 'help \"{error.command.name}\"'\n")
                _took(shell, started)
            parser.skip_line()
        finally:
            shell.out.flush()


def _run(shell: Session, statement: Statement) -> None:
    value = statement.value
    for index, call in enumerate(statement.calls):
        if index or value is not None:
            call = _on_table(value, call)
        value = _call(shell, find(call.name), call.arguments)
    if statement.variable:
        shell.variables[statement.variable] = value
    if value is not None:
        shell.out.line(f"=> {literal(value)}")


def _on_table(table: Value, call: Call) -> Call:
    """`t.scan` as `scan t`."""
    if not isinstance(table, TableReference):
        raise ShellError(f"Only a table reference has commands; {NOT_RUBY}")
    if call.name == "help":
        return call if call.arguments else Call("table_help", [])
    if not find(call.name).takes_table:
        raise ShellError(f"{call.name} is not a command on a table")
    return Call(call.name, [table, *call.arguments])


def _call(shell: Session, command: Command, arguments: list[Value]) -> Value:
    try:
        command.signature.bind(shell, *arguments)
    except TypeError:
        message = f"Wrong number of arguments ({len(arguments)}) for: {command.usage}"
        raise CommandError(message, command) from None
    started = time.perf_counter()
    try:
        result = command.function(shell, *arguments)
    except BrokenPipeError:
        raise
    except _FAILURES as error:
        message = str(error)
        if isinstance(error, NoSuchFamilyError) and command.group == "dml":
            names = ", ".join(f"{family}:*" for family in shell.table(arguments[0]).families())
            message = f"Unknown column family! Valid column names: {names}"
        raise CommandError(message, command) from error
    if command.name not in _UNTIMED:
        _took(shell, started)
    return result


def _took(shell: Session, started: float) -> None:
    shell.out.line(f"Took {time.perf_counter() - started:.4f} seconds")
