"""Splits input into Ruby's tokens, reading a line only when the statement needs one.

So a script runs as it arrives, in time linear in its length, and the line after a command is
still there for a command that asks a question.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple, cast

from lsmkv._shell.values import ShellError, without_controls

NOT_RUBY: Final = (
    "this shell reads commands, values and counted loops; it does not run Ruby or Java"
)

_PROMPT = re.compile(r"\s*(?:hbase|lsmkv)(?:\(main\))?(?::\d*)*[>*]")
_SPACE = re.compile(r"\s*(?:#.*)?")
_TOKEN = re.compile(
    r"""(?P<number>[0-9]\w*(?:\.[0-9]\w*)?)
      | (?P<name>[^\W\d]\w*)
      | (?P<arrow>=>|\u21d2)  # the reference guide prints some arrows as one character
      | (?P<mark>\.{1,3}|::|\*\*|[-+]=|[][{}(),;=|+*/%-])""",
    re.VERBOSE,
)
_WORDS: Final = ("do", "end", "in")  # each is a kind of token
_STRING_BODY = {
    "'": re.compile(r"(?:[^'\\]++|\\.?)*+"),
    '"': re.compile(r'(?:[^"\\#]++|\\.?|#(?!\{))*+'),  # it also stops at #{
}
_EMBEDDED = re.compile(r"#\{[^{}]*\}")
_ESCAPE = re.compile(
    rb"\\(?:x(?P<hex>[0-9a-fA-F]{1,2})|(?P<octal>[0-7]{1,3})"
    rb"|u(?![dD][89a-fA-F])(?P<unicode>[0-9a-fA-F]{4})"  # a surrogate is no character
    rb"|(?P<other>.))",
    re.DOTALL,
)
_LETTERS = dict(zip(b"abefnrstv", b"\a\b\x1b\f\n\r \t\v"))
_CURLY_QUOTE = re.compile("[\u2018\u2019\u201c\u201d]")
_NOT_UTF8 = re.compile("[\x00\udc80-\udcff]")


class Place(NamedTuple):
    line: int
    offset: int
    source: str


class ParseError(ShellError):
    """Shows the line, with a caret under the column."""

    def __init__(self, problem: str, place: Place) -> None:
        first = max(0, place.offset - 60)
        before = _shown(place.source[first : place.offset])
        after = _shown(place.source[place.offset : place.offset + 50])
        width = sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in before)
        if _CURLY_QUOTE.search(place.source):
            problem += "; this line has curly quotes, and only ' and \" enclose a string"
        super().__init__(
            f"syntax error at line {place.line}, column {place.offset + 1}: {problem}\n"
            f"  {before}{after}\n  {' ' * width}^"
        )


class UnfinishedError(ParseError):
    """The input ended inside a statement. On a terminal that asks for another line."""


def _shown(source: str) -> str:
    return without_controls(source.replace("\t", " ")).encode(errors="replace").decode()


class Token(NamedTuple):
    kind: str  # "string", "number", "name", "newline", or the punctuation or keyword itself
    place: Place
    text: str = ""
    value: bytes | int | float | None = None
    parts: Sequence[bytes | Place] = ()  # of a string: its text, and where each #{...} starts

    @property
    def spaced(self) -> bool:
        return self.place.source[self.place.offset - 1 : self.place.offset].isspace()


class Tokens:
    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = enumerate(lines, 1)
        self._source = ""
        self._line = self._offset = 0
        self.recent: list[str] = []  # the lines read since the parser last emptied it

    def start_within(self, place: Place) -> None:
        """Read on from the middle of a line, as for what a string embeds."""
        self._line, self._offset, self._source = place

    def answer(self) -> str | None:
        """Take the next line out of the input. The rest of this line is still to be read."""
        return next((line for _, line in self._lines), None)

    def _read_line(self) -> bool:
        """Move to the next line, if there is one."""
        if (numbered := next(self._lines, None)) is None:
            return False
        self._line, line = numbered
        self._source, self._offset = line.removesuffix("\n"), 0
        self.recent.append(self._source)
        if bad := _NOT_UTF8.search(line):
            problem = "a NUL byte, as in UTF-16" if bad[0] == "\0" else "not UTF-8"
            raise ParseError(f"this is {problem}; save the script as UTF-8", self._at(bad.start()))
        return True

    def next_line(self) -> bool:
        """Move to a line of commands, which may have been pasted with its prompt."""
        if not self._read_line():
            return False
        if self._source.split()[:1] == ["=begin"]:
            self._skip_block_comment()
        elif prompt := _PROMPT.match(self._source):
            self._offset = prompt.end()
        return True

    def _skip_block_comment(self) -> None:
        """From `=begin` to the end of the line that starts with `=end`."""
        start = self._at(0)
        self.recent.pop()
        for number, line in self._lines:
            if line.split()[:1] == ["=end"]:
                self._line, self._source = number, ""
                return
        raise UnfinishedError("this =begin has no =end", start)

    def next(self) -> Token:
        """The next token of this line. At its end that is "newline", until `next_line`."""
        while (place := self._skip_space()).offset == len(self._source) - 1:
            if not self._source.endswith("\\"):
                break
            if not self.next_line():
                raise UnfinishedError("the input ends after this backslash", place)
        if place.offset == len(self._source):
            return Token("newline", place)
        letter = self._source[place.offset]
        if letter in _STRING_BODY:
            parts = self._string(letter, place)
            return Token("string", place, value=cast(bytes, parts[0]), parts=parts)
        match = _TOKEN.match(self._source, place.offset)
        if not match:
            raise ParseError(_unexpected(letter), place)
        self._offset = match.end()
        if match.lastgroup == "number":
            return Token("number", place, match[0], _number(match[0], place))
        kind = {"name": "name", "arrow": "=>"}.get(match.lastgroup or "", match[0])
        return Token(match[0] if match[0] in _WORDS else kind, place, match[0])

    def _at(self, offset: int) -> Place:
        return Place(self._line, offset, self._source)

    def _skip_space(self) -> Place:
        self._offset += len(self._take(_SPACE))
        return self._at(self._offset)

    def _take(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._source, self._offset)
        return match[0] if match else ""

    def _string(self, quote: str, start: Place) -> list[bytes | Place]:
        self._offset += 1
        parts: list[bytes | Place] = []
        lines: list[str] = []
        while True:
            lines.append(self._take(_STRING_BODY[quote]))
            self._offset += len(lines[-1])
            if self._offset == len(self._source):
                if not self._read_line():
                    raise UnfinishedError(f"this string has no closing {quote}", start)
                continue
            parts.append(_decoded("\n".join(lines).encode(), quote, start))
            if self._source[self._offset] == quote:
                self._offset += 1
                return parts
            if not (embedded := self._take(_EMBEDDED)):
                problem = "this #{ has no } of its own on the line; write \\#{ for the text"
                raise ParseError(problem, self._at(self._offset))
            parts.append(self._at(self._offset + 2))
            self._offset += len(embedded)
            lines = []


def _decoded(body: bytes, quote: str, start: Place) -> bytes:
    if quote == "'":
        return re.sub(rb"\\([\\'])", rb"\1", body)
    try:
        return _ESCAPE.sub(_unescape, body)
    except ValueError as error:
        raise ParseError(str(error), start) from error


def _unescape(match: re.Match[bytes]) -> bytes:
    if match["hex"]:
        return bytes([int(match["hex"], 16)])
    if match["octal"]:
        return bytes([int(match["octal"], 8) & 0xFF])
    if match["unicode"]:
        return chr(int(match["unicode"], 16)).encode()
    letter = match["other"]
    if letter in b"xucCM":
        raise ValueError(
            f"this string has a bad \\{letter.decode()} escape; "
            "write \\xNN for a byte, \\uNNNN for a character, or \\\\ for a backslash"
        )
    return b"" if letter == b"\n" else bytes([_LETTERS.get(letter[0], letter[0])])


def _number(digits: str, place: Place) -> int | float:
    try:
        if "." in digits:
            return float(digits)
        return int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
    except ValueError:
        raise ParseError("this is not a number; put text in quotes", place) from None


def _unexpected(letter: str) -> str:
    if not letter.isascii() or not letter.isprintable():
        return f"unexpected U+{ord(letter):04X} {unicodedata.name(letter, '')}".rstrip()
    if letter == ":":
        return "unexpected ':'; put a column in quotes, and write a pair as KEY => value"
    return f"unexpected {letter!r}; {NOT_RUBY}"
