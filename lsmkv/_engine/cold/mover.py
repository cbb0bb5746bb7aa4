"""Runs cold storage's upkeep, in rounds, on a thread that exists only while there is work.

Nothing waits long for a round, not even `close`. A round that outlives its database finds every
change refused, and whatever it has left in the store is listed in the manifest for the next open to
deal with.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Final, NamedTuple

from msgspec.structs import replace

from lsmkv._engine.cold import policy
from lsmkv._engine.cold.claims import Claimant
from lsmkv._engine.cold.transfers import Transfers
from lsmkv._engine.compaction.flush import flush
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.manifest import Manifest
from lsmkv._engine.storage.manifest.edits import PutMobs
from lsmkv._engine.system.calls import Call
from lsmkv._engine.system.events import deliver, logger
from lsmkv._engine.system.object_store import stores_of
from lsmkv._errors import CorruptionError, Error

GRACE = 2.0  # seconds that `close`, or a call with background=False, waits for a working store
RETRY: Final = 30_000  # ms until work that failed is tried again


class _Job(NamedTuple):
    kind: str  # claim, delete, upload or recall
    prefix: str
    run: Callable[[], None]
    number: int = 0


class _Failure(NamedTuple):
    time: int
    message: str


class Mover:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._claimant = Claimant(engine)
        self._transfers = Transfers(engine, self._claimant)
        # One job at a time. It is taken before any other lock.
        self._working = engine.locks.add(threading.RLock())
        self._starting = engine.locks.add(threading.RLock())
        self._round: Call[bool] | None = None
        # Failures are kept by the job's kind and prefix, so that one store that is down, or one
        # missing permission, does not stop the other jobs.
        self._failures: dict[tuple[str, str], _Failure] = {}
        self._damaged: set[int] = set()
        self._closing = False

    def open(self) -> None:
        """A copy claims its objects at once, since the original may delete them at any time."""
        self._claimant.notice_copying()
        if self._engine.manifest.claims.inherited:
            self._try(_Job("claim", "", self._claimant.claim_inherited))

    def task(self) -> bool:
        """Start a round if one is due."""
        engine = self._engine
        if not (engine.manifest.claims.objects or engine.views.with_cold_storage):
            return False
        self._note_uses()
        engine.sweep()  # a file cannot be recalled until its old local copy has gone
        was_well = not self._failures
        started = self._start()
        if started is None or engine.settings.background or not was_well:
            return False
        return started.wait(GRACE) and started.result()

    def close(self) -> None:
        """Delete dead objects now, or a program that is never open for long would never do so."""
        if self._engine.errors.refusal:
            return
        self._closing = True
        self._note_uses()
        if not self._failures and self._claimant.dead():
            # Flush first, so that no write's safety waits on the store.
            flush(self._engine, "the database is closing")
            if started := self._new_round():
                started.wait(GRACE)

    def move(self, slot: TableSlot, older_than: float) -> None:
        """For `move_cold`: it runs on the caller's thread, and raises what goes wrong."""
        engine = self._engine
        if not older_than >= 0:
            raise ValueError(f"older_than must be at least 0, not {older_than}")
        if not any(f.schema.cold_storage for f in engine.table_meta(slot).families.values()):
            raise ValueError(
                f"no family of table {slot.name!r} has cold_storage; set it with alter()"
            )
        moves = policy.older(engine, engine.view(slot), engine.clock.now(), older_than * 1000)
        with self._working:
            for move in moves:
                self._transfers.upload(*move)
                self._failures.pop(("upload", move.prefix), None)
            for job in self._deletions():
                self._try(job)

    def stats(self) -> dict[str, Any]:
        stores = list(stores_of(self._engine.folder).values())
        return {
            "cold_reads": sum(store.reads for store in stores),
            "cold_bytes_read": sum(store.bytes_read for store in stores),
            "cold_deletes_due": len(self._claimant.unused()),
            "cold_error": max(self._failures.copy().values(), default=(0, None))[1],
        }

    def _note_uses(self) -> None:
        """Save each file's last use in the manifest, or a restart would move one that is in use."""
        engine = self._engine
        for view in self._views():
            if used := policy.newly_used(engine, view):
                engine.commit(partial(_uses, view.meta.name, used))

    def _views(self) -> list[TableView]:
        views = self._engine.views
        return list(filter(None, map(views.tables.get, sorted(views.with_cold_storage.copy()))))

    # Rounds

    def _start(self) -> Call[bool] | None:
        if (self._round and not self._round.wait(0)) or self._closing or not self._due():
            return None
        with self._starting:
            if self._round and not self._round.wait(0):
                return None
            self._round = started = self._new_round()
            return started

    def _new_round(self) -> Call[bool] | None:
        with suppress(RuntimeError):  # Python 3.12 starts no thread while it exits
            return Call(self._run_round)
        return None

    def _run_round(self) -> bool:
        """Run jobs until none is due, and return whether any succeeded.

        Jobs are slow, so the list is drawn up anew after each.
        """
        worked = False
        try:
            while True:
                with self._working:
                    if not (job := self._due()):
                        return worked
                    worked |= self._try(job)
        except Exception:
            if not self._engine.errors.refusal:
                logger.exception("cold storage's upkeep failed")
            return False
        finally:
            if self._engine.settings.background and not self._closing:
                deliver()

    def _due(self) -> _Job | None:
        now, failing = self._engine.clock.now(), set()
        for job in self._jobs(now):
            failure = self._failures.get(job[:2])
            if failure and 0 <= now - failure.time < RETRY:
                failing.add(job[:2])
            elif job.number not in self._damaged:
                return job
        # Forget a failure once no job of its kind is left.
        for key in self._failures.copy().keys() - failing:
            self._failures.pop(key, None)
        return None

    def _jobs(self, now: int) -> Iterator[_Job]:
        engine = self._engine
        if engine.errors.refusal:
            return
        if engine.manifest.claims.inherited:
            yield _Job("claim", "", self._claimant.claim_inherited)
        yield from self._deletions()
        for view in [] if self._closing else self._views():
            for move in policy.due(engine, view, now):
                upload = partial(self._transfers.upload, *move)
                yield _Job("upload", move.prefix, upload, move.number)
            for meta in policy.recalls(engine, view):
                recall = partial(self._transfers.recall, view.meta.name, meta)
                yield _Job("recall", str(meta.cold).rpartition("/")[0], recall, meta.number)

    def _deletions(self) -> list[_Job]:
        by_prefix: dict[str, list[str]] = {}
        for url in sorted(self._claimant.dead() - self._transfers.reserved()):
            by_prefix.setdefault(url.rpartition("/")[0], []).append(url)
        release = self._claimant.release
        return [_Job("delete", p, partial(release, urls)) for p, urls in by_prefix.items()]

    def _try(self, job: _Job) -> bool:
        try:
            job.run()
        except Error as error:
            self._engine.errors.check()
            if isinstance(error, CorruptionError) and job.number:
                self._damaged.add(job.number)
                logger.error("a damaged MOB file stays where it is: %s", str(error))
                return False
            if job[:2] not in self._failures:
                logger.warning("cannot %s for now, and will try again: %s", job.kind, str(error))
            self._failures[job[:2]] = _Failure(self._engine.clock.now(), str(error))
            return False
        self._failures.pop(job[:2], None)
        return True


def _uses(table: str, used: dict[int, int], manifest: Manifest) -> list[PutMobs]:
    mobs = manifest.tables[table].mobs if table in manifest.tables else {}
    noted = tuple(replace(mobs[number], used=at) for number, at in used.items() if number in mobs)
    return [PutMobs(table, noted)] if noted else []
