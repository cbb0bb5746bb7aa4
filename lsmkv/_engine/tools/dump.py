"""Describes one file of a database as plain data, for `lsmkv dump` and the inspector.

A file is a series of *pieces*. Each is a dict with `kind`, `offset`, `size`, `facts` (a dict) and
`problem` (empty if it is intact), and, where they are asked for, `records` (a list of dicts). Keys
and values are `bytes`, and a MOB value is a dict that says where it is.
"""

import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, Final, TypeAlias

from msgspec import DecodeError, to_builtins

from lsmkv._engine.mvcc.cells import TYPE_OF, Version, decode_tuple
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.hfile import long_values
from lsmkv._engine.storage.hfile.codec import CODEC_IDS
from lsmkv._engine.storage.hfile.layout import Wide
from lsmkv._engine.storage.manifest import (
    Manifest,
    RegionMeta,
    SnapshotMeta,
    StoreMeta,
    TableMeta,
    edits,
)
from lsmkv._engine.storage.manifest.log import MARK_SIZE, ManifestReader, frames
from lsmkv._engine.storage.wal import LogRecord, read_records
from lsmkv._engine.system.folder import (
    CURRENT,
    HEADER,
    HEADER_SIZE,
    KINDS,
    Folder,
    crc_matches,
    file_name,
    parse_name,
)
from lsmkv._engine.system.fs import FileSystem, read_up_to
from lsmkv._engine.tools.check.blocks import UNREADABLE, Block, cells_of, finding, uncached
from lsmkv._engine.tools.repair.scan import ForgivingFolder, salvage

Piece: TypeAlias = dict[str, Any]

_CODEC_NAMES: Final = {number: name for name, number in CODEC_IDS.items()} | {
    long_values.CODEC: "in pieces"
}
_PREVIEW: Final = 64  # bytes of a MOB value


class _Renamed(Folder):
    """Reads one file under the name that its header gives it."""

    def path_of(self, name: str) -> str:
        return self.path


class _RenamedLog(_Renamed, ForgivingFolder):
    pass


