"""HBase's filter language. It is raw bytes, with no backslash escapes.

    expression = term ("OR" term)*
    term       = factor ("AND" factor)*
    factor     = ("SKIP" | "WHILE")* ("(" expression ")" | name "(" argument* ")")
    argument   = 'quoted, with '' for a quote' | integer | true | false | operator

Commas or white space separate arguments.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Final, NamedTuple, NoReturn

from lsmkv._arguments import show, to_bytes
from lsmkv._errors import FilterSyntaxError, LimitError
from lsmkv.filters import _cell_filters as cells
from lsmkv.filters import _column_filters as columns
from lsmkv.filters import _row_filters as rows
from lsmkv.filters._base import (
    MAX_DEPTH,
    MAX_SIZE,
    Filter,
    FilterList,
    SkipFilter,
    WhileMatchFilter,
)
from lsmkv.filters._comparators import (
    OPERATORS,
    BinaryComparator,
    BinaryPrefixComparator,
    Comparator,
    RegexStringComparator,
    SubstringComparator,
)

# The argument lists that each filter accepts, a letter an argument; `*` repeats the one letter.
_KINDS: Final = {
    "s": "a quoted string",
    "n": "an integer",
    "b": "true or false",
    "o": f"an operator ({' '.join(OPERATORS)})",
    "c": "a quoted comparator, such as 'binary:abc'",
}
_SIGNATURES: Final[dict[type[Filter], tuple[str, ...]]] = {
    cells.ColumnCountGetFilter: ("n",),
    cells.ColumnPaginationFilter: ("nn",),
    cells.ColumnPrefixFilter: ("s",),
    cells.ColumnRangeFilter: ("sbsb",),
    cells.FamilyFilter: ("oc",),
    cells.FirstKeyOnlyFilter: ("",),
    cells.KeyOnlyFilter: ("", "b"),
    cells.MultipleColumnPrefixFilter: ("s*",),
    cells.QualifierFilter: ("oc",),
    cells.TimestampsFilter: ("n*",),
    cells.ValueFilter: ("oc",),
    columns.ColumnValueFilter: ("ssoc",),
    columns.DependentColumnFilter: ("ss", "ssb", "ssboc"),
    columns.SingleColumnValueExcludeFilter: ("ssoc", "ssocbb"),
    columns.SingleColumnValueFilter: ("ssoc", "ssocbb"),
    rows.InclusiveStopFilter: ("s",),
    rows.PageFilter: ("n",),
    rows.PrefixFilter: ("s",),
    rows.RowFilter: ("oc",),
}
_FILTERS: Final = {kind.__name__.encode(): kind for kind in _SIGNATURES}
_WRAPPERS: Final[dict[bytes, Callable[[Filter], Filter]]] = {
    b"SKIP": SkipFilter,
    b"WHILE": WhileMatchFilter,
}
_COMPARATORS: Final[dict[bytes, Callable[[bytes], Comparator]]] = {
    b"binary": BinaryComparator,
    b"binaryprefix": BinaryPrefixComparator,
    b"regexstring": RegexStringComparator,
    b"regexstringnocase": partial(RegexStringComparator, ignore_case=True),
    b"substring": SubstringComparator,
}

# A lone quote is a string that never closes, and the empty token is the end of the text.
_TOKEN: Final = re.compile(rb"\s*+('(?:[^']++|'')*+'|[<>=!]++|[^\s(),'<>=!]++|[(),']|\Z)")
_LONGEST_CACHED: Final = 1024


def parse(text: str | bytes) -> Filter:
    """Read a filter in HBase's filter language. A str stands for its UTF-8 bytes."""
    if not isinstance(text, str | bytes | bytearray | memoryview):
        raise TypeError(f"a filter's text must be str or bytes, not {type(text).__name__}")
    try:
        raw = to_bytes(text, "a filter's text")
    except UnicodeEncodeError as error:
        raise FilterSyntaxError(f"character {error.start} of the filter is not UTF-8") from None
    if len(raw) > MAX_SIZE:
        raise LimitError(f"a filter of {len(raw):,} bytes is over the limit of {MAX_SIZE:,}")
    return _parse_short(raw) if len(raw) <= _LONGEST_CACHED else _Parser(raw).whole()


@lru_cache(maxsize=256)
def _parse_short(text: bytes) -> Filter:
    return _Parser(text).whole()


class _Token(NamedTuple):
    text: bytes
    offset: int


