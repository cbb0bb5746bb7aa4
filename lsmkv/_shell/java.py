"""The Java classes that scripts name: filters, comparators, `Bytes` and a few constants.

A class is known by its last name, whatever its package, and with or without an `import`.
"""

import struct
from typing import Any, Final

from lsmkv import filters
from lsmkv._model import LATEST
from lsmkv._shell.output import FORMATTERS
from lsmkv._shell.tokens import NOT_RUBY
from lsmkv._shell.values import (
    JavaClass,
    JavaObject,
    ShellError,
    Value,
    binary,
    flag,
    flattened,
    from_printable,
    literal,
    wrong,
)
from lsmkv.filters._regex import CASE_INSENSITIVE, DOTALL, with_flags

_PACKAGES: Final = ("org", "java", "com", "Java")
_INT_MAX: Final = 2**31 - 1
_OPERATORS: Final[dict[str, Value]] = {
    "LESS": b"<",
    "LESS_OR_EQUAL": b"<=",
    "EQUAL": b"=",
    "NOT_EQUAL": b"!=",
    "GREATER_OR_EQUAL": b">=",
    "GREATER": b">",
}
_CONSTANTS: Final[dict[str, dict[str, Value]]] = {
    "CompareOp": _OPERATORS,
    "CompareOperator": _OPERATORS,
    "Operator": {"MUST_PASS_ALL": b"AND", "MUST_PASS_ONE": b"OR"},
    "BitwiseOp": {"AND": b"AND", "OR": b"OR", "XOR": b"XOR"},
    "Pattern": {"CASE_INSENSITIVE": CASE_INSENSITIVE, "DOTALL": DOTALL},
    "Integer": {"MAX_VALUE": _INT_MAX, "MIN_VALUE": -_INT_MAX - 1},
    "Long": {"MAX_VALUE": LATEST, "MIN_VALUE": -LATEST - 1},
    "HConstants": {
        "ALL_VERSIONS": _INT_MAX,
        "FOREVER": _INT_MAX,
        "LATEST_TIMESTAMP": LATEST,
        "DEFAULT_BLOCKSIZE": 64 << 10,
        "DEFAULT_MAX_FILE_SIZE": 10 << 30,
        "REPLICATION_SCOPE_LOCAL": 0,
        "REPLICATION_SCOPE_GLOBAL": 1,
        **dict.fromkeys(("EMPTY_BYTE_ARRAY", "EMPTY_START_ROW", "EMPTY_END_ROW"), b""),
        **{name: name.encode() for name in ("NAME", "VERSIONS", "IN_MEMORY", "METADATA")},
    },
}
# Each constant of these is the name of an attribute, or of one of its values.
_SELF_NAMING: Final = (
    "HBaseConstants", "HColumnDescriptor", "HTableDescriptor", "ColumnFamilyDescriptorBuilder",
    "TableDescriptorBuilder", "Algorithm", "BloomType", "DataBlockEncoding", "Durability",
    "KeepDeletedCells",
)  # fmt: skip
_BASES: Final = ("Filter", "Comparator")
_MADE: Final = {
    name: getattr(filters, name) for name in filters.__all__ if name.endswith((*_BASES, "List"))
    if name not in _BASES
}  # fmt: skip
_OUTER: Final = ("Bytes", "Arrays", "ArrayList", "Pair", "RowRange", "CompareFilter", "Compression")
# Where a SingleColumnValueFilter's constructor takes what each of its setters sets.
_SETTERS: Final = {"setFilterIfMissing": 4, "setLatestVersionOnly": 5}


def find(name: str) -> JavaClass | None:
    known = _PACKAGES, _CONSTANTS, _SELF_NAMING, _MADE, _OUTER
    return JavaClass(name) if any(name in names for names in known) else None


def member(owner: JavaClass, name: str, arguments: list[Value]) -> Value:
    """What `.name` or `::name` gives after a package or a class."""
    match owner.name, name, arguments:
        case "Bytes", _, _:
            return _bytes(name, arguments)
        case "Arrays", "asList", _:
            return flattened(*arguments)
        case "ArrayList", "new", _:
            return flattened(*arguments) if any(isinstance(a, list) for a in arguments) else []
        case "Pair" | "RowRange", "new", _:
            return JavaObject(owner.name, arguments)
        case "Integer" | "Long", "new" | "valueOf", [int() as number]:
            return JavaObject(owner.name, [number]) if owner.name == "Integer" else number
        case kind, "new", _ if kind in _MADE:
            made = JavaObject(kind, arguments)
            if kind != "FilterList":  # which may get its members later
                build(made)
            return made
        case _, "valueOf", [bytes() as constant] if constant.isupper():
            return member(owner, constant.decode(errors="replace"), [])
        case kind, _, [] if name in _CONSTANTS.get(kind, ()):
            return _CONSTANTS[kind][name]
        case kind, _, [] if name.isupper() and kind in _SELF_NAMING:
            return name.encode()
        case kind, _, [] if not (name.isupper() or name == "new"):
            if kind[0].islower() or kind.startswith(("Java", "OrgApache")) or find(name):
                return JavaClass(name)  # a part of a package, or a class within a class
    raise ShellError(f"{owner.name[:40]}.{name[:40]} is not known here; {NOT_RUBY}")


