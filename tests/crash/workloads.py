"""Short histories that between them reach every kind of change that the engine makes on disk."""

from contextlib import suppress
from functools import partial
from itertools import count
from random import Random
from unittest.mock import patch

from lsmkv import NoSuchTableError
from lsmkv._engine.storage.manifest.log import ManifestLog

PLAIN = {"a": {}, "b": {"versions": 3}}
WITH_MOB = {"a": {}, "o": {"is_mob": True, "mob_threshold": 64}}

WORKLOADS = {}


def workload(*events, **settings):
    """`events` are kinds that the engine must announce, which shows that the workload got there."""

    def register(function):
        function.events, function.settings = set(events), settings
        WORKLOADS[function.__name__] = function
        return function

    return register


def values():
    """A function of a size that gives different, incompressible bytes each time."""
    seeds = count()
    return lambda size=20: Random(next(seeds)).randbytes(size)


def rows(number):
    return [b"row%02d" % at for at in range(number)]


@workload("flush")
def writes(db):
    value = values()
    table = db.create_table("t", PLAIN, splits=[b"row02"])
    for row in rows(4):
        table.put(row, {b"a:x": value(), b"b:x": value(100)})
    table.put(b"row00", {b"b:x": value()})
    db.sync()
    table.put_many([(row, {b"a:y": value()}) for row in rows(4)])
    table.mutate([(b"row00", None), (b"row03", {b"b:x": value()}), (b"row00", {b"a:z": value()})])
    table.increment(b"row01", b"a:n", 5)
    table.append(b"row01", b"b:x", value())
    table.check_and_put(b"row02", b"a:none", None, {b"a:x": value()})
    table.delete(b"row03", [b"a"])
    db.reopen()
    table.put(b"row01", {b"b:x": value()})


@workload("flush", memstore_size=8192)
def log_rolls(db):
    """Stores flush one by one as memory runs short, and a rarely written one holds logs back."""
    value = values()
    busy = db.create_table("busy", PLAIN, compaction_enabled=False)
    rare = db.create_table("rare", {"a": {}})
    for at, row in enumerate(rows(16)):
        busy.put(row, {b"a:x": value(900), b"b:x": value()})
        if at % 7 == 0:
            rare.put(row, {b"a:x": value()})


@workload("flush")
def mob_writes(db):
    value = values()
    table = db.create_table("t", WITH_MOB, memstore_flushsize=4096)
    for at, row in enumerate(rows(7)):
        table.put(row, {b"a:x": value(), b"o:x": value(900)})
        if at == 1:
            db.sync()
    table.mutate([(row, {b"o:y": value(200)}) for row in rows(2)])
    table.append(b"row00", b"o:x", value())


@workload("flush", "compaction")
def compactions(db):
    value = values()
    table = db.create_table("t", {"a": {"versions": 2}}, compaction_enabled=False)
    table.put_many([(row, {b"a:x": value(1000)}) for row in rows(8)])
    table.flush()  # so much larger than the next three that a minor compaction leaves it out
    for doomed in rows(3):
        table.put_many([(row, {b"a:x": value()}) for row in rows(4)])
        table.delete(doomed)
        table.flush()
    table.put(b"unflushed", {b"a:x": value()})
    table.compact()
    table.delete(b"row03")
    table.flush()
    table.compact(major=True)


@workload("compaction", "mob_cleanup")
def mob_rewrite(db):
    value = values()
    table = db.create_table("t", WITH_MOB, compaction_enabled=False)
    table.put_many([(row, {b"a:x": value(), b"o:x": value(300)}) for row in rows(4)])
    table.flush()
    table.mutate([(b"row00", None), (b"row01", {b"o:x": value(100)}), (b"row02", [b"o:x"])])
    table.compact(major=True)  # while the log still refers to values that this frees
    table.put(b"row02", {b"o:x": value(100)})
    table.alter({"o": {"is_mob": False}})
    table.compact(major=True)


@workload("split", "compaction")
def automatic_split(db):
    value = values()
    table = db.create_table("t", {"a": {"blocksize": 1024}}, max_filesize=4096)
    table.put_many([(row, {b"a:x": value(400)}) for row in rows(12)])
    table.flush()
    table.put(b"row11", {b"a:x": value()})


@workload("split", "merge")
def split_and_merge(db):
    value = values()
    table = db.create_table("t", WITH_MOB, compaction_enabled=False)
    table.put_many([(row, {b"a:x": value(), b"o:x": value(100)}) for row in rows(4)])
    table.split(b"row02")
    table.mutate([(b"row00", None), (b"row03", {b"a:x": value()})])
    table.merge(b"", b"row02")
    table.put(b"row00", {b"o:x": value(100)})


@workload("flush")
def schema_changes(db):
    value = values()
    other = db.create_table("other", {"a": {}})
    table = db.create_table("t", WITH_MOB)
    table.put(b"row", {b"a:x": value(), b"o:x": value(100)})
    table.flush()
    table.put(b"logged", {b"a:x": value(), b"o:x": value(100)})
    table.alter({"b": {"versions": 2}}, drop=["a"])
    table.put(b"row", {b"b:x": value()})
    table.alter({"a": {}})
    other.put(b"1", {b"a:x": value()})
    table.truncate()
    table.put(b"new", {b"o:x": value(100)})
    other.put(b"2", {b"a:x": value()})
    db.drop_table("t")
    db.create_table("t", PLAIN).put(b"newer", {b"a:x": value()})


