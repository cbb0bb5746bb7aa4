"""The calls that take several turns: for each, the owner's side and then the handle's."""

import io
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any, BinaryIO, Final, cast

from msgspec import Raw

from lsmkv._api import Database, Table
from lsmkv._api.backend import CHUNK_BYTES, in_chunks
from lsmkv._api.read_ahead import ReadAhead
from lsmkv._api.transaction import Writes
from lsmkv._engine.read.value_file import ValueFile
from lsmkv._model import Cell, ColumnBatch, Mutation, Query, Row
from lsmkv._shared.calls import Call
from lsmkv._shared.channel import Disconnected
from lsmkv._shared.encoding import decoder, encode
from lsmkv._shared.link import Conversation
from lsmkv._shared.owner import OpenTransaction, Session

_WHOLE: Final = 64 << 10  # a value up to this size is sent at once, and keeps no connection

decode_rows: Final = decoder(list[list[tuple[bytes, Row]]])
decode_cells: Final = decoder(list[list[list[Cell]]])
decode_columns: Final = decoder(list[list[ColumnBatch]])
decode_number: Final = decoder(int)
_decode_bytes: Final = decoder(bytes)
_decode_span: Final = decoder(tuple[int, int])
_decode_value: Final = decoder(bytes | int | None)
_decode_mutations: Final = decoder(list[Mutation] | None)
_decode_writes: Final = decoder(Writes)


# Scans


def _send_items(session: Session, items: Generator[Any, None, None], piece: int = 32) -> list[Raw]:
    with closing(items):
        ahead = ReadAhead(items, piece)
        while True:
            batch, size = [], 0
            for some in ahead.next_batch():
                batch.append(Raw(encode(some)))
                size += len(batch[-1])
                if size >= CHUNK_BYTES:
                    break
            if ahead.exhausted:
                return batch
            session.ask(batch)


@Call
def SCAN(table: Table, session: Session, query: Query) -> Any:
    return _send_items(session, table._scan(query))


@Call
def SCAN_KEYS(table: Table, session: Session, query: Query) -> Any:
    return _send_items(session, _keys_only(table._scan_keys(query)))


@Call
def SCAN_CELLS(table: Table, session: Session, query: Query) -> Any:
    return _send_items(session, table._scan_cells(query))


@Call
def SCAN_COLUMNS(table: Table, session: Session, query: Query, columns: list[bytes]) -> Any:
    return _send_items(session, table._scan_columns(query, columns), piece=1)


def _keys_only(rows: Generator[Any, None, None]) -> Generator[tuple[bytes, Row], None, None]:
    with closing(rows):
        for row, _ in rows:
            yield row, {}


def receive_items(
    conversation: Conversation, decode: Callable[..., Any]
) -> Generator[Any, None, None]:
    link = conversation.link
    with closing(conversation):
        while True:
            for item in chain.from_iterable(conversation.answer(decode)):
                if link.closed:
                    link.require_open()
                yield item
            if not conversation.unfinished:
                return
            conversation.go_on()


# Values as files


@Call
def OPEN_VALUE(table: Table, session: Session, row: bytes, column: bytes) -> Any:
    if (file := table._open_value(row, column)) is None:
        return None
    with file:
        answer: int | bytes = (length := file.seek(0, os.SEEK_END))
        if length <= _WHOLE:
            file.seek(0)
            return file.read()
        while True:
            offset, size = _decode_span(session.ask(answer))
            file.seek(offset)
            answer = file.read(size)


def receive_value(conversation: Conversation) -> BinaryIO | None:
    if (value := conversation.answer(_decode_value)) is None:
        return None
    if isinstance(value, bytes):
        return io.BufferedReader(io.BytesIO(value))
    return cast(BinaryIO, _RemoteValue(conversation, value))


class _RemoteValue(ValueFile):
    def __init__(self, conversation: Conversation, size: int) -> None:
        def fetch(start: int, stop: int) -> tuple[int, bytes]:
            conversation.go_on((start, max(stop - start, io.DEFAULT_BUFFER_SIZE)))
            return start, conversation.answer(_decode_bytes)

        super().__init__(size, fetch, conversation.link.require_open)
        self._conversation = conversation

    def close(self) -> None:
        self._conversation.close()
        super().close()


# Bulk loads


def _bulk_load(table: Table, session: Session) -> None:
    def mutations() -> Iterator[Mutation]:
        while (chunk := _decode_mutations(session.ask(None))) is not None:
            yield from chunk

    table._bulk_load(mutations())


BULK_LOAD: Final = Call(_bulk_load, writes=True)


def send_mutations(conversation: Conversation, mutations: Iterable[Mutation]) -> None:
    """Send a bulk load's mutations to the owner.

    If `mutations` raises, the owner never hears that they have ended, and so stores none.
    """
    with closing(conversation):
        for chunk in in_chunks(mutations):
            conversation.go_on(chunk)
        conversation.go_on(None)


# Transactions


@Call
def TRANSACTION(
    database: Database, session: Session, names: list[str], write: bool, patience: float, sync: bool
) -> None:
    """Gives the transaction's number, and waits for its writes or its release.

    One that may write keeps all other writers out, so it is abandoned if the handle falls silent.
    """
    # It is random, so that no later owner gives out the same number.
    number = int.from_bytes(os.urandom(7)) + 1

    def require_use() -> None:
        if write and time.monotonic() > opened.used + patience:
            raise Disconnected

    with database._transaction(names, write=write) as transaction:
        session.owner.transactions[number] = opened = OpenTransaction(transaction.tables)
        before, session.stream.stalled = session.stream.stalled, require_use
        try:
            writes = _decode_writes(session.ask(number))
        finally:
            session.stream.stalled = before
            del session.owner.transactions[number]
        transaction.commit(writes)
    if sync:
        database.sync()
