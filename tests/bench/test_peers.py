"""The peers that need no extra, against a dict."""

from random import Random

import pytest

from bench.peers import Memory, Spec, make_store
from bench.workloads import feed
from bench.workloads.data import size_of


@pytest.mark.parametrize("peer", ["sqlite", "sqlite-cells", "sqlite-files"])
def test_the_newest_of_many_versions_is_read(peer, tmp_path):
    store = make_store(peer, tmp_path, Spec({"f": {}}, key_size=2, prefix_size=1))
    store.open(Memory())
    keys, rng = [b"a1", b"a2", b"a3", b"b1"], Random(0)
    model = {key: {b"f:x": b"", b"f:y": b""} for key in keys}
    store.put_batch(list(model.items()))
    for _ in range(60):
        key, column = rng.choice(keys), rng.choice([b"f:x", b"f:y"])
        model[key][column] = rng.randbytes(rng.choice([5, 2000]))
        store.update_each([(key, {column: model[key][column]})])

    rows = list(model.items())
    assert store.get_each(keys) == list(model.values())
    assert store.get_columns([(b"a2", b"f:y")]) == [{b"f:y": model[b"a2"][b"f:y"]}]
    assert store.pages([(b"a", None), (b"a", b"a2"), (b"c", None)], 2) == [rows[:2], rows[2:3], []]
    assert store.ranges([(b"a3", 5)]) == [rows[2:]]
    assert list(store.scan(3)) == [rows[:3], rows[3:]]
    store.close()


def test_feed_rows_have_the_stated_size_and_load_the_regions_evenly():
    rows = list(map(feed.Feed(users=1600).row, range(3200)))
    assert sum(map(size_of, rows)) / len(rows) == pytest.approx(feed.ROW_BYTES, rel=0.02)
    for digit in b"0123456789abcdef":
        assert sum(key[0] == digit for key, _ in rows) == pytest.approx(200, rel=0.05)
