"""The shell on a terminal, and what Tab completes there."""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

import lsmkv
from lsmkv._shell.attributes import FAMILY_KEYS, SPLIT_KEYS, TABLE_KEYS
from lsmkv._shell.commands import COMMANDS
from lsmkv._shell.commands.reads import COUNT_KEYS, GET_KEYS, SCAN_KEYS
from lsmkv._shell.parser import is_unfinished
from lsmkv._shell.prompt import read_statements
from lsmkv._shell.runner import run_typed
from lsmkv._shell.session import Session
from lsmkv._shell.values import TableReference

_KEYS: Final = {
    "create": ("NAME", *FAMILY_KEYS, *TABLE_KEYS, *SPLIT_KEYS),
    "alter": ("NAME", "METHOD", *FAMILY_KEYS, *TABLE_KEYS),
    "get": GET_KEYS,
    "scan": SCAN_KEYS,
    "count": COUNT_KEYS,
    **dict.fromkeys(("put", "incr", "append"), ("TTL",)),
    "deleteall": ("ROWPREFIXFILTER",),
}
_EARLIER = re.compile(r"""\A(?:(?:[^'";]|'[^']*'|"[^"]*")*+;)*""")  # statements that ";" ended
_START = re.compile(r"\s*(?:\w+\s*=\s*)?(?:(?P<variable>\w+)\.)?(?P<name>\w*)")
_STRING = re.compile(r"""(['"])((?:\\.|(?!\1)[^\\])*)(\1?)""", re.DOTALL)


def run_terminal(shell: Session) -> None:
    shell.out.line(f"lsmkv {lsmkv.__version__} on {shell.target}, with HBase's shell commands.")
    shell.out.line("Type help for a list, and exit or Ctrl-D to leave.")
    shell.out.flush()
    for source in read_statements(
        ("lsmkv> ", "lsmkv* "), ".lsmkv_history", Completions(shell), is_unfinished
    ):
        try:
            run_typed(shell, source, ask=lambda: PromptSession[str]().prompt())
        except (KeyboardInterrupt, EOFError):
            shell.out.line("\nInterrupted.")
        shell.out.flush()


class Completions(Completer):
    """Commands at the start, names inside quotes, and a command's keys outside them."""

    def __init__(self, shell: Session) -> None:
        self._shell = shell

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        try:
            typed, words = self._choices(document.text_before_cursor)
        except (lsmkv.Error, ValueError):  # running the command will say what is wrong
            return
        yield from (Completion(word, -len(typed)) for word in words if word.startswith(typed))

    def _choices(self, source: str) -> tuple[str, Iterable[str]]:
        """The part of a word before the cursor, and what could stand there."""
        source = _EARLIER.sub("", source)
        start = _START.match(source)
        assert start  # every part of the pattern is optional
        name, variable = start["name"], start["variable"]
        if start.end() == len(source):
            return name, sorted(n for n, c in COMMANDS.items() if c.takes_table or not variable)
        strings = _STRING.findall(source)
        if not strings or strings[-1][2]:
            return re.split(r"\W", source)[-1], _KEYS.get(name, ())

        db, (quote, typed, _) = self._shell.db, strings[-1]
        table = self._shell.variables.get(variable) if variable else None
        if isinstance(table, TableReference) or len(strings) > 1:
            families = self._shell.table(table or strings[0][1].encode()).families()
            end = quote if name == "alter" else ":"
            return typed, [family + end for family in families]
        if name == "help":
            names = sorted(COMMANDS)
        elif "namespace" in name:
            names = db.namespaces()
        else:
            names = db.snapshots() if name.endswith("_snapshot") else db.tables()
        return typed, [word + quote for word in names]
