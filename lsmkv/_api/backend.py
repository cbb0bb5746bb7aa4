"""The calls that a backend supplies under `Table`, and that the layers above may use."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from io import BufferedReader, BytesIO
from itertools import islice
from typing import BinaryIO, Final, TypeAlias

from lsmkv import _arguments as arguments
from lsmkv._api.batch import size_of
from lsmkv._errors import UnsupportedError
from lsmkv._model import Cell, CellType, Check, ColumnBatch, ColumnMutation, Mutation, Query, Row
from lsmkv._schema import Options
from lsmkv.filters import KeyOnlyFilter

Scan: TypeAlias = Generator[tuple[bytes, Row], None, None]

CHUNK_ROWS: Final = 1000
CHUNK_BYTES: Final = 2 << 20


class TableBackend(ABC):
    """Arguments arrive here checked, except that families may be unknown."""

    _plans_indexes = False  # whether a read that names no index may still go through one

    @abstractmethod
    def _write(
        self, mutations: Sequence[Mutation], *, atomic: bool = False, check: Check | None = None
    ) -> bool:
        """Apply mutations (perhaps none) in order, unless `check` fails. A check implies atomic."""

    @abstractmethod
    def _update(
        self, row: bytes, changes: Mapping[bytes, int | bytes], ttl_ms: int | None = None
    ) -> list[Cell]:
        """Atomically increment by each int, or append each bytes. Returns the new cells."""

    @abstractmethod
    def _get(self, rows: Sequence[bytes], query: Query) -> list[Row]: ...

    @abstractmethod
    def _get_cells(self, rows: Sequence[bytes], query: Query) -> list[list[Cell]]: ...

    @abstractmethod
    def _scan(self, query: Query) -> Scan:
        """Like `_scan_cells`, it raises for a bad query at the call, not at the first row."""

    def _scan_columns(
        self, query: Query, columns: Sequence[bytes]
    ) -> Generator[ColumnBatch, None, None]:
        """The rows of `_scan`, as batches of bounded size that hold just these columns.

        `query.columns` must select them. It also decides which rows there are, as in any scan.
        """
        return column_batches(self._scan(query), columns)

    def _scan_keys(self, query: Query) -> Scan:
        """`_scan` for a caller that looks only at the keys."""
        return self._scan(query)

    @abstractmethod
    def _scan_cells(self, query: Query) -> Generator[list[Cell], None, None]:
        """One list for each row that has any cells."""

    @abstractmethod
    def _count(self, query: Query) -> int: ...

    def _delete_range(self, low: bytes, high: bytes) -> None:
        """Delete the rows with `low <= row < high`. An empty `high` means no upper bound.

        This default deletes the rows one by one.
        """
        with closing(self._scan_keys(Query(low, high, filter=KeyOnlyFilter()))) as rows:
            while chunk := list(islice(rows, CHUNK_ROWS)):
                self._write([Mutation(row, CellType.DELETE_FAMILY, {}) for row, _ in chunk])

    def _bulk_load(self, mutations: Iterable[Mutation]) -> None:
        """Apply puts and column deletes, whose rows may come in any order.

        This default makes a series of ordinary writes.
        """
        for chunk in in_chunks(mutations):
            self._write(chunk)

    def _bulk_load_columns(self, mutations: Iterable[ColumnMutation]) -> None:
        """`_bulk_load` for a caller that holds one list of values for each column."""
        self._bulk_load(each for mutation in mutations for each in mutation.by_row())

    def _open_value(self, row: bytes, column: bytes) -> BinaryIO | None:
        """Open the value, or return None if the row lacks it. This default reads it whole."""
        (data,) = self._get([row], Query(columns=arguments.selection([column])))
        return BufferedReader(BytesIO(data[column])) if data else None

    def _require_current(self) -> None:  # noqa: B027
        """Raise if the handle's table has lost its name. By default a handle is only a name."""

    def _attributes(self) -> Mapping[str, str]:
        """Text that is stored with the table for the layers above, such as its SQL types."""
        return {}

    def _set_attributes(self, changes: Mapping[str, str | None]) -> None:
        """Set these attributes, and remove those whose value is None. The rest stay."""
        raise UnsupportedError("this backend cannot store a table's attributes")

    def _index_choice(self, query: Query) -> tuple[str | None, str]:
        """The index that a scan would go through, if any, and the reason."""
        if query.index:
            return query.index, "asked for"
        return None, "on HBase only a hint asks for one"

    def _index_entries(
        self, name: str, low: bytes, high: bytes, reverse: bool, limit: int
    ) -> list[bytes]:
        """The first entries of an index with `low <= entry < high`. See `_index.entries`."""
        raise UnsupportedError("this backend cannot list an index's entries")

    @abstractmethod
    def _alter(self, changes: dict[str, Options], drop: list[str], options: Options) -> None: ...

    @abstractmethod
    def _create_index(self, name: str, columns: tuple[bytes, ...]) -> None: ...

    @abstractmethod
    def _drop_index(self, name: str) -> None: ...


def in_chunks(mutations: Iterable[Mutation]) -> Iterator[list[Mutation]]:
    """Cut the mutations into lists of bounded size. The last list may be empty."""
    chunk: list[Mutation] = []
    size = 0
    for mutation in mutations:
        chunk.append(mutation)
        size += size_of(mutation)
        if len(chunk) == CHUNK_ROWS or size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    yield chunk


def column_batches(rows: Scan, columns: Sequence[bytes]) -> Generator[ColumnBatch, None, None]:
    with closing(rows):
        while True:
            keys, datas, size = [], [], 0
            for row, data in rows:
                keys.append(row)
                datas.append(data)
                size += sum(map(len, data.values()))
                if len(keys) == CHUNK_ROWS or size >= CHUNK_BYTES:
                    break
            if not keys:
                return
            yield ColumnBatch(keys, [[data.get(column) for data in datas] for column in columns])
