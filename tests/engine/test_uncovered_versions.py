"""A condition finds an old version that shows again, wherever the marker that uncovered it lies."""

import pytest

import lsmkv
from lsmkv import col


@pytest.mark.parametrize("deleted", ["a:x", "a"])
@pytest.mark.parametrize("cache", [0, 1 << 20])
def test_a_scan_with_a_condition_agrees_with_a_get(tmp_path, clock, deleted, cache):
    def check():
        expected = [b"r150"] * (table.get("r150")[b"a:x"] == b"old")
        for test in col("a:x") == "old", col("a:x") > "o":
            for reverse in False, True, False:
                assert [row for row, _ in table.scan(filter=test, reverse=reverse)] == expected
        return expected

    with lsmkv.open(tmp_path, clock=clock, block_cache_size=cache, background=False) as db:
        table = db.create_table("t", {"a": {"versions": 3}}, compaction_enabled=False)
        table.put("r150", {"a:x": "old"}, timestamp=clock.now - 1)
        table.put_many(((f"r{n:03}", {"a:x": "new"}) for n in range(600)), timestamp=clock.now)
        table.flush()
        assert not check()
        table.delete_version("r150", deleted, clock.now)
        table.flush()
        assert check()
