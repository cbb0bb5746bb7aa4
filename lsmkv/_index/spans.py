"""Which of an index's entries a read needs: equality on leading columns, a range on the next."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lsmkv._arguments import lowest_end, prefix_end, show
from lsmkv._index.conditions import Term
from lsmkv._index.entries import END, PAST_END, ROW, VALUE_BYTES, WILDCARD, escaped, part, rows_of
from lsmkv._model import Query
from lsmkv.filters import FilterList
from lsmkv.filters._plan import row_ranges
from lsmkv.filters._ranges import Range, intersection, union


class Span(NamedTuple):
    """The entries with `low <= key < high`."""

    low: bytes
    high: bytes
    # If the entries differ only in their rows, they are in row order, and this is the offset at
    # which the row starts in each key. Otherwise it is 0.
    shared: int = 0

    def rows(self, keys: Iterable[bytes]) -> list[bytes]:
        start = self.shared
        return [key[start:] for key in keys] if start else rows_of(keys)


def key_ranges(query: Query) -> list[Range]:
    """The rows that the bounds and the filter's tests of keys leave."""
    assert query.filter is not None
    return intersection(row_ranges(query.filter), [(query.low, query.high)])


def spans(columns: Sequence[bytes], terms: list[Term], low: bytes, high: bytes) -> list[Span]:
    """The spans that hold the entries of the rows from `low` up to `high` that satisfy a term.

    The spans that are in row order come last.
    """
    if len(terms) == 1:
        return _term_spans(columns, terms[0], low, high)
    found = {span for term in terms for span in _term_spans(columns, term, low, high)}
    unordered = union((span.low, span.high) for span in found if not span.shared)
    ordered = sorted(span for span in found if span.shared)
    return [Span(*each) for each in unordered] + ordered or [Span(WILDCARD, END)]


def _term_spans(columns: Sequence[bytes], tests: Term, low: bytes, high: bytes) -> list[Span]:
    found: list[Span] = []
    prefix = b""
    for column in columns:
        if column not in tests:
            return [*found, Span(prefix, prefix_end(prefix))]
        found.append(Span(prefix + WILDCARD, prefix + END))
        equal = [operand for operator, operand in tests[column] if operator == "="]
        if not equal:
            return [*found, _range(prefix, tests[column])]
        prefix += part(equal[0])
    prefix += ROW
    return [*found, Span(prefix + low, prefix + high if high else prefix_end(prefix), len(prefix))]


def _range(prefix: bytes, tests: list[tuple[str, bytes]]) -> Span:
    low, high = prefix + END, prefix_end(prefix)
    for operator, operand in tests:
        value = prefix + escaped(operand)
        # An entry holds only the start of a long value, so one that equals the operand's start may
        # stand for a value on either side of the operand.
        inclusive = "=" in operator or len(operand) >= VALUE_BYTES
        if ">" in operator:
            low = max(low, value + (END if inclusive else PAST_END))
        else:
            high = lowest_end(high, value + (PAST_END if inclusive else END))
    return Span(low, high)


def why_not(leading: Iterable[bytes], query: Query) -> str:
    """Explain why a read cannot use the indexes whose first columns are `leading`."""
    if query.raw:
        return "a raw read uses no index"
    reason = (
        f"the filter must compare {' or '.join(map(show, dict.fromkeys(leading)))} "
        "with =, <, <=, >, >=, isin or between for every row, "
        "and drop rows that lack it, as col() does"
    )
    if isinstance(query.filter, FilterList):
        reason += (
            "; in a list, put that test first, join it by AND or have it on both sides of an OR, "
            "and use no WHILE, ColumnCountGetFilter or SingleColumnValueExcludeFilter"
        )
    return reason


def cannot_serve(name: str, columns: Sequence[bytes], query: Query) -> ValueError:
    return ValueError(f"index {name!r} cannot serve this read: {why_not(columns[:1], query)}")
