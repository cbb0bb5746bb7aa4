"""Works out the value of a statement's tree, running the commands in it.

Only what `ruby`, `java` and the commands list can be called. Nothing reaches Python's `eval`, and
no name in a script is looked up on a Python object.
"""

import time
from typing import Final

from lsmkv import Error, NoSuchFamilyError
from lsmkv._shell import java, ruby
from lsmkv._shell.commands import COMMANDS, Command, find
from lsmkv._shell.parser import KEYWORDS
from lsmkv._shell.session import Session
from lsmkv._shell.syntax import Array, Assignment, Call, Literal, Loop, Name, Node, Pairs, Text
from lsmkv._shell.tokens import NOT_RUBY, ParseError
from lsmkv._shell.values import Hash, JavaClass, JavaObject, ShellError, TableReference, Value

_FAILURES: Final = (Error, ValueError, OverflowError, OSError)
_UNTIMED: Final = ("help", "table_help", "puts", "sleep")


class CommandError(ShellError):
    """A known command failed."""

    def __init__(self, message: str, command: Command) -> None:
        super().__init__(message)
        self.command = command


def execute(shell: Session, statement: Node) -> Value:
    """As `evaluate`, except that a word alone is a command, even one that does not exist."""
    if isinstance(statement, Name) and not _is_value(shell, statement.name):
        statement = Call(statement.place, None, statement.name, [])
    return evaluate(shell, statement)


def evaluate(shell: Session, node: Node) -> Value:
    match node:
        case Literal():
            return node.value
        case Text():
            return ruby.joined([ruby.to_text(evaluate(shell, part)) for part in node.parts])
        case Array():
            return [evaluate(shell, item) for item in node.items]
        case Pairs():
            return _hash(shell, node)
        case Name():
            return _named(shell, node)
        case Assignment():
            shell.variables[node.variable] = value = evaluate(shell, node.value)
            return value
        case Loop():
            return _loop(shell, node)
    try:
        return _call(shell, node)
    except (ValueError, OverflowError) as error:  # from arithmetic, or a number too wide for Java
        raise ShellError(f"{node.name}: {error}") from error


def _hash(shell: Session, node: Pairs) -> Hash:
    made: Hash = {}
    for place, key, value in node.pairs:
        if not isinstance(name := evaluate(shell, key), bytes):
            raise ParseError("a key must be a CONSTANT or a string", place)
        made[name.decode(errors="backslashreplace")] = evaluate(shell, value)
    return made


def _is_value(shell: Session, name: str) -> bool:
    return name in shell.variables or name in KEYWORDS


def _named(shell: Session, node: Name) -> Value:
    name = node.name
    if _is_value(shell, name):
        return KEYWORDS[name] if name in KEYWORDS else shell.variables[name]
    if name.isupper():
        return name.encode()
    if node.before in (".", "::") and (known := java.find(name)):
        return known
    # Elsewhere a word such as `count` is more likely text that lacks its quotes.
    if name == "list" or (name in COMMANDS and node.head):
        return _run(shell, find(name), [])
    if node.before in (".", "::"):
        hint = NOT_RUBY
    elif name.lower() in KEYWORDS:
        hint = f"write {name.lower()}"
    else:
        hint = "write a key in upper case" if node.before == "=>" else "put text in quotes"
    raise ParseError(f"{name[:40]} is not defined; {hint}", node.place)


def _loop(shell: Session, loop: Loop) -> Value:
    assert loop.over.receiver is not None
    receiver = evaluate(shell, loop.over.receiver)
    arguments = [evaluate(shell, argument) for argument in loop.over.arguments]
    variables = shell.variables
    hidden = {name: variables[name] for name in loop.variables if name in variables}
    maps, results = loop.over.name == "map", list[Value]()
    try:
        for values in ruby.items(receiver, loop.over.name, arguments):
            if len(values) == 1 < len(loop.variables) and isinstance(values[0], list):
                values = values[0]  # as in [['a', 1], ['b', 2]].each { |key, value| ... }
            variables.update(dict.fromkeys(loop.variables) | dict(zip(loop.variables, values)))
            last = None
            for statement in loop.body:
                last = execute(shell, statement)
            if maps:
                results.append(last)
    finally:
        if loop.scoped:
            for name in loop.variables:
                variables.pop(name, None)
            variables.update(hidden)
    return results if maps else receiver


def _call(shell: Session, call: Call) -> Value:
    name = call.name
    if call.receiver is None and name not in ("format", "sprintf"):
        shell.line = call.place.line
        command = find(name)
        return _run(shell, command, [evaluate(shell, each) for each in call.arguments])
    receiver = None if call.receiver is None else evaluate(shell, call.receiver)
    arguments = [evaluate(shell, argument) for argument in call.arguments]
    if call.receiver is None:
        return ruby.formatted(*arguments)
    if isinstance(receiver, TableReference) and name != "to_s":
        shell.line = call.place.line
        return _on_table(shell, receiver, name, arguments)
    if isinstance(receiver, JavaClass):
        return java.member(receiver, name, arguments)
    if isinstance(receiver, JavaObject) or (isinstance(receiver, list) and name == "add"):
        java.change(receiver, name, arguments)
        return None
    return ruby.method(receiver, name, arguments)


def _on_table(shell: Session, table: TableReference, name: str, arguments: list[Value]) -> Value:
    """`t.scan` is `scan t`."""
    if name == "help":
        return _run(shell, find("help" if arguments else "table_help"), arguments)
    if name == "close":
        return None
    if name == "get_all_columns":
        return [f"{family}:".encode() for family in shell.table(table).families()]
    if not find(name).takes_table:
        raise ShellError(f"{name} is not a command on a table")
    return _run(shell, find(name), [table, *arguments])


def _run(shell: Session, command: Command, arguments: list[Value]) -> Value:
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
        shell.out.took(started)
    return result
