"""Holds a file's rows between two passes over them, since standard input can be read only once."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, Final, Generic, Self, TypeVar

from msgspec import msgpack

T = TypeVar("T")

_MEMORY: Final = 16 << 20  # bytes, past which the rows go to a temporary file


class Spool(Generic[T]):
    """Lists of items of one type, which come back in the order in which they were added."""

    def __init__(self, kind: Any) -> None:
        self._file = SpooledTemporaryFile(_MEMORY)  # noqa: SIM115 (closed by __exit__)
        self._decode = msgpack.Decoder(list[kind]).decode

    def add(self, items: list[T]) -> None:
        encoded = msgpack.encode(items)
        self._file.write(len(encoded).to_bytes(8))
        self._file.write(encoded)

    def __iter__(self) -> Iterator[list[T]]:
        self._file.seek(0)
        while size := self._file.read(8):
            yield self._decode(self._file.read(int.from_bytes(size)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