@workload("flush", "compaction")
def snapshots(db):
    value = values()
    table = db.create_table("t", WITH_MOB)
    table.put_many([(row, {b"a:x": value(), b"o:x": value(100)}) for row in rows(2)])
    db.snapshot("t", "first")
    clone = db.clone_snapshot("first", "clone")
    clone.put(b"row00", {b"o:x": value(100)})
    db.snapshot("t", "second")  # which has nothing to flush, and must still follow that put
    table.delete(b"row01")
    table.compact(major=True)
    table.put(b"logged", {b"o:x": value(100)})
    db.restore_snapshot("first")
    db.delete_snapshot("first")
    db.delete_snapshot("second")
    db.drop_table("t")


@workload("flush")
def renames(db):
    value = values()
    table = db.create_table("t", WITH_MOB)
    table.put(b"flushed", {b"a:x": value(), b"o:x": value(100)})
    table.create_index("x", ["a:x"])
    table.flush()
    table.put(b"logged", {b"a:x": value(), b"o:x": value(100)})
    db.rename_table("t", "ns:u")
    db.create_table("t", PLAIN).put(b"other", {b"a:x": value()})
    db.table("ns:u").put(b"later", {b"a:x": value(), b"o:x": value(100)})


@workload("flush", "compaction", "mob_cleanup")
def range_deletes(db):
    value = values()
    other = db.create_table("other", {"a": {}})
    table = db.create_table("t", WITH_MOB, splits=[b"row04"])
    table.put_many([(row, {b"a:x": value(), b"o:x": value(100)}) for row in rows(8)])
    table.create_index("x", ["a:x"])
    table.flush()
    table.mutate([(row, {b"a:x": value(), b"o:y": value(100)}) for row in rows(6)[::2]])
    other.put(b"earlier", {b"a:x": value()})
    table.delete_range(b"row01", b"row03")  # from the middle of a file, and of a MemStore
    table.put(b"row02", {b"a:x": value()})
    table.delete_range(b"row03", b"row05")
    table.delete_range(b"row06")


@workload("flush", memstore_size=32768)
def bulk_loads(db):
    value = values()
    other = db.create_table("other", {"a": {}})
    table = db.create_table("t", PLAIN | WITH_MOB, splits=[b"row02"], compaction_enabled=False)
    table.create_index("x", ["a:x"])
    table.put(b"row01", {b"a:x": value(), b"b:x": value(), b"o:x": value(100)})
    other.put(b"earlier", {b"a:x": value()})
    data = [(row, {b"a:x": value(), b"b:x": value(), b"o:x": value(100)}) for row in rows(4) * 2]
    with patch("lsmkv._engine.write.chunks.CHUNK_BYTES", 1):  # so that it is sorted in two runs
        table.bulk_load([*data[:5], (b"row00", {b"a:y": value(8000)}), *data[5:]])
    table.put(b"row01", {b"b:x": value()})
    other.bulk_load([(b"loaded", {b"a:x": value()})])
    table.put(b"row03", {b"a:x": value()})


@workload("flush", "compaction")
def checkpoints(db):
    """Every other commit begins a new manifest."""
    value = values()
    with patch.object(
        ManifestLog, "needs_checkpoint", property(lambda m: m.end > m.checkpoint_end)
    ):
        table = db.create_table("t", WITH_MOB)
        for row in rows(2):
            table.put(row, {b"a:x": value(), b"o:x": value(100)})
            table.flush()
        table.put(b"logged", {b"a:x": value()})
        table.compact(major=True)


@workload("split")
def writes_during_a_split_and_a_merge(db):
    def write():
        table.mutate([(row, {b"a:x": value()}) for row in rows(4)])

    def after(first, commit, change):
        first()
        commit(change)

    value = values()
    table = db.create_table("t", {"a": {}}, compaction_enabled=False)
    for reshape in (lambda: table.split(b"row02"), lambda: table.merge(b"", b"row02")):
        write()
        table.flush()
        with patch.object(db.db.engine, "commit", partial(after, write, db.db.engine.commit)):
            reshape()


def _during_a_mob_rewrite(db, action):
    value = values()
    table = db.create_table("t", WITH_MOB, compaction_enabled=False)
    table.put_many([(row, {b"o:x": value(300)}) for row in rows(3)])
    table.flush()
    table.delete(b"row00")
    db.interject("create", ".mob", lambda: action(table))
    table.compact(major=True)
    assert db.interjected
    return table


@workload("compaction")
def writes_during_a_mob_rewrite(db):
    changes = [(b"row01", None), (b"row02", {b"o:x": b"new" * 50})]
    _during_a_mob_rewrite(db, lambda table: (table.mutate(changes), table.flush()))


@workload("compaction")
def truncate_during_a_compaction(db):
    _during_a_mob_rewrite(db, lambda table: table.truncate()).put(b"new", {b"o:x": b"new" * 50})


@workload("compaction")
def range_delete_during_a_compaction(db):
    _during_a_mob_rewrite(db, lambda table: table.delete_range(b"row02")).compact(major=True)


@workload("compaction")
def drop_during_a_compaction(db):
    """The rewrite and the drop both retire the same files."""
    with suppress(NoSuchTableError):
        _during_a_mob_rewrite(db, lambda table: db.drop_table("t"))
    assert db.tables() == []
    db.create_table("t", WITH_MOB).put(b"new", {b"o:x": b"new" * 50})
