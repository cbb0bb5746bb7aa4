"""Carries out compactions. Several may run at once, on different files."""

from collections.abc import Callable
from threading import get_ident
from typing import NamedTuple

from msgspec.structs import replace

from lsmkv._engine.compaction.policy import Compaction
from lsmkv._engine.compaction.rewrite import Output, Rewriter
from lsmkv._engine.mvcc.retention import Rewrite
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.heads import Heads
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import Manifest
from lsmkv._engine.storage.manifest.edits import ManifestEdit, PutMobs, put_store
from lsmkv._engine.storage.store import Family, Store, StoreKey
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.locks import Condition, ReentryError
from lsmkv._errors import ClosedError, CorruptionError


class _Job(NamedTuple):
    """It holds no store, which would keep a MemStore in memory after its flush."""

    view: TableView  # without its regions, or the keys of its latest writes
    key: StoreKey
    family: Family
    stop: bytes
    inputs: list[HFile]
    all_files: bool
    choice: Compaction
    thread: int


def _job(view: TableView, store: Store, choice: Compaction) -> _Job:
    inputs = [f for f in store.files if any(f.meta is meta for meta in choice.files)]
    bare = replace(view, regions=[], indexes=(), heads=Heads())
    stop, all_files = view.region_of(store.start).stop, len(inputs) == len(store.files)
    return _Job(bare, store.key, store.family, stop, inputs, all_files, choice, get_ident())


class Compactor:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._jobs: list[_Job] = []
        self._damaged: set[int] = set()  # files that background work has given up on
        self.lock = engine.locks.add(Condition())
        self._stopping = False

    def compact(
        self,
        key: StoreKey,
        choose: Callable[[Store, int], Compaction | None],
        *,
        wait: bool = False,
    ) -> bool:
        """Compact the files that `choose` picks, and say whether it picked any.

        It is given the store as it is now, and how many of the oldest files it must leave alone.
        With `wait`, other compactions of the store finish first, so it may choose any file.
        """
        job = None
        try:
            with self.lock:
                if wait:
                    if any(other.thread == get_ident() for other in self._jobs):
                        raise ReentryError
                    self.lock.wait_for(lambda: not self._claimed(key))
                if (found := self._engine.views.find(key)) is None:
                    return False
                view, store = found
                taken = set() if wait else self._claimed(key) | self._damaged
                files = store.meta.files
                skip = max((at + 1 for at, f in enumerate(files) if f.number in taken), default=0)
                if (choice := choose(store, skip)) is None or not choice.files:
                    return False
                job = _job(view, store, choice)
                self._jobs.append(job)
                del found, view, store
            self._run(job)
            self._end(job)  # here too, since Ctrl-C could cut the `finally` short
            return True
        except CorruptionError:
            self._damaged.update(file.number for file in (job.choice.files if job else ()))
            raise
        finally:
            self._end(job)

    def _end(self, job: _Job | None) -> None:
        with self.lock:
            self._jobs = [other for other in self._jobs if other is not job]
            self.lock.notify_all()

    def _claimed(self, key: StoreKey) -> set[int]:
        return {f.number for job in self._jobs if job.key == key for f in job.choice.files}

    def state(self, table: int) -> str:
        """HBase's word for the compactions of a table that are under way."""
        jobs = [job for job in self._jobs if job.view.meta.id == table]
        kinds = {"MAJOR" if job.choice.major else "MINOR" for job in jobs}
        return "_AND_".join(sorted(kinds)) or "NONE"

    def stop(self) -> None:
        """Abandon the compactions under way, and wait until they have let go."""
        self._stopping = True
        with self.lock:
            self.lock.wait_for(lambda: not self._jobs)

    def resume(self) -> None:
        self._stopping = False

    def _checkpoint(self) -> None:
        if self._stopping:
            raise ClosedError("the database was closed during the compaction")
        self._engine.errors.check()

    def _run(self, job: _Job) -> None:
        engine, (view, (_, start), family, stop, inputs, all_files, choice, _) = self._engine, job
        oldest_put = min(meta.oldest_put for meta in choice.files)
        with engine.new_files() as created:
            self._checkpoint()
            rewriter = Rewriter(
                engine,
                view,
                family,
                Rewrite(engine.clock.now(), all_files, oldest_put),
                created,
                has_refs=any(meta.mob_bytes for meta in choice.files),
                evacuate=choice.evacuate,
                take_back=choice.major,
            )
            sources = [file.batches(rewriter.window) for file in inputs]
            output = rewriter.write(sources, choice.files[-1].seq, self._checkpoint)
            applied = []

            def change(manifest: Manifest) -> list[ManifestEdit]:
                edits = _edits(manifest, job, output)
                applied.append(bool(edits))
                family.counters.compactions += bool(edits)
                family.counters.compaction_bytes += output.size
                return edits

            engine.commit(change)
        if all(applied):
            announce(
                Event(
                    kind="compaction",
                    reason=choice.reason,
                    table=view.meta.name,
                    family=family.name.decode(),
                    start=start,
                    stop=stop,
                    inputs=tuple(meta.number for meta in choice.files),
                    outputs=output.numbers,
                    all_files=all_files,
                    size=output.size,
                )
            )


def _edits(manifest: Manifest, job: _Job, output: Output) -> list[ManifestEdit]:
    """None if a change to the table, its regions or its claims has taken the inputs away."""
    table = manifest.tables.get(job.view.meta.name)
    if table is None:
        return []
    (family, start), inputs = job.key, tuple(job.choice.files)
    old = table.store(start, family)
    at = old.files.index(inputs[0]) if inputs[0] in old.files else 0
    if old.files[at : at + len(inputs)] != inputs:
        return []
    outputs = (output.file,) if output.file else ()
    new = replace(old, files=old.files[:at] + outputs + old.files[at + len(inputs) :])
    edits: list[ManifestEdit] = [put_store(table, start, family, new)]
    return [*edits, PutMobs(table.name, tuple(output.mobs.values()))] if output.mobs else edits
