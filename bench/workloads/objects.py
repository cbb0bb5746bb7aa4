"""Objects of 100 KB to 10 MB, found by key and attribute in one filtered scan.

row = | S1: 50 hex digits | S2: 50 hex digits |,  with S3 in one family and the object in another
"""

from random import Random

from bench.harness import Job, Read, Run, shares
from bench.peers.base import S3, Item, Memory, Spec
from bench.workloads.data import blob, scatter, size_of
from bench.workloads.reports import singly

# A peer's keys have one byte more than the row: see `Store.put_objects`.
SPEC = Spec({"a": {}, "o": {"is_mob": True}}, key_size=101, prefix_size=51, value_size=1_000_000)
OBJECT = b"o:object"
PER_S1 = 10


def attribute(number: int) -> bytes:
    return blob(number, 25).hex().encode()


def row(number: int, size: int) -> Item:
    key = attribute(-1 - number // PER_S1) + attribute(2 * number)
    return key, {S3: attribute(2 * number + 1), OBJECT: blob(number, size)}


def measure(run: Run, default_rows: int = 60) -> None:
    # Every round writes the same sizes, evenly spaced on a log scale.
    each = run.scaled(default_rows // run.rounds, least=2)
    sizes = [int(100_000 * 100 ** ((n + 0.5) / each)) for n in sorted(range(each), key=scatter)]
    rows = [row(number, size) for number, size in enumerate(sizes * run.rounds)]
    ordered, data_bytes = sorted(rows), sum(map(size_of, rows))

    def selects(rng: Random) -> list[Job]:
        """Each S1 once. S2 rules out about a quarter of its rows, and S3 half of the rest."""
        jobs, s2, s3 = [], b"4".ljust(50, b"0"), b"8".ljust(50, b"0")
        groups = sorted({key[:50] for key, _ in rows})
        for s1 in rng.sample(groups, len(groups)):
            found = [
                (key, {OBJECT: data[OBJECT]})
                for key, data in ordered
                if key[:50] == s1 and key[50:] > s2 and data[S3] < s3
            ]
            jobs.append(Job((s1, s2, s3), found, 1))
        return jobs

    with run.stores(SPEC, Memory.holding(data_bytes)) as stores:
        rounds = map(singly, shares(rows, run.rounds))
        written = run.write("put", stores, lambda store: store.put_objects, rounds)
        for peer, total in written.items():
            run.record("written per byte", peer, "ratio", total / data_bytes)
        select = Read("select", lambda store: lambda query: store.select_objects(*query), selects)
        run.read(stores, data_bytes, select)