class FileDump:
    """One file, by its path. It needs no other file, and keeps this one open."""

    def __init__(self, path: str, fs: FileSystem | None = None) -> None:
        self._folder = folder = _Renamed(fs or FileSystem(), path)
        header = read_up_to(folder.fs.open(path), HEADER_SIZE, 0)
        self._number, self.kind = _identify(path, header)  # log, hfile, mob, manifest or CURRENT
        self._name = CURRENT if self.kind == CURRENT else file_name(self._number, self.kind)
        self._stored = uncached(folder, self._name)
        self.size = folder.size(self._name)

    def layout(self) -> list[Piece]:
        """Every piece in file order, with no records."""
        return sorted(self.pieces(records=False), key=lambda piece: piece["offset"])

    def pieces(self, records: bool = True) -> Iterator[Piece]:
        """Yield the pieces one at a time. A store file's come root first, its rows in key order."""
        yield (header := self._header())
        readers: dict[str, Callable[[bool], Iterator[Piece]]] = {
            "hfile": self._blocks,
            "log": self._log,
            "mob": self._values,
            "manifest": self._manifest,
            "counters": self._counters,
            "run": lambda _: iter(()),
            CURRENT: lambda _: iter(()),
        }
        end = HEADER_SIZE
        try:
            for piece in readers[self.kind](records):
                end = piece["offset"] + piece["size"]
                yield piece
        except UNREADABLE as error:
            if finding(error) != header["problem"]:
                yield _piece("unreadable", end, max(self.size - end, 0), finding(error))

    def _header(self) -> Piece:
        try:
            number, salt, version = self._folder.check_header(self._name)
        except UNREADABLE as error:
            return _piece("header", 0, HEADER_SIZE, finding(error))
        facts: dict[str, Any] = {"format_version": version, "number": number}
        if self.kind == "log":
            facts["salt"] = salt.hex()
        elif self.kind == CURRENT:
            facts["names"] = file_name(number, "manifest")
        return _piece("header", 0, HEADER_SIZE, **facts)

    def _blocks(self, records: bool) -> Iterator[Piece]:
        seq = 0
        for block in salvage(self._stored, self.size):
            if block.kind == "summary" and block.content:
                seq = block.content.seq
            if block.kind != "header":
                yield self._block(block, seq, records)

    def _block(self, block: Block, seq: int, records: bool) -> Piece:
        piece = _piece(block.kind, block.offset, block.size, block.problem)
        facts, content = piece["facts"], block.content
        if content is None:
            if block.kind in ("data", "segment"):
                facts.update(rows_from=block.low, rows_before=block.high)
            return piece
        codec, raw_size = struct.unpack("<BI", self._folder.read(self._name, block.offset, 5))
        facts.update(codec=_CODEC_NAMES[codec], raw_size=raw_size)
        if block.kind == "data":
            rows = content.rows
            facts.update(rows=len(rows), first_row=rows[0], last_row=rows[-1])
        elif block.kind == "segment":
            facts.update(row=block.low)
        elif block.kind == "index":
            facts.update(blocks=len(content.offsets), bloom_bytes=len(content.bloom))
        else:
            facts.update(parts=len(content.offsets), bloom_prefix=content.bloom_prefix)
            facts.update(table=content.table, family=content.family, seq=content.seq)
        if records:
            piece["records"] = list(_block_records(block, seq))
        return piece

    def _log(self, records: bool) -> Iterator[Piece]:
        end = HEADER_SIZE
        folder = _RenamedLog(self._folder.fs, self._folder.path)
        for record in read_records(folder, self._number, self.size):
            if record.offset > end:
                yield self._damaged(end, record.offset, "a record fails its checksum")
            yield self._record(record, records)
            end = record.end
        if end < self.size:
            what = "the last record is cut short or fails its checksum, as a crash may leave it"
            yield self._damaged(end, self.size, what)

    def _record(self, record: LogRecord, records: bool) -> Piece:
        try:
            cells = list(_record_cells(record))
        except DecodeError as error:
            return self._damaged(record.offset, record.end, f"a record is malformed ({error})")
        writes = record.last + 1 - record.first
        facts: dict[str, Any] = {"seq": record.first, "writes": writes, "synced": record.synced}
        kind = "record" if writes else "sync mark"
        piece = _piece(kind, record.offset, record.end - record.offset, **facts)
        return piece | {"records": cells} if records else piece

    def _values(self, records: bool) -> Iterator[Piece]:
        for ref in mob.walk(self._stored, self.size):
            _, offset, size, checksum = ref
            start, length = offset - mob.RECORD_OVERHEAD, size + mob.RECORD_OVERHEAD
            piece = _piece("value", start, length, length_of_value=size, crc32c=f"{checksum:08x}")
            try:
                value = mob.read(self._stored, ref)
            except UNREADABLE as error:
                piece["problem"] = finding(error)
            else:
                if records:
                    piece["records"] = [{"offset": offset, "starts_with": value[:_PREVIEW]}]
            yield piece

    def _manifest(self, records: bool) -> Iterator[Piece]:
        reader = ManifestReader(self._folder, self._name, self._folder.fs.open(self._folder.path))
        end = reader.end()
        if reader.version > 1:
            yield _piece("mark", HEADER_SIZE, MARK_SIZE, end=end)
        for offset, stop, content in reader.parts(0, end):
            if isinstance(content, Manifest):
                yield self._checkpoint(content, offset, stop, records)
            else:
                facts: dict[str, Any] = _plain(content) | {"edits": len(content.edits)}
                piece = _piece("commit", offset, stop - offset, **facts)
                found = (record for edit in content.edits for record in _edit_records(edit))
                yield piece | {"records": list(found)} if records else piece
        if end < self.size:
            yield _piece("spare room", end, self.size - end)

    def _counters(self, records: bool) -> Iterator[Piece]:
        data = self._folder.read(self._name, HEADER_SIZE, max(self.size - HEADER_SIZE, 0))
        for start, stop in frames(data):
            yield _piece("reading", HEADER_SIZE + start, stop - start)

    def _checkpoint(self, manifest: Manifest, offset: int, stop: int, records: bool) -> Piece:
        facts = _plain(manifest)
        del facts["tables"], facts["snapshots"], facts["usage"]
        piece = _piece("checkpoint", offset, stop - offset, **facts)
        if records:
            found = [r for table in manifest.tables.values() for r in _table_records(table)]
            for name, snapshot in manifest.snapshots.items():
                found += _snapshot_records(name, snapshot)
            piece["records"] = found
        return piece

    def _damaged(self, start: int, stop: int, what: str) -> Piece:
        problem = finding(self._folder.damage(self._name, start, what))
        return _piece("unreadable", start, stop - start, problem)


