"""A handle's way to the owner, whichever process that is at the moment."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from threading import get_ident
from typing import Any, Final, NoReturn
from weakref import WeakSet

from lsmkv._engine import Settings
from lsmkv._engine.system.fs import register_at_fork
from lsmkv._engine.system.locks import ReentryError
from lsmkv._errors import (
    ClosedError,
    ReadOnlyError,
    StorageError,
    UnsupportedError,
)
from lsmkv._shared import channel as frames
from lsmkv._shared.calls import Call, Subject
from lsmkv._shared.channel import Channel, Disconnected
from lsmkv._shared.encoding import Greeting, decode_error, decoder, encode, version
from lsmkv._shared.owner import ADDRESS, Owner, elect, refuse_reentry

_MOST_IDLE: Final = 64  # connections; each has a thread in the owner
_decode_greeting: Final = decoder(Greeting)

_links: "WeakSet[Link]" = WeakSet()
# Threads, with their folders. A call from a signal handler on one of them would wait for itself.
_taking_over: set[tuple[int, str]] = set()


class Link:
    """Takes a handle's calls to the owner, and makes the handle the owner if there is none.

    It takes no lock, so it is safe in a finalizer and after a fork. A connection belongs to whoever
    took it from the idle list. If two threads find no owner, they compete for the folder as two
    processes would.
    """

    def __init__(self, folder: str, settings: Settings, timeout: float) -> None:
        self.folder = folder
        self.settings = settings
        self.timeout = timeout
        self.fsync = settings.durability == "fsync_wal"
        # Whether, as the owner, a write needs nothing before or after the engine's own call.
        self.writes_directly = not (self.fsync or settings.read_only)
        self.owner: Owner | None = None  # set while this handle is the owner
        self.closed = False
        self.may_create = False
        self.conversations: WeakSet[Conversation] = WeakSet()
        self._idle: list[Channel] = []
        _links.add(self)

    def call(self, call: Call, subject: Subject, /, *arguments: object, **keywords: object) -> Any:
        """Have the owner run a call, and return its result.

        A call that takes turns returns a `Conversation`. If this handle is the owner it returns
        None instead, and the caller goes to the engine itself.
        """
        request = call.request(subject, call.writes and self.fsync, *arguments, **keywords)
        if call.writes and self.settings.read_only:
            self.require_writable()
        if call.writes and self.owner is None:
            refuse_reentry(self.folder)
        while (channel := self._take()) is not None:
            try:
                kind, body = self._exchange(channel, encode(request), call.writes)
            except BaseException:
                channel.close()
                raise
            if kind == frames.GOODBYE:
                channel.close()
            elif call.takes_turns:
                return Conversation(self, channel, kind, body)
            else:
                self.give_back(channel)
                if kind == frames.FAILED:
                    raise decode_error(body)
                return call.decode_result(body)
        return None if call.takes_turns else self.own().execute(request)

    def _exchange(self, channel: Channel, request: bytes, writes: bool) -> tuple[int, Any]:
        """Send a request, and return the kind and the body of the answer.

        A lost connection is reported as GOODBYE if it is safe to send the request again.
        """
        sent = False
        try:
            channel.send(frames.REQUEST, request)
            sent = True
            return channel.receive()
        except Disconnected:
            if sent and writes:
                raise StorageError(
                    f"the process that owned {self.folder} ended during this write, which may or "
                    "may not have been applied; the next call will go to a new owner"
                ) from None
            return frames.GOODBYE, b""

    def own(self) -> Owner:
        """This handle's `Owner`, for a caller that has just found that there is one."""
        if (owner := self.owner) is None:
            raise self._closed_error()
        return owner

    def require_open(self) -> None:
        if self.closed:
            raise self._closed_error()

    def require_writable(self) -> None:
        self.require_open()
        if self.settings.read_only:
            raise ReadOnlyError(f"{self.folder} is open with read_only=True")

    def _closed_error(self) -> ClosedError:
        return ClosedError(f"the database at {self.folder} is closed")

    # Connections

    def give_back(self, channel: Channel) -> None:
        if self.closed or len(self._idle) >= _MOST_IDLE:
            channel.close()
        else:
            self._idle.append(channel)

    def _take(self) -> Channel | None:
        """A connection to the owner, or None if that is this handle."""
        if self.owner is not None:
            return None
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return self._join_or_take_over()
        except PermissionError as error:
            raise StorageError(
                f"cannot share {self.folder}: {error.strerror}. Only those who may write the "
                "folder can; others may open it with read_only=True and without shared=True."
            ) from error
        except OSError as error:
            raise StorageError(f"cannot share {self.folder}: {error}") from error

    def _join_or_take_over(self) -> Channel | None:
        deadline = time.monotonic() + self.timeout
        pause, candidate = 0.001, (get_ident(), self.folder)
        if candidate in _taking_over:
            raise ReentryError
        while self.owner is None:
            self.require_open()
            if (channel := self._connect(self.timeout)) is not None:
                return channel
            # One log serves every handle. So it is written at once, and then synced for the handles
            # that ask for that.
            settings = self.settings._replace(read_only=False, durability="sync_wal")
            try:
                _taking_over.add(candidate)
                if (owner := elect(self.folder, settings, self.may_create)) is not None:
                    self.owner = owner
            finally:
                _taking_over.discard(candidate)
            if owner is not None:
                if self.closed:
                    self.close()
            elif time.monotonic() > deadline:
                self._give_up()
            else:
                time.sleep(pause)
                pause = min(2 * pause, 0.02)
        return None

    def _connect(self, patience: float) -> Channel | None:
        """Connect to the owner, or return None if nobody listens.

        Raises if the owner does not greet within `patience` seconds.
        """
        deadline = time.monotonic() + patience

        def wait_for_greeting() -> None:
            if time.monotonic() + self.timeout / 4 > deadline:
                self._give_up()

        try:
            address = os.path.join(self.folder, ADDRESS)
            channel = Channel(frames.connect(address, self.timeout / 2, wait_for_greeting))
            greeting = _decode_greeting(channel.receive()[1])
        except (
            FileNotFoundError,
            NotADirectoryError,
            ConnectionError,
            BlockingIOError,
            Disconnected,
        ):
            return None
        if greeting.version != version():
            raise UnsupportedError(
                f"{self.folder} is shared by lsmkv {greeting.version} in process {greeting.pid}, "
                f"and this is lsmkv {version()}; stop the processes of one version "
                "before starting those of another"
            )
        channel.stream.stalled = self._watchdog()
        return channel

    def _watchdog(self) -> Callable[[], None]:
        """Return a function that raises if the owner no longer greets a new connection.

        It is called while an answer is awaited, so a call to a live owner may take any time.
        """
        refused = False

        def require_life() -> None:
            nonlocal refused
            channel = self._connect(self.timeout / 2)
            # One refusal may come from an owner that is closing, so it takes two in a row.
            if channel is None and refused:
                self._give_up()
            refused = channel is None

        return require_life

    def _give_up(self) -> NoReturn:
        raise StorageError(
            f"the process that owns {self.folder} has not answered for {self.timeout:g} seconds. "
            "It is alive, so no other may take over: let it go on, or end it. "
            "A write that was sent may yet be applied."
        )

    def close(self) -> None:
        self.closed = True
        owner, self.owner = self.owner, None
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
        for conversation in list(self.conversations):
            conversation.interrupt()
        if owner is not None:
            owner.close()

    def start_afresh(self) -> None:
        """Reset the link in a forked child, which is never the owner and has no connections."""
        self.owner, self._idle = None, []


