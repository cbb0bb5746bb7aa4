"""How a table's keys and columns are named and read."""

from collections.abc import Iterable

from lsmkv._api import Table
from lsmkv._inspector import decoding
from lsmkv._inspector.text import Json, spelled
from lsmkv._model import Cell


class Types:
    def __init__(self, table: Table) -> None:
        pass

    def described(self) -> list[Json]:
        return []

    def key_columns(self) -> list[Json]:
        return []

    def key_parts(self, key: bytes) -> list[tuple[str, str]]:
        return decoding.key_parts(key)

    def shows(self, cell: Cell) -> bool:
        return True

    def ordered(self, columns: Iterable[bytes]) -> list[bytes]:
        return sorted(columns)

    def heading(self, column: bytes) -> Json:
        return {"column": spelled(column)}

    def preview(self, column: bytes, head: bytes, size: int, cut: bool = True) -> Json | None:
        return None


def is_installed() -> bool:
    return False
