"""Makes stored bytes readable. Bytes say nothing of their type, so each reading is a guess."""

import codecs
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from numbers import Number
from typing import Final

import msgspec

from lsmkv import keys
from lsmkv._inspector.text import spelled
from lsmkv._model import LATEST

# Only formats that hold nothing but pixels. SVG can hold a script, so it is shown as text.
_PICTURES: Final = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff[\xc0-\xfe]",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF.{4}WEBP",
    "avif": rb".{4}ftypavif",
    "bmp": rb"BM.{4}\0{4}",
}
_CONTROL: Final = re.compile(r"[\0-\x08\x0b\x0e-\x1f\x7f-\x9f]")
_REVERSED_TIME: Final = re.compile(rb"(\x7f\xff[\xfc-\xff].{5})", re.DOTALL)  # up to the year 2109
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_PACKED: Final = 1024  # bytes of a value


def key_parts(key: bytes) -> list[tuple[str, str]]:
    """The kind and the text of each part: `text`, `packed`, `time` or `bytes`."""
    whole = _segment(key)
    if whole[0][0] != "bytes":
        return whole
    parts = []
    for at, piece in enumerate(_REVERSED_TIME.split(key)):
        if at % 2:
            time = _EPOCH + timedelta(milliseconds=LATEST - int.from_bytes(piece))
            parts.append(("time", f"{time:%Y-%m-%d %H:%M:%S}"))
        elif piece:
            parts += _segment(piece)
    return parts


def _segment(data: bytes) -> list[tuple[str, str]]:
    if data.decode(errors="surrogateescape").isprintable():
        return [("text", data.decode())]
    with suppress(ValueError):
        return [("packed", typed_part(part)[1]) for part in keys.unpack(data)]
    return [("bytes", spelled(data))]


def typed_part(value: object) -> tuple[str, str]:
    """A decoded value's kind and text. JavaScript would round a large number that was not text."""
    if isinstance(value, bytes):
        return "text", spelled(value)
    if isinstance(value, bool):
        return "typed", str(value).lower()
    kind = "text" if isinstance(value, str) else "number" if isinstance(value, Number) else "typed"
    return kind, str(value)


def picture_type(head: bytes) -> str | None:
    return next((name for name, magic in _PICTURES.items() if re.match(magic, head, re.S)), None)


def text_of(head: bytes, size: int) -> str | None:
    """None unless the value, of which `head` is the start, is text in UTF-8."""
    with suppress(UnicodeDecodeError):
        text = codecs.getincrementaldecoder("utf-8")().decode(head, final=len(head) == size)
        return None if _CONTROL.search(text) else text
    return None


def formatted_json(text: str) -> str | None:
    """Only the white space changes, so no number is rounded."""
    with suppress(msgspec.DecodeError, RecursionError):
        if text.lstrip().startswith(("{", "[")):
            return msgspec.json.format(text, indent=2)
    return None


def guess(head: bytes, size: int) -> tuple[str, str]:
    """The kind and the text of a value of which `head` is the start."""
    if picture := picture_type(head):
        return "picture", picture.upper()
    if size and not head:
        return "bytes", ""
    if (text := text_of(head, size)) is not None:
        return "text", text + "…" * (len(head) < size)
    if len(head) == size <= _MAX_PACKED:
        if size == 8 and head.startswith((b"\0\0", b"\xff\xff")):
            return "counter", str(int.from_bytes(head, signed=True))
        with suppress(ValueError):
            return "packed", ", ".join(typed_part(part)[1] for part in keys.unpack(head))
    return "bytes", head[:8].hex(" ") + " …" * (size > 8)
