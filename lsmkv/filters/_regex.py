"""Java's regular expressions, as HBase uses them, on Python's `re`."""

import re
import string
from typing import Final

# The flags of java.util.regex.Pattern that lsmkv knows.
CASE_INSENSITIVE: Final = 0x02
DOTALL: Final = 0x20

_QUOTED: Final = r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
_POSIX: Final = r"\\(?P<sign>[pP])\{(?P<posix>\w+)\}"
# Python has these too, with another meaning: \v, three octal digits, and half a surrogate pair.
_DIFFERENT: Final = r"(?P<different>\\v|\\0[0-3][0-7]{2}|\\u[dD][89a-fA-F]\w\w)"
_ESCAPE: Final = rf"{_QUOTED}|{_POSIX}|{_DIFFERENT}|\\k<(?P<group>\w+)>|\\."
_PIECE: Final = rf"{_ESCAPE}|\(\?<(?=[A-Za-z])|\[\^?\]?|&&|."

_END: Final = r"(?=(?:\r\n|(?<!\r)\n|[\r\x85\u2028\u2029])?\Z)"  # before a last line break
_OUTSIDE_SET: Final = {r"\z": r"\Z", r"\Z": _END, "(?<": "(?P<"}
_CLASSES: Final = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "XDigit": "0-9a-fA-F",
    "Punct": re.escape(string.punctuation),
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "Space": r"\s",
    "Cntrl": r"\x00-\x1f\x7f",
    "ASCII": r"\x00-\x7f",
}


def compile_java(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    """In Java, `\\w`, `\\d`, `\\s` and letter case are ASCII's. HBase adds DOTALL."""
    try:
        return re.compile(_translate(pattern), re.ASCII | re.DOTALL | re.IGNORECASE * ignore_case)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        reason = error.msg if isinstance(error, re.error) else error
        raise ValueError(f"bad regular expression {pattern[:80]!r}: {reason}") from None


def with_flags(pattern: bytes, flags: int) -> tuple[bytes, bool]:
    """The arguments of a RegexStringComparator, which always has DOTALL, for Java's flags."""
    return pattern if flags & DOTALL else b"(?-s:%s)" % pattern, bool(flags & CASE_INSENSITIVE)


def _translate(pattern: str) -> str:
    multiline = re.search(r"\(\?[a-z]*m", pattern)
    pieces: list[str] = []
    in_set = False
    for match in re.finditer(_PIECE, pattern, re.DOTALL):
        piece = match[0]
        if match["quoted"] is not None:
            piece = re.escape(match["quoted"])
        elif match["posix"]:
            negated = match["sign"] == "P"
            if match["posix"] not in _CLASSES or (negated and in_set):
                raise ValueError(f"the class {piece} is not supported")
            piece = _CLASSES[match["posix"]]
            if not in_set:
                piece = f"[{'^' * negated}{piece}]"
        elif match["different"]:
            raise ValueError(f"the escape {piece} is not supported; give the characters themselves")
        elif match["group"]:
            piece = f"(?P={match['group']})"
        elif in_set:
            # Python would take these for plain characters, and silently match something else.
            if piece[0] == "[" or piece == "&&":
                raise ValueError("a set inside a set is not supported")
            in_set = piece != "]"
            if piece in ("|", "~") or piece == pieces[-1] == "-":
                piece = "\\" + piece
        elif piece == "$" and not multiline:
            piece = _END
        else:
            in_set = piece[0] == "["
            piece = _OUTSIDE_SET.get(piece, piece)
        pieces.append(piece)
    return "".join(pieces)
