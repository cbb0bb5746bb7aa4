"""The few operators and methods of Ruby that scripts use to make keys and values."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Final

from lsmkv._model import MAX_VALUE
from lsmkv._shell.tokens import NOT_RUBY
from lsmkv._shell.values import Range, ShellError, Value, binary, literal, wrong

_MAX_BITS: Final = 1024
_MAX_ITEMS: Final = 100_000
_ARITHMETIC: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a // b if isinstance(a, int) and isinstance(b, int) else a / b,
    "%": operator.mod,
    "**": operator.pow,
}
_DIRECTIVE: Final = re.compile(rb"%([-+0 ]*)(\d{0,4})(\.\d{1,2})?(.?)", re.DOTALL)


def to_text(value: Value) -> bytes:
    """Ruby's `to_s`."""
    if value is None or isinstance(value, bytes):
        return value or b""
    return literal(value).encode()


def joined(parts: list[bytes]) -> bytes:
    _require_size(sum(map(len, parts)))
    return b"".join(parts)


def method(receiver: Value, name: str, arguments: list[Value]) -> Value:
    match receiver, name, arguments:
        case _, "to_s", []:
            return to_text(receiver)
        case bool(), _, _:
            pass
        case int() | float() as left, _, [int() | float() as right] if name in _ARITHMETIC:
            return _arithmetic(name, left, right)
        case int() | float() as number, "-@", []:
            return -number
        case int() | float() as number, "to_i", []:
            return int(number)
        case (int() as first, ".." | "...", [int() as last]):
            return Range(first, last, name == "..")
        case (bytes() as start, ".." | "...", [bytes() as end]):
            return Range(start, end, name == "..")
        case Range() | list(), "to_a", []:
            return _array(receiver)
        case int() as code, "chr", [] if 0 <= code < 256:
            return bytes([code])
        case bytes() as string, _, _:
            return _string_method(string, name, arguments)
        case list() as items, "+", [list() as more]:
            _require_size(8 * (len(items) + len(more)))
            return items + more
        case list() as items, "[]", [int() as at]:
            return items[at] if -len(items) <= at < len(items) else None
        case list() as items, "size" | "length", []:
            return len(items)
    raise _unknown(receiver, name, arguments)


def _string_method(string: bytes, name: str, arguments: list[Value]) -> Value:
    match name, arguments:
        case "to_java_bytes" | "getBytes" | "b", []:
            return string
        case "to_i", []:
            digits = re.match(rb"\s*[-+]?\d{1,300}", string)
            return int(digits[0]) if digits else 0
        case "+", [bytes() as tail]:
            return joined([string, tail])
        case "+", [int() | float() as number]:
            raise ShellError(f"As in Ruby, a number needs .to_s to join a string: {number}.to_s")
        case "*", [int() as times] if times >= 0:
            _require_size(len(string) * times)
            return string * times
        case "%", [values]:
            return formatted(string, *(values if isinstance(values, list) else [values]))
        case "rjust" | "ljust", [int() as width] | [int() as width, bytes()]:
            filler = binary("The padding", arguments[1]) if arguments[1:] else b" "
            lacking = max(0, width - len(string.decode(errors="replace")))
            _require_size(lacking * len(filler))
            padding = (filler * lacking)[:lacking]
            return padding + string if name == "rjust" else string + padding
    raise _unknown(string, name, arguments)


def _arithmetic(name: str, left: float, right: float) -> Value:
    if name in "/%" and not right:
        raise ShellError("divided by 0")
    if name == "**" and not (isinstance(right, int) and 0 <= right <= _MAX_BITS):
        raise wrong("An exponent", f"a whole number from 0 to {_MAX_BITS}", right)
    result: float = _ARITHMETIC[name](left, right)
    if isinstance(result, int) and result.bit_length() > _MAX_BITS:
        raise ShellError(f"A number can have {_MAX_BITS} bits")
    return result


def formatted(template: Value = None, *values: Value) -> bytes:
    """Ruby's `format`, for %d, %x, %f and %s."""
    left = list(values)

    def fill(directive: re.Match[bytes]) -> bytes:
        if directive[0] == b"%%":
            return b"%"
        if not left:
            raise ShellError(f"Too few arguments for the format {literal(template)}")
        value, kind = left.pop(0), directive[4]
        if kind == b"s":
            return directive[0] % to_text(value)
        if kind not in (b"d", b"i", b"x", b"X", b"f"):
            raise wrong("A format", "%d, %x, %f or %s", directive[0])
        number = int(value) if isinstance(value, bytes) and value.isdigit() else value
        if not isinstance(number, int | float) or (kind in b"xX" and number < 0):
            raise wrong(f"A value for {directive[0].decode()}", "a number", value)
        return directive[0] % (number if kind == b"f" else int(number))

    return _DIRECTIVE.sub(fill, binary("The format", template))


def items(receiver: Value, name: str, arguments: list[Value]) -> Iterable[list[Value]]:
    """What a loop's variables hold in each of its rounds."""
    values: Iterable[Value]
    match receiver, name, arguments:
        case _, "each_with_index", []:
            return ([*each, at] for at, each in enumerate(items(receiver, "each", [])))
        case _, "map", []:
            values = _array(receiver)
        case list() as listed, "each", []:
            values = listed.copy()
        case int() as count, "times", []:
            values = range(count)
        case int() as first, "upto", [int() as last]:
            values = range(first, last + 1)
        case int() as first, "downto", [int() as last]:
            values = range(first, last - 1, -1)
        case int() as first, "step", [int() as last, int() as step] if step:
            values = range(first, last + (1 if step > 0 else -1), step)
        case Range(int() as first, int() as last, closed), "each", []:
            values = range(first, last + closed)
        case Range(int() as first, int() as last, closed), "step", [int() as step] if step > 0:
            values = range(first, last + closed, step)
        case Range(bytes() as start, bytes() as end, closed), "each", []:
            values = _strings(start, end, closed)
        case _:
            raise _unknown(receiver, name, arguments)
    return ([value] for value in values)


def _array(receiver: Value) -> list[Value]:
    values = [value for (value,) in islice(items(receiver, "each", []), _MAX_ITEMS + 1)]
    if len(values) > _MAX_ITEMS:
        raise ShellError(f"map and to_a take at most {_MAX_ITEMS:,} items; each takes any number")
    return values


def _strings(first: bytes, last: bytes, closed: bool) -> Iterator[bytes]:
    """Ruby counts through single characters, and through numbers as wide as the first."""
    if len(first) == len(last) == 1:
        return (bytes([code]) for code in range(first[0], last[0] + closed))
    if first.isdigit() and last.isdigit():
        return (b"%0*d" % (len(first), n) for n in range(int(first), int(last) + closed))
    raise ShellError("A range of strings must be of single characters, or of digits")


def _require_size(size: int) -> None:
    if size > MAX_VALUE:
        raise ShellError(f"A value of {size:,} bytes is over the limit of {MAX_VALUE:,}")


def _unknown(receiver: Value, name: str, arguments: list[Value]) -> ShellError:
    given = f" with {', '.join(map(literal, arguments))[:60]}" if arguments else ""
    return ShellError(f"{literal(receiver)[:60]} has no {name[:40]}{given} here; {NOT_RUBY}")
