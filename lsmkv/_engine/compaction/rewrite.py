"""Turns MemStores or store files into one new store file. Flushes and compactions share this."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import compress, repeat
from operator import is_not
from typing import Any, NamedTuple

from msgspec.structs import replace

from lsmkv._engine.compaction.mob_files import MobFiles
from lsmkv._engine.mvcc import retention
from lsmkv._engine.mvcc.cells import Layered, Record, Value, Version, history_of
from lsmkv._engine.mvcc.retention import Rewrite
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.batch import (
    Batch,
    Entry,
    contested_positions,
    fragments_of,
    merge,
)
from lsmkv._engine.storage.hfile import HFileWriter
from lsmkv._engine.storage.hfile.reader import WholeBlocks
from lsmkv._engine.storage.hfile.writer import Stored
from lsmkv._engine.storage.manifest import FileMeta, MobMeta
from lsmkv._engine.storage.store import Family
from lsmkv._model import LATEST


class Output(NamedTuple):
    file: FileMeta | None  # None if no cell survived
    mobs: dict[int, MobMeta]  # new MOB files that it refers to

    @property
    def numbers(self) -> tuple[int, ...]:
        return (self.file.number,) if self.file else ()

    @property
    def size(self) -> int:
        return (self.file.size if self.file else 0) + sum(m.size for m in self.mobs.values())


class Rewriter:
    """Writes one file. `created` learns the name of every file made, for `Engine.new_files`."""

    def __init__(
        self,
        engine: Engine,
        view: TableView,
        family: Family,
        rules: Rewrite,
        created: list[str],
        *,
        has_refs: bool,
        evacuate: Collection[int] = (),
        take_back: bool = False,
    ) -> None:
        """Values leave the MOB files in `evacuate`. With `take_back`, so do all that would now be
        stored inline."""
        self._engine = engine
        self._view = view
        self._family = family
        self._schema = schema = family.schema
        self._rules = rules
        self._created = created
        self._has_refs = has_refs
        self._evacuate = evacuate
        self._take_back = take_back
        self._moves_values = has_refs and bool(evacuate or take_back)
        self._threshold = schema.mob_threshold if schema.is_mob else LATEST
        self.window = retention.window_of(schema, rules)  # for the sources' `batches`
        self._mobs = MobFiles(
            family, view.meta.options, partial(engine.create, created, "mob"), rules.now
        )

    def write(
        self,
        sources: Sequence[Iterator[Batch]],
        seq: int,
        checkpoint: Callable[[], object] = lambda: None,
    ) -> Output:
        """`sources` are newest first. `checkpoint` may raise to abandon the work."""
        has_refs = self._has_refs or self._schema.is_mob
        writer = HFileWriter(
            self._engine.create(self._created, "hfile"), self._schema, seq, self._has_refs
        )
        for batch in merge(sources):
            checkpoint()
            writer.give_way()
            if not (
                isinstance(batch, WholeBlocks) and not has_refs and writer.copy(batch.stored())
            ):
                self._add(writer, batch)
        mobs, name = self._mobs.finish(), self._family.name.decode()
        return Output(writer.finish(self._view.meta.name, name, self._rules.now), mobs)

    def _add(self, writer: HFileWriter, batch: Batch) -> None:
        rows, shape = batch.rows, batch.shape
        entries: Any = batch.entries
        small = -1 if self._moves_values else min(writer.max_inline, self._threshold)
        if not batch.contested and (shape or set(map(type, entries)) == {Record}):
            values = [record.values for record in entries]
            if max(map(len, values)) <= small:
                shapes = [shape] * len(rows) if shape else [record.shape for record in entries]
                return writer.add_records(rows, values, [each.stamp for each in entries], shapes)
        entries, contested = list(entries), set(contested_positions(batch))
        doubtful = [
            at for at, e in enumerate(entries) if type(e) is not Record or len(e.values) > small
        ]
        for at in sorted(contested.union(doubtful)):
            if at in contested or not self._fits(entries[at], writer.max_inline):
                entries[at] = self._rewritten(writer, entries[at])
        kept = list(map(is_not, entries, repeat(None)))
        return writer.add(list(compress(rows, kept)), list(compress(entries, kept)))

    def _fits(self, row: Record | Layered, max_inline: int) -> bool:
        """Whether a row's size, versions and MOB references are as this file would have them."""
        size = len(row.values)
        if size > max_inline or (isinstance(row, Layered) and row.others):
            return False
        if size <= self._threshold and not self._moves_values:
            return True
        return all(map(self._stays, row.as_dict().values()))

    def _rewritten(self, writer: HFileWriter, entry: Entry) -> Stored | None:
        fragments = fragments_of(entry, LATEST)
        records = retention.surviving_records(fragments, self.window, self._rules)
        if records == []:
            return None
        if records and self._fits(records[0], writer.max_inline):
            return records[0]
        cells = retention.survivors(history_of(fragments, None, LATEST), self._schema, self._rules)
        if self._has_refs or self._schema.is_mob:
            writer.has_refs = True
            cells = ((column, map(self._placed, versions)) for column, versions in cells)
        return writer.pack(cells)

    def _stays(self, value: Value) -> bool:
        """Whether a value is where the family's options would now put it."""
        if isinstance(value, bytes):
            return len(value) <= self._threshold
        number, size = value[0], value[2]
        if number not in self._evacuate and not (self._take_back and size <= self._threshold):
            return True
        return bool(self._view.meta.mobs[number].cold)  # a compaction never waits for that

    def _placed(self, version: Version) -> Version:
        value, outbound = version.value, False
        if self._stays(value):
            return version
        if not isinstance(value, bytes):
            outbound = self._view.meta.mobs[value[0]].outbound
            value = mob.read(self._view.mobs[value[0]], value)
        if len(value) <= self._threshold:
            return replace(version, value=value)
        return replace(version, value=self._mobs.append(value, outbound))
