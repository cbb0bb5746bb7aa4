"""Calls that work, and warn; and the types that stand in for an int or a number of seconds."""

import re
import warnings
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import lsmkv
from lsmkv import FamilyOptions, FamilySchema, TableOptions, col, keys
from lsmkv._schema import TableChanges
from lsmkv.filters import SkipFilter
from tests.api.conftest import in_a_folder

FILTERED = {
    "get": lambda table, row, where: table.get(row, filter=where),
    "get_many": lambda table, row, where: table.get_many([row], filter=where)[0],
    "cells": lambda table, row, where: table.cells(row, filter=where),
    "scan": lambda table, row, where: list(table.scan(prefix=row, filter=where)),
    "scan_cells": lambda table, row, where: list(table.scan_cells(prefix=row, filter=where)),
    "count": lambda table, row, where: table.count(prefix=row, filter=where),
}


@pytest.mark.parametrize("call", FILTERED)
def test_a_condition_on_a_missing_family_warns_at_the_callers_line(table, row, call):
    table.put(row, {"a:x": "1"})
    with warnings.catch_warnings(action="error"):
        assert FILTERED[call](table, row, col("a:x") == "1")
    with pytest.warns(UserWarning, match="no family 'aa'; did you mean 'a'") as caught:
        assert not FILTERED[call](table, row, col("aa:x") == "1")
    assert [warning.filename for warning in caught] == [__file__]


@in_a_folder
def test_so_does_a_condition_on_a_write(table, row):
    with pytest.warns(UserWarning, match="no family 'aa'"):
        assert not table.check_and_mutate(row, col("aa:x") == "1", put={"a:x": ""})


def test_a_family_that_was_added_since_gets_no_warning(db, name):
    table = db.create_table(name, ["a"])
    where = (col("a:x") == "1") & SkipFilter(col("b:x") == "1")
    with pytest.warns(UserWarning, match="no family 'b'"):
        table.count(filter=where)
    db.table(name).alter(["b"])
    with warnings.catch_warnings(action="error"):
        table.count(filter=where)


def test_a_mob_threshold_without_is_mob_warns(db, name):
    with pytest.warns(UserWarning, match="'a' without is_mob"):
        table = db.create_table(name, {"a": {"mob_threshold": 10}})
    with pytest.warns(UserWarning, match="'b' without is_mob"):
        table.alter({"b": FamilySchema(mob_threshold=10)})
    with warnings.catch_warnings(action="error"):
        table.alter({"a": {"is_mob": True}, "b": {"versions": 2}, "c": FamilySchema()})
        table.alter({"a": {"mob_threshold": 20}})


