"""Calls to a cluster, with HBase's failures turned into lsmkv's errors."""

import re
from time import monotonic, sleep
from typing import Any, Final, Literal, NoReturn, TypeAlias

from lsmkv._errors import (
    LimitError,
    NoSuchFamilyError,
    NoSuchTableError,
    ReadOnlyError,
    StorageError,
    UnsupportedError,
)
from lsmkv._hbase.address import INDEX_MARK, Address
from lsmkv._hbase.pool import Pool
from lsmkv._schema import FamilySchema, namespace_of, suggest
from lsmkv._thrift import descriptors, wire2

_TICK: Final = 0.001  # of HBase's timestamps, in seconds
_POLL: Final = 0.05

State: TypeAlias = Literal["absent", "enabled", "disabled"]

# Words in a TIOError's message, and what they mean. The message is all that Thrift carries.
_ERRORS: Final[dict[str, type[Exception]]] = {
    "NoSuchColumnFamilyException": NoSuchFamilyError,
    "Field is not a long": ValueError,
    "exceeds limit of": LimitError,
    "length must be less than or equal to": LimitError,
    "RowTooBigException": LimitError,
    "ask for fewer rows": LimitError,  # from `lsmkv serve`
    "Compression algorithm": UnsupportedError,
}


class Cluster:
    """What a database and its tables share."""

    def __init__(self, address: Address, read_only: bool, durability: str) -> None:
        self.address = address
        self.read_only = read_only
        self.durability = durability
        self.pool = Pool(address)
        # Each table's families as last seen, to refuse a bad write before any of it is sent.
        self.families: dict[str, dict[bytes, FamilySchema]] = {}
        # Each table's indexes as last seen. See `Indexes.current`.
        self.indexes: dict[str, list[Any]] = {}
        # The writes under way, each with the id of its process. An index's build waits for them.
        self.writing: dict[object, int] = {}
        self._deleted_at: dict[str, float] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Cluster, (self.address, self.read_only, self.durability)

    def read(self, table: str | None, method: str, *arguments: Any) -> Any:
        """A call that changes nothing. `table` is the one to suspect if it fails."""
        try:
            return self.pool.call(method, arguments, True)
        except wire2.TIOError as error:
            raise self._explained(error, table) from error

    def write(self, table: str | None, method: str, *arguments: Any, repeatable: bool) -> Any:
        self.require_writable()
        try:
            return self.pool.call(method, arguments, repeatable)
        except wire2.TIOError as error:
            raise self._explained(error, table) from error

    def administer(self, table: str | None, method: str, *arguments: Any) -> None:
        """Make a change of schema.

        It is never sent twice, since a second try would fail on what the first one did.
        """
        self.write(table, method, *arguments, repeatable=False)

    def note_delete(self, table: str) -> None:
        self._deleted_at[table] = monotonic()

    def outwait_deletes(self, table: str) -> None:
        """Wait until the server's clock has left the millisecond of our last delete.

        A marker would hide a put that had the same timestamp.
        """
        if (left := self._deleted_at.get(table, 0.0) + _TICK - monotonic()) > 0:
            sleep(left)

    def require_writable(self) -> None:
        self.pool.require_open()
        if self.read_only:
            raise ReadOnlyError(f"{self.address} was opened with read_only=True")

    def refuse(self, what: str, instead: str) -> NoReturn:
        self.pool.require_open()
        raise UnsupportedError(f"HBase's Thrift interface cannot {what}; {instead}")

    def tables(self) -> list[str]:
        names = self.read(None, "getTableNamesByPattern", ".*", False)
        return sorted(n for n in map(descriptors.listed_name, names) if INDEX_MARK not in n)

    def exists(self, table: str) -> bool:
        return bool(self.read(None, "tableExists", descriptors.wire_name(table)))

    def is_enabled(self, table: str) -> bool:
        return bool(self.read(table, "isTableEnabled", descriptors.wire_name(table)))

    def state(self, table: str) -> State:
        """Waits while another client is creating, enabling, disabling or deleting the table."""
        name, deadline = descriptors.wire_name(table), monotonic() + self.address.timeout
        while self.exists(table):
            try:
                if self.read(None, "isTableEnabled", name):
                    return "enabled"
                if self.read(None, "isTableDisabled", name):
                    return "disabled"
            except StorageError as error:
                if not is_refusal(error) or monotonic() > deadline:
                    raise
            if monotonic() > deadline:
                raise StorageError(
                    f"{self.address}: table {table!r} has been neither enabled nor disabled for "
                    f"{self.address.timeout:g} s (the URL's timeout option)"
                )
            sleep(_POLL)
        return "absent"

    def create(self, descriptor: Any, splits: list[bytes] | None = None) -> bool:
        """Create a table. Returns False if another client was first, once its table is ready."""
        table = descriptors.name_of(descriptor.tableName)
        deadline = monotonic() + self.address.timeout
        while True:
            try:
                self.administer(None, "createTable", descriptor, splits or None)
                return True
            except StorageError as error:
                if not is_refusal(error):
                    raise
                if self.state(table) != "absent":
                    return False
                if not self._is_early(error, table) or monotonic() > deadline:
                    raise
            sleep(_POLL)

    def _is_early(self, refusal: StorageError, table: str) -> bool:
        """Whether another client's work is half visible.

        HBase says that a name is taken a moment before it says that the table exists, and lists a
        namespace a moment before that takes tables.
        """
        if "NamespaceNotFoundException" in str(refusal):
            return namespace_of(table) in self.read(None, "listNamespaces")
        return "TableExistsException" in str(refusal)

    def delete_disabled(self, table: str) -> None:
        """Delete a table that is disabled.

        HBase deletes no enabled table, so this spares one that another client has just made anew.
        """
        try:
            self.administer(None, "deleteTable", descriptors.wire_name(table))
        except StorageError as error:
            if not is_refusal(error) or self.state(table) == "disabled":
                raise

    def set_enabled(self, table: str, enabled: bool) -> bool:
        """Enable or disable a table, and return whether it was enabled before.

        The state is read first, because HBase refuses to enable or disable a table twice.
        """
        self.require_writable()
        if (before := self.is_enabled(table)) != enabled:
            method = "enableTable" if enabled else "disableTable"
            self.administer(None, method, descriptors.wire_name(table))
        return before

    def drop(self, table: str) -> None:
        self.set_enabled(table, False)
        self.administer(None, "deleteTable", descriptors.wire_name(table))
        self.families.pop(table, None)

    def describe(self, table: str) -> Any:
        """The table's TTableDescriptor, fetched now."""
        return self.read(table, "getTableDescriptor", descriptors.wire_name(table))

    def fetch_families(self, table: str) -> dict[bytes, FamilySchema]:
        families = self.families[table] = {
            family.name: FamilySchema(**descriptors.family_options(family))
            for family in sorted(self.describe(table).columns, key=lambda family: family.name)
        }
        return families

    def _explained(self, error: Any, table: str | None) -> Exception:
        message = error.message or "no reason given"
        if isinstance(message, bytes):
            message = message.decode(errors="backslashreplace")
        summary = _summary(message)
        if table is not None:
            self.families.pop(table, None)
        for words, kind in _ERRORS.items():
            if words in message:
                return kind(f"{self.address}: {summary}")
        # For a missing table HBase's whole message is the table's name, so ask what is wrong.
        if table is not None and not self.exists(table):
            return NoSuchTableError(f"there is no table {table!r}; {suggest(table, self.tables())}")
        if table is not None and self.read(None, "isTableDisabled", descriptors.wire_name(table)):
            return UnsupportedError(
                f"table {table!r} is disabled, and HBase serves only enabled tables; "
                "call enable_table() first"
            )
        return StorageError(f"{self.address}: {summary}")


def is_refusal(error: StorageError) -> bool:
    """Whether HBase answered. After a timeout or a lost connection, nothing is known."""
    return isinstance(error.__cause__, wire2.TIOError)


def _summary(message: str) -> str:
    """One line, without package names, of a Java stack trace or a list of failed attempts."""
    line = re.sub(r"exceptions:\n.*?maxAttempts=\d+}, ", "", message).partition("\n")[0]
    return re.sub(r"\b(?:org|java)(?:\.[a-z0-9]+)+\.(?=[A-Z])", "", line)[:500]
