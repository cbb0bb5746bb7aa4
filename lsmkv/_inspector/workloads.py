"""The playground's table, and streams of work that each show one thing about an LSM tree."""

import itertools
from collections.abc import Callable, Iterator
from random import Random
from typing import Any, Final, NamedTuple

from lsmkv._api import Database, Table

TABLE: Final = "people"
MEMSTORE_SIZE: Final = 64 << 10
MOB_THRESHOLD: Final = 200

_NAMES: Final = "ada ben cai dev eva fay gus hal ida jon kim leo mia ned ola pia raj sam tom uma"
_CITIES: Final = "Accra Bergen Cusco Delhi Evora Fez Graz Hanoi Izmir Jaipur Kyoto Lima"
_LIKES: Final = "chess cycling jazz knitting maps opera poetry rowing sailing tango tea trains"


def create_table(db: Database) -> None:
    """Everything happens after dozens of writes, not millions. Sizes add up, uncompressed."""
    plain: dict[str, Any] = {"blocksize": 1 << 10, "compression": "none"}
    families = {
        "info": {**plain, "versions": 2},
        "photo": {**plain, "is_mob": True, "mob_threshold": MOB_THRESHOLD},
    }
    db.create_table(TABLE, families, memstore_flushsize=8 << 10, max_filesize=14 << 10)


def _person(random: Random, per_name: int) -> str:
    return f"{random.choice(_NAMES.split())}{random.randrange(per_name):02}"


def _profile(random: Random) -> dict[str, str]:
    likes = ", ".join(random.sample(_LIKES.split(), 8))
    return {"info:city": random.choice(_CITIES.split()), "info:likes": likes}


def _scattered(table: Table, random: Random, step: int) -> str:
    table.put(row := _person(random, 100), _profile(random))
    return row


def _rising(table: Table, random: Random, step: int) -> str:
    table.put(row := f"visit{step:05}", _profile(random))
    return row


def _churn(table: Table, random: Random, step: int) -> str:
    if random.random() < 0.25:
        table.delete(row := _person(random, 2), ["info"])
    else:
        table.put(row := _person(random, 2), _profile(random))
    return row


def _photos(table: Table, random: Random, step: int) -> str:
    row = _person(random, 1)
    table.put(row, {"photo:face": random.randbytes(random.randint(900, 1500))})
    return row


def _gets(table: Table, random: Random, step: int) -> str:
    table.get(row := _person(random, 100), "info")
    return row


class Workload(NamedTuple):
    title: str
    step: Callable[[Table, Random, int], str]  # returns the row that it touched
    burst: int  # steps between two pictures


WORKLOADS: Final = {
    "scattered": Workload("Scattered keys", _scattered, 5),
    "rising": Workload("Rising keys: a hot spot", _rising, 5),
    "churn": Workload("Overwrites and deletes", _churn, 3),
    "photos": Workload("Large values: MOB", _photos, 1),
    "gets": Workload("Random gets", _gets, 10),
}


class Driver:
    """Seeded, so that a lecture goes as its rehearsal did."""

    def __init__(self) -> None:
        self._random = Random(7)
        self._steps: Iterator[int] = itertools.count()

    def burst(self, table: Table, name: str) -> Iterator[str]:
        """Yields each step's row, after the step."""
        if name not in WORKLOADS:
            raise ValueError(f"there is no workload {name!r}; choose from {', '.join(WORKLOADS)}")
        for _ in range(WORKLOADS[name].burst):
            yield WORKLOADS[name].step(table, self._random, next(self._steps))
