"""What an `hbase://` URL says: where the Thrift 2 server is, and how to talk to it."""

import math
from typing import Any, Final, Self
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct

from lsmkv._errors import LimitError
from lsmkv._model import MAX_ROW
from lsmkv._schema import suggest
from lsmkv._thrift.limits import MAX_CELL_SIZE, MAX_INT

SCHEME: Final = "hbase://"
INDEX_MARK: Final = ".lsmkv-index."  # in the name of a table that holds an index

# The least that HBase accepts for a table's sizes.
MIN_TABLE_OPTIONS: Final = {"max_filesize": 2 << 20, "memstore_flushsize": 1 << 20}

_CHOICES: Final = {"transport": ("buffered", "framed"), "protocol": ("binary", "compact")}
_RANGES: Final = {
    "timeout": (0.001, 86_400),
    "pool_size": (1, 1024),
    "retries": (0, 100),
    "max_cell_size": (0, MAX_INT),
}


class Address(Struct, frozen=True):
    """`hbase://host:port?option=value&...`. The defaults are those of HBase's own servers."""

    host: str
    port: int = 9090
    transport: str = "buffered"
    protocol: str = "binary"
    timeout: float = 60.0
    pool_size: int = 8
    retries: int = 3
    # HBase's Thrift server refuses a larger cell without saying why, so the client checks first.
    max_cell_size: int = MAX_CELL_SIZE

    @classmethod
    def parse(cls, url: str) -> Self:
        form = "write it as hbase://host:port, with any options as ?name=value&name=value"
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError as error:
            raise ValueError(f"bad HBase URL ({error}); {form}") from None
        if "@" in parts.netloc:
            raise ValueError(f"an HBase URL takes no user name or password; {form}")
        if not parts.hostname or parts.path.strip("/") or parts.fragment:
            raise ValueError(f"cannot open {url!r}; {form}")
        options = {k: _option(k, v) for k, v in parse_qsl(parts.query, keep_blank_values=True)}
        if port is not None:
            options["port"] = port
        return cls(parts.hostname, **options)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{SCHEME}{host}:{self.port}"

    def holds(self, size: int) -> bool:
        """Whether the cluster takes a cell of this `cell_size`."""
        return not 0 < self.max_cell_size < size


def server_url(host: str, port: int, max_cell_size: int) -> str:
    """What a client opens to reach a server, and to refuse the same cells as it does."""
    option = "" if max_cell_size == MAX_CELL_SIZE else f"?max_cell_size={max_cell_size}"
    return f"{Address(host, port)}{option}"


def longest_row(table: str) -> int:
    """HBase finds a row's region under the key `table,row,99999999999999`, which must fit too."""
    return MAX_ROW - len(table.encode()) - 16


def require_locatable(table: str, row: bytes) -> None:
    """Asked for a longer key, even to read, HBase looks for its region until the call times out."""
    if len(row) > longest_row(table):
        raise LimitError(
            f"a row key of {len(row):,} bytes is over HBase's limit of {longest_row(table):,} "
            f"for table {table!r}"
        )


def _option(name: str, text: str) -> Any:
    if name in _CHOICES:
        if text.lower() not in _CHOICES[name]:
            raise ValueError(f"unknown {name} {text!r}; {suggest(text, _CHOICES[name])}")
        return text.lower()
    if name not in _RANGES:
        raise ValueError(f"unknown URL option {name!r}; {suggest(name, [*_CHOICES, *_RANGES])}")
    low, high = _RANGES[name]
    try:
        number = float(text) if name == "timeout" else int(text)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        kind = "seconds" if name == "timeout" else "a whole number"
        raise ValueError(f"URL option {name} must be {kind} from {low} to {high}, not {text!r}")
    return number
