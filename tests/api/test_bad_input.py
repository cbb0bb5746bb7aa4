"""A bad call raises its named error at once and changes nothing.

Each case is a line of source, run with `t` the table and `r` a row that holds OLD.
"""

import pytest

import lsmkv
from lsmkv import FilterSyntaxError, LimitError, NoSuchFamilyError, col
from tests.api.conftest import FOLDERS, unique

OLD = {b"a:n": bytes(8), b"a:x": b"old"}
VALUE_LIMIT = 256 << 20


def in_batch(table, row, then):
    with table.batch() as batch:
        batch.put(row, {b"a:x": b"new"})
        then(batch)


def run(source, **names):
    return eval(source, {"col": col, "in_batch": in_batch, "VALUE_LIMIT": VALUE_LIMIT, **names})


def slow(source):
    """A shared handle takes seconds over such a put."""
    return source.startswith("t.put(") and "VALUE_LIMIT" in source


def cases(*groups):
    return [
        pytest.param(source, error, message, id=source, marks=[pytest.mark.long] * slow(source))
        for error, message, sources in groups
        for source in sources
    ]


READS = [
    "t.get(r, {})",
    "t.get_many([r], {})",
    "t.cells(r, {})",
    "t.scan({})",
    "t.scan_cells({})",
    "t.count({})",
]


def reads(*arguments):
    return [read.format(argument) for read in READS for argument in arguments]


