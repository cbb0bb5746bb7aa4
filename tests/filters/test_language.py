import contextlib
import random

import pytest

from lsmkv import FilterSyntaxError, LimitError
from lsmkv import filters as f
from lsmkv.filters import parse
from lsmkv.filters._base import Wrapper
from tests.filters.rows import IN_LANGUAGE, random_filter

A, B, C = (f.PrefixFilter(name) for name in "abc")


def to_string(item):
    """A filter, or one of its arguments, as the language writes it."""
    if isinstance(item, f.FilterList):
        return f" {item.operator} ".encode().join(map(operand, item.filters))
    if isinstance(item, Wrapper):
        return (b"SKIP " if isinstance(item, f.SkipFilter) else b"WHILE ") + operand(item.filter)
    if isinstance(item, f.Filter):
        arguments = b", ".join(map(to_string, item._arguments))
        return b"%s(%s)" % (type(item).__name__.encode(), arguments)
    if hasattr(item, "operand"):
        kind = type(item).__name__.removesuffix("Comparator").lower()
        kind += "nocase" if getattr(item, "ignore_case", False) else ""
        item = kind.encode() + b":" + item.operand
    return b"'%s'" % item.replace(b"'", b"''") if isinstance(item, bytes) else str(item).encode()


def operand(filter):
    return b"(%s)" % to_string(filter) if filter._depth else to_string(filter)


def spelled(text):
    for name in "abc":
        text = text.replace(f"<{name}>", f"PrefixFilter('{name}')")
    return text


@pytest.mark.parametrize(
    ("text", "filter"),
    [
        ("<a> OR <b> AND <c>", A | (B & C)),
        ("<a> AND <b> OR <c>", (A & B) | C),
        ("<a> AND <b> AND <c>", f.FilterList("AND", [A, B, C])),
        ("(<a> AND <b>) AND <c>", f.FilterList("AND", [A & B, C])),
        ("SKIP <a> AND WHILE <b>", f.SkipFilter(A) & f.WhileMatchFilter(B)),
        ("SKIP WHILE(<a> OR <b>)", f.SkipFilter(f.WhileMatchFilter(A | B))),
        ("(<a> OR <b> AND SKIP <c>)", A | (B & f.SkipFilter(C))),  # which HBase fails to parse
        ("\n\t((<a>)OR(<b>))\r\n", A | B),
        ("PrefixFilter ('''it''s'' (a) AND \\x00, é')", f.PrefixFilter("'it's' (a) AND \\x00, é")),
        ("PrefixFilter('')", f.PrefixFilter("")),
        ("ColumnPaginationFilter( 1 2 )", f.ColumnPaginationFilter(1, 2)),
        ("KeyOnlyFilter(TRUE)", f.KeyOnlyFilter(True)),
        ("ValueFilter(>=,'binary:a:b')", f.ValueFilter(">=", "a:b")),
    ],
)
def test_parse(text, filter):
    assert parse(spelled(text)) == parse(spelled(text).encode()) == filter


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "byte 0: expected a filter, but found the end"),
        ("<a> AND", "byte 21, .*expected a filter, but found the end"),
        ("<a> and <b>", "byte 18, .*expected AND, OR or the end, but found 'and'"),
        ("(<a>", r"expected AND, OR or '\)'"),
        ("<a>)", "expected AND, OR or the end"),
        ("prefixfilter('a')", "no filter is named 'prefixfilter' .did you mean PrefixFilter"),
        ("FuzzyRowFilter('a')", "an object in lsmkv.filters only"),
        ("KeyOnlyFilter", r"expected '\(' after KeyOnlyFilter"),
        ("PrefixFilter('a", "byte 13, .*quote is never closed"),
        ("PrefixFilter('a'", r"the '\)' of PrefixFilter, but found the end"),
        ('PrefixFilter("a")', "expected a quoted string"),
        ("PrefixFilter()", "PrefixFilter takes 1 argument, not 0"),
        ("SingleColumnValueFilter('a','b',=,'binary:',true)", "takes 4 or 6 arguments, not 5"),
        ("SingleColumnValueFilter('a:b','',=,'binary:')", "has a colon"),
        ("PageFilter('1')", "expected an integer"),
        ("PageFilter(-1)", "at least 0"),
        (f"PageFilter({2**63})", "at most"),
        (f"PageFilter({'9' * 5000})", "expected an integer"),
        ("KeyOnlyFilter(1)", "expected true or false"),
        ("ValueFilter(==, 'binary:a')", "expected an operator"),
        ("ValueFilter(=, 'a')", "expected a comparator 'type:operand', of type binary, "),
        ("ValueFilter(<, 'substring:a')", "works with = and != only"),
        ("ValueFilter(=, 'regexstring:(')", "byte 15, .*bad regular expression"),
        ("ValueFilter(=, 'regexstring:a{99999999999}')", "bad regular expression"),
        (f"ValueFilter(=, 'regexstring:{'(' * 5000}')", "bad regular expression"),
        ("MultipleColumnPrefixFilter('a', 'a')", "distinct"),
        ("PrefixFilter('\ud800')", "character 14 .* not UTF-8"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_an_error_says_what_and_where(text, message):
    with pytest.raises(FilterSyntaxError, match=message):
        parse(spelled(text))


def test_limits():
    largest = b"PrefixFilter('" + b"x" * (2**20 - 16) + b"')"
    assert len(parse(largest).prefix) == 2**20 - 16
    assert parse(spelled("(" * 100 + "<a>" + ")" * 100)) == A
    deepest = parse(spelled("SKIP " * 100 + "<a>"))
    assert parse(to_string(deepest)) == deepest
    for text in [largest + b" ", "(" * 101, "(" * 10**6, spelled("SKIP " * 101 + "<a>")]:
        with pytest.raises(LimitError):
            parse(text)


def test_text_and_objects_round_trip():
    rng = random.Random(1)
    for _ in range(500):
        filter = random_filter(rng, IN_LANGUAGE, 3)
        assert parse(to_string(filter)) == filter
    every_byte = f.ValueFilter("=", bytes(range(256)) + b"''")
    assert parse(to_string(every_byte)) == every_byte


def test_damaged_text_raises_only_a_syntax_error():
    rng = random.Random(2)
    refused = 1500
    for _ in range(refused):
        text = bytearray(to_string(random_filter(rng, IN_LANGUAGE, 1)))
        at = rng.randrange(len(text))
        text[at : at + rng.randrange(4)] = rng.choices(b"'(), -19:=<[\\\0\xffa", k=rng.randrange(3))
        with contextlib.suppress(FilterSyntaxError):
            parse(bytes(text))
            refused -= 1
    assert 500 < refused < 1500
