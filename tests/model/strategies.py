"""What the state machines choose from. The sets are small, so that choices collide."""

import operator

from hypothesis import strategies as st

from tests.model.table import Condition

START = 1_700_000_000_000  # the clock, at first
COUNTER = b"n"

# One family's name is a prefix of the next, and "a1:" sorts before "a:" though "a" is first.
FAMILIES = ("a", "a1", "b")
QUALIFIERS = (b"x", b"y", b"", b"x:\xff", COUNTER, b"w007")
HOT_ROWS = (b"r05", b"r20", b"r2", b"r20\x00", b"\x00", b"r\xff\xff", b"\xff")
BULK_ROWS = tuple(b"r%02d" % n for n in range(40))


def mostly(common, rare):
    return st.sampled_from((common, common, common, rare)).flatmap(lambda chosen: chosen)


def options(**choices):
    return st.fixed_dictionaries({}, optional=choices)


def some(items, most):
    return st.lists(items, min_size=1, max_size=most)


rows = st.sampled_from(HOT_ROWS[:2] * 5 + HOT_ROWS + BULK_ROWS[::13])
keys = st.sampled_from((b"", b"r", b"r0", b"r1", b"r10", b"r30", b"r\xff", b"s", *HOT_ROWS))
sizes = st.sampled_from((10, 10, 0, 8, 40, 300, 1500))

# A column is (family number, qualifier), since which families exist changes as a machine runs.
# With None for a qualifier it is a whole family.
family_numbers = st.integers(0, len(FAMILIES) - 1)
columns = st.tuples(family_numbers, st.sampled_from(QUALIFIERS[:1] * 3 + QUALIFIERS))
families = st.tuples(family_numbers, st.none())
selections = some(columns | families, 3)
data = some(st.tuples(columns, sizes), 4)

# (columns, bytes in each): over two of the smallest blocks, and over 16 KiB.
widths = st.sampled_from(((30, 100), (12, 1500), (90, 200)))

# A time is ("at", ms), ("now", ms from the clock) or ("cell", n), the nth newest in the row.
times = st.one_of(
    st.tuples(st.just("now"), st.sampled_from((-1, -2, -3, 0, 1, 2, -2000, -2001, -5000, 3000))),
    st.tuples(st.just("cell"), st.integers(0, 3)),
    st.tuples(st.just("at"), st.sampled_from((1, 2, 3, 0, START, 2**63 - 3))),
)
stamps = mostly(options(timestamp=times), options(timestamp=times, ttl=st.sampled_from((2, 0.001))))
steps = st.sampled_from((1, 1, 2, 999, 2000, 2001, 5001, -1, -3000))

comparisons = st.builds(
    Condition,
    st.sampled_from((operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt)),
    columns,
    st.sampled_from((b"\x80", b"", None)),  # None is the value that the column has in one row
)
conditions = mostly(
    comparisons,
    st.builds(Condition, st.sampled_from((operator.and_, operator.or_)), comparisons, comparisons),
)

read_options = st.one_of(
    st.just({}),
    options(columns=selections),
    options(columns=selections, time_range=st.tuples(times, times), filter=conditions),
)
raw_options = options(columns=some(families, 2), time_range=st.tuples(times, times))
versions = st.sampled_from((None, 1, 2))
bounds = st.one_of(
    options(reverse=st.booleans()),
    options(prefix=keys, limit=st.integers(0, 5), reverse=st.booleans()),
    options(
        start=keys,
        stop=keys,
        after=keys,
        prefix=keys,
        limit=st.integers(0, 9),
        reverse=st.booleans(),
    ),
)

storage_options = st.fixed_dictionaries(
    {
        "blocksize": st.sampled_from((1024, 1024, 8192)),
        "compression": st.sampled_from(("snappy", "none", "gz", "lz4", "zstd")),
        "bloomfilter": st.sampled_from(("row", "none", "rowprefix_fixed_length")),
        "prefix_length": st.integers(1, 3),
        "is_mob": st.sampled_from((False, False, True)),
        "mob_threshold": st.sampled_from((100, 0, 10, 1499)),
    }
)
version_options = st.builds(
    lambda counts, others: {"versions": counts[0], "min_versions": counts[1], **others},
    st.sampled_from(((1, 0), (1, 0), (2, 0), (3, 0), (1, 1), (3, 1), (3, 2))),
    st.fixed_dictionaries(
        {
            "ttl": st.sampled_from((2**31 - 1, 2**31 - 1, 2, 5)),
            "keep_deleted_cells": st.sampled_from((False, False, False, True, "ttl")),
            "new_version_behavior": st.sampled_from((False, False, False, True)),
        }
    ),
)
all_options = st.builds(operator.or_, storage_options, version_options)


def schemas(family_options):
    return st.sampled_from((1, 2, 3)).flatmap(
        lambda count: st.fixed_dictionaries(dict.fromkeys(FAMILIES[:count], family_options))
    )


table_options = st.fixed_dictionaries(
    {
        "splits": st.lists(st.sampled_from((b"r10", b"r20", b"r3")), unique=True, max_size=2),
        "max_filesize": st.sampled_from((4096, 1 << 20)),
        "memstore_flushsize": st.sampled_from((4096, 4096, 1 << 20)),
        "compaction_enabled": st.booleans(),
    }
)
settings = st.fixed_dictionaries(
    {
        "memstore_size": st.sampled_from((1 << 20, 16 << 10, 4096)),
        "block_cache_size": st.sampled_from((1 << 20, 8192, 0)),
        "durability": st.sampled_from(("sync_wal", "async_wal", "skip_wal")),
    }
)
