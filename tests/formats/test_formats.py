"""The files are what docs/formats.md says, by a reader written from that page."""

import random
import re
from itertools import count
from pathlib import Path

import pytest
from msgspec import inspect

import lsmkv
from lsmkv._engine.storage.manifest import Manifest, Usage
from lsmkv._engine.storage.manifest.edits import Commit
from tests.formats.reader import PUT, Cell, Reader, crc

PAGE = (Path(__file__).parents[2] / "docs" / "formats.md").read_text()
NOW = 1_700_000_000_000
DELETE, DELETE_FAMILY_VERSION, DELETE_COLUMN, DELETE_FAMILY = 8, 10, 12, 14


class Recorder:
    """Writes cells that no flush discards, and lists them."""

    def __init__(self, table):
        self.table, self.cells = table, {"a": [], "o": []}

    def put(self, row, data, timestamp=None, ttl=None):
        self.table.put(row, data, timestamp=timestamp, ttl=ttl)
        for column, value in data.items():
            cell = Cell(row, column, timestamp or NOW, PUT, (ttl or 0) * 1000, value)
            self.cells[column[:1].decode()].append(cell)

    def mark(self, row):
        self.table.delete_version(row, "a:gone", 1)
        self.table.delete_version(row, "a", 2)
        self.table.delete(row, ["a:gone"], timestamp=4)
        self.table.delete(row, ["a"], timestamp=0)
        self.cells["a"] += [
            Cell(row, b"a:gone", 1, DELETE, 0, b""),
            Cell(row, b"", 2, DELETE_FAMILY_VERSION, 0, b""),
            Cell(row, b"a:gone", 4, DELETE_COLUMN, 0, b""),
            Cell(row, b"", 0, DELETE_FAMILY, 0, b""),
        ]

    def one_of_everything(self, tag):
        noise = random.Random(tag).randbytes
        for n in range(280):  # over 128 blocks, so two index parts
            self.put(b"%03d" % n + tag, {b"a:x": b"%03d" % n * 170})
        for timestamp in (10, 20):
            self.put(b"versions" + tag, {b"a:x": noise(5), b"a:y": b""}, timestamp)
        self.put(b"expiring" + tag, {b"a:x": b"soon"}, ttl=60)
        self.put(b"large" + tag, {b"o:big": noise(500), b"o:small": noise(5)})
        for row in (b"wide", b"wide and marked"):
            self.put(row + tag, {b"a:%02d" % n: noise(200) for n in range(50)})
            self.put(row + tag, {b"a:long": noise(50) * 3000})
        self.mark(b"wide and marked" + tag)
        self.mark(b"marked" + tag)


def in_order(cells):
    return {family: sorted(found) for family, found in cells.items()}


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        (0, {"compression": "none", "bloomfilter": "none"}),
        (1, {"compression": "snappy"}),
        (2, {"compression": "gz", "bloomfilter": "rowprefix_fixed_length", "prefix_length": 2}),
        (3, {"compression": "lz4"}),
        (4, {"compression": "zstd"}),
    ],
)
def test_every_cell_is_read_back(tmp_path, codec, options):
    families = {
        "a": {"versions": 5, "blocksize": 1024, "keep_deleted_cells": True, **options},
        "o": {"is_mob": True, "mob_threshold": 100},
    }
    with lsmkv.open(tmp_path, background=False, clock=lambda: NOW) as db:
        recorder = Recorder(db.create_table("t", families, compaction_enabled=False))
        recorder.one_of_everything(b"flushed")
        db.snapshot("t", "s")
        in_snapshot = in_order(recorder.cells)
        recorder.table.split("100")
        recorder.one_of_everything(b"logged")
        db.sync()

        reader = Reader(tmp_path)
        manifest = reader.manifest
        assert [region["start"] for region in manifest["tables"]["t"]["regions"]] == [b"", b"100"]
        assert in_order(reader.cells(manifest["tables"]["t"])) == in_order(recorder.cells)
        assert in_order(reader.cells(manifest["snapshots"]["s"]["table"], False)) == in_snapshot
    forms = {(form, simple) for form in ("layered", "wide") for simple in (False, True)}
    assert reader.seen >= {codec, "plain", "long", *forms}

    reader = Reader(tmp_path)
    assert reader.manifest["logs"] == []
    assert in_order(reader.cells(reader.manifest["tables"]["t"])) == in_order(recorder.cells)


def test_index_entries(db, tmp_path):
    table = db.create_table("t", ["a"])
    table.put("both", {"a:x": b"1\x002", "a:y": b"z" * 300})
    table.create_index("xy", ["a:x", "a:y"])
    table.put("first", {"a:x": "1"})
    reader = Reader(tmp_path / "db")
    index = reader.manifest["tables"]["t"]["indexes"]["xy"]
    assert index == {"columns": [b"a:x", b"a:y"], "table": "t#xy", "ready": True}
    assert {
        (c.row, c.column, c.value) for c in reader.cells(reader.manifest["tables"]["t#xy"])["e"]
    } == {
        (b"1\x00\xff2\x00\x02" + b"z" * 256 + b"\x00\x02\x00\x00both", b"e:", b""),
        (b"1\x00\x02\x00\x00first", b"e:", b""),
    }


def test_the_checksum_is_the_documented_one():
    assert f"`0x{crc(b'123456789'):08X}`" in PAGE


def field_names(kind):
    if isinstance(kind, inspect.StructType) and kind.cls is not Usage:
        for field in kind.fields:
            yield field.encode_name
            yield from field_names(field.type)
    for inner in ("item_type", "value_type"):
        if hasattr(kind, inner):
            yield from field_names(getattr(kind, inner))
    for each in getattr(kind, "types", ()):
        yield from [each.tag] if getattr(each, "tag", None) else []
        yield from field_names(each)


def test_every_field_of_the_manifest_is_documented():
    names = {name for kind in (Manifest, Commit) for name in field_names(inspect.type_info(kind))}
    assert {"mob_bytes", "versions", "MoveMob"} <= names <= set(re.findall(r"`(\w+)`", PAGE))


def test_a_bulk_load_is_read_with_the_timestamp_of_its_commit(tmp_path):
    with lsmkv.open(tmp_path, background=False, clock=count(NOW).__next__) as db:
        table = db.create_table("t", {"a": {"blocksize": 1024}})
        table.bulk_load(
            [("wide", {b"a:%02d" % n: bytes(200) for n in range(50)}), ("r", {"a:": ""})]
        )
        expected = [Cell(*cell[:3], PUT, 0, cell.value) for cell in table.scan_cells()]
        assert all(file.shift for file in db.engine.manifest.tables["t"].files())
    reader = Reader(tmp_path)
    assert sorted(reader.cells(reader.manifest["tables"]["t"])["a"]) == expected
