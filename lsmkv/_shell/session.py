"""What commands share: the database, the printer, variables, and HBase's strictness about names.

The Python API makes missing namespaces and ignores a table's disabled flag. The shell does neither.
"""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import Final

from lsmkv import Database, NoSuchTableError, Table
from lsmkv._schema import namespace_of, table_name
from lsmkv._shell.output import Printer
from lsmkv._shell.values import Hash, ShellError, TableReference, Value, matching, text

# In HBase these change what is stored or who may see it, so to ignore one would mislead.
_REFUSED: Final = {
    "COPROCESSOR": "runs no coprocessors",
    "coprocessor": "runs no coprocessors",
    "ENCRYPTION": "does not encrypt",
    "READONLY": "has no read-only tables",
    "VISIBILITY": "has no visibility labels",
}


def name_of(table: Value) -> str:
    if isinstance(table, TableReference):
        return table.name
    return table_name(text("The table name", table))


def did_you_mean(name: str, known: Collection[str]) -> str:
    spelling = {word.lower(): word for word in known}
    nearest = get_close_matches(name[:100].lower(), spelling, n=1, cutoff=0.7)
    return f" Did you mean {spelling[nearest[0]]}?" if nearest else ""


class Session:
    def __init__(self, db: Database, target: str, out: Printer) -> None:
        self.db = db
        # This is shown, and a URL's options may hold a password.
        self.target = target.partition("?")[0] if target.startswith("hbase://") else target
        self.out = out
        self.variables: dict[str, Value] = {}
        self.line = 0  # of the statement or command that is running
        self.read_answer: Callable[[], str | None] = lambda: None

    @property
    def is_remote(self) -> bool:
        return self.target.startswith("hbase://")

    def table(self, name: Value, missing: str = "Unknown table {}!") -> Table:
        """A table, enabled or not. HBase words its absence differently for some commands."""
        try:
            return self.db.table(name_of(name))
        except NoSuchTableError:
            if name == b"hbase:meta":
                missing += " A folder keeps no such table; try list_regions."
            raise ShellError(missing.format(name_of(name))) from None

    def enabled_table(self, name: Value) -> Table:
        table = self.table(name)
        if not self.db.is_table_enabled(table.name):
            raise ShellError(f"Table {table.name} is disabled!")
        return table

    def tables_matching(self, regex: Value) -> list[str]:
        """A table of the default namespace matches with `default:` before it, too."""
        names = self.db.tables()
        found = set(matching(regex, names))
        if text("The regular expression", regex).startswith("default:"):
            found.update(matching(regex, [f"default:{name}" for name in names if ":" not in name]))
        return [name for name in names if name in found or f"default:{name}" in found]

    def new_table_name(self, table: Value) -> str:
        name = name_of(table)
        self.namespace(namespace_of(name).encode())
        if name in self.db.tables():
            raise ShellError(f"Table already exists: {name}!")
        return name

    def namespace(self, name: Value) -> str:
        if (namespace := text("The namespace", name)) not in self.db.namespaces():
            raise ShellError(f"Unknown namespace {namespace}!")
        return namespace

    def ignore(self, unread: Hash, idle: Collection[str] = (), known: Collection[str] = ()) -> None:
        """Give a notice for each option that a command has left unread.

        `idle` lists the options that HBase knows and lsmkv lacks, of which a few are refused
        instead. Any other is taken for a mistake, and `known` lists what may have been meant.
        """
        for key in unread.keys() & _REFUSED.keys():
            if key in idle and unread[key] not in (None, False, b"false", b"FALSE"):
                raise ShellError(f"lsmkv {_REFUSED[key]}, so it refuses {key}.")
        if tuning := [key for key in unread if key in idle]:
            self.out.notice(f"No effect in lsmkv, so ignored: {', '.join(tuning)}")
        for key in unread:
            if key not in idle:
                hint = did_you_mean(key, [*known, *idle])
                self.out.notice(f"Unknown argument ignored: {key}.{hint}")

    def confirm(self, question: str) -> bool:
        self.out.line(f"\n{question} (y/n)?")
        self.out.flush()
        answer = (self.read_answer() or "").strip().lower()
        if answer not in ("y", "yes", "n", "no"):
            raise ShellError("Expected y or n on the next line. Nothing was changed.")
        return answer.startswith("y")
