"""What a manifest and a log record must satisfy, beyond having the right checksum and types."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import lt
from typing import Final

from msgspec import DecodeError, structs

from lsmkv._arguments import family_of, show
from lsmkv._engine.mvcc.cells import TYPE_OF, Shape, Value, decode_tuple
from lsmkv._engine.storage.manifest import FileMeta, Manifest, TableMeta
from lsmkv._engine.storage.mob import PIECE
from lsmkv._engine.storage.wal import LogRecord
from lsmkv._engine.system.folder import HEADER_SIZE, Folder, file_name
from lsmkv._model import LATEST
from lsmkv._schema import with_options

MAX_NUMBER: Final = 1 << 62  # no file number, size or sequence number gets near it


def in_range(numbers: Iterable[int], low: int = 0) -> bool:
    return all(low <= number < MAX_NUMBER for number in numbers)


def require_sound(folder: Folder, number: int, manifest: Manifest) -> None:
    for fault in manifest_faults(manifest):
        raise folder.damage(file_name(number, "manifest"), HEADER_SIZE, fault)


def manifest_faults(manifest: Manifest) -> Iterator[str]:
    """Where a manifest contradicts itself."""
    counts = (manifest.next_number, manifest.flushed, manifest.synced, manifest.time)
    if not in_range((*counts, *manifest.logs)):
        yield "a number is impossible"
    tables = manifest.tables.values()
    ids = [n for table in tables for n in (table.id, *(f.id for f in table.families.values()))]
    if len(set(ids)) < len(ids) or list(manifest.tables) != [table.name for table in tables]:
        yield "two tables or families cannot be told apart"
    for table in tables:
        for name, index in table.indexes.items():
            if index.table not in manifest.tables:
                yield f"index {name!r} of table {table.name!r} has no entries"
            if not {family_of(c) for c in index.columns} <= {f.encode() for f in table.families}:
                yield f"index {name!r} of table {table.name!r} is on a family that it lacks"
    described: dict[int, FileMeta] = {}
    for table in manifest.all_tables():
        for file in table.files():
            whole = structs.replace(file, low=b"", high=b"", share=1.0, merged=False, cut=False)
            if described.setdefault(file.number, whole) != whole:
                yield f"two entries for {file.name} disagree"
        yield from (f"in table {table.name!r}, {fault}" for fault in _table_faults(table))


def _table_faults(table: TableMeta) -> Iterator[str]:
    try:
        for options in (table.options, *(family.schema for family in table.families.values())):
            with_options(options, structs.asdict(options))  # type: ignore[type-var]
    except (TypeError, ValueError) as error:
        yield str(error)
    families = sorted(family.id for family in table.families.values())
    if not families or not in_range((table.id, *families)):
        yield "its families are impossible"
    for number, mob in table.mobs.items():
        if number != mob.number or not (in_range([number]) and in_range([mob.size], HEADER_SIZE)):
            yield f"the entry for {mob.name} is impossible"

    starts = [region.start for region in table.regions]
    if starts[:1] != [b""] or any(a >= b for a, b in pairwise(starts)):
        yield "the regions do not cover every row exactly once"
    for region, stop in zip(table.regions, [*starts[1:], b""]):
        where = f"the region at {show(region.start)}"
        if sorted(region.stores) != families:
            yield f"{where} does not have one store for each family"
        for store in region.stores.values():
            if not in_range([store.flushed]) or any(
                a.seq > b.seq for a, b in pairwise(store.files)
            ):
                yield f"{where} has its files out of order"
            for file in store.files:
                if not _possible(file):
                    yield f"the entry for {file.name} is impossible"
                if not region.start <= file.low < file.high <= (stop or file.high):
                    yield f"{where} claims rows of {file.name} that lie outside it"
                for number in file.mob_bytes.keys() - table.mobs.keys():
                    yield f"{file.name} needs {file_name(number, 'mob')}, which is not listed"


def _possible(file: FileMeta) -> bool:
    positive = in_range((file.size, file.rows, file.raw_size), 1)
    return positive and in_range((file.number, file.seq)) and 0 <= file.share <= 1


def malformed(record: LogRecord) -> bool:
    if not in_range((record.first, record.synced)):
        return True
    for edit in record.edits:
        if not (0 <= edit.stamp < 2 * LATEST and all(edit.rows)):
            return True
        try:
            for _, shape, records in edit.by_family():
                for values in map(decode_tuple, records):
                    has_refs = tuple in map(type, values)
                    if not is_sound(shape, values) or (has_refs and not edit.has_refs):
                        return True
                if len(records) != len(edit.rows):
                    return True
        except DecodeError:
            return True
    return False


def is_sound(shape: Shape, values: Sequence[Value]) -> bool:
    """Whether a record could have this shape and these values."""
    return (
        shape.kind in TYPE_OF
        and 0 <= shape.ttl <= LATEST
        and 0 < len(values) == len(shape.columns)
        and all(map(lt, shape.columns, shape.columns[1:]))
        and all(map(is_possible, values))
    )


def is_possible(value: Value) -> bool:
    if isinstance(value, bytes):
        return True
    return (
        len(value) >= 4
        and in_range(value)
        and len(value) - 4 in (0, (value[2] - 1) // PIECE)
        and max(value[3:]) >> 32 == 0
    )
