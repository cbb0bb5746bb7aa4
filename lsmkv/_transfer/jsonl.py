"""JSON Lines: one flat object for each row, and exact for any bytes.

    {"row":"ann","a:city":"Oslo","o:photo":{"$base64":"/9j/4A=="},"$base64:YTr/":"text"}

A key or value that is not UTF-8 is an object with the one member `$base64`. A column whose name
would not read back as itself is `$base64:` and the whole `family:qualifier`.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Final, TextIO

import msgspec

from lsmkv._api import Scan
from lsmkv._arguments import column_name
from lsmkv._errors import LimitError
from lsmkv._model import Row
from lsmkv._schema import family_name
from lsmkv._transfer.records import (
    BOM,
    KEY_NAME,
    BadLineError,
    Layout,
    Records,
    column_for,
    key_position,
    names_its_family,
)
from lsmkv._transfer.report import Report, quoted

_BASE64: Final = "$base64"
_CACHED_NAMES: Final = 4096

# Raw keeps a member's own text, so 1.10 and 1e400 are stored as they were written.
_members: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_string: Final = msgspec.json.Decoder(str).decode
_QUOTE, _BRACE, _NULL = b'"{n'


def write(out: TextIO, rows: Scan, report: Report) -> None:
    name_for = lru_cache(_CACHED_NAMES)(_name_for)
    for row, data in rows:
        record = {KEY_NAME: _json_for(row)}
        record.update(zip(map(name_for, data), map(_json_for, data.values())))
        out.write(msgspec.json.encode(record).decode() + "\n")
        report.done(1)


def _json_for(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {_BASE64: b64encode(value).decode()}


def _name_for(column: bytes) -> str:
    name = _json_for(column)
    if isinstance(name, str) and names_its_family(name):
        return name
    return f"{_BASE64}:{b64encode(column).decode()}"


def read(text: TextIO, layout: Layout, report: Report) -> Records:
    families: set[str] = set()
    rows = _rows(text, layout, families, report)
    first = next(rows, None)
    if first is None:
        return Records(rows, {layout.family})
    return Records(chain([first], rows), families)


def _rows(
    text: TextIO, layout: Layout, families: set[str], report: Report
) -> Iterator[tuple[int, bytes, Row]]:
    plan = lru_cache(_CACHED_NAMES // 64)(lambda names: _plan(names, layout.family, families))
    key_name = None
    line = 0
    try:
        for line, content in enumerate(text, 1):
            content = content.removeprefix(BOM)  # each of several joined files may have one
            if not content or content.isspace():
                continue
            record = _members(content)
            if key_name is None:
                key_name = _key_name(list(record), layout, report)
            if key_name not in record:
                raise ValueError(f"it lacks the key {quoted(key_name)}; choose one with --key")
            key = _bytes_for(record.pop(key_name))
            columns = plan(tuple(record))
            if "\\" in content or "null" in content or _BASE64 in content:
                values = ((column, _bytes_for(record[name])) for column, name in columns)
                data = {column: value for column, value in values if value is not None}
            else:  # a shortcut: every value is its own text, less a string's quotes
                data = {column: bytes(record[name]).strip(b'"') for column, name in columns}
            if data or not key:
                yield line, key or b"", data
            else:
                report.tally("records with no value besides the key, not stored", f"line {line}")
    except msgspec.DecodeError as error:
        cause = f"it is not one whole JSON object ({error}){_advice(content)}"
        raise BadLineError(line, cause) from error
    except RecursionError as error:
        raise BadLineError(line, "its arrays or objects are nested too deeply") from error
    except (ValueError, LimitError) as error:
        raise BadLineError(line or 1, error) from error


def _advice(content: str) -> str:
    if content.lstrip().startswith("["):
        return "; `jq -c '.[]'` turns an array into lines"
    if content.strip() == "{":
        return "; `jq -c .` puts each object on one line"
    if re.search(r":\s*(NaN|-?Infinity)\b", content):
        return "; JSON has no NaN or Infinity, so write null or a string"
    if re.search(r"(?i)\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]", content):
        return "; a \\u escape in it is half of a surrogate pair, which UTF-8 cannot hold"
    return f": {quoted(content.strip()[:60])}"


def _key_name(names: list[str], layout: Layout, report: Report) -> str:
    if not names:
        raise ValueError("the object is empty, so it has no key")
    name = names[key_position(names, layout.key)]
    if layout.key is None:
        report.say(f"the key is the first member, {quoted(name)}")
    return name


def _plan(names: tuple[str, ...], family: str, families: set[str]) -> list[tuple[bytes, str]]:
    """Each name's column, in the order in which the engine stores them."""
    columns: dict[bytes, str] = {}
    for name in names:
        if name.startswith(f"{_BASE64}:"):
            column = column_name(_from_base64(name.partition(":")[2]))
        else:
            column = column_name(column_for(name, family))
        if columns.setdefault(column, name) != name:
            raise ValueError(f"{quoted(columns[column])} and {quoted(name)} are the same column")
        families.add(family_name(column.partition(b":")[0]))
    return sorted(columns.items())


def _bytes_for(member: msgspec.Raw) -> bytes | None:
    written = bytes(member)
    first = written[0]
    if first == _QUOTE:
        return _string(written).encode() if b"\\" in written else written[1:-1]
    if first == _BRACE and (inner := _members(written)).keys() == {_BASE64}:
        if bytes(inner[_BASE64])[0] != _QUOTE:
            raise ValueError(f"what follows {_BASE64} must be a string")
        return _from_base64(_string(inner[_BASE64]))
    return None if first == _NULL else written


def _from_base64(text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except ValueError as error:
        raise ValueError(f"{quoted(text[:20])} after {_BASE64} is not Base64: {error}") from error
