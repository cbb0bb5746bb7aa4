"""Turns MemStores or store files into one new store file. Flushes and compactions share this."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple, cast

from lsmkv._engine.mvcc import visibility
from lsmkv._engine.mvcc.cells import PUT, Fragment, Plain, Value, decode_values, history_of
from lsmkv._engine.mvcc.visibility import Rewrite
from lsmkv._engine.state.engine import Engine
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage import mob
from lsmkv._engine.storage.hfile import HFileWriter
from lsmkv._engine.storage.hfile.layout import Layered
from lsmkv._engine.storage.manifest import FileMeta, MobMeta
from lsmkv._engine.storage.merge import Run, merge, stack
from lsmkv._engine.storage.store import Family
from lsmkv._engine.system.folder import Appender, file_name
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
        self._threshold = schema.mob_threshold if schema.is_mob else LATEST
        self._oldest_stamp = 2 * visibility.expired_before(schema, rules.now)
        self._open_mobs: dict[bool, Appender] = {}  # by whether it is outbound
        self._mobs: dict[int, MobMeta] = {}

    def write(
        self,
        sources: Sequence[Iterator[Run[Fragment]]],
        seq: int,
        checkpoint: Callable[[], object] = lambda: None,
    ) -> Output:
        """`sources` are newest first. `checkpoint` may raise to abandon the work."""
        writer = HFileWriter(self._create("hfile"), self._schema, seq)
        longest = min(writer.max_inline, self._threshold)
        for rows, items in merge(cast(Any, sources), False, self._collide):
            checkpoint()
            writer.give_way()
            # The shortcut: rows that are one small, unexpired put each pass through as they are.
            if set(map(type, items)) == {Plain} and not self._has_refs:
                encoded, stamps = [item.encoded for item in items], [item.stamp for item in items]
                unexpired = self._oldest_stamp <= 0 or min(stamps) >= self._oldest_stamp
                if unexpired and max(map(len, encoded)) <= longest:
                    writer.add_plain(rows, encoded, stamps)
                    continue
            for row, item in zip(rows, items):
                self._write_row(writer, row, item, longest)
        for outbound in list(self._open_mobs):
            self._finish_mob(outbound)
        name = self._family.name.decode()
        return Output(writer.finish(self._view.meta.name, name, self._rules.now), self._mobs)

    def _collide(self, newer: Any, older: Fragment) -> Any:
        """A row's fragments in a list, or just the newer if it is a put that replaces the older."""
        if isinstance(newer, Plain) and isinstance(older, Plain) and self._replaces(newer, older):
            return newer
        return stack(newer, older)

    def _replaces(self, newer: Plain, older: Plain) -> bool:
        # Both assigned, or a marker in a third source might hide the newer and spare the older.
        # With keep_deleted_cells, the surplus put decides whether a marker below it stays.
        return (
            self._schema.versions == 1
            and not (self._schema.new_version_behavior or self._schema.keep_deleted_cells)
            and newer.stamp >= older.stamp
            and bool(newer.stamp & older.stamp & 1)
            and decode_values(newer.encoded).keys() >= decode_values(older.encoded).keys()
        )

    def _write_row(self, writer: HFileWriter, row: bytes, item: Any, longest: int) -> None:
        if isinstance(item, Plain):
            encoded, stamp = item.encoded, item.stamp
            if len(encoded) <= longest and stamp >= self._oldest_stamp and self._inline(encoded):
                return writer.add_row(row, encoded, stamp)
        elif isinstance(item, Layered) and item.simple and not item.others:
            unexpired = item.oldest * 2 >= self._oldest_stamp
            if len(item.values) <= longest and unexpired and self._inline(item.values):
                return writer.add_layered(row, item)
        history = history_of(item if isinstance(item, list) else [item], None, LATEST)
        versions = visibility.survivors(history, self._schema, self._rules)
        if self._has_refs or self._schema.is_mob:
            for cells in versions.values():
                cells[:] = [(*c[:5], self._placed(c[5])) if c[1] == PUT else c for c in cells]
        if versions:
            writer.add_versions(row, versions)
        return None

    def _inline(self, encoded: bytes) -> bool:
        return not self._has_refs or tuple not in map(type, decode_values(encoded).values())

    def _placed(self, value: Value) -> Value:
        """The value, or a reference to it, as the family's options now have it."""
        outbound = False
        if not isinstance(value, bytes):
            number, _, size, _ = value
            if number not in self._evacuate and not (self._take_back and size <= self._threshold):
                return value
            if (source := self._view.meta.mobs[number]).cold:  # a compaction never waits for that
                return value
            value, outbound = mob.read(self._view.mobs[number], value), source.outbound
        if len(value) <= self._threshold:
            return value
        outbound = outbound or mob.is_outbound(self._schema, len(value))
        if outbound not in self._open_mobs:
            self._open_mobs[outbound] = self._create("mob")
        ref = mob.append(self._open_mobs[outbound], value)
        if self._open_mobs[outbound].size >= mob.target_size(self._view.meta.options):
            self._finish_mob(outbound)
        return ref

    def _finish_mob(self, outbound: bool) -> None:
        file, name = self._open_mobs.pop(outbound), self._family.name.decode()
        file.sync()
        self._mobs[file.number] = MobMeta(
            file.number, name, file.size, self._rules.now, outbound=outbound
        )

    def _create(self, kind: str) -> Appender:
        number = self._engine.allocate()
        self._created.append(file_name(number, kind))
        return self._engine.folder.create(number, kind)
