"""One value in full: its versions, the ways to read it, and its bytes as a download."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from io import BytesIO
from pathlib import PurePosixPath
from typing import BinaryIO, Final
from urllib.parse import urlencode

from msgspec import Struct
from werkzeug.utils import secure_filename

from lsmkv._api import Table
from lsmkv._arguments import show
from lsmkv._inspector import decoding
from lsmkv._inspector.columns import Columns
from lsmkv._inspector.text import Json, spelled, typed
from lsmkv._model import Cell
from lsmkv.filters import KeyOnlyFilter

SIZES: Final = KeyOnlyFilter(len_as_value=True)

_MAX_VERSIONS: Final = 100
_MAX_TEXT: Final = 1 << 20  # bytes that are sent to be shown; a download has them all
_MAX_HEX: Final = 64 << 10
_MAX_URL: Final = 65_000  # Python's HTTP server reads no longer one


class Address(Struct):
    table: str
    row: str
    column: str
    timestamp: int | None = None  # the newest


def size_of(cell: Cell) -> int:
    """The value's size, for a cell that was read through `SIZES`."""
    return int.from_bytes(cell.value)


def url_of(table: Table, cell: Cell) -> str | None:
    """Base64 keeps the longest row key within a URL, where percent signs would not."""
    row, column = map(urlsafe_b64encode, (cell.row, cell.column))
    query = {"table": table.name, "row": row, "column": column, "timestamp": cell.timestamp}
    url = f"api/download?{urlencode(query)}"
    return url if len(url) < _MAX_URL else None


def described(table: Table, address: Address) -> Json:
    row, column = typed(address.row), typed(address.column)
    cell = _version(table, row, column, address.timestamp)
    versions = table.cells(row, [column], versions=_MAX_VERSIONS + 1, filter=SIZES)
    size = size_of(cell)
    with _open(table, cell) as file:
        head = file.read(_MAX_TEXT)
    text, types = decoding.text_of(head, size), Columns(table)
    kind, decoded = types.reading(column, head, size)
    is_decoded = kind not in ("text", "bytes", "picture")
    return types.heading(column) | {
        "timestamp": str(cell.timestamp),
        "ttl": cell.ttl,
        "size": size,
        "url": url_of(table, cell),
        "picture": decoding.picture_type(head),
        "decoded": {"kind": kind, "text": decoded} if is_decoded else None,
        "json": text and decoding.formatted_json(text),
        "text": text,
        "textSize": len(head),
        "hex": head[:_MAX_HEX].hex(),
        "versions": [
            {"timestamp": str(each.timestamp), "size": size_of(each)}
            for each in versions[:_MAX_VERSIONS]
        ],
        "moreVersions": len(versions) > _MAX_VERSIONS,
    }


def download(table: Table, address: Address) -> tuple[BinaryIO, int, str | None, str]:
    """For an address from `url_of`: the open value, its size, its picture type and a file name."""
    row, column = map(urlsafe_b64decode, (address.row, address.column))
    file = _open(table, _version(table, row, column, address.timestamp))
    picture, size = decoding.picture_type(file.read(16)), file.seek(0, 2)
    file.seek(0)
    return file, size, picture, _file_name(row, column, picture)


def _file_name(row: bytes, column: bytes, picture: str | None) -> str:
    """An imported file's key is its path, so such a key gives the file its name back."""
    path = PurePosixPath(spelled(row))
    if path.suffix[1:].isalnum() and len(path.suffix) <= 5 and secure_filename(path.stem):
        return secure_filename(path.name[-100:])
    words = [*(text for _, text in decoding.key_parts(row)), spelled(column.partition(b":")[2])]
    return f"{secure_filename('-'.join(words))[-100:] or 'value'}.{picture or 'bin'}"


def _version(table: Table, row: bytes, column: bytes, timestamp: int | None) -> Cell:
    time_range = None if timestamp is None else (timestamp, timestamp + 1)
    for cell in table.cells(row, [column], versions=1, time_range=time_range, filter=SIZES):
        return cell
    version = "" if timestamp is None else f" at {timestamp}"
    raise ValueError(
        f"row {show(row)} has no column {show(column)}{version}; "
        "a writer may have replaced or deleted it"
    )


def _open(table: Table, cell: Cell) -> BinaryIO:
    """Only the newest version can be read piece by piece."""
    if _version(table, cell.row, cell.column, None).timestamp == cell.timestamp:
        return table.open_value(cell.row, cell.column)
    older = table.get(cell.row, [cell.column], time_range=(cell.timestamp, cell.timestamp + 1))
    return BytesIO(older[cell.column])
