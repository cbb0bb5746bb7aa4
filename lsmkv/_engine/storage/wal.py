"""The write-ahead log, shared by every table and region. One record is one atomic batch.

    | the file's salt: 4 bytes | crc32c of the body: u32 | length: u32 | body |

    body = msgpack [first sequence number, synced, [edit, ...]]

Each row of each edit takes one sequence number, so a missing record shows as a gap. `synced` is
the last sequence number known to be on disk when the record was written. That tells damage from a
crash: a gap is damage if any later record, or the manifest, says that it had been synced. The salt
is random, so a reader can find those later records, whatever the values in between hold.

Invariant: a batch is in the log before any reader can see its cells.
"""

import os
import struct
import threading
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Final, NamedTuple, TypeAlias

from msgspec import DecodeError, Raw, Struct, ValidationError, msgpack

from lsmkv._engine.mvcc.cells import MobRef, Shape, decode_tuple, encode, shape_of
from lsmkv._engine.storage import format1
from lsmkv._engine.system.checksum import crc32c
from lsmkv._engine.system.error_handler import ErrorHandler
from lsmkv._engine.system.folder import HEADER_SIZE, Appender, Folder, file_name
from lsmkv._engine.system.fs import write_all
from lsmkv._engine.system.memo import Memo


class Shapes:
    """The families that an edit writes to, each with the shape of its records.

    The same ones are logged over and over, so they are encoded only once.
    """

    __slots__ = ("encoded", "memory", "pairs")

    def __init__(self, pairs: Sequence[tuple[int, Shape]]) -> None:
        self.pairs = pairs  # a family's id, and its shape
        self.encoded = Raw(encoded := encode(pairs))
        self.memory = 1000 + 8 * len(encoded)  # roughly, with the shapes that it keeps alive


class Edit(Struct, array_like=True, gc=False):
    """Rows of one table that are written alike, at one stamp: a record for each row and family."""

    shapes: Shapes
    stamp: int
    rows: Sequence[bytes]
    values: Sequence[Sequence[bytes]]  # for each family, one for each row
    has_refs: bool = False  # whether any value is a MOB reference

    def by_family(self) -> Iterator[tuple[int, Shape, Sequence[bytes]]]:
        """Each family's id, shape and values."""
        return ((*pair, values) for pair, values in zip(self.shapes.pairs, self.values))

    def refs(self) -> Iterator[tuple[int, int, MobRef]]:
        """Each MOB reference, after its family's id and its row's position."""
        for family, _, records in self.by_family() if self.has_refs else ():
            for at, values in enumerate(map(decode_tuple, records)):
                yield from ((family, at, value) for value in values if isinstance(value, tuple))


_Logged: TypeAlias = tuple[Raw, int, list[bytes], list[list[bytes]], bool]  # an `Edit`

_FRAME: Final = struct.Struct("<4sII")
_pack: Final = _FRAME.pack
_encode: Final = msgpack.Encoder(enc_hook=attrgetter("encoded")).encode
_decode: Final = msgpack.Decoder(tuple[int, int, list[_Logged]]).decode
_decode_shapes: Final = msgpack.Decoder(list[tuple[int, Shape]]).decode
_known_shapes: Final[Memo[bytes, Shapes]] = Memo()
_BUFFER_SIZE: Final = 64 << 10


