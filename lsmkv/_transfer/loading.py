"""Streams records into a table.

Invariant: a folder takes a file whole or not at all. HBase cannot, so there a refused line leaves
exactly the rows that the error counts.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Final, TextIO

import msgspec
from xxhash import xxh3_64_digest

from lsmkv._api import Database, Table
from lsmkv._api.backend import CHUNK_ROWS
from lsmkv._arguments import cell_value, counted, family_of, row_key
from lsmkv._errors import Error, LimitError, NoSuchTableError
from lsmkv._model import MAX_ROW, CellType, Mutation
from lsmkv._schema import Options, TableOptions, altered, namespace_of
from lsmkv._transfer import csv_in, jsonl
from lsmkv._transfer.formats import GZIP_ERRORS, not_gzip
from lsmkv._transfer.records import OTHER_KEYS, BadLineError, Layout, Record, Records
from lsmkv._transfer.report import Report, quoted
from lsmkv._transfer.spool import Spool
from lsmkv.keys import unpack

HEADER: Final = "header"  # the table attribute that holds an OwnHeader
NOTHING_STORED: Final = "Nothing was stored"

_BUCKETS: Final = 1 << 16
_FAILURES: Final = (BadLineError, Error, OSError, *GZIP_ERRORS)


def read_records(text: TextIO, format: str, layout: Layout, report: Report) -> Records:
    """Reads as far as the columns' names, so that a wrong file is refused before any write."""
    return (jsonl.read if format == "jsonl" else csv_in.read)(text, layout, report)


def has_types(table: Table) -> bool:
    """Whether SQL decides what the table's bytes are. A view only describes bytes of any kind."""
    if "lsmkv.sql" not in table._attributes():
        return False
    from lsmkv._sql import definition_of

    definition = definition_of(table)
    return definition is not None and not definition.is_view


@contextmanager
def table_with(
    db: Database,
    name: str,
    families: Mapping[str, Options],
    report: Report,
    attributes: Mapping[str, str] | None = None,
) -> Iterator[Table]:
    """The table, created or given the families that it lacks. Those it has keep their options.

    If the block fails, whatever was made for it and is still empty is removed again.
    """
    try:
        table, namespaces = db.table(name), None
    except NoSuchTableError:
        namespaces = db.namespaces()
        table = db._create_table(name, altered({}, families), [], TableOptions(), attributes)
    if has_types(table):
        raise ValueError(f"table {name!r} has typed columns; import rows into it with --typed")
    present = table.families()
    if missing := {family: families[family] for family in families if family not in present}:
        table.alter(missing)
    try:
        yield table
    except BaseException:
        with suppress(Error):  # the first failure is the one to report
            if namespaces is not None and not table.count(limit=1):
                db.drop_table(name)
                if namespace_of(name) not in namespaces:
                    db.drop_namespace(namespace_of(name))
            elif empty := [each for each in missing if not table.count(columns=each, limit=1)]:
                table.alter(drop=empty)
        raise
    if missing:
        report.say(f"added to table {name!r}: family {', '.join(map(quoted, missing))}")


def store_records(
    db: Database,
    name: str,
    records: Records,
    layout: Layout,
    report: Report,
    *,
    merge_duplicates: bool = False,
    atomic: bool = True,
) -> None:
    """`atomic` says that the backend's bulk load is all or nothing."""
    attributes = {HEADER: msgspec.json.encode(records.header).decode()} if records.header else None
    rows = _checked(records, layout, merge_duplicates, report)
    with accounting(report, "row", atomic), Spool[Record](Record) as spool:
        families = records.families
        if families is None:  # a load cannot add families as it goes, so the file is read first
            families = _set_aside(rows, spool) or {layout.family}
            rows = chain.from_iterable(spool)
        wanted: dict[str, Options] = {family: {} for family in sorted(families)}
        with table_with(db, name, wanted, report, attributes) as table:
            if layout.row_number and table.count(limit=1):
                report.say("the table already has rows; numbering starts at 1, and overwrites")
            if atomic:
                table._bulk_load(Mutation(key, CellType.PUT, data, at) for _, key, data, at in rows)
            else:
                _put_in_chunks(table, rows, report)
    report.rows = report.lines - report.merged


