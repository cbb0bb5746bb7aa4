"""Mappings that are never changed in place, and yet are cheap to change however large they are."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import Final, TypeVar

K = TypeVar("K")
V = TypeVar("V")

_SHARDS: Final = 1024


class ShardedMap(Mapping[K, V]):
    """Dicts chosen by the key's hash. A changed copy shares all but the dicts that differ."""

    __slots__ = ("_size", "shards")

    def __init__(self, shards: list[dict[K, V]], size: int) -> None:
        self.shards = shards
        self._size = size

    def __getitem__(self, key: K) -> V:
        return self.shards[hash(key) % _SHARDS][key]

    def __iter__(self) -> Iterator[K]:
        return chain.from_iterable(self.shards)

    def __len__(self) -> int:
        return self._size


def changed(
    items: Mapping[K, V], put: Mapping[K, V] | None = None, drop: Collection[K] = ()
) -> Mapping[K, V]:
    """A copy with some keys set and others gone. A small one is a plain dict."""
    if not isinstance(items, ShardedMap):
        plain = {**items, **(put or {})}
        for key in drop:
            plain.pop(key, None)
        return plain if len(plain) <= _SHARDS else _sharded(plain)
    shards, size, put = items.shards.copy(), len(items), put or {}
    for key in chain(put, drop):
        at = hash(key) % _SHARDS
        if shards[at] is items.shards[at]:
            shards[at] = shards[at].copy()
        size -= len(shards[at])
        if key in put:
            shards[at][key] = put[key]
        else:
            shards[at].pop(key, None)
        size += len(shards[at])
    return ShardedMap(shards, size)


def _sharded(items: dict[K, V]) -> ShardedMap[K, V]:
    shards: list[dict[K, V]] = [{} for _ in range(_SHARDS)]
    for key, value in items.items():
        shards[hash(key) % _SHARDS][key] = value
    return ShardedMap(shards, len(items))
