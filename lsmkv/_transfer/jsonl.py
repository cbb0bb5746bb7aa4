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
from typing import Final, TextIO, TypeAlias

import msgspec

from lsmkv._api import Scan
from lsmkv._arguments import column_name, names_its_family
from lsmkv._errors import LimitError
from lsmkv._schema import family_name
from lsmkv._transfer.records import (
    BOM,
    KEY_NAME,
    OTHER_KEYS,
    ROW_NUMBER,
    BadLineError,
    Layout,
    Record,
    Records,
    column_for,
    key_positions,
)
from lsmkv._transfer.report import Report, quoted
from lsmkv.keys import pack

BASE64: Final = "$base64"
_CACHED_NAMES: Final = 4096

# Raw keeps a member's own text, so 1.10 and 1e400 are stored as they were written.
_members: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_string: Final = msgspec.json.Decoder(str).decode
_QUOTE, _BRACE, _NULL = b'"{n'

Line: TypeAlias = tuple[int, str, dict[str, msgspec.Raw]]  # its number, its text and its members


def write(out: TextIO, rows: Scan, report: Report) -> None:
    name_of = lru_cache(_CACHED_NAMES)(name_for)
    for row, data in rows:
        record = {KEY_NAME: json_for(row)}
        record.update(zip(map(name_of, data), map(json_for, data.values())))
        out.write(msgspec.json.encode(record).decode() + "\n")
        report.done(1)


def json_for(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return as_base64(value)


def as_base64(value: bytes) -> dict[str, str]:
    return {BASE64: b64encode(value).decode()}


def name_for(column: bytes) -> str:
    name = json_for(column)
    if isinstance(name, str) and names_its_family(name):
        return name
    return f"{BASE64}:{b64encode(column).decode()}"


def read(text: TextIO, layout: Layout, report: Report) -> Records:
    lines = objects(text, layout)
    if (first := next(lines, None)) is None:
        return Records(iter(()), None)
    try:
        keys = _key_names(list(first[2]), layout, report)
    except ValueError as error:
        raise BadLineError(first[0], error) from error
    rows = _rows(chain([first], lines), keys, layout.family, report)
    return Records(rows, None, packed=len(keys) > 1)


def objects(text: TextIO, layout: Layout) -> Iterator[Line]:
    line = 0
    try:
        for line, content in enumerate(text, 1):
            content = content.removeprefix(BOM)  # each of several joined files may have one
            if content and not content.isspace():
                yield line, content, _members(content)
    except msgspec.DecodeError as error:
        raise BadLineError(line, _not_json(error, content)) from error
    except RecursionError as error:
        raise BadLineError(line, "its arrays or objects are nested too deeply") from error
    except UnicodeError as error:
        raise BadLineError(line or 1, layout.not_text) from error


def _rows(lines: Iterator[Line], keys: list[str], family: str, report: Report) -> Iterator[Record]:
    plan = lru_cache(_CACHED_NAMES // 64)(lambda names: _plan(names, keys, family))
    for number, (line, content, record) in enumerate(lines, 1):
        try:
            columns = plan(tuple(record))
            if len(keys) == 1:
                key = bytes_for(record[keys[0]]) or b""
            else:
                key = _packed([record[name] for name in keys]) if keys else ROW_NUMBER % number
            if "\\" in content or "null" in content or BASE64 in content:
                values = ((column, bytes_for(record[name])) for column, name in columns)
                data = {column: value for column, value in values if value is not None}
            else:  # a shortcut: every value is its own text, less a string's quotes
                data = {column: bytes(record[name]).strip(b'"') for column, name in columns}
        except msgspec.DecodeError as error:
            raise BadLineError(line, _not_json(error, content)) from error
        except (ValueError, LimitError) as error:
            raise BadLineError(line, error) from error
        if data or not key:
            yield line, key, data, None
        else:
            report.tally("records with no value besides the key, not stored", f"line {line}")


def _packed(members: list[msgspec.Raw]) -> bytes:
    """Pack a key's parts, each as text if it can be, as in CSV. A null leaves the key empty."""
    parts: list[bytes | str] = []
    for part in map(bytes_for, members):
        if part is None:
            return b""
        parts.append(text if isinstance(text := json_for(part), str) else part)
    return pack(*parts) if any(parts) else b""


def _not_json(error: msgspec.DecodeError, content: str) -> str:
    return f"it is not one whole JSON object ({error}){_advice(content)}"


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


def _key_names(names: list[str], layout: Layout, report: Report) -> list[str]:
    if layout.keys or layout.row_number:
        return [names[at] for at in key_positions(names, layout.keys)]
    if not names:
        raise ValueError("the object is empty, so it has no key")
    report.say(f"the key is the first member, {quoted(names[0])}")
    return names[:1]


def _plan(names: tuple[str, ...], keys: list[str], family: str) -> list[tuple[bytes, str]]:
    """The name that each column comes from, in the order in which the engine stores columns."""
    for key in keys:
        if key not in names:
            raise ValueError(f"it lacks the key {quoted(key)}; {OTHER_KEYS}")
    columns: dict[bytes, str] = {}
    # A row needs a cell, so if several members make the key and there is no other, they are cells.
    for name in names if len(names) == len(keys) > 1 else (n for n in names if n not in keys):
        if name.startswith(f"{BASE64}:"):
            column = column_name(_from_base64(name.partition(":")[2]))
        else:
            column = column_name(column_for(name, family))
        if columns.setdefault(column, name) != name:
            raise ValueError(f"{quoted(columns[column])} and {quoted(name)} are the same column")
        family_name(column.partition(b":")[0])
    return sorted(columns.items())


def bytes_for(member: msgspec.Raw) -> bytes | None:
    written = bytes(member)
    first = written[0]
    if first == _QUOTE:
        return _string(written).encode() if b"\\" in written else written[1:-1]
    if first == _BRACE and (inner := _members(written)).keys() == {BASE64}:
        if bytes(inner[BASE64])[0] != _QUOTE:
            raise ValueError(f"what follows {BASE64} must be a string")
        return _from_base64(_string(inner[BASE64]))
    return None if first == _NULL else written


def _from_base64(text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except ValueError as error:
        raise ValueError(f"{quoted(text[:20])} after {BASE64} is not Base64: {error}") from error
