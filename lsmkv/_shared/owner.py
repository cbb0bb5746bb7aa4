"""The process that runs a shared folder's engine, with a thread for each connection to it.

The owner is whoever holds the lock on the file OWNER. The system releases that when the process
dies, and not while it is merely stopped, so there are never two. The engine's own lock would not
tell an owner that is about to answer from a plain writer that never will.
"""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Final

from msgspec.structs import astuple

from lsmkv._api import Table
from lsmkv._engine import Settings, open_folder
from lsmkv._engine.database import FolderDatabase
from lsmkv._engine.recovery.recovery import holds_database
from lsmkv._engine.system.events import delivered_elsewhere
from lsmkv._engine.system.folder import Folder
from lsmkv._engine.system.fs import File, FileSystem, register_at_fork
from lsmkv._errors import ClosedError, LockedError, NotADatabaseError, StorageError
from lsmkv._shared import channel as frames
from lsmkv._shared.calls import Request, Subject, call_of, request_decoder
from lsmkv._shared.channel import Channel, Disconnected, Listener, Stream
from lsmkv._shared.encoding import Greeting, encode, encode_error, version

OWNER: Final = "OWNER"
ADDRESS: Final = "OWNER.address"

_TICK: Final = 0.5  # seconds between a session's looks at a silent handle
# A dying owner's two locks do not end at the same instant, so its successor waits this many seconds
# for the engine's.
_LOCK_GRACE: Final = 1.0
_CLOSING_GRACE: Final = 2.0  # seconds that running calls get when the owner closes

_owners: set["Owner"] = set()


def was_shared(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, OWNER))


def refuse_reentry(folder: str) -> None:
    """Refuse to send a write to an owner in this process that would wait for this thread."""
    for owner in list(_owners):
        if owner.serving and owner._folder == folder:
            owner.database.engine.locks.refuse_reentry()


@delivered_elsewhere()
def elect(path: str, settings: Settings, may_create: bool) -> "Owner | None":
    """Become the owner, unless there is one."""
    folder = Folder(FileSystem(), path)
    if not (exists := holds_database(folder)):
        if not may_create:
            raise NotADatabaseError(f"there is no lsmkv database at {path}")
        folder.make()
    lock = folder.fs.create(folder.path_of(OWNER), truncate=False)
    if not lock.try_lock(exclusive=True):
        return None
    try:
        if not exists:  # before the address is made, since a new database needs an empty folder
            _open_engine(path, settings).close()
        return Owner(path, settings, lock)
    except BaseException:
        lock.unlock()
        raise