def _bytes(name: str, arguments: list[Value]) -> Value:
    match name, arguments:
        case "toBytes" | "to_bytes" | "toString", [bytes() as string]:
            return string
        case "toBytes" | "to_bytes", [bool() as truth]:
            return b"\xff" if truth else b"\0"
        case "toBytes" | "to_bytes", [int() as number]:  # to JRuby, a whole number is a long
            return number.to_bytes(8, signed=True)
        case "toBytes" | "to_bytes", [float() as real]:
            return struct.pack(">d", real)
        case "toBytes" | "to_bytes", [JavaObject("Integer", [int() as small])]:
            return small.to_bytes(4, signed=True)
        case "toBytesBinary", [bytes() as escaped]:
            return from_printable(escaped)
        case "toLong" | "toInt" | "toShort", [bytes() as data]:
            return int(FORMATTERS[name](data))
        case "toStringBinary" | "toHex", [bytes() as data]:
            return FORMATTERS[name](data).encode()
        case "add", [_, _] | [_, _, _]:
            return b"".join(binary("What Bytes.add joins", part) for part in arguments)
    raise ShellError(f"Bytes.{name[:40]} is not known here with these arguments; {NOT_RUBY}")


def change(target: JavaObject | list[Value], name: str, arguments: list[Value]) -> None:
    """The methods with which a script finishes a filter or a list."""
    match target, name, arguments:
        case list() as listed, "add", [item]:
            listed.append(item)
        case JavaObject("FilterList", members), "addFilter", [added]:
            members.append(added)
        case JavaObject(kind, given), _, [value] if name in _SETTERS and "SingleColumn" in kind:
            defaults: list[Value] = [False, True]
            given += defaults[len(given) - 4 :]
            given[_SETTERS[name]] = flag(name, value)
        case _:
            raise ShellError(f"{literal(target)[:60]} has no {name[:40]} here; {NOT_RUBY}")


def build(made: JavaObject) -> Any:
    """The filter or comparator of lsmkv that stands for a Java object, as that is now."""
    given = list(map(_plain, made.arguments))
    match made.kind, given:
        case "Pair" | "RowRange", _:
            return tuple(b"" if part is None else part for part in given)
        case "Integer", [number]:
            return number
        case "FilterList", _:
            operator = given.pop(0).decode() if given and isinstance(given[0], bytes) else "AND"
            given = [operator, _opened(given)]
        case "TimestampsFilter" | "MultipleColumnPrefixFilter", _:
            given = [each for each in _opened(given) if not isinstance(each, bool)]
        case "ColumnRangeFilter", _:
            given = [b"" if each is None else each for each in given]
        case "BitComparator", [mask, bytes() as bitwise]:
            given = [mask, bitwise.decode()]
        case "RegexStringComparator", [pattern, int() as flags]:
            if flags & ~(CASE_INSENSITIVE | DOTALL):
                raise wrong("A pattern's flags", "CASE_INSENSITIVE or DOTALL", flags)
            given = list(with_flags(binary("The pattern", pattern), flags))
    at = {"DependentColumnFilter": 3}.get(made.kind, 2 if "ColumnValue" in made.kind else 0)
    if at or made.kind in ("RowFilter", "FamilyFilter", "QualifierFilter", "ValueFilter"):
        given[at : at + 1] = [binary("The operator", each).decode() for each in given[at : at + 1]]
    try:
        return _MADE[made.kind](*given)
    except (TypeError, ValueError) as error:
        raise ShellError(f"{made.kind}.new: {error}") from error


def _plain(value: Value) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return build(value) if isinstance(value, JavaObject) else value


def _opened(values: list[Any]) -> list[Any]:
    """Java takes these as a list, or one by one."""
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def filter_of(value: Value) -> filters.Filter | bytes | None:
    """What FILTER was given: the filter language, or an object."""
    if not isinstance(value, JavaObject):
        return binary("FILTER", value) or None
    if not isinstance(built := build(value), filters.Filter):
        raise wrong("FILTER", "a filter", value)
    return built
