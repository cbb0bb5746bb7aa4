"""Reads a database by docs/formats.md alone. It shares no code with lsmkv, and asserts as it goes.

Checksums are crcmod's, and MessagePack is decoded here.
"""

import gzip
import struct
from typing import NamedTuple

import cramjam
import crcmod.predefined
from xxhash import xxh3_64_intdigest as xxh3

from tests.formats.edits import latest

crc = crcmod.predefined.mkCrcFun("crc-32c")

PUT = 4
PIECE = 65536
DECOMPRESS = {
    0: bytes,
    1: cramjam.snappy.decompress_raw,
    2: gzip.decompress,
    3: cramjam.lz4.decompress,
    4: cramjam.zstd.decompress,
}
CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
NUMBERS = dict(zip(range(0xCA, 0xD4), "fdBHIQbhiq"))
SIZED = {
    **dict(zip((0xC4, 0xC5, 0xC6), [(bytes, code) for code in "BHI"])),
    **dict(zip((0xD9, 0xDA, 0xDB), [(str, code) for code in "BHI"])),
    **dict(zip((0xDC, 0xDD), [(list, code) for code in "HI"])),
    **dict(zip((0xDE, 0xDF), [(dict, code) for code in "HI"])),
}


def unpack(data):
    at = 0

    def take(size):
        nonlocal at
        at += size
        return data[at - size : at]

    def number(code):
        return struct.unpack(">" + code, take(struct.calcsize(">" + code)))[0]

    def item():
        tag = number("B")
        if tag < 0x80 or tag >= 0xE0:
            return tag if tag < 0x80 else tag - 256
        if tag in CONSTANTS:
            return CONSTANTS[tag]
        if tag in NUMBERS:
            return number(NUMBERS[tag])
        if tag in SIZED:
            kind, size = SIZED[tag][0], number(SIZED[tag][1])
        else:
            kind, size = (str, tag & 31) if tag >= 0xA0 else ((dict, list)[tag >= 0x90], tag & 15)
        if kind is list:
            return [item() for _ in range(size)]
        if kind is dict:
            return {item(): item() for _ in range(size)}
        return take(size) if kind is bytes else take(size).decode()

    result = item()
    assert at == len(data)
    return result


def verified(data):
    """What comes before a final CRC."""
    assert struct.pack("<I", crc(data[:-4])) == data[-4:]
    return data[:-4]


def frames(manifest):
    at, (end,) = 40, struct.unpack("<Q", verified(manifest[28:40]))
    while at < end:
        size = 8 + struct.unpack_from("<I", manifest, at)[0]
        yield unpack(verified(manifest[at : at + size])[4:])
        at += size