WRONG_VALUES = ["1", "1.5", "None", "True", "[b'v']", "{b'k': b'v'}"]
TABLE_CASES = cases(
    # The columns are those of OLD, so that a shortcut for known columns is tried too.
    (
        TypeError,
        "'a:x'.*encode",
        [
            *(f"t.put(r, {{b'a:n': b'new', b'a:x': {value}}})" for value in WRONG_VALUES),
            *(f"t.put_many([(r, {{b'a:n': b'', b'a:x': {value}}})])" for value in WRONG_VALUES),
            "t.append(r, 'a:x', 1)",
            "t.check_and_put(r, 'a:x', 1, {'a:y': ''})",
            "t.check_and_put(r, 'a:x', 'old', {'a:x': 1})",
            "t.check_and_mutate(r, col('a:x') == 'old', put={'a:x': 1}, delete=True)",
            "in_batch(t, r, lambda b: b.put(r, {'a:x': 1}))",
        ],
    ),
    (
        TypeError,
        "must be bytes or str",
        [
            "t.put(1, {b'a:n': b'', b'a:x': b''})",
            "t.put((r,), {b'a:n': b'', b'a:x': b''})",
            "t.put(r, {1: b''})",
            "t.get(1)",
            "t.get(None)",
            "t.get([r])",
            "t.get_many([r, 1])",
            "t.exists(1)",
            "t.delete(1)",
            "t.delete(r, ['a:x', 1])",
            "t.delete_version(r, None)",
            "t.increment(1, 'a:n')",
            "t.scan(1)",
            "t.scan(stop=1)",
            "t.scan(after=1)",
            "t.scan(prefix=1)",
            *reads("columns=[1]"),
        ],
    ),
    (TypeError, "dict", ["t.put(r, None)", "t.put(r, [b'a:n', b'a:x'])", "t.put(r, b'a:x')"]),
    (ValueError, "column", ["t.put(r, {})", "t.check_and_put(r, 'a:x', 'old', {})"]),
    (ValueError, "colon", ["t.put(r, {b'a': b''})", "t.increment(r, 'a')", "t.append(r, 'a', '')"]),
    (
        ValueError,
        "empty",
        [
            "t.put(b'', {b'a:n': b'', b'a:x': b''})",
            "t.get(b'')",
            "t.get_many([r, b''])",
            "t.exists('')",
            "t.delete('')",
            "t.delete(r, [])",
            "t.delete(r, (name for name in ()))",
            "t.check_and_delete(r, 'a:x', 'old', [])",
            "t.check_and_mutate(r, col('a:x') == 'old', delete=[])",
            "in_batch(t, r, lambda b: b.delete(r, []))",
            *reads("columns=[]"),
        ],
    ),
    (
        NoSuchFamilyError,
        "'nope'",
        [
            "t.put(r, {b'a:x': b'new', b'nope:x': b''})",
            "t.put(r, {b'o:x': b'mob' * 99, b'nope:x': b''}, timestamp=5)",
            "t.delete(r, ['a', 'nope'])",
            "t.delete(r, ['a', 'nope:x'])",
            "t.delete_version(r, 'nope:x')",
            "t.delete_version(r, 'nope', 1)",
            "t.increment(r, 'nope:n')",
            "t.append(r, 'nope:x', '')",
            "t.check_and_put(r, 'nope:x', None, {'a:x': 'new'})",
            "t.check_and_put(r, 'a:x', 'old', {'a:x': 'new', 'nope:x': ''})",
            "t.check_and_delete(r, 'a:x', 'old', ['a', 'nope'])",
            "t.check_and_mutate(r, col('a:x') == 'old', put={'nope:x': ''}, delete=True)",
            "in_batch(t, r, lambda b: b.put(r + b'2', {'nope:x': ''}))",
            "t.alter(drop=['b', 'nope'])",
            *reads("columns=['a', 'nope']", "columns='nope:x'"),
        ],
    ),
    (
        FilterSyntaxError,
        None,
        [
            *reads("filter='NoSuchFilter()'", "filter='PrefixFilter('"),
            "t.check_and_mutate(r, 'KeyOnlyFilter() AND', delete=True)",
        ],
    ),
    (TypeError, "filter", [*reads("filter=len"), "t.check_and_mutate(r, True, delete=True)"]),
    (ValueError, "put=", ["t.check_and_mutate(r, col('a:x') == 'old')"]),
    (
        TypeError,
        "timestamp",
        ["t.put(r, {'a:x': ''}, timestamp=1.7e12)", "t.delete(r, timestamp='5')"],
    ),
    (
        ValueError,
        "timestamp",
        [
            "t.put(r, {'a:x': ''}, timestamp=-1)",
            "t.put(r, {'a:x': ''}, timestamp=2**63)",
            "t.put_many([(r, {b'a:x': b''})], timestamp=-1)",
            "t.delete(r, timestamp=-1)",
            "t.delete_version(r, 'a')",
        ],
    ),
    (TypeError, "ttl", ["t.put(r, {'a:x': ''}, ttl='5')"]),
    (
        ValueError,
        "ttl",
        [f"t.put(r, {{'a:x': ''}}, ttl={ttl})" for ttl in ("0", "-1", "float('nan')", "1e99")],
    ),
    (TypeError, "time_range", reads("time_range=5", "time_range=(0, 1.5)")),
    (ValueError, "time_range", reads("time_range=(2, 1)", "time_range=(-1, 1)")),
    (TypeError, "limit", ["t.scan(limit=1.5)", "t.scan(prefix=r, limit='1')"]),
    (ValueError, "limit", ["t.scan(limit=-1)", "t.count(limit=-1)"]),
    (ValueError, "versions", ["t.cells(r, versions=0)", "t.scan_cells(versions=-1)"]),
    (ValueError, "raw", ["t.cells(r, 'a:x', raw=True)", "t.scan_cells(columns='a:x', raw=True)"]),
    (TypeError, "by", ["t.increment(r, 'a:n', 1.0)", "t.increment(r, 'a:n', '1')"]),
    (ValueError, "by", ["t.increment(r, 'a:n', 2**63)"]),
    (
        LimitError,
        "32,767",
        [
            "t.put(r.ljust(32_768), {b'a:n': b'', b'a:x': b''})",
            "t.put(r.decode() + 'é' * 20_000, {b'a:n': b'', b'a:x': b''})",
            "t.get(r.ljust(32_768))",
            "t.delete(r.ljust(32_768))",
        ],
    ),
    (
        LimitError,
        "qualifier",
        ["t.put(r, {b'a:' + bytes(65_537): b''})", "t.get(r, b'a:' + bytes(65_537))"],
    ),
    (
        LimitError,
        "value",
        [
            "t.put(r, {b'a:n': b'', b'a:x': bytes(VALUE_LIMIT + 1)})",
            "t.put(r, {b'o:x': bytes(VALUE_LIMIT + 1)})",
            "t.put_many([(r, {b'a:n': b'', b'a:x': bytes(VALUE_LIMIT + 1)})])",
            "t.append(r, 'a:x', bytes(VALUE_LIMIT + 1))",
        ],
    ),
    (
        LimitError,
        "batch",
        ["in_batch(t, r, lambda b: [b.put(r, {'a:x': bytes(VALUE_LIMIT)}) for _ in range(4)])"],
    ),
    (
        LimitError,
        "filter",
        [
            "t.scan(filter=f'PrefixFilter({chr(120) * 2**20!r})')",
            "t.scan(filter='SKIP (' * 101 + 'KeyOnlyFilter()' + ')' * 101)",
        ],
    ),
    (lsmkv.ClosedError, "with", ["t.batch().put(r, {'a:x': 'new'})"]),
    (ValueError, "'versions'", ["t.alter({'new': {}, 'a': {'version': 2}})"]),
    (ValueError, "'max_filesize'", ["t.alter({'new': {}}, max_file_size=1 << 30)"]),
    (ValueError, "min_versions", ["t.alter({'a': {'min_versions': 2}})"]),
    (ValueError, "at least one", ["t.alter(drop=t.families())"]),
)


