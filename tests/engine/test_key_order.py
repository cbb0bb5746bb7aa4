"""The order of a MemStore's keys, against a plain sorted list."""

from random import Random

import pytest

from lsmkv._engine.storage import key_order
from lsmkv._engine.storage.key_order import KeyOrder


@pytest.mark.parametrize("seed", range(20))
def test_it_answers_as_a_sorted_list_does_while_keys_arrive(seed, monkeypatch):
    monkeypatch.setattr(key_order, "_LEAF", 3)
    rng, keys = Random(seed), {}
    order = KeyOrder(keys)

    def key(may_be_open=False):
        return bytes(rng.choices(b"\0abc", k=rng.randint(not may_be_open, 4)))

    for _ in range(100):
        keys.update((key(), None) for _ in range(rng.choice([0, 1, 1, 3, 12])))
        low, high, count = key(True), key(True), rng.randint(1, 20)
        within = [k for k in sorted(keys) if low <= k and (not high or k < high)]
        assert order.first(low, high, count, False) == within[:count]
        assert order.first(low, high, count, True) == within[::-1][:count]
        assert order.count(low, high) == len(within)
        following = [k for k in sorted(keys) if k > low and k >= high]
        assert list(order.following(low, high.__gt__)) == following
    assert list(order.all()) == sorted(keys)
