"""Arguments, results and errors as MessagePack.

Decoding builds only plain data, filters and the errors listed here, so whatever is received, no
code of the sender's runs.
"""

import operator
import sys
from collections.abc import Iterable
from typing import Any, Final

from msgspec import Struct, msgpack

from lsmkv import _errors
from lsmkv._errors import UnsupportedError
from lsmkv._model import Query
from lsmkv._schema import is_integer
from lsmkv.filters._base import Frozen

_PROTOCOL: Final = 1
_FILTER: Final = 1  # a MessagePack extension type

_ERRORS: Final[dict[str, type[Exception]]] = {
    kind.__name__: kind
    for kind in (
        *(
            each
            for each in vars(_errors).values()
            if isinstance(each, type) and issubclass(each, _errors.Error)
        ),
        TypeError,
        ValueError,
        KeyError,
        MemoryError,
        OSError,
    )
}


class Greeting(Struct):
    version: str
    pid: int


class ReceivedQuery(Query, gc=False):
    """`Query`, without the two types that msgspec cannot check."""

    filter: Any = None
    index: Any = None


def version() -> str:
    """Two processes can share a folder only if they agree on this."""
    return f"{sys.modules['lsmkv'].__version__} (protocol {_PROTOCOL})"


def _encode_other(value: Any) -> object:
    if isinstance(value, Frozen):
        return msgpack.Ext(_FILTER, encode((type(value).__name__, value._arguments)))
    if is_integer(value):
        return operator.index(value)
    if isinstance(value, str | bytes):  # a subclass, such as NumPy's
        return str(value) if isinstance(value, str) else bytes(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a {type(value).__name__} is not an argument that this call takes")


def _decode_filter(code: int, data: memoryview) -> Frozen:
    name, arguments = _decode_any(data)
    kinds: list[type[Frozen]] = [Frozen]
    for kind in kinds:
        if code == _FILTER and kind.__name__ == name:
            return kind(*arguments)
        kinds += kind.__subclasses__()
    raise UnsupportedError(f"the process that owns the folder knows no filter {name}")


def decoder(kind: Any) -> Any:
    """A function that decodes a message of this type."""
    return msgpack.Decoder(kind, ext_hook=_decode_filter).decode


encode: Final = msgpack.Encoder(enc_hook=_encode_other).encode
_decode_any: Final = decoder(Any)


def encode_error(error: Exception) -> bytes:
    """Encode an error as the nearest of its classes that a caller could expect."""
    known = (kind.__name__ for kind in type(error).__mro__ if kind in _ERRORS.values())
    name = next(known, "")
    text = str(error) if name else f"the process that owns the folder failed: {error!r}"
    return encode((name, text.encode(errors="backslashreplace").decode()))


def decode_error(body: bytes | bytearray) -> Exception:
    name, text = _decode_any(body)
    return _ERRORS.get(name, RuntimeError)(text)
