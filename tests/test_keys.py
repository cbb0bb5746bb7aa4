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
    ],
)
def test_the_bytes_are_frozen(part, packed):
    assert keys.pack(part) == bytes.fromhex(packed)


@pytest.mark.parametrize(
    "packed",
    ["00", "ff", "01", "01 61", "01 00 0001", "02 ff 0001", "15", "15 00", "13 ff", "14 1d"],
)
def test_unpack_refuses_what_pack_cannot_make(packed):
    with pytest.raises(ValueError, match="not a packed key"):
        keys.unpack(bytes.fromhex(packed))


def test_bad_arguments():
    for part in 1.5, None, True, ("a",):
        with pytest.raises(TypeError, match="bytes, str or int"):
            keys.pack(part)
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
