"""What a command's arguments can be, and how each is read as the type that a command needs."""

import re
from typing import Final, NamedTuple, TypeAlias

from lsmkv import Error


class ShellError(Error):
    """A command was refused. Where HBase has a message for the case, this is the same one."""


class TableReference(NamedTuple):
    """What `create` and `get_table` return, so that `t.scan` is `scan 't'`."""

    name: str


class Range(NamedTuple):
    """`1..9`, or `1...10` if it is not `closed`."""

    first: int | bytes
    last: int | bytes
    closed: bool


class JavaClass(NamedTuple):
    """The last name of a class or a package."""

    name: str


class JavaObject(NamedTuple):
    """What `new` was given. It stays in this form because a script may still add to it."""

    kind: str
    arguments: list["Value"]


_Object: TypeAlias = TableReference | Range | JavaClass | JavaObject
# A string is held as bytes, because "\xFF" stands for one byte.
Value: TypeAlias = "bytes | int | float | bool | _Object | list[Value] | Hash | None"
Hash: TypeAlias = "dict[str, Value]"

_PRINTED: Final = [
    chr(n) if " " <= chr(n) <= "~" and chr(n) != "\\" else f"\\x{n:02X}" for n in range(256)
]
_CONTROL: Final = {n: _PRINTED[n] for n in (*range(0x20), *range(0x7F, 0xA0))}


def printable(data: bytes) -> str:
    """HBase's `Bytes.toStringBinary`: `\\xNN` for the backslash and all but printable ASCII."""
    return data.decode("latin-1").translate(_PRINTED)


def without_controls(text: str) -> str:
    return text.translate(_CONTROL)


def from_printable(data: bytes) -> bytes:
    """HBase's `Bytes.toBytesBinary`, which knows upper-case hex only."""
    return re.sub(rb"\\x([0-9A-F]{2})", lambda match: bytes([int(match[1], 16)]), data)


def literal(value: Value) -> str:
    """A value as Ruby shows it."""
    match value:
        case None:
            return "nil"
        case bool():
            return str(value).lower()
        case bytes():
            return '"' + printable(value).replace('"', '\\"') + '"'
        case TableReference():
            return f"Hbase::Table - {value.name}"
        case Range():
            return literal(value.first) + (".." if value.closed else "...") + literal(value.last)
        case JavaClass():
            return f"Java::{value.name}"
        case JavaObject():
            return f"#<Java::{value.kind}>"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            pairs = (f"{literal(key.encode())}=>{literal(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
    return str(value)


def wrong(what: str, expected: str, value: Value) -> ShellError:
    shown = literal(value)
    return ShellError(f"{what} must be {expected}, not {shown[:80]}{'...' * (len(shown) > 80)}")


def binary(what: str, value: Value) -> bytes:
    """A string; a number or a boolean stands for its text, as in HBase."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, int | float):
        return literal(value).encode()
    raise wrong(what, "a string", value)


def text(what: str, value: Value) -> str:
    return binary(what, value).decode(errors="backslashreplace")


def integer(what: str, value: Value) -> int:
    """A whole number, quoted or not."""
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    if isinstance(value, bytes) and re.fullmatch(rb"\s*-?\d{1,30}\s*", value):
        return int(value)
    raise wrong(what, "a whole number", value)


def positive(what: str, value: Value) -> int:
    if (number := integer(what, value)) < 1:
        raise wrong(what, "at least 1", value)
    return number


def flag(what: str, value: Value) -> bool:
    """True or false, quoted or not."""
    if isinstance(value, bool):
        return value
    if isinstance(value, bytes) and value.lower() in (b"true", b"false"):
        return value.lower() == b"true"
    raise wrong(what, "true or false", value)


def options_of(value: Value, what: str = "The options") -> Hash:
    """A copy, so that a command can take out each key as it reads it. `nil` is as good as unset."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise wrong(what, "a hash, as in {KEY => value}", value)
    return {key: item for key, item in value.items() if item is not None}


def flattened(*values: Value) -> list[Value]:
    """The values, with arrays opened and `nil` left out."""
    result: list[Value] = []
    for value in values:
        if isinstance(value, list):
            result += flattened(*value)
        elif value is not None:
            result.append(value)
    return result


def matching(regex: Value, names: list[str]) -> list[str]:
    """The names that a regular expression matches in full."""
    try:
        pattern = re.compile(text("The regular expression", regex))
    except (re.error, OverflowError, RecursionError) as error:
        raise ShellError(f"{literal(regex)} is not a regular expression: {error}") from error
    return list(filter(pattern.fullmatch, names))
