"""A job queue with a steady backlog. A turn adds a job, finds the oldest and finishes it.

Without an index the oldest job is the first row, and is deleted. With one it is the first row whose
status is "pending", and its status becomes "done". Nothing is flushed or compacted on request.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from typing import Any

from bench.harness import Job, Run, time_jobs
from bench.peers.base import Item, Memory, Spec
from bench.results import OURS
from lsmkv import col

BACKLOGS = (200, 20_000, 200_000)
STATUS, TASK = b"a:status", b"a:task"
SPEC = Spec({"a": {}}, key_size=10, columns=(STATUS, TASK))
TURNS_PER_JOB = 50
PATIENCE = 2  # seconds


def job(number: int) -> Item:
    return b"%010d" % number, {STATUS: b"pending", TASK: b"resize image %d" % number}


def in_lsmkv(store: Any, indexed: bool, added: list[Item]) -> list[Item]:
    table, pending, taken = store.table, col(STATUS) == b"pending" if indexed else None, []
    for key, data in added:
        table.put(key, data)
        (oldest,) = table.scan(filter=pending, limit=1)
        if indexed:
            table.put(oldest[0], {STATUS: b"done"})
        else:
            table.delete(oldest[0])
        taken.append(oldest)
    return taken


def in_sqlite(store: Any, indexed: bool, added: list[Item]) -> list[Item]:
    execute, taken = store.execute, []
    where = f"""WHERE "a:status" = x'{b"pending".hex()}'""" if indexed else ""
    find = f'SELECT key, "a:status", "a:task" FROM t {where} ORDER BY key LIMIT 1'
    for key, data in added:
        execute(store.insert, (key, data[STATUS], data[TASK]))
        ((oldest, status, task),) = execute(find)
        if indexed:
            execute('UPDATE t SET "a:status" = ? WHERE key = ?', (b"done", oldest))
        else:
            execute("DELETE FROM t WHERE key = ?", (oldest,))
        taken.append((oldest, {STATUS: status, TASK: task}))
    return taken


WORKERS: dict[str, Callable[..., list[Item]]] = {OURS: in_lsmkv, "sqlite": in_sqlite}


def label(backlog: int, indexed: bool) -> str:
    return f"backlog of {backlog:,}" + ", indexed" * indexed


def turns(backlog: int) -> Iterator[Job]:
    for first in count(0, TURNS_PER_JOB):
        numbers = range(first, first + TURNS_PER_JOB)
        yield Job([job(backlog + n) for n in numbers], list(map(job, numbers)), len(numbers))


def measure_one(run: Run, name: str, backlog: int, indexed: bool) -> None:
    run.step(name)
    with run.stores(SPEC, Memory()) as opened:
        stores: dict[str, Any] = dict(opened)
        for peer, store in stores.items():
            if indexed and peer == OURS:
                store.table.create_index("status", [STATUS])
            elif indexed:
                store.execute('CREATE INDEX status ON t ("a:status")')
            store.put_batch(list(map(job, range(backlog))))
            store.flush()
        waiting = {peer: turns(backlog) for peer in stores}
        for number in range(run.rounds):
            for peer, store in run.turns(stores, number):
                jobs = islice(waiting[peer], run.scaled(2000 // TURNS_PER_JOB))
                work = partial(WORKERS[peer], store, indexed)
                seconds = time_jobs(f"{peer}, {name}", work, jobs, None, PATIENCE, run.clock)
                run.record(name, peer, "seconds", seconds)


def measure(run: Run) -> None:
    run.keep_peers(*WORKERS)
    for indexed in False, True:
        for backlog in BACKLOGS:
            if run.wants(name := label(backlog, indexed)):
                measure_one(run, name, run.scaled(backlog), indexed)