@pytest.mark.parametrize(("source", "error", "message"), TABLE_CASES)
def test_a_bad_call_on_a_table(table, row, backend, source, error, message):
    table.put(row, OLD)
    raw = backend in FOLDERS
    before = list(table.scan_cells(prefix=row, raw=raw)), table.families()
    with pytest.raises(error, match=message):
        run(source, t=table, r=row)
    assert (list(table.scan_cells(prefix=row, raw=raw)), table.families()) == before


BAD_TABLE_NAMES = ["", ".t", "-t", "a b", "../t", "a/b", "t\n", "zookeeper", ":t", "a:b:c", "a-b:t"]
BAD_FAMILY_NAMES = ["", ".f", "a:b", "a/b", "a\\b", "a\0", "recovered.edits"]
DATABASE_CASES = cases(
    (ValueError, "illegal", [f"create({name!r}, ['a'])" for name in BAD_TABLE_NAMES]),
    (ValueError, "illegal family", [f"create(n, [{name!r}])" for name in BAD_FAMILY_NAMES]),
    (ValueError, "127", ["create(n, ['é' * 64])"]),
    (TypeError, "name", ["create(1, ['a'])", "create(n, [1])"]),
    (TypeError, "famil", ["create(n, None)", "create(n, {'a': 3})"]),
    (ValueError, "at least one", ["create(n, [])", "create(n, {})"]),
    (ValueError, "did you mean 'versions'", ["create(n, {'a': {'VERSIONS': 3}})"]),
    (ValueError, "did you mean 'snappy'", ["create(n, {'a': {'compression': 'snapy'}})"]),
    (ValueError, "versions", ["create(n, {'a': {'versions': 0}})"]),
    (TypeError, "versions", ["create(n, {'a': {'versions': '3'}})"]),
    (TypeError, "is_mob", ["create(n, {'a': {'is_mob': 'false'}})"]),
    (ValueError, "ttl", ["create(n, {'a': {'ttl': 0}})"]),
    (ValueError, "blocksize", ["create(n, {'a': {'blocksize': 1023}})"]),
    (ValueError, "prefix_length", ["create(n, {'a': {'bloomfilter': 'rowprefix_fixed_length'}})"]),
    (ValueError, "max_filesize", ["create(n, ['a'], max_filesize=4095)"]),
    (ValueError, "memstore_flushsize", ["create(n, ['a'], memstore_flushsize=4095)"]),
    (ValueError, "twice", ["create(n, ['a'], splits=['m', b'm'])"]),
    (ValueError, "empty", ["create(n, ['a'], splits=[''])"]),
)


@pytest.mark.parametrize(("source", "error", "message"), DATABASE_CASES)
def test_a_bad_table_is_not_created(db, source, error, message):
    before = db.tables(), db.namespaces()
    with pytest.raises(error, match=message):
        run(source, create=db.create_table, n=f"{unique()}:t")
    assert (db.tables(), db.namespaces()) == before


@pytest.fixture(scope="module")
def closed(new_target, backend):
    """A closed database, a table of it, and the target where that table still holds OLD."""
    target, name = new_target(), unique()
    with lsmkv.open(target, shared=backend == "shared") as db:
        table = db.create_table(name, ["a"])
        table.put(b"r", OLD)
        table.get(b"r")
    yield db, table, target
    with lsmkv.open(target) as db:
        db.drop_table(name)


@pytest.mark.parametrize(
    "source",
    [
        "db.create_table('t', ['a'])",
        "db.table(t.name)",
        "db.tables()",
        "db.drop_table(t.name)",
        "db.enable_table(t.name)",
        "db.disable_table(t.name)",
        "db.is_table_enabled(t.name)",
        "db.create_namespace('n')",
        "db.drop_namespace('n')",
        "db.namespaces()",
        "db.sync()",
        "db.stats()",
        "t.put(r, {b'a:n': b'', b'a:x': b''})",
        "t.put_many([(r, {b'a:n': b'', b'a:x': b''})])",
        "in_batch(t, r, id)",
        "t.delete(r)",
        "t.delete_version(r, 'a:x')",
        "t.increment(r, 'a:n')",
        "t.append(r, 'a:x', '!')",
        "t.check_and_put(r, 'a:x', 'old', {'a:x': ''})",
        "t.check_and_delete(r, 'a:x', 'old')",
        "t.check_and_mutate(r, col('a:x') == 'old', delete=True)",
        "t.exists(r)",
        *reads(""),
        "t.families()",
        "t.alter(['b'])",
        "t.truncate()",
        "t.flush()",
        "t.compact()",
        "t.split('m')",
        "t.merge('', 'm')",
        "t.regions()",
        "t.stats()",
    ],
)
def test_a_closed_handle_refuses_every_call(closed, source):
    db, table, target = closed
    with pytest.raises(lsmkv.ClosedError):
        run(source, db=db, t=table, r=b"r")
    db.close()
    with lsmkv.open(target) as again:
        assert list(again.table(table.name).scan()) == [(b"r", OLD)]