class OpenTransaction:
    """The tables of another process's transaction, and when that process last used them."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.tables = tables
        self.used = time.monotonic()


class Owner:
    database: FolderDatabase

    def __init__(self, folder: str, settings: Settings, lock: File) -> None:
        self.transactions: dict[int, OpenTransaction] = {}
        self.settled = threading.Event()  # set once the engine has opened, or never will
        self.serving = False
        self._folder = folder
        self._lock: File | None = lock
        self._tables: dict[str, Table] = {}
        self._sessions: dict[Session, threading.Thread] = {}
        # It listens during the replay of the log, so that the others know that it is alive.
        self._listener = Listener(os.path.join(folder, ADDRESS))
        self._acceptor = threading.Thread(target=self._accept, name="lsmkv-accept", daemon=True)
        self._acceptor.start()
        _owners.add(self)
        try:
            self.database = database = _open_engine(folder, settings)
            database.close_at_exit = self.close
            self.serving = True
        except BaseException:
            self.close()
            raise
        self.settled.set()

    def table(self, name: str) -> Table:
        tables = self._tables
        if (table := tables.get(name)) is None:
            table = tables[name] = self.database.table(name)
        return table

    def forget_tables(self) -> None:
        """Forget the tables' handles, since a name may now stand for another table.

        The dict is replaced, not cleared, so that a look-up under way fills the old one.
        """
        self._tables = {}

    def find(self, subject: Subject) -> Any:
        if not subject.transaction:
            name = subject.table
            return (self._tables.get(name) or self.table(name)) if name else self.database
        if (transaction := self.transactions.get(subject.transaction)) is None:
            raise StorageError(f"the snapshot of {self._folder} that this statement read has ended")
        return transaction.tables[subject.table]

    def execute(self, request: Request, session: "Session | None" = None) -> Any:
        call = call_of(type(request))
        subject, fsync, *arguments = astuple(request)
        if call.takes_turns:
            arguments.insert(0, session)
        try:
            result = call.run(self.find(subject), *arguments)
        finally:
            if call.changes_names:
                self.forget_tables()
        if fsync:
            self.database.sync()
        return result

    def _accept(self) -> None:
        while True:
            try:
                if (stream := self._listener.accept(_TICK, lambda: None)) is None:
                    return
                session = Session(self, stream)
                thread = threading.Thread(
                    target=self._serve, args=(session,), name="lsmkv-session", daemon=True
                )
                self._sessions[session] = thread
                thread.start()
            except (OSError, RuntimeError):  # out of descriptors or threads, which may pass
                time.sleep(0.01)

    @delivered_elsewhere()
    def _serve(self, session: "Session") -> None:
        try:
            session.run()
        finally:
            del self._sessions[session]

    def close(self) -> None:
        """Answer the calls that are running, close the engine, and only then make way."""
        if self.serving and self in _owners:
            self.database.scheduler.report()  # while a handler can still be answered
        try:
            _owners.remove(self)
        except KeyError:
            return
        self._close()

    @delivered_elsewhere()
    def _close(self) -> None:
        try:
            self._stop_serving()
        finally:
            try:
                if self.serving:
                    self.database.close()
            finally:
                self._resign()

    def _stop_serving(self) -> None:
        self._listener.interrupt()
        self._acceptor.join()
        self._listener.close()
        self.settled.set()
        sessions = self._sessions.copy()
        for session in sessions:
            session.stream.interrupt(writes=False)
        deadline = time.monotonic() + _CLOSING_GRACE
        for session, thread in sessions.items():
            if thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))
            session.stream.interrupt(writes=True)

    def _resign(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            with suppress(OSError):
                # If the folder has been replaced, the address in it belongs to another owner.
                if lock.is_at(os.path.join(self._folder, OWNER)):
                    os.unlink(os.path.join(self._folder, ADDRESS))
            lock.unlock()

    def disown(self) -> None:
        """Let go of the lock and the address in a forked child, which may outlive the parent."""
        self._lock = None
        self._listener.close()


def _open_engine(folder: str, settings: Settings) -> FolderDatabase:
    deadline = time.monotonic() + _LOCK_GRACE
    while True:
        try:
            return open_folder(folder, settings)
        except LockedError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.01)


class _Released(Exception):
    """The handle wants no more of a call that takes turns."""


class Session:
    """Carries out the requests of one connection, one at a time.

    Whatever a call holds, such as a scan's files or the write lock, is on this thread's stack, and
    so ends with the connection.
    """

    def __init__(self, owner: Owner, stream: Stream) -> None:
        self.owner = owner
        self.stream = stream
        self._channel = Channel(stream)
        self._transaction = 0  # the one that the current request reads through

    def run(self) -> None:
        channel = self._channel
        try:
            with suppress(Disconnected):
                channel.send(frames.GREETING, encode(Greeting(version(), os.getpid())))
                self.owner.settled.wait()
                decode = request_decoder()
                while self.owner.serving:
                    kind, body = channel.receive()
                    if kind != frames.REQUEST:
                        return
                    self._answer(decode, body)
            with suppress(Disconnected):
                channel.send(frames.GOODBYE)
        finally:
            channel.close()

    def _answer(
        self, decode: Callable[[bytes | bytearray], Request], body: bytes | bytearray
    ) -> None:
        try:
            request = decode(body)
            self._transaction = request.subject.transaction
            if self._transaction:
                self._note_use()
            kind, reply = frames.DONE, encode(self.owner.execute(request, self))
        except _Released:
            return
        except Disconnected:
            raise
        # The engine is closed but the caller's handle is not, so it must not get a ClosedError.
        except ClosedError:
            kind, reply = (
                frames.FAILED,
                encode_error(StorageError("the folder's owner closed it during the call")),
            )
        except Exception as error:
            kind, reply = frames.FAILED, encode_error(error)
        try:
            self._channel.send(kind, reply)
        except Disconnected:
            # A GOODBYE would promise that every request which was carried out has been answered.
            self._channel.close()
            raise

    def ask(self, answer: object) -> bytes | bytearray:
        """Give part of the answer, and return what the handle says next."""
        self._channel.send(frames.MORE, encode(answer))
        kind, body = self._channel.receive()
        if kind != frames.CONTINUE:
            raise _Released
        self._note_use()
        return body

    def _note_use(self) -> None:
        if transaction := self.owner.transactions.get(self._transaction):
            transaction.used = time.monotonic()


def _disown_all() -> None:
    while _owners:
        _owners.pop().disown()


register_at_fork(after_in_child=_disown_all)
