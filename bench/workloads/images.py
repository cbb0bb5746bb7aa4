"""A training set: images of about 5 KB, read once each in random order.

row = | 8 hex digits |,  with five attributes in one family and the image in another
"""

from math import inf

from bench.harness import Read, Run, jobs_of, shares
from bench.peers import RECORDS
from bench.peers.base import Item, Memory, Spec
from bench.workloads.data import blob, hex_id, scatter, size_of
from bench.workloads.feed import batches

IMAGE_BYTES = 5000  # on average


def row(number: int) -> Item:
    dice = scatter(number)
    return hex_id(number), {
        b"a:height": b"%d" % (32 + dice % 97),
        b"a:label": b"class %d" % (dice % 101),
        b"a:score": b"0.%03d" % (dice % 997),
        b"a:split": b"train" if dice % 5 else b"test",
        b"a:width": b"%d" % (32 + dice % 89),
        b"o:image": blob(number, IMAGE_BYTES - 1000 + dice % 2001),
    }


SPEC = Spec(
    {"a": {}, "o": {"is_mob": True}}, key_size=8, value_size=IMAGE_BYTES, columns=tuple(row(0)[1])
)


def measure(run: Run, default_rows: int = 20_000) -> None:
    run.keep_peers(*RECORDS)
    rows = list(map(row, range(run.scaled(default_rows, least=10 * run.rounds))))
    data_bytes = sum(map(size_of, rows))

    with run.stores(SPEC, Memory.holding(data_bytes)) as stores:
        rounds = map(batches, shares(rows, run.rounds))
        run.write("load", stores, lambda store: store.put_batch, rounds)
        shuffled = Read(
            "random pass",
            lambda store: store.get_each,
            lambda rng: jobs_of(rng.sample(rows, len(rows)), 50),
            patience=inf,
        )
        run.read(stores, data_bytes, shuffled)