class Conversation:
    """A call that takes several turns. It keeps its connection until it ends or is dropped."""

    _channel: Channel | None = None

    def __init__(self, link: Link, channel: Channel, kind: int, body: bytes | bytearray) -> None:
        self.link = link
        self._accept(channel, kind, body)
        if self.unfinished:
            link.conversations.add(self)

    @property
    def unfinished(self) -> bool:
        return self._channel is not None

    def _accept(self, channel: Channel, kind: int, body: bytes | bytearray) -> None:
        if kind == frames.MORE:
            self._channel = channel
        else:
            self.link.give_back(channel)
        if kind == frames.FAILED:
            raise decode_error(body)
        self._answer = body

    def answer(self, decode: Callable[[bytes | bytearray], Any]) -> Any:
        """Decode the owner's last answer. It can be taken only once."""
        body, self._answer = self._answer, b""
        return decode(body)

    def go_on(self, message: object = None) -> None:
        self.link.require_open()
        channel, self._channel = self._channel, None
        if channel is not None:
            with suppress(Disconnected):
                channel.send(frames.CONTINUE, encode(message))
                kind, body = channel.receive()
                if kind != frames.GOODBYE:
                    return self._accept(channel, kind, body)
            channel.close()
        raise StorageError(
            f"the connection to the process that owned {self.link.folder} has ended, and with it "
            "the scan, value or statement that was open; begin it again. If it was committing a "
            "write, that may or may not have been applied."
        )

    def interrupt(self) -> None:
        if (channel := self._channel) is not None:
            channel.stream.interrupt(writes=True)

    def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            with suppress(Disconnected):
                channel.send(frames.RELEASE)
                self.link.give_back(channel)

    __del__ = close


def _start_afresh() -> None:
    _taking_over.clear()
    for link in list(_links):
        link.start_afresh()


register_at_fork(after_in_child=_start_afresh)
