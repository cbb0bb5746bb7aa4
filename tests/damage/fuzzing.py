"""What the fuzzer runs. Each target takes any bytes, and raises only if it has found a fault.

Checksums would stop nearly every mutation at the door, so most targets make them right again.
"""

import struct
from contextlib import suppress
from functools import cache

import lsmkv
from lsmkv._engine.storage import manifest, mob
from lsmkv._engine.storage.hfile.layout import DataBlock, IndexPart, Segment, Summary
from lsmkv._engine.storage.hfile.reader import read_block
from lsmkv._engine.storage.manifest.log import mark
from lsmkv._engine.storage.wal import read_records
from lsmkv._engine.system.checksum import crc32c
from lsmkv._engine.system.folder import Folder, header, with_crc
from lsmkv._engine.tools.check.blocks import uncached
from lsmkv._engine.tools.dump import FileDump
from lsmkv._engine.tools.repair import repair
from lsmkv.filters import parse
from tests.damage.sample import disk, opened, problems, sample

REFUSALS = (lsmkv.CorruptionError, lsmkv.UnsupportedError)


def framed(salt, body):
    return salt + struct.pack("<II", crc32c(body), len(body)) + body


def decoders(data):
    """The bytes as a block, a manifest, a log record and a MOB file, checksummed or not."""
    for sealed in (False, True):
        body = with_crc(data) if sealed else data
        framed_body = with_crc(struct.pack("<I", len(data)) + data) if sealed else data
        files = {
            "000001.hfile": header("hfile", 1) + body,
            "000002.manifest": header("manifest", 2) + mark(40 + len(framed_body)) + framed_body,
            "000003.log": header("log", 3, b"salt") + (framed(b"salt", data) if sealed else data),
            "000004.mob": header("mob", 4) + data,
        }
        fs = disk(files)
        folder = Folder(fs, "/db")
        for kind in (Summary, IndexPart, DataBlock, Segment):
            with suppress(*REFUSALS):
                read_block(uncached(folder, "000001.hfile"), kind, 28, len(body))
        with suppress(*REFUSALS):
            manifest.read(folder, "000002.manifest", fs.open("/db/000002.manifest"))
        with suppress(*REFUSALS):
            list(read_records(folder, 3, len(files["000003.log"])))
        with suppress(*REFUSALS):
            stored = uncached(folder, "000004.mob")
            for ref in mob.walk(stored, 28 + len(data)):
                mob.read(stored, ref)
        for name in files:
            list(FileDump(f"/db/{name}", fs).pieces())


def decoder_seeds():
    for compression in ("none", "snappy", "gz", "lz4", "zstd"):
        for name, piece in _pieces(compression):
            data = sample(compression).files[name][piece["offset"] :][: piece["size"]]
            yield data[12:] if name.endswith(".log") else data[4 * name.endswith("fest") : -4]


@cache
def _pieces(compression="none"):
    source = sample(compression)
    return [(name, piece) for name in source.names() for piece in source.layout(name)]


def database(data):
    """Overwrites bytes within one piece of one file, and mends that piece's checksum.

    Check, dump and repair must cope. What check passes must be readable, and so must a repair.
    """
    if len(data) < 4:
        return
    name, piece = _pieces()[data[0] % len(_pieces())]
    files, start, stop = sample("none").files, piece["offset"], piece["offset"] + piece["size"]
    content = bytearray(files[name][start:stop])
    for at in range(1, len(data) - 2, 3):
        content[int.from_bytes(data[at : at + 2]) % len(content)] = data[at + 2]
    if piece["kind"] in ("record", "sync mark"):
        content[4:8] = struct.pack("<I", crc32c(bytes(content[12:])))
    elif piece["kind"] == "value":
        content[4:8] = struct.pack("<I", crc32c(bytes(content[8:])))
    else:
        content[:] = with_crc(bytes(content[:-4]))
    fs = disk(files | {name: files[name][:start] + content + files[name][stop:]})

    with suppress(lsmkv.UnsupportedError):
        list(FileDump(f"/db/{name}", fs).pieces())
        passed = not problems(fs)
        repair(Folder(fs, "/db"), "/new")
        assert problems(fs, "/new") == []
        _read_everything(fs, "/db" if passed else "/new")


def _read_everything(fs, path):
    with opened(fs, path) as db:
        for table in map(db.table, db.tables()):
            for row, _ in table.scan():
                table.get(row)
            list(table.scan_cells(raw=True, reverse=True))
            table.compact(major=True)


def database_seeds():
    return (bytes([n, 0, 9, 1]) for n in range(len(_pieces())))


def filters(data):
    """Any bytes are a filter or a syntax error."""
    try:
        parsed = parse(data)
    except (lsmkv.FilterSyntaxError, lsmkv.LimitError):
        return
    repr(parsed)


def filter_seeds():
    yield b"(PrefixFilter('a''b') AND SKIP ValueFilter(!=, 'substring:x')) OR WHILE PageFilter(3)"
    yield b"SingleColumnValueFilter('f', 'q', >=, 'binary:1', true, false)"
    yield b"RowFilter(=, 'regexstring:^a[b-d]{2}(?i)\\p{Alpha}.*$') AND TimestampsFilter(1, 2)"
    yield b"ColumnRangeFilter('a', true, 'b', false) OR ColumnPaginationFilter(1, 2)"
    yield b"DependentColumnFilter('f', 'q', true, <, 'binaryprefix:a') AND KeyOnlyFilter()"
    yield b"MultipleColumnPrefixFilter('a', 'b') OR ColumnCountGetFilter(4)"
    yield b"ColumnValueFilter('f', 'q', =, 'regexstringnocase:a') OR InclusiveStopFilter('z')"


TARGETS = {
    "decoders": (decoders, decoder_seeds),
    "database": (database, database_seeds),
    "filters": (filters, filter_seeds),
}
