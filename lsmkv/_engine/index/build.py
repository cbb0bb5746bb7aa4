"""Derives an index from its table, as one sorted store file, while reads and writes go on.

Nothing goes through the log. The new file replaces the files that the index had when the work
began. That loses no entry: those that the old files needed follow from the table's view of that
moment, and every later write brings its own, to the MemStore and from there to newer files.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Final

from msgspec.structs import replace

from lsmkv._engine.compaction.rewrite import Rewriter
from lsmkv._engine.index.estimate import rows_in, rows_in_table
from lsmkv._engine.index.stored import Deriver
from lsmkv._engine.index.writes import SHAPE, STAMP, VALUES
from lsmkv._engine.mvcc.cells import Record
from lsmkv._engine.mvcc.retention import Rewrite
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import Index, TableView
from lsmkv._engine.storage.batch import Batch
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.manifest import FileMeta, Manifest
from lsmkv._engine.storage.manifest.edits import ManifestEdit, alter_table, put_store
from lsmkv._engine.system.events import Event, announce
from lsmkv._engine.system.pacing import Pacer
from lsmkv._index.entries import rows_of
from lsmkv._index.order import KEY_OVERHEAD
from lsmkv._model import LATEST

_MEMORY: Final = 8 << 20  # bytes of entries sorted at once; kept small, since a sort holds the GIL
_FAN_IN: Final = 32
_BATCH: Final = 512
# If the table has over this many rows for each entry, a clean-up looks up the entries' rows instead
# of reading the table.
_SPARSE: Final = 16


class Build:
    """One build of one index, from `view`, which was current at the read point `point`.

    `checkpoint` is called now and then, and may raise to give up. A `clean_up` is a build that
    nobody asked for. It sends no request to cold storage, and may trust the old entries to name
    every row. Any other build ignores them, and so mends damage.
    """

    def __init__(
        self,
        engine: Engine,
        view: TableView,
        index: Index,
        point: int,
        checkpoint: Callable[[], object],
        clean_up: bool,
    ) -> None:
        self._engine = engine
        self._view = view
        self._index = index
        self._deriver = Deriver(view, index, point, local_only=clean_up)
        self._clean_up = clean_up
        self._checkpoint = checkpoint
        self._seq = index.store.meta.flushed  # the files to replace are those through this one

    def run(self, reason: str) -> bool:
        """Build and commit.

        False if the index was dropped, truncated, renamed or restored first.
        """
        engine, store = self._engine, self._index.store
        with engine.new_files() as created:
            sorter = EntrySorter(engine, self._index, self._seq, created, self._checkpoint)
            built = sorter.sort(self._entries())
            with engine.flush_lock:  # so a snapshot has the index as it was before, or as after
                found = engine.views.find(store.key)
                if found is None or found[0].meta.name != self._index.table.meta.name:
                    return False
                engine.commit(lambda manifest: self._edits(manifest, built))
        size = sum(file.size for file in built)
        store.family.counters.compaction_bytes += size
        announce(
            Event(
                kind="index_build",
                reason=reason,
                table=self._index.table.meta.name,
                inputs=tuple(file.number for file in store.meta.files),
                outputs=tuple(file.number for file in built),
                size=size,
            )
        )
        return True

    def _entries(self) -> Iterator[list[bytes]]:
        index = self._index
        total = rows_in_table(self._view, index.positions[0])
        if not self._clean_up or rows_in(index.store) * _SPARSE > total:
            yield from self._deriver.for_table()
            return
        for file in index.store.files:
            for batch in file.batches(index.store.all_cells(LATEST)):
                rows = set(rows_of(batch.rows))
                keys = chain.from_iterable(map(self._deriver.for_row, rows))
                while some := list(islice(keys, _BATCH)):
                    yield some

    def _edits(self, manifest: Manifest, built: list[FileMeta]) -> list[ManifestEdit]:
        index, family = self._index, self._index.store.family.id
        hidden = manifest.tables[index.table.meta.name]
        store = hidden.store(b"", family)
        files = (*built, *(file for file in store.files if file.seq > self._seq))
        edit = put_store(hidden, b"", family, replace(store, files=files))
        if index.ready:
            return [edit]
        table = manifest.tables[self._view.meta.name]
        ready = replace(table.indexes[index.name], ready=True)
        return [edit, alter_table(table, indexes={**table.indexes, index.name: ready})]


class EntrySorter:
    """An external merge sort of an index's entries. Each file's name is added to `created`."""

    def __init__(
        self,
        engine: Engine,
        index: Index,
        seq: int,
        created: list[str],
        checkpoint: Callable[[], object],
    ) -> None:
        self._engine, self._index, self._seq = engine, index, seq
        self._created, self._checkpoint = created, checkpoint
        self._memory = min(engine.settings.memstore_size // 4, _MEMORY)

    def sort(self, batches: Iterable[list[bytes]]) -> list[FileMeta]:
        """Write the entries to one store file, or to none if there are none."""
        levels: list[list[FileMeta]] = [[]]
        keys: list[bytes] = []
        size = 0
        pacer = Pacer()
        for batch in batches:
            self._checkpoint()
            pacer.give_way()
            keys += batch
            size += sum(map(len, batch)) + KEY_OVERHEAD * len(batch)
            if size > self._memory:
                levels[0] += self._write([self._batches(keys)])
                keys, size = [], 0
                for level, files in enumerate(levels):
                    if len(files) == _FAN_IN:
                        levels += [[]] * (level + 1 == len(levels))
                        levels[level + 1] += self._write(self._sources(files))
                        files.clear()
        spilled = [file for files in levels for file in files]
        return (
            self._write([self._batches(keys), *self._sources(spilled)]) if keys or spilled else []
        )

    def _batches(self, keys: list[bytes]) -> Iterator[Batch]:
        keys = sorted(dict.fromkeys(keys))
        for start in range(0, len(keys), _BATCH):
            rows = keys[start : start + _BATCH]
            yield Batch(rows, [Record(SHAPE, VALUES, STAMP, self._seq)] * len(rows), SHAPE, (), ())

    def _sources(self, files: list[FileMeta]) -> list[Iterator[Batch]]:
        stored, window = self._engine.views.stored, self._index.store.all_cells(LATEST)
        return [HFile(stored(file.name), file, Counters()).batches(window) for file in files]

    def _write(self, sources: Sequence[Iterator[Batch]]) -> list[FileMeta]:
        engine, index = self._engine, self._index
        rules = Rewrite(engine.clock.now(), all_files=False)
        rewriter = Rewriter(
            engine, index.table, index.store.family, rules, self._created, has_refs=False
        )
        file = rewriter.write(sources, self._seq, self._checkpoint).file
        return [file] if file else []
