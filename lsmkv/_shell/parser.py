"""The part of Ruby that HBase's commands are written in. Nothing here evaluates anything.

    statement = [name "="] (call | value) {"." call}
    call      = name [items | "(" items ")"]
    items     = [item {"," item}]                      pairs in a row make one hash
    item      = value ["=>" value]
    value     = string | number | true | false | nil | CONSTANT | variable
              | "[" items "]" | "{" items "}"

A statement ends at ";" or with its line, unless a bracket is open or the line ends in "," or "=>".
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Final, NamedTuple

from lsmkv._shell.tokens import NOT_RUBY, ParseError, Place, Token, Tokens, UnfinishedError
from lsmkv._shell.values import Hash, Value

MAX_DEPTH: Final = 20

_KEYWORDS: Final[dict[str, Value]] = {"true": True, "false": False, "nil": None}
_RUBY: Final = (
    "import", "java_import", "include", "include_class", "require", "load", "for", "while", "if",
    "def", "begin",
)  # fmt: skip
_CLOSERS: Final = {"[": "]", "{": "}", "(": ")"}


class Call(NamedTuple):
    name: str
    arguments: list[Value]


class Statement(NamedTuple):
    """Each call takes the value before it, if there is one, as its table."""

    line: int
    variable: str | None
    value: Value
    calls: list[Call]


class Parser:
    """Reads one statement at a time, so that each sees the variables that the last one set."""

    def __init__(self, lines: Iterable[str], variables: Mapping[str, Value]) -> None:
        self._tokens = Tokens(lines)
        self._variables = variables
        self._token = Token("newline", Place(0, 0, ""))
        self._open: list[Token] = []

    def answer(self) -> str | None:
        """The next line as it is, for a command that asks a question."""
        return self._tokens.answer()

    def skip_line(self) -> None:
        """Forget the rest of this line, to go on after an error."""
        self._token, self._open = Token("newline", self._token.place), []

    def statement(self) -> Statement | None:
        """The next statement, or None at the end of the input."""
        while self._token.kind in ("newline", ";"):
            if self._token.kind == "newline" and not self._tokens.next_line():
                return None
            self._token = self._tokens.next()
        line, variable, value, calls = self._token.place.line, None, None, []
        name = self._name()
        if name and self._token.kind == "=":
            self._take(more=True)
            variable, name = name.text, self._name()
        if name is None:
            if variable is None:
                raise self._expected("a command")
            value = self._value()
        elif self._token.kind == "." or self._is_value(name.text):
            value = self._named(name)
        else:
            calls.append(self._call(name))
        while self._token.kind == ".":
            self._take()
            if not (name := self._name()):
                raise self._expected("a command")
            calls.append(self._call(name))
        if self._token.kind not in ("newline", ";"):
            raise self._expected("a comma or the end of the line")
        return Statement(line, variable, value, calls)

    def _is_value(self, name: str) -> bool:
        """As in Ruby, a variable hides a command of its name only where no argument follows."""
        known = name in self._variables or name in _KEYWORDS
        return known and self._token.kind in ("newline", ";")

    def _take(self, more: bool = False) -> Token:
        """Move past a token, and past the line's end too if the statement cannot stop here."""
        taken, self._token = self._token, self._tokens.next()
        while self._token.kind == "newline" and (more or self._open):
            if not self._tokens.next_line():
                last = self._open[-1] if self._open else taken
                problem = "is never closed" if self._open else "has nothing after it"
                raise UnfinishedError(f"this '{last.text}' {problem}", last.place)
            self._token = self._tokens.next()
        return taken

    def _expected(self, what: str) -> ParseError:
        return ParseError(f"expected {what}", self._token.place)

    def _name(self) -> Token | None:
        if self._token.kind != "name":
            return None
        if self._token.text in _RUBY:
            raise ParseError(NOT_RUBY, self._token.place)
        return self._take()

    def _call(self, name: Token) -> Call:
        if self._token.kind == "(":
            return Call(name.text, self._bracketed())
        if self._token.kind in ("newline", ";", "."):
            return Call(name.text, [])
        return Call(name.text, self._items(closer=None))

    def _bracketed(self) -> list[Value]:
        if len(self._open) == MAX_DEPTH:
            raise ParseError(f"brackets nest over {MAX_DEPTH} deep", self._token.place)
        self._open.append(self._token)
        closer = _CLOSERS[self._take().kind]
        items = self._items(closer)
        if self._token.kind != closer:
            raise self._expected(f"a comma or '{closer}'")
        self._open.pop()
        self._take()
        return items

    def _items(self, closer: str | None) -> list[Value]:
        items: list[Value] = []
        pairs: Hash = {}
        while self._token.kind != closer:
            start = self._token.place
            value = self._value()
            if self._token.kind == "=>":
                if not isinstance(value, bytes):
                    raise ParseError("a key must be a CONSTANT or a string", start)
                if not pairs:
                    items.append(pairs)
                self._take(more=True)
                pairs[value.decode(errors="backslashreplace")] = self._value()
            elif closer == "}":
                raise self._expected("'=>'")
            else:
                items.append(value)
                pairs = {}
            if self._token.kind != ",":
                break
            self._take(more=True)
        return items

    def _value(self) -> Value:
        match self._token.kind:
            case "string" | "number":
                return self._take().value
            case "name":
                return self._named(self._take())
            case "[":
                return self._bracketed()
            case "{":
                return next(iter(self._bracketed()), {})
        raise self._expected("a value")

    def _named(self, name: Token) -> Value:
        if name.text in _KEYWORDS:
            return _KEYWORDS[name.text]
        try:
            return self._variables[name.text]
        except KeyError:
            if name.text.isupper():
                return name.text.encode()
        if self._token.kind in (".", "("):
            hint = NOT_RUBY
            if "Filter" in name.place.source:
                hint += """. A filter is a string, as in FILTER => "PrefixFilter('r')\""""
        elif name.text.lower() in _KEYWORDS:
            hint = f"write {name.text.lower()}"
        elif self._token.kind == "=>":
            hint = "write a key in upper case"
        else:
            hint = "put text in quotes"
        raise ParseError(f"{name.text[:40]} is not defined; {hint}", name.place)


def is_unfinished(source: str) -> bool:
    """Whether more lines could complete `source`. Any name may yet become a variable."""
    parser = Parser(source.split("\n"), defaultdict(bytes))
    try:
        while parser.statement():
            pass
    except ParseError as error:
        return isinstance(error, UnfinishedError)
    return False
