"""Faces of 2.4 KB in groups: a row is a group, with one column for each face.

45% of the groups hold 1 face, 45% hold 2 to 9, and the rest 10 to 10,019, evenly on a log scale.
Beside those stand groups of exactly 10, 1,000 and 10,019, for the reads that name a size.
"""

from collections.abc import Sequence
from functools import partial
from random import Random

from bench.harness import Job, Read, Run, Stores, check, jobs_of, time_jobs
from bench.peers.base import Item, Memory, Row, Spec
from bench.workloads.data import blob, hex_id, size_of

FACE_BYTES = 2400
LARGEST = 10_019
SPEC = Spec({"f": {}}, key_size=8, value_size=FACE_BYTES)


def faces(group: int, numbers: range) -> Row:
    return {b"f:%08x" % n: blob(group * 20_011 + n, FACE_BYTES) for n in numbers}


def group_size(quantile: float) -> int:
    if quantile < 0.45:
        return 1
    if quantile < 0.9:
        return 2 + int((quantile - 0.45) / 0.45 * 8)
    return int(10 * (LARGEST / 10) ** ((quantile - 0.9) / 0.1))


def whole_groups(name: str, groups: Sequence[Item], operations: int) -> Read:
    def jobs(rng: Random) -> list[Job]:
        order = rng.sample(groups, len(groups))
        return jobs_of([order[n % len(order)] for n in range(operations)], 1)

    return Read(name, lambda store: store.get_each, jobs, patience=0.2)


def one_face(name: str, group: Item, operations: int) -> Read:
    key, data = group

    def jobs(rng: Random) -> list[Job]:
        columns = rng.choices(list(data), k=operations)
        return jobs_of([((key, column), {column: data[column]}) for column in columns], 1)

    # A packed store reads the whole group for each face, so its round is soon cut short.
    return Read(name, lambda store: store.get_columns, jobs, patience=0.03)


def add_faces(run: Run, stores: Stores, name: str, keys: Sequence[bytes], packed: int) -> None:
    """In each round, add one face to each of `keys`; in a packed store, to `packed` of them."""
    if not run.wants(name):
        return
    run.step(name)
    for number in range(run.rounds):
        first = LARGEST + number * len(keys)
        items = [(key, faces(0, range(n, n + 1))) for n, key in enumerate(keys, first)]
        for peer, store in run.turns(stores, number):
            added = items[:packed] if store.rewrites_rows else items
            jobs = [Job(added, None, len(added))]
            run.record(name, peer, "seconds", time_jobs(name, store.update_each, jobs, store.flush))
            answers = store.get_columns([(key, column) for key, data in added for column in data])
            check(f"{peer}, {name}", answers, [data for _, data in added])


def measure(run: Run, default_groups: int = 150) -> None:
    groups: list[Item] = []

    def new_groups(*sizes: int) -> list[Item]:
        for size in sizes:
            groups.append((hex_id(len(groups)), faces(len(groups), range(size))))
        return groups[-len(sizes) :]

    each = run.scaled(default_groups // run.rounds, least=3)
    sizes = [group_size((n + 0.5) / each) for n in range(each)]
    mixed = [new_groups(*sizes) for _ in range(run.rounds)]
    tens = new_groups(*[10] * run.scaled(200, least=3))
    thousands = new_groups(*[1000] * run.scaled(10))
    (largest,) = new_groups(LARGEST)
    data_bytes = sum(map(size_of, groups))
    operations = partial(run.scaled, least=3)

    with run.stores(SPEC, Memory.holding(data_bytes)) as stores:
        rounds = ([Job(part, None, sum(sizes))] for part in mixed)
        run.write("put in bulk, per face", stores, lambda store: store.put_each, rounds)
        for store in stores.values():
            store.put_each([*tens, *thousands, largest])
            store.flush()
        run.read(
            stores,
            data_bytes,
            whole_groups("any group", groups[: each * run.rounds], each * run.rounds),
            whole_groups("1,000 faces", thousands, operations(30)),
            one_face("one face of 10", tens[0], operations(1000)),
            one_face("one face of 10,019", largest, operations(1000)),
        )
        add_faces(run, stores, "add a face to 10", [key for key, _ in tens], packed=len(tens))
        # Each of these rewrites 24 MB in a packed store.
        add_faces(run, stores, "add a face to 10,019", [largest[0]] * len(tens), packed=2)