def _identify(path: str, header: bytes) -> tuple[int, str]:
    """A file's number and kind, by its header if that is intact, and otherwise by its name."""
    if len(header) == HEADER_SIZE and crc_matches(header):
        magic, code, _, number, _ = HEADER.unpack_from(header)
        for kind, known in KINDS.items():
            if (magic, code) == (b"LSMKV", known):
                return number, kind
    name = os.path.basename(path)
    if found := (0, CURRENT) if name == CURRENT else parse_name(name):
        return found
    raise ValueError(f"{path} is not an lsmkv log, store file, MOB file, manifest or CURRENT")


def _piece(kind: str, offset: int, size: int, problem: str = "", **facts: Any) -> Piece:
    return {"kind": kind, "offset": offset, "size": size, "facts": facts, "problem": problem}


def _cell(row: bytes, column: bytes, version: Version) -> dict[str, Any]:
    value = version.value
    return {
        "row": row,
        "column": column,  # empty for a family marker
        "timestamp": version.timestamp,
        "type": str(TYPE_OF.get(version.kind, version.kind)),
        "assigned": bool(version.assigned),
        "ttl_ms": version.ttl,
        "value": value
        if isinstance(value, bytes)
        else {"file": file_name(value[0], "mob"), "offset": value[1], "size": value[2]},
    }


def _block_records(block: Block, seq: int) -> Iterator[dict[str, Any]]:
    if block.kind in ("index", "summary"):
        index = block.content
        for row, offset, size in zip(index.last_rows, index.offsets, index.sizes):
            yield {"last_row": row, "offset": offset, "size": size}
    for row, versions in cells_of(block, seq):
        if isinstance(versions, Wide):
            yield {"wide_row": row, "segments": list(versions.offsets)}
        else:
            yield from (_cell(row, c, each) for c in sorted(versions) for each in versions[c])


def _record_cells(record: LogRecord) -> Iterator[dict[str, Any]]:
    for edit in record.edits:
        timestamp, assigned = divmod(edit.stamp, 2)
        for family, shape, records in edit.by_family():
            for row, values in zip(edit.rows, records):
                for column, value in zip(shape.columns, decode_tuple(values)):
                    version = Version(timestamp, shape.kind, 0, assigned, shape.ttl, value)
                    yield _cell(row, column, version) | {"family_id": family}


def _table_records(table: TableMeta) -> Iterator[dict[str, Any]]:
    yield {"table": table.name, "id": table.id, "enabled": table.enabled} | _plain(table.options)
    for name, family in table.families.items():
        yield {"family": name, "id": family.id} | _plain(family.schema)
    for name, index in table.indexes.items():
        yield {"index": name} | _plain(index)
    yield from _region_records(table.regions)
    yield from ({"mob_file": meta.name} | _plain(meta) for meta in table.mobs.values())


def _region_records(regions: tuple[RegionMeta, ...]) -> Iterator[dict[str, Any]]:
    for region in regions:
        yield {"region": region.start}
        for number, store in region.stores.items():
            yield from _store_records(number, store)


def _store_records(family: int, store: StoreMeta) -> Iterator[dict[str, Any]]:
    yield {"store": family, "flushed": store.flushed}
    yield from ({"store_file": file.name} | _plain(file) for file in store.files)


def _snapshot_records(name: str, snapshot: SnapshotMeta) -> Iterator[dict[str, Any]]:
    yield {"snapshot": name, "created": snapshot.created}
    yield from (record for table in snapshot.tables for record in _table_records(table))


def _edit_records(edit: edits.ManifestEdit) -> Iterator[dict[str, Any]]:
    """The edit, and then what it carries."""
    carried: dict[str, Iterator[dict[str, Any]]] = {}
    match edit:
        case edits.PutTable():
            carried["table"] = _table_records(edit.table)
        case edits.PutSnapshot():
            carried["snapshot"] = _snapshot_records(edit.name, edit.snapshot)
        case edits.SpliceRegions():
            carried["regions"] = _region_records(edit.regions)
        case edits.SpliceStore():
            carried["store"] = _store_records(edit.family, edit.store)
        case edits.PutMobs():
            carried["mobs"] = ({"mob_file": meta.name} | _plain(meta) for meta in edit.mobs)
    yield {name: value for name, value in _plain(edit).items() if name not in carried}
    for records in carried.values():
        yield from records


def _plain(struct: object) -> dict[str, Any]:
    fields: dict[str, Any] = to_builtins(struct, builtin_types=(bytes,), enc_hook=dict)
    return fields