def may_hold(bloom, key):
    h = xxh3(key)
    (word,) = struct.unpack_from("<Q", bloom, h % (len(bloom) // 8) * 8)
    p = xxh3(struct.pack("<H", h >> 52))
    return all(word >> (p >> 6 * i & 63) & 1 for i in range(5))


class Cell(NamedTuple):
    row: bytes
    column: bytes
    timestamp: int
    type: int
    ttl: int
    value: object


class Reader:
    def __init__(self, folder):
        self.folder = folder
        self.seen = set()  # codecs and forms of entry
        current = (folder / "CURRENT").read_bytes()
        magic, version, number, salt = struct.unpack("<8sIQ4s", verified(current))
        assert (magic, salt) == (b"LSMKVCUR", bytes(4)) and version in (1, 2)
        data = self.file(number, "manifest", b"MAN")
        self.manifest = unpack(verified(data[28:])) if version == 1 else latest(frames(data))

    def file(self, number, extension, kind):
        data = (self.folder / f"{number:06}.{extension}").read_bytes()
        magic, version, found = struct.unpack("<8sIQ4x", verified(data[:28]))
        assert (magic, found) == (b"LSMKV" + kind, number) and version in (1, 2)
        return data

    def cells(self, table, logged=True):
        """Family name -> every stored cell, with MOB values fetched."""
        values = {}
        for mob in table["mobs"].values():
            values |= self.mob_file(mob)
        found = {name: [] for name in table["families"]}
        for name, family in table["families"].items():
            for region in table["regions"]:
                for claim in region["stores"][family["id"]]["files"]:
                    stored = self.store_file(claim, name)
                    found[name] += [c for c in stored if claim["low"] <= c.row < claim["high"]]
            for seq, number, cell in self.log_cells() if logged else ():
                *_, region = (r for r in table["regions"] if r["start"] <= cell.row)
                if number == family["id"] and seq > region["stores"][number]["flushed"]:
                    found[name].append(cell)
        return {
            name: [
                c._replace(value=values[tuple(c.value)]) if isinstance(c.value, list) else c
                for c in cells
            ]
            for name, cells in found.items()
        }

    def mob_file(self, mob):
        """Reference -> value."""
        data, at, values = self.file(mob["number"], "mob", b"MOB"), 28, {}
        while at < len(data):
            size, checksum = struct.unpack_from("<II", data, at)
            value = data[at + 8 : at + 8 + size]
            assert (len(value), crc(value)) == (size, checksum)
            running = [crc(value[:end]) for end in range(PIECE, size, PIECE)]
            values[mob["number"], at + 8, size, checksum] = value
            values[mob["number"], at + 8, size, checksum, *running] = value
            at += 8 + size
        assert mob["size"] <= at
        return values

    def log_cells(self):
        last = self.manifest["flushed"]
        for number in self.manifest["logs"]:
            data, at = self.file(number, "log", b"WAL"), 28
            while at < len(data):
                salt, checksum, size = struct.unpack_from("<4sII", data, at)
                body = data[at + 12 : (at := at + 12 + size)]
                assert (salt, checksum) == (data[20:24], crc(body))
                seq, synced, edits = unpack(body)
                assert synced < seq <= last + 1
                for stamp, has_references, rows, families in map(log_edit, edits):
                    for family, kind, ttl, maps in families:
                        for own, (row, values) in enumerate(zip(rows, maps, strict=True), seq):
                            for column, value in values.items():
                                assert has_references or isinstance(value, bytes)
                                if own > self.manifest["flushed"]:
                                    cell = Cell(row, column, stamp // 2, kind, ttl, value)
                                    yield own, family, cell
                    seq += len(rows)
                    last = max(last, seq - 1)
        assert last >= self.manifest["synced"]

    def store_file(self, claim, family):
        data, extents = self.file(claim["number"], "hfile", b"HFL"), []

        def block(offset, size):
            content = verified(data[offset : offset + size])
            codec, raw_size = struct.unpack_from("<BI", content)
            if codec == 5:
                self.seen.add("long")
                raw, value = long_value(content, raw_size)
                extents.append((offset, size, len(raw) + raw_size))
                values, stamps, others = unpack(raw)
                return dict.fromkeys(values, value), stamps, others, value
            raw = bytes(DECOMPRESS[codec](content[5:]))
            assert len(raw) == raw_size
            self.seen.add(codec)
            extents.append((offset, size, raw_size))
            return unpack(raw)

        *parts, prefix, seq, _, named = block(*struct.unpack("<QI", verified(data[-16:])))
        rows, cells = [], []
        for last_in_part, *part in zip(*parts, strict=True):
            *blocks, bloom = block(*part)
            assert bool(bloom) == (prefix != -1)
            for last, *where in zip(*blocks, strict=True):
                keys, entries, stamps, extra, *described = block(*where)
                held = []
                for i, (row, entry) in enumerate(zip(keys, entries, strict=True)):
                    assert prefix == -1 or may_hold(bloom, row[:prefix] if prefix else row)
                    assert extra or isinstance(entry, bytes)
                    (stamp,) = struct.unpack("<Q", stamps[i :: len(keys)])
                    if described and isinstance(entry, bytes):
                        self.seen.add("plain")
                        shapes, ids = described[:2]
                        columns, kind, ttl = unpack(shapes[ids[i] if ids else 0])
                        pairs = zip(columns, unpack(entry), strict=True)
                        held += [Cell(row, c, stamp // 2, kind, ttl, v) for c, v in pairs]
                    else:
                        held += self.entry(row, entry, stamp, block)
                if described:
                    check_description(held, *described[2:])
                cells += held
                rows += keys
                assert rows[-1] == last
            assert rows[-1] == last_in_part

        offsets, sizes, raw_sizes = zip(*sorted(extents))
        assert [28, *map(sum, zip(offsets, sizes))] == [*offsets, len(data) - 16]
        assert rows == sorted(set(rows)) and named == family
        mob_bytes = {}
        for number, _, size, *_ in (c.value for c in cells if isinstance(c.value, list)):
            mob_bytes[number] = mob_bytes.get(number, 0) + size + 8
        if claim.get("shift") is not None:
            seq = claim["seq"]
            cells = [cell._replace(timestamp=cell.timestamp + claim["shift"]) for cell in cells]
        measured = {
            "size": len(data),
            "raw_size": sum(raw_sizes),
            "seq": seq,
            "rows": len(rows),
            "markers": sum(cell.type != PUT for cell in cells),
            "oldest": min(cell.timestamp for cell in cells),
            "newest": max(cell.timestamp for cell in cells),
            "mob_bytes": mob_bytes,
        }
        assert measured == {key: claim[key] for key in measured}
        return cells

    def entry(self, row, entry, stamp, block):
        if isinstance(entry, bytes):
            self.seen.add("plain")
            return [Cell(row, c, stamp // 2, PUT, 0, v) for c, v in unpack(entry).items()]
        form, simple, oldest, newest, _, *rest = entry
        self.seen.add((("layered", "wide")[form], simple))
        if form == 0:
            cells = layers(row, unpack(rest[0]), *rest[1:3])
        else:
            cells = []
            for last_column, *where in zip(*rest[:3], strict=True):
                cells += layers(row, *block(*where))
                assert max(cell.column for cell in cells) == last_column
        assert simple == all(cell.type == PUT and not cell.ttl for cell in cells)
        assert (oldest, newest) == (
            min(c.timestamp for c in cells),
            max(c.timestamp for c in cells),
        )
        return cells


def log_edit(edit):
    """For each family it has the id, kind and TTL, and each row's values as a dict."""
    if len(edit) == 7:
        family, kind, stamp, ttl, has_references, rows, maps = edit
        return stamp, has_references, rows, [(family, kind, ttl, map(unpack, maps))]
    shapes, stamp, rows, values, has_references = edit
    families = [
        (family, kind, ttl, [dict(zip(columns, unpack(each), strict=True)) for each in bins])
        for (family, (columns, kind, ttl)), bins in zip(shapes, values, strict=True)
    ]
    return stamp, has_references, rows, families


def check_description(cells, only_puts, oldest, newest, expires):
    assert (oldest, newest) == (min(c.timestamp for c in cells), max(c.timestamp for c in cells))
    if only_puts:
        assert all(cell.type == PUT for cell in cells)
        assert expires == min((c.timestamp + c.ttl for c in cells if c.ttl), default=2**63 - 1)


def long_value(content, size):
    count = 1 + -(-size // 65536)
    at, parts = 9 + 4 * count, []
    for length in struct.unpack(f"<{count}I", verified(content[:at])[5:]):
        inner, at = verified(content[at : at + length]), at + length
        parts.append(bytes(DECOMPRESS[inner[0]](inner[5:])))
    assert at == len(content) and sum(map(len, parts[1:])) == size
    return parts[0], b"".join(parts[1:])


def layers(row, values, stamps, others, long=None):
    newest = zip(values.items(), stamps, strict=True)
    cells = [Cell(row, column, stamp // 2, PUT, 0, value) for (column, value), stamp in newest]
    for column, versions in (unpack(others) if others else {}).items():
        cells += [
            Cell(row, column, ts, kind, ttl, long or v) for ts, kind, _, _, ttl, v in versions
        ]
    return cells