class _Parser:
    def __init__(self, text: bytes) -> None:
        self._text = text
        self._tokens = (_Token(match[1], match.start(1)) for match in _TOKEN.finditer(text))
        self._ahead = next(self._tokens)

    def whole(self) -> Filter:
        filter = self._expression(0)
        self._expect(b"", "AND, OR or the end")
        return filter

    def _expression(self, depth: int) -> Filter:
        terms = [self._term(depth)]
        while self._accept(b"OR"):
            terms.append(self._term(depth))
        return terms[0] if len(terms) == 1 else FilterList("OR", terms)

    def _term(self, depth: int) -> Filter:
        factors = [self._factor(depth)]
        while self._accept(b"AND"):
            factors.append(self._factor(depth))
        return factors[0] if len(factors) == 1 else FilterList("AND", factors)

    def _factor(self, depth: int) -> Filter:
        wrappers = []
        while self._ahead.text in _WRAPPERS:
            wrappers.append(_WRAPPERS[self._take().text])
        if self._accept(b"("):
            if depth == MAX_DEPTH:
                raise LimitError(f"a filter is nested over the limit of {MAX_DEPTH} levels deep")
            filter = self._expression(depth + 1)
            self._expect(b")", "AND, OR or ')'")
        else:
            filter = self._call()
        for wrap in reversed(wrappers):
            filter = wrap(filter)
        return filter

    def _call(self) -> Filter:
        name = self._ahead
        kind = _FILTERS.get(name.text)
        if kind is None:
            self._unknown_name(name)
        while self._accept(name.text):  # HBase lets the name be typed twice, and some scripts do
            pass
        self._expect(b"(", f"'(' after {kind.__name__}")
        tokens = []
        while not self._accept(b")"):
            if self._ahead.text in (b"", b"(", b"'"):
                self._unexpected(self._ahead, f"an argument or the ')' of {kind.__name__}")
            if not self._accept(b","):
                tokens.append(self._take())
        arguments = list(map(self._argument, self._signature(name, len(tokens)), tokens))
        try:
            return kind(*arguments)
        except ValueError as error:
            self._fail(name, f"{kind.__name__}: {error}")

    def _signature(self, name: _Token, count: int) -> str:
        signatures = _SIGNATURES[_FILTERS[name.text]]
        for signature in signatures:
            if signature.endswith("*"):
                return signature[0] * count
            if len(signature) == count:
                return signature
        counts = " or ".join(str(len(signature)) for signature in signatures)
        noun = "argument" if counts == "1" else "arguments"
        self._fail(name, f"{name.text.decode()} takes {counts} {noun}, not {count}")

    def _argument(self, kind: str, token: _Token) -> object:
        text = token.text
        if kind in "sc" and text.startswith(b"'"):
            string = text[1:-1].replace(b"''", b"'")
            return string if kind == "s" else self._comparator(string, token)
        if kind == "n" and re.fullmatch(rb"-?\d{1,100}", text):
            return int(text)
        if kind == "b" and text.lower() in (b"true", b"false"):
            return text.lower() == b"true"
        if kind == "o" and text.decode("latin-1") in OPERATORS:
            return text.decode()
        self._unexpected(token, _KINDS[kind])

    def _comparator(self, string: bytes, token: _Token) -> Comparator:
        kind, colon, operand = string.partition(b":")
        if not colon or kind not in _COMPARATORS:
            kinds = b", ".join(_COMPARATORS).decode()
            self._unexpected(token, f"a comparator 'type:operand', of type {kinds}")
        try:
            return _COMPARATORS[kind](operand)
        except ValueError as error:
            self._fail(token, str(error))

    def _take(self) -> _Token:
        token = self._ahead
        self._ahead = next(self._tokens, token)
        return token

    def _accept(self, text: bytes) -> bool:
        found = self._ahead.text == text
        if found:
            self._take()
        return found

    def _expect(self, text: bytes, expected: str) -> None:
        if not self._accept(text):
            self._unexpected(self._ahead, expected)

    def _unknown_name(self, name: _Token) -> NoReturn:
        from difflib import get_close_matches

        if not name.text.isalpha() or name.text in (b"AND", b"OR"):
            self._unexpected(name, "a filter")
        if name.text in (b"FuzzyRowFilter", b"MultiRowRangeFilter", b"FilterList"):
            self._fail(name, f"{name.text.decode()} is an object in lsmkv.filters only")
        known = {word.decode().lower(): word.decode() for word in (*_FILTERS, *_WRAPPERS)}
        close = get_close_matches(name.text[:80].decode().lower(), known, 1)
        hint = f" (did you mean {known[close[0]]}?)" if close else ""
        self._fail(name, f"no filter is named {show(name.text)}{hint}")

    def _unexpected(self, token: _Token, expected: str) -> NoReturn:
        if token.text == b"'":
            self._fail(token, "this quote is never closed")
        found = show(token.text) if token.text else "the end"
        self._fail(token, f"expected {expected}, but found {found}")

    def _fail(self, token: _Token, problem: str) -> NoReturn:
        before = self._text[max(0, token.offset - 30) : token.offset]
        place = f"at byte {token.offset}" + (f", after {show(before)}" if before else "")
        raise FilterSyntaxError(f"bad filter {place}: {problem}") from None
