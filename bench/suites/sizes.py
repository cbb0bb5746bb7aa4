"""Values of 1 KB to 10 MB, MOB on and off, with amplification under overwrites.

A table is loaded, and each round then overwrites every row in a new order. `lsmkv` has the default
MOB threshold of 100 KiB; `lsmkv-mob` treats every value as MOB, and `lsmkv-inline` none.
"""

from functools import partial
from random import Random

from bench import system
from bench.harness import Job, Read, Run, Suite, jobs_of, pieces
from bench.peers.base import Item, Memory, Spec
from bench.workloads.data import blob, hex_id

SIZES = {"1KB": 10**3, "10KB": 10**4, "100KB": 10**5, "1MB": 10**6, "10MB": 10**7}


def measure(run: Run, size: int) -> None:
    count = run.scaled(min(20_000, 40_000_000 // size))
    live_bytes = count * (8 + size)
    per_job = max(1, 100_000 // size)
    spec = Spec({"o": {"is_mob": True}}, key_size=8, value_size=size if size > 1000 else 0)

    def generation(number: int) -> list[Item]:
        order = Random(number).sample(range(count), count)
        return [(hex_id(n), {b"o:data": blob(number * count + n, size)}) for n in order]

    def puts(number: int) -> list[Job]:
        return [Job(piece, None, len(piece)) for piece in pieces(generation(number), per_job)]

    with run.stores(spec, Memory.holding(live_bytes)) as stores:
        run.write("put", stores, lambda store: store.put_each, [puts(0)])
        rounds = map(puts, range(1, run.rounds + 1))
        written = run.write("overwrite", stores, lambda store: store.put_each, rounds)
        for peer, total in written.items():
            run.record("written per byte", peer, "ratio", total / (live_bytes * run.rounds))
            on_disk = system.bytes_on_disk(stores[peer].folder)
            run.record("disk per live byte", peer, "ratio", on_disk / live_bytes)

        rows = generation(run.rounds)

        def gets(rng: Random) -> list[Job]:
            return jobs_of(rng.sample(rows, min(count, 5000)), per_job)

        run.read(stores, live_bytes, Read("get", lambda store: store.get_each, gets))
        run.compacted_size("disk per live byte, compacted", stores, "ratio", per=live_bytes)


SUITE = Suite(
    workloads={name: partial(measure, size=size) for name, size in SIZES.items()},
    peers=("lsmkv", "lsmkv-mob", "lsmkv-inline", "rocksdb", "leveldb", "sqlite", "sqlite-files"),
    rounds=3,
)
