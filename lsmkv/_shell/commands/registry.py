"""A command is a function that takes the session and the arguments. Its docstring is its help."""

import inspect
from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

from lsmkv._shell.session import did_you_mean
from lsmkv._shell.values import ShellError, Value

Function: TypeAlias = Callable[..., Value]


class Command(NamedTuple):
    name: str
    group: str
    function: Function
    signature: inspect.Signature

    @property
    def help(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def usage(self) -> str:
        """As in `incr table, row, column, [amount]`."""
        words = []
        for name, parameter in list(self.signature.parameters.items())[1:]:
            if parameter.kind is parameter.VAR_POSITIONAL:
                words.append(f"[{name}...]")
            else:
                words.append(name if parameter.default is parameter.empty else f"[{name}]")
        return f"{self.name} {', '.join(words)}".rstrip()

    @property
    def takes_table(self) -> bool:
        return list(self.signature.parameters)[1:2] == ["table"]


COMMANDS: Final[dict[str, Command]] = {}


def command(group: str, *aliases: str) -> Callable[[Function], Function]:
    """Register a function under its name, less a trailing underscore, and under any aliases."""

    def register(function: Function) -> Function:
        for name in (function.__name__.rstrip("_"), *aliases):
            COMMANDS[name] = Command(name, group, function, inspect.signature(function))
        return function

    return register


def find(name: str) -> Command:
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or " Type help for a list."
        raise ShellError(f"Unknown command {name[:40]}.{hint}")
    return COMMANDS[name]
