"""Streams records into a table.

Invariant: when a line is refused, exactly the rows above it are stored. An import only puts, so
running it again gives the same table.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import BinaryIO, Final

from xxhash import xxh3_64_digest

from lsmkv._api import Database, Table
from lsmkv._api.table import CHUNK_ROWS
from lsmkv._arguments import counted
from lsmkv._errors import Error, LimitError, NoSuchTableError
from lsmkv._model import MAX_ROW, Row
from lsmkv._schema import Options
from lsmkv._transfer import csv_in, jsonl
from lsmkv._transfer.records import BadLineError, Layout, Records
from lsmkv._transfer.report import Report, quoted

_BUCKETS: Final = 1 << 16


@contextmanager
def open_records(file: BinaryIO, format: str, layout: Layout, report: Report) -> Iterator[Records]:
    """Reads as far as the columns' names, so that a wrong file is refused before any write."""
    read = jsonl.read if format == "jsonl" else csv_in.read
    # With surrogateescape a stray byte fails in its own row, when that is encoded, and not in
    # whichever row happens to fill the buffer.
    with io.TextIOWrapper(file, layout.encoding, errors="surrogateescape", newline="") as text:
        try:
            records = read(text, layout, report)
        except UnicodeError as error:
            raise BadLineError(1, error) from error
        yield records


def table_with(db: Database, name: str, families: Mapping[str, Options], report: Report) -> Table:
    """The table, created or given the families that it lacks. Those it has keep their options."""
    try:
        table = db.table(name)
    except NoSuchTableError:
        return db.create_table(name, families)
    present = table.families()
    if missing := {family: families[family] for family in families if family not in present}:
        table.alter(missing)
        report.say(f"added to table {name!r}: family {', '.join(map(quoted, missing))}")
    return table


def store_records(
    db: Database, name: str, records: Records, report: Report, merge_duplicates: bool = False
) -> None:
    writer = _Writer(db, name, records.families, report)
    with accounting(report, "row"):
        try:
            _collect(records, writer, merge_duplicates)
        except BadLineError:
            writer.flush()
            raise
        writer.flush()


@contextmanager
def accounting(report: Report, noun: str) -> Iterator[None]:
    """However an import stops early, it says how far it got."""
    again = "running the import again is safe"
    try:
        yield
    except (BadLineError, Error, OSError) as error:
        cause, stored = str(error).removesuffix("."), counted(report.rows, noun)
        raise ValueError(f"{cause}. Stored {stored} before that; {again}") from error
    except KeyboardInterrupt:  # the write that it cut short may have gone through
        report.say(f"interrupted after storing at least {counted(report.rows, noun)}; {again}")
        raise


def _collect(records: Records, writer: "_Writer", merge_duplicates: bool) -> None:
    # The keys so far, as 8-byte digests laid end to end: a tenth of the memory of a set. The
    # bucket adds 16 bits, so a false alarm in 100 million rows has odds under one in 10 million.
    seen = [b""] * _BUCKETS
    chunk, join = writer.chunk, b"".join
    for line, key, data in records.rows:
        if not key:
            raise BadLineError(line, "the key is empty; fill it in, or choose another with --key")
        if not merge_duplicates:
            digest, bucket = xxh3_64_digest(key), hash(key) % _BUCKETS
            if seen[bucket].find(digest) >= 0:
                raise BadLineError(
                    line,
                    f"the key {quoted(key)} is on an earlier line too; choose a unique column "
                    "with --key, or let later values win with --merge-duplicates",
                )
            seen[bucket] += digest
        # A row that could be over a limit goes alone, so that the error has its line.
        # That also bounds a chunk's size.
        if len(key) + len(join(data.values())) > MAX_ROW:
            writer.put_alone(line, key, data)
            continue
        chunk.append((key, data))
        if len(chunk) == CHUNK_ROWS:
            writer.flush()


class _Writer:
    """Writes chunks of rows, adding families to the table as the records bring them."""

    def __init__(self, db: Database, name: str, families: set[str], report: Report) -> None:
        self.chunk: list[tuple[bytes, Row]] = []
        self._db, self._name, self._families, self._report = db, name, families, report
        self._open_table()

    def _open_table(self) -> None:
        wanted: dict[str, Options] = {family: {} for family in self._families}
        self._table = table_with(self._db, self._name, wanted, self._report)
        self._known = len(wanted)

    def flush(self) -> None:
        if len(self._families) > self._known:
            self._open_table()
        self._report.done(self._table.put_many(self.chunk))
        self.chunk.clear()

    def put_alone(self, line: int, key: bytes, data: Row) -> None:
        self.flush()
        try:
            self._table.put(key, data)
        except LimitError as error:
            raise BadLineError(line, error) from error
        self._report.done(1)