@contextmanager
def accounting(report: Report, noun: str, atomic: bool = False) -> Iterator[None]:
    """However an import stops early, it says what it stored."""
    try:
        yield
    except _FAILURES as error:
        cause = not_gzip(error) if isinstance(error, GZIP_ERRORS) else str(error).removesuffix(".")
        outcome = NOTHING_STORED
        if report.rows or not (atomic or isinstance(error, BadLineError)):
            # A write that fails may have gone through in part.
            bound = "" if isinstance(error, BadLineError) else "at least "
            stored = counted(report.rows, "line" if report.merged else noun)
            outcome = f"Stored {bound}{stored} before that; {_again(noun)}"
        raise ValueError(f"{cause}. {outcome}") from error
    except KeyboardInterrupt:
        if atomic:
            report.say("interrupted; the table has all of the file or none of it")
        else:
            stored = counted(report.rows, noun)
            report.say(f"interrupted after storing at least {stored}; {_again(noun)}")
        raise


def _again(noun: str) -> str:
    if noun == "file":
        return "running the import again is safe"
    return "they stay, so import again with the same key, or delete them first"


class _Seen:
    """The keys so far, as 8-byte digests laid end to end, in a tenth of the memory of a set.

    The choice of bucket adds 16 bits, so the odds of a false alarm in 100 million rows are under
    one in 10 million.
    """

    def __init__(self) -> None:
        self._buckets = [b""] * _BUCKETS

    def repeats(self, key: bytes) -> bool:
        digest, bucket = xxh3_64_digest(key), hash(key) % _BUCKETS
        if self._buckets[bucket].find(digest) >= 0:
            return True
        self._buckets[bucket] += digest
        return False


def _checked(records: Records, layout: Layout, merge: bool, report: Report) -> Iterator[Record]:
    """The records, up to the first that cannot be stored. They are counted in the report."""
    keys, versions, numbered = _Seen(), _Seen(), layout.row_number
    for record in records.rows:
        line, key, data, timestamp = record
        if not key:
            raise BadLineError(line, f"the key is empty; fill it in, or {OTHER_KEYS}")
        # A key may come again with another timestamp, which makes another version of its cells.
        same_time = timestamp is None or versions.repeats(key + timestamp.to_bytes(8))
        if not numbered and keys.repeats(key):
            if same_time and not merge:
                shown = ", ".join(map(quoted, unpack(key) if records.packed else [key]))
                raise BadLineError(
                    line,
                    f"the key {shown} is on an earlier line too; {OTHER_KEYS}, "
                    "or let later values win with --merge-duplicates",
                )
            report.merged += 1
        if _is_large(record):
            try:
                row_key(key)
                for column, value in data.items():
                    cell_value(value, column)
            except LimitError as error:
                raise BadLineError(line, error) from error
        report.lines += 1
        if not report.lines % CHUNK_ROWS:
            report.advance(CHUNK_ROWS)
        yield record


def _is_large(record: Record) -> bool:
    """Whether it could be over any limit."""
    return len(record[1]) + len(b"".join(record[2].values())) > MAX_ROW


def _chunks(rows: Iterator[Record]) -> Iterator[list[Record]]:
    """Cut the records into chunks, with each large record in a chunk of its own.

    That bounds a chunk's size, and lets an error about a limit name the record's line.
    """
    chunk: list[Record] = []
    for record in rows:
        if _is_large(record):
            yield from filter(None, (chunk, [record]))
            chunk = []
            continue
        chunk.append(record)
        if len(chunk) == CHUNK_ROWS:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _set_aside(rows: Iterator[Record], spool: Spool[Record]) -> set[str]:
    """Write the rows to the spool, and return the families that they use."""
    families: set[bytes] = set()
    for chunk in _chunks(rows):
        spool.add(chunk)
        families.update(map(family_of, set().union(*(data for _, _, data, _ in chunk))))
    return set(map(bytes.decode, families))


def _put_in_chunks(table: Table, rows: Iterator[Record], report: Report) -> None:
    for chunk in _chunks(rows):
        try:
            table._write([Mutation(key, CellType.PUT, data, at) for _, key, data, at in chunk])
        except LimitError as error:
            raise BadLineError(chunk[0][0], error) from error
        report.rows += len(chunk)