@pytest.mark.parametrize(
    ("path", "advice"),
    [(":memory:", r"lsmkv\.memory"), ("~/x", "expanduser"), (Path("~/x"), "expanduser")],
)
def test_a_path_that_means_something_elsewhere_warns(path, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.warns(UserWarning, match=advice):
        lsmkv.open(path).close()
    assert (tmp_path / path / "CURRENT").exists()
    with warnings.catch_warnings(action="error"):
        lsmkv.open(f"./{path}").close()


def test_numpys_integers_go_where_an_int_does(db, name):
    n = np.int64
    table = db.create_table(name, {"a": {"versions": np.uint8(3)}}, max_filesize=n(1 << 30))
    table.alter({"a": {"min_versions": n(1)}}, memstore_flushsize=n(1 << 20))
    table.put("r", {"a:x": "1"}, timestamp=n(5))
    table.put_many([("r", {"a:x": "2"})], timestamp=np.int32(6))
    table.put("s", {"a:x": "3"}, ttl=np.uint8(200))

    assert table.families() == {"a": FamilySchema(versions=3, min_versions=1)}
    assert table.options() == TableOptions(max_filesize=1 << 30, memstore_flushsize=1 << 20)
    assert table.increment("t", "a:n", np.int8(-2)) == -2
    assert [cell.timestamp for cell in table.cells("r", versions=n(1))] == [6]
    assert list(table.scan(limit=n(1), time_range=(n(0), n(6)))) == [(b"r", {b"a:x": b"1"})]
    for wrong in (np.True_, np.float64(1), np.array([1, 2])):
        with pytest.raises(TypeError, match="limit must be an int"):
            table.scan(limit=wrong)


@pytest.mark.parametrize("splits", [keys.hex_splits, keys.decimal_splits, keys.uniform_splits])
def test_a_numpy_integer_does_not_overflow_in_split_points(splits):
    assert splits(np.int8(4)) == splits(4)


def test_a_ttl_may_be_a_timedelta(clock):
    with lsmkv.memory(clock=clock, memstore_size=np.int64(1 << 20)) as db:
        table = db.create_table("t", {"a": {"ttl": timedelta(days=2)}})
        table.put("r", {"a:x": ""}, ttl=timedelta(seconds=1.5))
        table.put_many([("s", {"a:x": ""})], ttl=timedelta(minutes=1))
        assert table.families()["a"].ttl == 172_800
        assert [cell.ttl for cell in table.scan_cells()] == [1.5, 60]
        with pytest.raises(ValueError, match="whole seconds"):
            table.alter({"a": {"ttl": timedelta(seconds=1.5)}})
        with pytest.raises(ValueError, match="positive"):
            table.put("r", {"a:x": ""}, ttl=timedelta(days=-1))


def test_a_value_that_is_not_bytes_points_to_packing_and_to_types(table, row):
    with pytest.raises(TypeError, match=r"keys\.pack.*db\.sql"):
        table.put(row, {"a:x": 1.5})


def test_the_typed_options_are_the_real_ones():
    assert tuple(FamilyOptions.__annotations__) == FamilySchema.__struct_fields__
    assert tuple(TableChanges.__annotations__) == TableOptions.__struct_fields__


TYPED_PROGRAM = """
from datetime import timedelta
from typing import Any
import numpy as np
import lsmkv
n, db = np.int64(1), lsmkv.memory()
made: dict[str, dict[str, Any]] = {}
data = {"a:x": "1", "a:y": b"2"}
table = db.create_table("t", {"a": None, "b": {}, "o": {"ttl": timedelta(1), "versions": n}})
db.create_table("t", ["a", b"b"], max_filesize=n)
db.create_table("t", made)
db.create_table("t", table.families())
db.create_table("t", made.keys())
table.put("r", data, timestamp=n, ttl=timedelta(1))
table.scan_cells(limit=n, versions=n, time_range=(n, n), filter=lsmkv.filters.PageFilter(n))
table.increment(lsmkv.keys.reverse_time(n), "a:n", n)
db.create_table("t", {"a": {"versoins": 3}})  # wrong
db.create_table("t", {"a": {"versions": "3"}})  # wrong
db.create_table("t", ["a"], max_filesise=4)  # wrong
table.alter({"a": {"tll": 1}})  # wrong
table.alter(compaction_enabld=True)  # wrong
table.explain(prefx="a")  # wrong
async def main(db: lsmkv.aio.Database) -> None:
    table = await db.create_table("t", {"a": {"versoins": 3}})  # wrong
    await table.put("r", data, tll=1)  # wrong
"""


@pytest.mark.long
def test_mypy_catches_each_misspelling_and_nothing_else(tmp_path, monkeypatch):
    from mypy import api as mypy

    monkeypatch.chdir(Path(lsmkv.__file__).parents[1])
    (program := tmp_path / "program.py").write_text(TYPED_PROGRAM)
    said = mypy.run([str(program)])[0]
    lines = enumerate(TYPED_PROGRAM.splitlines(), 1)
    wrong = {str(number) for number, line in lines if line.endswith("# wrong")}
    assert set(re.findall(r"program\.py:(\d+): error", said)) == wrong, said