class WriteAheadLog:
    """Callers of all but `sync` hold the write lock."""

    def __init__(self, folder: Folder, errors: ErrorHandler, *, buffered: bool) -> None:
        self._folder = folder
        self._errors = errors
        self._buffer: bytearray | None = bytearray() if buffered else None
        self.current: Appender | None = None  # None: writes are not logged
        self.sealed: dict[int, tuple[int, int]] = {}  # number -> its last sequence number and size
        # How far the writes have come, each as the last sequence number that is:
        self.appended = 0  # in the log or its buffer
        self.written = 0  # handed to the operating system
        self.synced = 0  # on disk
        self._marked = 0  # said in the log to be on disk
        self._unsynced: dict[str, Appender] = {}
        self.sync_lock = threading.RLock()

    def start_at(self, seq: int) -> None:
        self.appended = self.written = self.synced = self._marked = seq

    def append(self, first: int, last: int, edits: Sequence[Edit]) -> None:
        """If it is interrupted it may be called again, and writes the same bytes in place."""
        log = self.current
        if log is None:
            return
        body = _encode((first, self.synced, edits))
        record = _pack(log.salt, crc32c(body), len(body)) + body
        if self._buffer is None:
            size = log.size
            if log.file.write(record, size) < len(record):
                write_all(log.file, record, size)
            log.size, self.appended, self.written = size + len(record), last, last
        else:
            if len(self._buffer) >= _BUFFER_SIZE:
                self.drain()  # first, so that a full disk refuses this record and keeps none of it
            self._buffer += record
            self.appended = last

    def drain(self) -> None:
        if self._buffer and (log := self.current):
            write_all(log.file, bytes(self._buffer), log.size)
            size = log.size + len(self._buffer)
            log.size, self.written, self._buffer = size, self.appended, bytearray()

    def mark(self) -> None:
        """Record the last sync, which otherwise only the next write would."""
        if self._marked < self.synced:
            self.append(self.appended + 1, self.appended, ())
            self.drain()
            self._marked = self.synced

    def prepare(self, number: int) -> Appender:
        """The next log. It must be in the manifest before `switch` lets it hold a write."""
        log = self._folder.create(number, "log", salt=os.urandom(4))
        log.sync()
        return log

    def switch(self, log: Appender) -> None:
        self.drain()
        self.track(log)
        if (old := self.current) and old is not log:
            self.sealed[old.number] = (self.written, old.size)
            self.current, old.sealed = log, True
        self.current = log

    def track(self, file: Appender) -> None:
        """Have `sync` cover a file until it is sealed."""
        self._unsynced[file.name] = file

    def sync_values(self) -> None:
        """Put just the MOB files on disk."""
        with self.sync_lock, self._errors.guard():
            for file in self._unsynced.copy().values():
                if file.name.endswith(".mob"):
                    file.sync()

    def forget(self, numbers: set[int]) -> None:
        """Logs that have left the manifest, and so need never be synced."""
        with self.sync_lock:
            self.sealed = {n: log for n, log in self.sealed.items() if n not in numbers}
            for number in numbers:
                self._unsynced.pop(file_name(number, "log"), None)

    def sync(self, through: int | None = None) -> None:
        """Put what is written on disk. Writers that queue here share one fsync: group commit."""
        with self.sync_lock:
            if through is not None and self.synced >= through:
                return
            written = self.written
            with self._errors.guard():
                # MOB files first, so that a synced record never refers to an unsynced value.
                for file in sorted(self._unsynced.copy().values(), key=_sync_order):
                    sealed = file.sealed
                    file.sync()
                    if sealed:
                        self._unsynced.pop(file.name, None)
            self.synced = written

    def close_finished(self) -> None:
        """A deleted file keeps its space while it is open, and the next `sync` may be far off."""
        for file in self._unsynced.copy().values():
            if file.sealed and file.synced == file.size:
                self._unsynced.pop(file.name, None)

    def retire(self) -> None:
        """No write will follow, so a last flush need not start another log."""
        self.drain()
        self.current = None

    def close(self) -> None:
        self.current = None
        self._unsynced = {}


def _sync_order(file: Appender) -> tuple[bool, int]:
    return file.name.endswith("log"), file.number


class LogRecord(NamedTuple):
    offset: int
    end: int
    first: int
    synced: int
    edits: list[Edit]

    @property
    def last(self) -> int:
        """Its last sequence number. One below `first` if it only marks a sync."""
        return self.first + sum(len(edit.rows) for edit in self.edits) - 1


def read_records(
    folder: Folder, number: int, size: int, start: int = HEADER_SIZE
) -> Iterator[LogRecord]:
    """Every intact record. Where one's `offset` is not the last one's `end`, bytes were skipped."""
    name = file_name(number, "log")
    salt = folder.check_header(name).salt
    data = folder.read(name, start, max(size - start, 0))
    at = data.find(salt)
    while 0 <= at <= len(data) - _FRAME.size:
        _, checksum, length = _FRAME.unpack_from(data, at)
        end = at + _FRAME.size + length
        if length > 0 and end <= len(data) and crc32c(body := data[end - length : end]) == checksum:
            try:
                first, synced, edits = _decode_body(body)
            except (DecodeError, ValueError) as error:
                raise folder.damage(name, start + at, f"a record is malformed ({error})") from error
            yield LogRecord(start + at, start + end, first, synced, edits)
            at = data.find(salt, end)
        else:
            at = data.find(salt, at + 1)


def _decode_body(body: bytes) -> tuple[int, int, list[Edit]]:
    try:
        first, synced, logged = _decode(body)
    except ValidationError:  # a record tells its own format, since repair may have no header
        first, synced, old = format1.decode_log_record(body)
        edits = [
            Edit(Shapes([(edit.family, shape)]), edit.stamp, [row], [[values]], edit.has_refs)
            for edit in old
            for row, shape, values in edit.records()
        ]
    else:
        edits = [Edit(_shapes_in(bytes(edit[0])), *edit[1:]) for edit in logged]
    for edit in edits:
        if not edit.values or len(edit.values) != len(edit.shapes.pairs):
            raise ValueError("an edit's values do not match its families")
    return first, synced, edits


def _shapes_in(encoded: bytes) -> Shapes:
    if (shapes := _known_shapes.get(encoded)) is None:
        pairs = [(n, shape_of(s.columns, s.kind, s.ttl)) for n, s in _decode_shapes(encoded)]
        shapes = Shapes(pairs)
        _known_shapes.remember(encoded, shapes, shapes.memory)
    return shapes
