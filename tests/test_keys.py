import math
from datetime import UTC, date, datetime, timedelta, timezone
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsmkv import keys

# Small alphabets, so that parts often share a prefix and hold the bytes that the format uses.
parts = st.one_of(
    st.lists(st.sampled_from(b"\0\1\2\x14\xff"), max_size=3).map(bytes),
    st.text("\0\1aé\uffff😀", max_size=3),
    st.integers(-258, 258),
    st.integers(-(2**64) + 1, 2**64 - 1),
)
tuples = st.lists(parts, max_size=3).map(tuple)
quick = settings(max_examples=200, derandomize=True, deadline=None)


def rank(key):
    return [([bytes, str, int].index(type(part)), part) for part in key]


@quick
@given(tuples, tuples, tuples)
def test_packing_keeps_parts_order_and_prefixes(shared, left, right):
    a, b = shared + left, shared + right
    assert keys.unpack(keys.pack(*a)) == a
    assert (keys.pack(*a) < keys.pack(*b)) == (rank(a) < rank(b))
    assert keys.pack(*b).startswith(keys.pack(*a)) == (b[: len(a)] == a)


zones = st.integers(-720, 720).map(lambda minutes: timezone(timedelta(minutes=minutes)))
kinds = [
    st.floats(allow_nan=False),
    st.dates(),
    st.datetimes(),
    st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=zones),
    st.uuids(),
    st.integers(-300, 300),
    st.text("\0\1a", max_size=3),
]


@quick
@given(st.one_of(st.tuples(kind, kind) for kind in kinds), parts, parts)
def test_every_type_sorts_both_ways_and_comes_back(pair, tail, other_tail):
    a, b = pair
    up = keys.pack(a, tail), keys.pack(b, other_tail)
    down = keys.pack(keys.descending(a), tail), keys.pack(keys.descending(b), other_tail)
    assert keys.unpack(up[0]) == keys.unpack(down[0]) == (a, tail)
    assert (keys.pack(a) == keys.pack(b)) == (a == b)
    if a != b:
        assert (up[0] < up[1]) == (down[0] > down[1]) == (a < b)


def test_numbers_of_other_kinds():
    class Index:
        def __index__(self):
            return 7

    assert keys.pack(Index()) == keys.pack(7)
    assert keys.pack(math.inf) < keys.pack(math.nan) == keys.pack(-math.nan)
    assert math.isnan(keys.unpack(keys.pack(math.nan))[0])


@pytest.mark.parametrize(
    ("part", "packed"),
    [
        (b"", "01 0001"),
        (b"a\0\1", "01 61 00ff 01 0001"),
        ("é", "02 c3a9 0001"),
        (0, "14"),
        (255, "15 ff"),
        (256, "16 0100"),
        (-1, "13 fe"),
        (-255, "13 00"),
        (-256, "12 feff"),
        (2**64 - 1, "1c ffffffffffffffff"),
        (1.0, "21 bff0000000000000"),
        (-1.0, "21 400fffffffffffff"),
        (-0.0, "21 8000000000000000"),
        (date(1, 1, 2), "28 00000002"),
        (datetime(1970, 1, 1, microsecond=1), "29 8000000000000001"),
        (datetime(1970, 1, 1, tzinfo=UTC), "2a 8000000000000000"),
        (UUID(int=1), "30 00000000000000000000000000000001"),
        (keys.descending("a"), "fd 9e fffe"),
    ],
)
def test_the_bytes_are_frozen(part, packed):
    assert keys.pack(part) == bytes.fromhex(packed)


@pytest.mark.parametrize(
    "packed",
    [
        *("00", "ff", "01", "01 61", "01 00 0001", "02 ff 0001", "15", "15 00", "13 ff", "14 1d"),
        *("21 7fffffffffffffff", "21 80", "28 00000000", "29 ffffffffffffffff", "30 00", "fd 9e"),
    ],
)
def test_unpack_refuses_what_pack_cannot_make(packed):
    with pytest.raises(ValueError, match="not a packed key"):
        keys.unpack(bytes.fromhex(packed))


def test_bad_arguments():
    for part in 1j, None, True, ("a",):
        with pytest.raises(TypeError, match="bytes, str, int, float"):
            keys.pack(part)
    with pytest.raises(ValueError, match="outside the years"):
        keys.pack(datetime.min.replace(tzinfo=timezone(timedelta(hours=1))))
    with pytest.raises(TypeError, match="not str"):
        keys.unpack("a")
    with pytest.raises(TypeError, match="milliseconds"):
        keys.reverse_time(1.7e9)
    for call, number in (keys.pack, 2**64), (keys.reverse_time, -1), (keys.hex_splits, 0):
        with pytest.raises(ValueError, match="must be at"):
            call(number)


def test_reverse_time():
    assert keys.reverse_time(0) == b"\x7f" + b"\xff" * 7
    assert keys.reverse_time(256) < keys.reverse_time(255)


def test_splits_are_those_of_hbases_region_splitter():
    assert keys.hex_splits(3) == [b"55555555", b"aaaaaaaa"]
    assert keys.decimal_splits(3) == [b"33333333", b"66666666"]
    assert keys.uniform_splits(3) == [b"\x55" * 8, b"\xaa" * 8]
    assert keys.hex_splits(32)[0] == b"08000000"
    assert keys.uniform_splits(2) == [b"\x80" + bytes(7)]
    assert keys.hex_splits(1) == []
