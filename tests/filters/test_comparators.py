import pytest

from lsmkv import filters as f
from tests.filters.rows import OPERATORS, scan

LESS, EQUAL, GREATER = "< <= !=", "<= = >=", "!= >= >"

# A pattern, a text, and whether java.util.regex finds the one in the other.
JAVA = [
    ("b", "abc", True),
    ("a.b", "a\nb", True),
    ("^.$", "é", True),
    (r"\w", "é", False),
    (r"\d", "٣", False),
    ("(?i)é", "É", False),
    ("a$", "a\r\n", True),
    ("a$", "a\nb", False),
    ("(?m)a$", "a\nb", True),
    (r"a\Z", "a\n", True),
    (r"a\z", "a\n", False),
    (r"[$]\$", "$$", True),
    (r"\Qa.b\E+", "a.bb", True),
    (r"\Qa.b", "axb", False),
    (r"(?<x>a)\k<x>(?<!b)", "aa", True),
    (r"^\p{Alpha}+\P{Alpha}[\p{Digit}\p{Punct}]+$", "ab 1]", True),
    ("[]a]", "]", True),
    ("[a||~~]", "~", True),
    (r"\\v\012\u00e9", "\\v\né", True),
    ("a*+a", "aaa", False),
]


def passes(operator, comparator, data):
    return bool(scan({b"r": [(b"a:x", 1, data)]}, f.ValueFilter(operator, comparator)))


@pytest.mark.parametrize(
    ("data", "holds", "comparator"),
    [
        (b"\x80", GREATER, b"\x7f"),
        (b"a", LESS, "ab"),
        (b"abc", EQUAL, f.BinaryPrefixComparator("ab")),
        (b"a", LESS, f.BinaryPrefixComparator("ab")),
        (b"zabz", EQUAL, f.BinaryComponentComparator("ab", 1)),
        (b"za", LESS, f.BinaryComponentComparator("ab", 1)),
        (b"\xff" * 8, LESS, f.LongComparator(0)),
        (b"\xff" * 8, EQUAL, f.LongComparator(-1)),
        (bytes(6) + b"\1\0", GREATER, f.LongComparator(255)),
        (b"\0\3", EQUAL, f.BitComparator(b"\1\1", "AND")),
        (b"\0\2", LESS, f.BitComparator(b"\1\1", "AND")),
        (b"\1", LESS, f.BitComparator(b"\1\1", "OR")),
        (b"\0", EQUAL, f.BitComparator(b"\1", "OR")),
        (b"\1", LESS, f.BitComparator(b"\1", "XOR")),
        (b"", LESS, f.NullComparator()),
    ],
    ids=repr,
)
def test_order(data, holds, comparator):
    assert [op for op in OPERATORS if passes(op, comparator, data)] == holds.split()


def test_a_long_needs_eight_bytes():
    with pytest.raises(ValueError, match="needs 8 bytes, but '12' is 2"):
        passes("=", f.LongComparator(12), b"12")


def test_a_substring_ignores_case_and_bytes_that_are_not_text():
    assert passes("=", f.SubstringComparator("école"), b"\xff" + "L'ÉCOLE".encode())
    assert passes("!=", f.SubstringComparator("."), b"a")


@pytest.mark.parametrize(("pattern", "text", "found"), JAVA)
@pytest.mark.filterwarnings("error")
def test_patterns_are_javas(pattern, text, found):
    assert passes("=", f.RegexStringComparator(pattern), text.encode()) == found


@pytest.mark.parametrize(
    "pattern",
    ["[a-z&&[^b]]", "[a[b]]", r"\p{L}", r"\h", "(?U)a", "a(", r"\v", r"[\0101]", r"\uD83D\uDE00"],
)
def test_a_pattern_that_would_mean_something_else_is_refused(pattern):
    with pytest.raises(ValueError, match="bad regular expression"):
        f.RegexStringComparator(pattern)
