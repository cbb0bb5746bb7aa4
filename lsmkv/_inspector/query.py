"""What the page's boxes ask for, as the arguments of a read."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, Final

from msgspec import Struct

from lsmkv import filters, keys
from lsmkv._api import Table
from lsmkv._arguments import tested_families
from lsmkv._errors import FilterSyntaxError
from lsmkv._inspector.text import typed, unescaped
from lsmkv._model import MAX_ROW
from lsmkv._schema import no_such_family
from lsmkv.filters import Filter

_OPERATORS: Final[dict[type[ast.AST], Callable[..., Any]]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.BitAnd: operator.and_,
    ast.And: operator.and_,
    ast.BitOr: operator.or_,
    ast.Or: operator.or_,
}
_FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {
    "col": filters.col,
    "keys.pack": keys.pack,
    "LongComparator": filters.LongComparator,
    "RegexStringComparator": filters.RegexStringComparator,
    "SubstringComparator": filters.SubstringComparator,
}
_EXAMPLES: Final = """col("a:kind") == "xray", or ValueFilter(=, 'substring:xray')"""


class Read(Struct):
    """The boxes as they were typed. An empty one asks for nothing."""

    table: str = ""
    row: str = ""  # of a get, or where a scan starts
    stop: str = ""
    prefix: str = ""
    columns: str = ""
    filter: str = ""
    after: str = ""  # asks for the page that follows this key
    before: str = ""  # asks for the page that leads up to this key
    last: bool = False  # asks for the last page
    limit: int = 20
    answer: bool = True  # whether to return the read's cells as well as its path

    def selection(self, table: Table) -> dict[str, Any]:
        """What a get and a scan share."""
        columns = [typed(name.strip()) for name in self.columns.split(",") if name.strip()]
        if (wanted := filter_of(self.filter)) is not None:
            # The library only warns of such a typo, and the page would say that nothing matches.
            known = {name.encode() for name in table.families()}
            if unknown := tested_families(wanted) - known:
                raise no_such_family(table.name, min(unknown), table.families())
        return {"columns": columns or None, "filter": wanted}

    def whole_scan(self, table: Table) -> dict[str, Any]:
        """The arguments of a scan over all pages."""
        bounds = {"start": self.row, "stop": self.stop, "prefix": self.prefix}
        return self.selection(table) | {name: _bound(key) for name, key in bounds.items()}

    @property
    def backwards(self) -> bool:
        return self.last or bool(self.before)

    def page_scan(self, table: Table) -> dict[str, Any]:
        """The arguments of a scan of one page.

        An earlier page is read backwards from its end, so its rows come last first.
        """
        scan = self.whole_scan(table)
        scan.update(limit=self.limit, after=typed(self.after) or None)
        if not self.backwards:
            return scan
        # A reversed scan includes the other end of its range, so the bounds cannot just swap.
        ends = [key for key in (scan["stop"], typed(self.before)) if key]
        stop = _just_before(scan["start"]) if scan["start"] else None
        reversed_ = {"reverse": True, "start": None, "stop": stop, "after": min(ends, default=None)}
        return scan | reversed_


def _bound(text: str) -> bytes | None:
    """A key, or its parts as in `keys.pack("cat", 7)`."""
    if not re.fullmatch(r"keys\.pack\(.*\)", text):
        return typed(text) or None
    return bytes(_value_of(text, "key", 'keys.pack("cat", 7)'))


def _just_before(key: bytes) -> bytes:
    """The greatest row key that is less than `key`."""
    if key.endswith(b"\0"):
        return key[:-1]
    return (key[:-1] + bytes([key[-1] - 1])).ljust(MAX_ROW, b"\xff")


def filter_of(text: str) -> Filter | None:
    """HBase's filter language, or conditions on `col()` as Python spells them."""
    if not (text := text.strip()):
        return None
    if not re.match(r"(not\b|[\s(~])*col\s*\(", text):
        try:
            return filters.parse(unescaped(text))
        except FilterSyntaxError as error:
            raise FilterSyntaxError(f"{error}. A filter looks like {_EXAMPLES}") from None
    condition = _value_of(text, "filter", _EXAMPLES)
    if not isinstance(condition, Filter):
        raise ValueError(f"the filter compares nothing. A filter looks like {_EXAMPLES}")
    return condition


def _value_of(text: str, what: str, example: str) -> Any:
    try:
        return _evaluate(ast.parse(text, mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError, TypeError) as error:
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise ValueError(f"bad {what}: {cause}. A {what} looks like {example}") from None


def _evaluate(node: ast.expr) -> Any:
    """Only literals, and the operators and functions listed above. No code of the user's runs."""
    match node:
        case ast.Compare(left, [op], [right]) | ast.BinOp(left, op, right) if (
            type(op) in _OPERATORS
        ):
            return _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
        case ast.BoolOp(joiner, members):
            return reduce(_OPERATORS[type(joiner)], map(_evaluate, members))
        case ast.UnaryOp(ast.Invert() | ast.Not(), operand):
            return operator.invert(_evaluate(operand))
        case ast.Call(function, arguments, []) if ast.unparse(function) in _FUNCTIONS:
            return _FUNCTIONS[ast.unparse(function)](*map(_evaluate, arguments))
        case ast.Call(ast.Attribute(column, "isin" | "between" | "exists" as test), arguments, []):
            if method := getattr(_evaluate(column), test, None):
                return method(*map(_evaluate, arguments))
        case ast.List(members) | ast.Tuple(members):
            return list(map(_evaluate, members))
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return ast.literal_eval(node)
        case ast.Compare(_, [_, _, *_]):
            raise TypeError("put each comparison in parentheses, and join them with & or |")
    raise TypeError(f"{ast.unparse(node)} is neither a quoted value nor a test of a col()")
