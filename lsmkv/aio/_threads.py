"""Takes calls and iterators off the event loop, and turns plain methods into their twins."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial, wraps
from itertools import chain
from typing import Any, Concatenate, Final, Generic, ParamSpec, Protocol, TypeAlias, TypeVar

from lsmkv._api.read_ahead import ReadAhead
from lsmkv._errors import awaited_at

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")
Plain = TypeVar("Plain")

Call: TypeAlias = Coroutine[Any, Any, T]

_THREADS: Final = 64  # enough that writes which wait for a stall leave some for reads


class _Closable(Protocol):
    def close(self) -> object: ...


C = TypeVar("C", bound=_Closable)


@cache
def _pool() -> ThreadPoolExecutor:
    """Not the loop's own, whose few threads also serve the application's name look-ups."""
    return ThreadPoolExecutor(_THREADS, thread_name_prefix="lsmkv-aio")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _submit(work: Callable[[], T]) -> Future[T]:
    context, frame = copy_context(), sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    context.run(awaited_at.set, (frame.f_code.co_filename, frame.f_lineno, frame.f_globals))
    try:
        return _pool().submit(context.run, work)
    except RuntimeError as error:
        if "cannot schedule" not in str(error):
            raise
    # Pools take no work once the main thread has ended, but exit hooks and other threads go on.
    done: Future[T] = Future()
    try:
        done.set_result(context.run(work))
    except Exception as error:
        done.set_exception(error)
    return done


async def run(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_submit(work))


async def run_to_the_end(work: Callable[[], T]) -> T:
    """For a clean-up, which must happen even if its caller is cancelled before it begins."""
    return await asyncio.shield(asyncio.wrap_future(_submit(work)))


async def acquire(work: Callable[[], C]) -> C:
    """Run what opens something, and close that if the caller is cancelled meanwhile."""

    def discard(future: Future[C]) -> None:
        if not future.cancelled() and future.exception() is None:
            _submit(future.result().close)

    future = _submit(work)
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        future.add_done_callback(discard)
        raise


async def iterate(start: Callable[[], Iterator[T]]) -> AsyncGenerator[T, None]:
    """The items of `start()`, which a thread reads a batch at a time."""
    reader = _Reader(start)
    try:
        while not reader.finished:
            for item in await run(reader.next_batch):
                yield item
    finally:
        if not reader.finished:
            _submit(reader.close)


class _Reader(Generic[T]):
    def __init__(self, start: Callable[[], Iterator[T]]) -> None:
        self.finished = False
        self._start = start
        self._items: Iterator[T] = iter(())
        self._ahead: ReadAhead[T] | None = None
        self._lock = threading.Lock()  # a cancelled read may still be running at the close

    def next_batch(self) -> list[T]:
        with self._lock:
            if self.finished:
                return []
            if self._ahead is None:
                self._items = self._start()
                self._ahead = ReadAhead(self._items)
            batch = list(chain.from_iterable(self._ahead.next_batch()))
            self.finished = self._ahead.exhausted
            return batch

    def close(self) -> None:
        with self._lock:
            self.finished = True
            if close := getattr(self._items, "close", None):
                close()


class Twin(Generic[Plain]):
    """`plain` is the ordinary object that it stands for, for use on other threads."""

    def __init__(self, plain: Plain) -> None:
        self.plain = plain

    def __repr__(self) -> str:
        return repr(self.plain).replace("<lsmkv.", "<lsmkv.aio.", 1)

    def _bind(self, method: Callable[..., T], /, *args: Any, **keywords: Any) -> Callable[[], T]:
        """By name, since each backend has methods of its own."""
        return partial(getattr(self.plain, method.__name__), *args, **keywords)


def awaitable(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], Call[T]]:
    return returning(lambda result: result, method)


def returning(
    wrap: Callable[[T], U], method: Callable[Concatenate[Any, P], T]
) -> Callable[Concatenate[Any, P], Call[U]]:
    """The twin of a method whose result needs a twin too."""

    @wraps(method, updated=())
    async def twin(self: Twin[Any], /, *args: P.args, **keywords: P.kwargs) -> U:
        return wrap(await run(self._bind(method, *args, **keywords)))

    return twin


def iterating(
    method: Callable[Concatenate[Any, P], Iterator[T]],
) -> Callable[Concatenate[Any, P], AsyncGenerator[T, None]]:
    @wraps(method, updated=())
    def twin(self: Twin[Any], /, *args: P.args, **keywords: P.kwargs) -> AsyncGenerator[T, None]:
        return iterate(self._bind(method, *args, **keywords))

    return twin


def immediate(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], T]:
    """For a method that never waits."""

    @wraps(method, updated=())
    def twin(self: Twin[Any], /, *args: P.args, **keywords: P.kwargs) -> T:
        return self._bind(method, *args, **keywords)()

    return twin


def opening(wrap: Callable[[C], U], function: Callable[P, C]) -> Callable[P, Call[U]]:
    @wraps(function)
    async def twin(*args: P.args, **keywords: P.kwargs) -> U:
        return wrap(await acquire(partial(function, *args, **keywords)))

    return twin
