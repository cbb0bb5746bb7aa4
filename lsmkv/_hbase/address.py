"""What an `hbase://` URL says: where the Thrift 2 server is, and how to talk to it."""

import math
import re
from pathlib import Path
from typing import Any, Final, Self
from urllib.parse import parse_qsl, quote, urlsplit

from msgspec import Struct

from lsmkv._errors import LimitError
from lsmkv._model import MAX_ROW
from lsmkv._schema import suggest
from lsmkv._thrift.limits import MAX_CELL_SIZE, MAX_INT

SCHEME: Final = "hbase://"
INDEX_MARK: Final = ".lsmkv-index."  # in the name of a table that holds an index

# The least that HBase accepts for a table's sizes.
MIN_TABLE_OPTIONS: Final = {"max_filesize": 2 << 20, "memstore_flushsize": 1 << 20}

_HTTP: Final = ("http", "https")
_CHOICES: Final = {"transport": ("buffered", "framed", *_HTTP), "protocol": ("binary", "compact")}
_RANGES: Final = {
    "timeout": (0.001, 86_400),
    "pool_size": (1, 1024),
    "retries": (0, 100),
    "max_cell_size": (0, MAX_INT),
}
_NAMES: Final = (*_CHOICES, *_RANGES, "header", "ca_file")
_HEADER: Final = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([\t -~]*)", re.ASCII)


class Address(Struct, frozen=True):
    """`hbase://host:port/path?option=value&...`. The defaults are those of HBase's own servers.

    A header's value may be a password, so no message shows one, nor any URL that may hold one.
    """

    host: str
    port: int = 9090
    transport: str = "buffered"
    protocol: str = "binary"
    timeout: float = 60.0
    pool_size: int = 8
    retries: int = 3
    # HBase's Thrift server refuses a larger cell without saying why, so the client checks first.
    max_cell_size: int = MAX_CELL_SIZE
    # These three are for Thrift over HTTP.
    path: str = "/"
    headers: tuple[tuple[str, str], ...] = ()
    ca_file: str | None = None

    @classmethod
    def parse(cls, url: str) -> Self:
        form = "write it as hbase://host:port, with any options as ?name=value&name=value"
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise ValueError(f"bad HBase URL (check its host and port); {form}") from None
        if "@" in parts.netloc:
            raise ValueError(f"an HBase URL takes no user name or password; {form}")
        if parts.fragment:
            raise ValueError(f"an HBase URL has no '#' (in an option, use %23); {form}")
        options = _options(parse_qsl(parts.query, keep_blank_values=True))
        is_http = options.get("transport") in _HTTP
        if not parts.hostname or (parts.path.strip("/") and not is_http):
            raise ValueError(f"cannot open {re.split('[?&]', url)[0]!r}; {form}")
        if "headers" in options and not is_http:
            raise ValueError("URL option header needs transport=http or transport=https")
        if "ca_file" in options and options.get("transport") != "https":
            raise ValueError("URL option ca_file needs transport=https")
        if port is not None:
            options["port"] = port
        return cls(parts.hostname, path=quote(parts.path or "/", "/%:@+,;=&$"), **options)

    @property
    def is_http(self) -> bool:
        return self.transport in _HTTP

    def __repr__(self) -> str:
        return f"<Address {self}>"

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{SCHEME}{host}:{self.port}{self.path.rstrip('/')}"

    def holds(self, size: int) -> bool:
        """Whether the cluster takes a cell of this `cell_size`."""
        return not 0 < self.max_cell_size < size


def server_url(host: str, port: int, max_cell_size: int) -> str:
    """What a client opens to reach a server, and to refuse the same cells as it does."""
    option = "" if max_cell_size == MAX_CELL_SIZE else f"?max_cell_size={max_cell_size}"
    return f"{Address(host, port)}{option}"


def longest_row(table: str) -> int:
    """The longest row key that HBase can take in this table.

    HBase finds a row's region under the key `table,row,99999999999999`, which must itself fit the
    limit on keys.
    """
    return MAX_ROW - len(table.encode()) - 16


def require_locatable(table: str, row: bytes) -> None:
    """Refuse a row key that is over `longest_row`, even in a read.

    HBase would look for the row's region until the call timed out.
    """
    if len(row) > longest_row(table):
        raise LimitError(
            f"a row key of {len(row):,} bytes is over HBase's limit of {longest_row(table):,} "
            f"for table {table!r}"
        )


def _options(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, text in pairs:
        if name == "header":
            options["headers"] = (*options.get("headers", ()), *_headers(text))
        elif name not in _NAMES and "headers" in options:  # it may be the rest of a password
            raise ValueError(
                f"an unknown URL option follows a header (in a value, write '&' as %26); "
                f"the options are {', '.join(_NAMES)}"
            )
        else:
            options[name] = _option(name, text)
    return options


def _headers(text: str) -> list[tuple[str, str]]:
    """Parse headers as curl takes them: `Name: value`, or `@FILE` for a file of such lines."""
    lines = [text]
    if text.startswith("@"):
        try:
            content = Path(text[1:]).read_text("utf-8-sig", "replace")
        except OSError as error:
            raise ValueError(f"cannot read the headers in {text[1:]!r}: {error.strerror}") from None
        lines = [line for line in content.splitlines() if line.strip()]
    headers = []
    for line in lines:
        if not (found := _HEADER.fullmatch(line.strip())):
            raise ValueError("a header must be `Name: value`, in printable ASCII on one line")
        headers.append((found[1], found[2]))
    return headers


def _option(name: str, text: str) -> Any:
    if name == "ca_file":
        return str(Path(text).absolute())  # connections are made later, perhaps in another folder
    if name in _CHOICES:
        if text.lower() not in _CHOICES[name]:
            raise ValueError(f"unknown {name} {text!r}; {suggest(text, _CHOICES[name])}")
        return text.lower()
    if name not in _RANGES:
        raise ValueError(f"unknown URL option {name!r}; {suggest(name, _NAMES)}")
    low, high = _RANGES[name]
    try:
        number = float(text) if name == "timeout" else int(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        kind = "seconds" if name == "timeout" else "a whole number"
        raise ValueError(f"URL option {name} must be {kind} from {low} to {high}, not {text!r}")
    return number
