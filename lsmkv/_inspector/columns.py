"""How a table's keys and columns are named and read: by its SQL types, or else by guessing."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from lsmkv._api import Table
from lsmkv._errors import SqlError
from lsmkv._inspector import decoding, sql
from lsmkv._inspector.text import Json, spelled
from lsmkv._model import Cell

if TYPE_CHECKING:
    from lsmkv._sql import Column


class Columns:
    """Bytes that do not fit their declared type are shown as any other bytes are."""

    def __init__(self, table: Table) -> None:
        self._definition = definition = sql.definition_of(table)
        self._declared = definition.columns if definition else []
        self._by_cell = {column.cell: column for column in self._declared if column.cell}
        self._internal = {definition.marker, *definition.copies.values()} if definition else set()

    def declared(self) -> list[Json]:
        return [_described(column) | {"key": not column.cell} for column in self._declared]

    def of_key(self) -> list[Json]:
        return list(map(_described, self._definition.key)) if self._definition else []

    def key_parts(self, key: bytes) -> list[tuple[str, str]]:
        if self._definition:
            with suppress(SqlError):
                return list(map(decoding.typed_part, self._definition.decode_key(key)))
        return decoding.key_parts(key)

    def shows(self, cell: Cell) -> bool:
        """All but the cells that SQL keeps for itself."""
        return cell.column not in self._internal

    def ordered(self, columns: Iterable[bytes]) -> list[bytes]:
        """As they were declared, and then any others."""
        given = set(columns)
        return [*(c for c in self._by_cell if c in given), *sorted(given - self._by_cell.keys())]

    def heading(self, column: bytes) -> Json:
        declared = self._by_cell.get(column)
        return {"column": spelled(column)} | (_described(declared) if declared else {})

    def reading(self, column: bytes, head: bytes, size: int) -> tuple[str, str]:
        """The kind of a value, and its text. `head` is as much of it as was fetched."""
        if self._definition and (declared := self._by_cell.get(column)) and len(head) == size:
            with suppress(SqlError):
                value = self._definition.decode_cell(b"", declared, head)
                if not isinstance(value, bytes):
                    return decoding.typed_part(value)
        return decoding.guess(head, size)


def _described(column: "Column") -> Json:
    return {"name": column.name, "type": str(column.type)}
