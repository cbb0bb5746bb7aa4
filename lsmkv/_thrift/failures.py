"""HBase's Java exceptions, which decide what a Thrift client sees.

An IOException reaches the client as IOError or TIOError, and clients tell its causes apart by the
class name in its message. An IllegalArgumentException is declared by few methods; from the others
it arrives as Thrift's own "internal error".
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from lsmkv import _errors as errors

ILLEGAL_ARGUMENTS: Final = (ValueError, TypeError, errors.LimitError, errors.FilterSyntaxError)

_JAVA_CLASSES: Final[dict[type, str]] = {
    errors.NoSuchTableError: "TableNotFoundException",
    errors.TableExistsError: "TableExistsException",
    errors.NoSuchFamilyError: "regionserver.NoSuchColumnFamilyException",
}


class HBaseIOError(Exception):
    """An IOException, by the name of its class within `org.apache.hadoop.hbase`."""

    def __init__(self, message: object, java_class: str = "DoNotRetryIOException") -> None:
        super().__init__(f"org.apache.hadoop.hbase.{java_class}: {message}")


class UnknownScannerError(Exception):
    """The scanner was closed, has expired, or never existed."""


class UndeclaredError(Exception):
    """An illegal argument where HBase does not catch one, though the method declares it."""


@contextmanager
def illegal_as(kind: type[HBaseIOError | UndeclaredError]) -> Iterator[None]:
    """Raise `kind` in place of an illegal argument's error.

    What HBase makes of an illegal argument depends on which of its parts finds it.
    """
    try:
        yield
    except ILLEGAL_ARGUMENTS as error:
        raise kind(error) from None


def as_io_error(error: errors.Error) -> HBaseIOError:
    return HBaseIOError(error, _JAVA_CLASSES.get(type(error), "DoNotRetryIOException"))
