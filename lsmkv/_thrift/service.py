"""Answers one call: decodes it, runs the method of that name, and encodes the outcome."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

from thriftpy2.thrift import TApplicationException, TMessageType
from thriftpy2.transport import TMemoryBuffer

from lsmkv._errors import Error
from lsmkv._thrift.catalog import Catalog
from lsmkv._thrift.decoding import Decoder, MalformedError
from lsmkv._thrift.failures import (
    ILLEGAL_ARGUMENTS,
    HBaseIOError,
    UndeclaredError,
    UnknownScannerError,
    as_io_error,
)
from lsmkv._thrift.scanners import Scanners

log = logging.getLogger("lsmkv.server")


class Service(ABC):
    """One of HBase's interfaces. A subclass has a method for each in its Thrift definition."""

    version: ClassVar[int]
    definition: ClassVar[Any]

    def __init__(self, catalog: Catalog, scanners: Scanners, address: tuple[str, int]) -> None:
        self.catalog = catalog
        self.scanners = scanners
        self.address = address

    def answer(self, decoder: Decoder, send: Callable[[bytes], None]) -> None:
        """Reply to a call. After a MalformedError the connection is of no more use."""
        method, sequence = decoder.header()
        known = method in self.definition.thrift_services
        try:
            call = decoder.struct(getattr(self.definition, f"{method}_args") if known else None)
        except MalformedError as error:
            outcome = TApplicationException(TApplicationException.PROTOCOL_ERROR, str(error))
            with suppress(OSError):
                send(_encode(decoder, method, sequence, outcome))
            raise
        if not known:
            outcome = TApplicationException(
                TApplicationException.UNKNOWN_METHOD,
                f"Invalid method name: {method[:80]!r}; this port speaks Thrift {self.version}",
            )
        elif decoder.missing:
            outcome = TApplicationException(
                TApplicationException.PROTOCOL_ERROR,
                f"Required field {decoder.missing} was not present; "
                f"this port speaks Thrift {self.version}",
            )
        else:
            outcome = self._run(method, call)
        send(_encode(decoder, method, sequence, outcome))

    def _run(self, method: str, call: Any) -> Any:
        result = getattr(self.definition, f"{method}_result")()
        arguments = [getattr(call, field[1]) for field in call.thrift_spec.values()]
        try:
            result.success = getattr(self, method)(*arguments)
        except Exception as error:
            refusal = self._refusal(error)
            for field in result.thrift_spec.values():
                if field[2] is type(refusal):
                    setattr(result, field[1], refusal)
                    return result
            if not isinstance(error, (*ILLEGAL_ARGUMENTS, UndeclaredError)):
                log.exception("%s failed", method)
            return TApplicationException(
                TApplicationException.INTERNAL_ERROR, f"Internal error processing {method}: {error}"
            )
        return result

    def _refusal(self, error: Exception) -> Exception:
        """The interface's own exception for an error, if it has one."""
        if isinstance(error, (*ILLEGAL_ARGUMENTS, UnknownScannerError)):
            return self._illegal_argument(error)
        if isinstance(error, Error):
            error = as_io_error(error)
        return self._io_error(str(error)) if isinstance(error, HBaseIOError) else error

    @abstractmethod
    def _io_error(self, message: str) -> Exception: ...

    @abstractmethod
    def _illegal_argument(self, error: Exception) -> Exception: ...

    def getThriftServerType(self) -> int:
        return self.version

    def getClusterId(self) -> str:
        return self.catalog.cluster_id


def _encode(decoder: Decoder, method: str, sequence: int, outcome: Any) -> bytes:
    """A reply in the protocol and framing of its call."""
    failed = isinstance(outcome, TApplicationException)
    buffer: Any = TMemoryBuffer()  # type: ignore[no-untyped-call]
    protocol = decoder.protocol(buffer)
    protocol.write_message_begin(
        method, TMessageType.EXCEPTION if failed else TMessageType.REPLY, sequence
    )
    outcome.write(protocol)
    reply: bytes = buffer.getvalue()
    return len(reply).to_bytes(4) + reply if decoder.framed else reply
