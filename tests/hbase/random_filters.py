"""Random filters, alone and combined, as objects and as text in HBase's filter language."""

from typing import NamedTuple

from tests.hbase.vocabulary import QUALIFIERS, ROWS, VALUES, Step

_OPERATORS = ["<", "<=", "=", "!=", ">=", ">"]
_LANGUAGE = {
    "BinaryComparator": "binary",
    "BinaryPrefixComparator": "binaryprefix",
    "SubstringComparator": "substring",
    "RegexStringComparator": "regexstring",
}
_API_ONLY = ["FuzzyRowFilter", "MultiRowRangeFilter"]
_NAMES = [
    "ColumnCountGetFilter",
    "ColumnPaginationFilter",
    "ColumnPrefixFilter",
    "ColumnRangeFilter",
    "ColumnValueFilter",
    "DependentColumnFilter",
    "FamilyFilter",
    "FirstKeyOnlyFilter",
    "InclusiveStopFilter",
    "KeyOnlyFilter",
    "MultipleColumnPrefixFilter",
    "PageFilter",
    "PrefixFilter",
    "QualifierFilter",
    "RowFilter",
    "SingleColumnValueExcludeFilter",
    "SingleColumnValueFilter",
    "SingleColumnValueFilter",
    "TimestampsFilter",
    "ValueFilter",
]


class Node(NamedTuple):
    """A filter or a comparator. AND, OR, SKIP and WHILE go by those names."""

    name: str
    arguments: list
    as_text: bool = False

    def nodes(self):
        inner = [part for part in self.arguments if isinstance(part, Node)]
        return [self, *(node for part in inner for node in part.nodes())]

    def names(self):
        return {node.name for node in self.nodes()}

    def __repr__(self):
        if self.as_text:
            return repr(_text(self))
        match self.name:
            case "AND" | "OR":
                return repr(Step("FilterList", self.name, self.arguments))
            case "SKIP" | "WHILE":
                name = "SkipFilter" if self.name == "SKIP" else "WhileMatchFilter"
                return repr(Step(name, *self.arguments))
        return repr(Step(self.name, *self.arguments))


def _text(item):
    match item:
        case Node("AND" | "OR" as operator, members):
            return f" {operator} ".encode().join(map(_member, members))
        case Node("SKIP" | "WHILE" as operator, [inner]):
            return f"{operator} ".encode() + _member(inner)
        case Node("RegexStringComparator", [operand, True]):
            return _text(f"regexstringnocase:{operand}")
        case Node(name, [operand, *_]) if name in _LANGUAGE:
            return b"'%b:%b" % (_LANGUAGE[name].encode(), _text(operand)[1:])
        case Node(name, arguments):
            return b"%b(%b)" % (name.encode(), b", ".join(map(_text, arguments)))
        case bytes():
            return b"'%b'" % item
        case str() if item not in _OPERATORS:
            return _text(item.encode())
    return str(item).lower().encode()


def _member(node):
    return b"(%b)" % _text(node) if node.name.isupper() else _text(node)


class Filters:
    def __init__(self, history):
        self.history = history
        self.one, self.chance, self.some = history.one, history.chance, history.some

    def any(self, raw=False):
        self.raw = raw
        as_text = self.chance(0.25)
        return self.tree(self.one(0, 0, 1, 1, 1, 2, 3), as_text)._replace(as_text=as_text)

    def tree(self, depth, as_text):
        if depth == 0:
            name = self.one(*_NAMES, *([] if as_text else _API_ONLY))
            return Node(name, self.arguments(name, as_text))
        name = self.one("AND", "AND", "AND", "OR", "OR", "OR", "SKIP", "WHILE")
        count = self.one(2, 2, 3) if name in ("AND", "OR") else 1
        return Node(name, [self.tree(self.one(0, depth - 1), as_text) for _ in range(count)])

    def arguments(self, name, as_text):
        one, history = self.one, self.history
        column = [history.family(), one(*history.qualifiers)]
        match name:
            case "PrefixFilter" | "InclusiveStopFilter":
                return [one(*ROWS)]
            case "PageFilter" | "ColumnCountGetFilter":
                return [one(0, 1, 2, 3, 5)]
            case "ColumnPaginationFilter":
                return [one(0, 1, 2, 3), one(0, 1, 2)]
            case "ColumnPrefixFilter":
                return [one(*QUALIFIERS)]
            case "MultipleColumnPrefixFilter":
                return self.some(QUALIFIERS, 1, 3)
            case "ColumnRangeFilter":
                return [one(*QUALIFIERS), self.flag(), one(*QUALIFIERS), self.flag()]
            case "TimestampsFilter":
                return self.some(history.times, 1, 3)
            case "KeyOnlyFilter":
                return one([], [True])
            case "FirstKeyOnlyFilter":
                return []
            case "RowFilter" if not as_text and self.chance(0.2):
                offset = one(*range(min(map(len, history.rows))))  # HBase reads past a short key
                return [one(*_OPERATORS), Node("BinaryComponentComparator", [one(*"ab"), offset])]
            case "RowFilter":
                return self.comparison(ROWS, as_text)
            case "FamilyFilter":
                return self.comparison("abc", as_text)
            case "QualifierFilter":
                return self.comparison(QUALIFIERS, as_text)
            case "ValueFilter":
                return self.comparison(VALUES, as_text)
            case "ColumnValueFilter":
                return column + self.comparison(VALUES, as_text)
            case "DependentColumnFilter":
                comparison = self.comparison(VALUES, as_text)
                return column + one([], [self.flag()], [self.flag(), *comparison])
            case "FuzzyRowFilter":
                return [[self.fuzzy_pair() for _ in range(one(1, 2))]]
            case "MultiRowRangeFilter":
                return [self.row_ranges()]
        flags = one([], [self.flag(), self.flag()], [True, True])
        # Only counters are sure to be 8 bytes long, and their markers are not.
        if history.uses_clock and not (as_text or self.raw) and self.chance(0.2):
            number = Node("LongComparator", [one(0, 1, -7)])
            return [history.family(), "n", one(*_OPERATORS), number, *flags]
        return column + self.comparison(VALUES, as_text) + flags

    def flag(self):
        return self.chance(0.5)

    def comparison(self, operands, as_text):
        one, operand = self.one, self.one(*operands)
        if self.chance(0.15):
            search = one(
                Node("SubstringComparator", [one("a", "B", "1", "x")]),
                Node("RegexStringComparator", [one("^a", "b$", "^.$", "[0-9]{2}", "x|y")]),
                Node("RegexStringComparator", ["aB", True]),
            )
            return [one("=", "!="), search]
        comparator = Node(one("BinaryComparator", "BinaryPrefixComparator"), [operand])
        if not as_text and self.chance(0.1):
            comparator = one(
                Node("BitComparator", [operand, one("AND", "OR", "XOR")]),
                Node("NullComparator", []),
            )
        return [one(*_OPERATORS), comparator]

    def fuzzy_pair(self):
        size = min(map(len, self.history.rows))
        key = bytes(self.one(*b"ab") for _ in range(size))
        return key, bytes(self.one(0, 1) for _ in range(size))

    def row_ranges(self):
        """Ranges that do not touch, since HBase merges those wrongly."""
        bounds = self.some(["", *ROWS], 2, 6)
        bounds[-1] = self.one(bounds[-1], bounds[-1], "")
        pairs = zip(bounds[::2], bounds[1::2])
        return [(start, self.flag(), stop, self.flag()) for start, stop in pairs]
