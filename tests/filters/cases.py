"""One small table, and what each filter returns from it.

A result lists each row's cells as `column@timestamp`, with `=value` where the filter changes it.
`*` is the newest version of every column.
"""

from typing import NamedTuple

from lsmkv import col
from lsmkv import filters as f

TABLE = {
    b"k1": [
        (b"a:p", 3, b"red"),
        (b"a:p", 1, b"Blue"),
        (b"a:q", 3, b"1"),
        (b"b:pq", 2, b"it's\0\xff"),
    ],
    b"k2": [(b"a:p", 2, b"blue"), (b"a:q", 2, b"2"), (b"a:r", 1, b"red"), (b"b:p", 2, b"")],
    b"l1": [(b"a:q", 1, b"3"), (b"b:r", 1, b"\x04")],
    b"m1": [(b"a:p", 1, b"red")],
}


class Case(NamedTuple):
    filter: object
    result: str
    columns: list | None = None
    versions: int = 1
    reverse: bool = False

    def expected(self):
        cells = []
        for row, *names in (part.encode().split() for part in self.result.split("|") if part):
            stored = {b"%s@%d" % cell[:2]: cell for cell in TABLE[row]}
            if names == [b"*"]:
                names = sorted({cell[0]: name for name, cell in reversed(stored.items())}.values())
            for name, changed, value in (name.partition(b"=") for name in names):
                column, timestamp, original = stored[name]
                cells.append((row, column, timestamp, value if changed else original))
        return cells


IS_RED = "SingleColumnValueFilter('a', 'p', =, 'binary:red')"
HAS_RED = "SingleColumnValueFilter('a', 'p', =, 'binary:red', true, true)"
RED = col("a:p") == "red"

IN_LANGUAGE = [
    Case("PrefixFilter('k')", "k1 * | k2 *"),
    Case("PrefixFilter('k')", "k2 * | k1 *", reverse=True),
    Case("RowFilter(>=, 'binary:l1')", "l1 * | m1 *"),
    Case("RowFilter(<=, 'binaryprefix:l')", "k1 * | k2 * | l1 *"),
    Case("RowFilter(!=, 'regexstring:1$')", "k2 *"),
    Case("InclusiveStopFilter('k2')", "k1 * | k2 *"),
    Case("InclusiveStopFilter('l1')", "m1 * | l1 *", reverse=True),
    Case("PageFilter(2)", "k1 * | k2 *"),
    Case("PageFilter(0)", ""),
    Case("FamilyFilter(>, 'binary:a')", "k1 b:pq@2 | k2 b:p@2 | l1 b:r@1"),
    Case("QualifierFilter(=, 'binary:r')", "k2 a:r@1 | l1 b:r@1"),
    Case("ValueFilter(=, 'substring:BLU')", "k1 a:p@1 | k2 a:p@2"),  # an older version passes
    Case("ValueFilter(=, 'regexstring:^b')", "k2 a:p@2"),
    Case("ValueFilter(=, 'regexstringnocase:^b')", "k1 a:p@1 | k2 a:p@2"),
    Case(b"ValueFilter(=, 'binary:it''s\0\xff')", "k1 b:pq@2"),
    Case("KeyOnlyFilter() AND PrefixFilter('l')", "l1 a:q@1= b:r@1="),
    Case("KeyOnlyFilter(true) AND ValueFilter(=, 'binary:blue')", "k2 a:p@2=\0\0\0\4"),
    Case("FirstKeyOnlyFilter()", "k1 a:p@3 | k2 a:p@2 | l1 a:q@1 | m1 a:p@1", versions=3),
    Case("ColumnPrefixFilter('p')", "k1 a:p@3 b:pq@2 | k2 a:p@2 b:p@2 | m1 *"),
    Case("MultipleColumnPrefixFilter('r', 'pq')", "k1 b:pq@2 | k2 a:r@1 | l1 b:r@1"),
    Case("MultipleColumnPrefixFilter('p', 'pa')", "k1 a:p@3 | k2 a:p@2 b:p@2 | m1 *"),
    Case("MultipleColumnPrefixFilter()", "k1 * | k2 * | l1 * | m1 *"),
    Case("ColumnRangeFilter('p', false, 'q', true)", "k1 a:q@3 b:pq@2 | k2 a:q@2 | l1 a:q@1"),
    Case("ColumnRangeFilter('', false, 'pq', false)", "k1 a:p@3 | k2 a:p@2 b:p@2 | m1 *"),
    Case("ColumnPaginationFilter(2, 1)", "k1 a:q@3 b:pq@2 | k2 a:q@2 a:r@1 | l1 b:r@1", versions=3),
    Case("ColumnCountGetFilter(1)", "k1 a:p@3"),
    Case("ColumnCountGetFilter(3)", "k1 * | k2 a:p@2 a:q@2 a:r@1 | l1 a:q@1 | m1 *"),
    Case("TimestampsFilter(1, 3)", "k1 a:p@3 a:q@3 | k2 a:r@1 | l1 * | m1 *"),
    Case("TimestampsFilter(1, 3)", "k1 a:p@3 a:p@1 a:q@3 | k2 a:r@1 | l1 * | m1 *", versions=2),
    Case("TimestampsFilter()", ""),
    Case(IS_RED, "k1 * | l1 * | m1 *"),
    Case(HAS_RED, "k1 * | m1 *"),
    Case(IS_RED, "k1 b:pq@2 | k2 b:p@2 | l1 b:r@1", columns=["b"]),
    Case("SingleColumnValueFilter('a', 'p', =, 'substring:blue', true, true)", "k2 *"),
    Case("SingleColumnValueFilter('a', 'p', =, 'substring:blue', true, false)", "k1 * | k2 *"),
    Case("SingleColumnValueExcludeFilter('a', 'p', =, 'binary:red')", "k1 a:q@3 b:pq@2 | l1 *"),
    Case("ColumnValueFilter('a', 'q', <, 'binary:3')", "k1 a:q@3 | k2 a:q@2"),
    Case("DependentColumnFilter('a', 'q')", "k1 a:p@3 a:q@3 | k2 a:p@2 a:q@2 b:p@2 | l1 *"),
    Case("DependentColumnFilter('a', 'q', true, =, 'binary:2')", "k2 a:p@2 b:p@2"),
    # In an AND list, order matters to whatever counts.
    Case("PageFilter(2) AND SingleColumnValueFilter('a', 'q', !=, 'binary:1')", "k2 *"),
    Case("SingleColumnValueFilter('a', 'q', !=, 'binary:1') AND PageFilter(2)", "k2 * | l1 *"),
    Case("FirstKeyOnlyFilter() AND QualifierFilter(=, 'binary:q')", "l1 a:q@1"),
    Case("QualifierFilter(=, 'binary:r') AND FirstKeyOnlyFilter()", "k2 a:r@1 | l1 b:r@1"),
    # A member sees only the cells that the others leave it.
    Case("ColumnPrefixFilter('q') AND " + HAS_RED, ""),
    # A failing member of an OR list leaks the cells before its column.
    Case(
        "SingleColumnValueFilter('a', 'q', =, 'binary:9') OR QualifierFilter(=, 'binary:r')",
        "k1 a:p@3 | k2 a:p@2 a:r@1 | l1 b:r@1 | m1 *",
    ),
    Case(
        "PrefixFilter('l') AND KeyOnlyFilter() OR ValueFilter(=, 'binary:2')",
        "k2 a:q@2 | l1 a:q@1= b:r@1=",
    ),
    Case("PrefixFilter('m') OR PrefixFilter('l')", "m1 * | l1 *", reverse=True),
    Case("SKIP ValueFilter(!=, 'binary:red')", "l1 *"),
    Case("SKIP ValueFilter(!=, 'binary:Blue')", "k2 * | l1 * | m1 *"),  # sees one version more
    Case("SKIP RowFilter(=, 'binary:k1')", "k1 * | k2 * | l1 * | m1 *"),
    Case("SKIP PrefixFilter('k')", ""),
    Case("WHILE RowFilter(!=, 'binary:l1')", "k1 * | k2 *"),
    Case("WHILE ValueFilter(!=, 'binary:2')", "k1 * | k2 a:p@2"),
    Case("WHILE " + IS_RED, "k1 *"),
    Case("WHILE ValueFilter(!=, 'binary:blue') AND RowFilter(!=, 'binary:k2')", "k1 *"),
    Case(RED, "k1 * | m1 *"),
    Case(RED, "k1 b:pq@2", columns=["b"]),
    Case(RED, "k1 a:q@3", columns=["a:q"], versions=3),
    Case(RED & f.KeyOnlyFilter(), "k1 a:q@3= b:pq@2=", columns=["a:q", "b"]),
    Case(RED | (col("a:q") > "2"), "k1 b:pq@2 | l1 b:r@1", columns=["b"], versions=3),
    Case((col("a:q") >= "2") & (col("a:q") < "3"), "k2 *"),
    Case(col("b:pq") == b"it's\0\xff", "k1 *"),
    Case(col("b:p") != "x", "k2 *"),
]

ONLY_HERE = [
    Case(f.MultiRowRangeFilter([("m", True, "", False), ("k1", False, "k2", True)]), "k2 * | m1 *"),
    Case(f.MultiRowRangeFilter([("", True, "l1", False)]), "k2 * | k1 *", reverse=True),
    Case(f.FuzzyRowFilter([("?1", b"\1\0")]), "k1 * | l1 * | m1 *"),
    Case(f.FuzzyRowFilter([("m", b"\0"), ("?2?x", b"\1\0\1\0")]), "k2 * | m1 *"),
    Case(f.ValueFilter("=", f.BitComparator(b"\x04", "AND")), "l1 b:r@1"),
    Case(f.RowFilter(">", f.BinaryComponentComparator("1", 1)), "k2 *"),
    Case(col("b:p") != f.NullComparator(), "k2 *"),
    # No other filter sees a column that is read only for col().
    Case(RED & f.FirstKeyOnlyFilter(), "k1 a:q@3", columns=["a:q", "b"]),
    Case(f.ColumnPrefixFilter("q") & RED, "k1 a:q@3", columns=["a:q"]),
    Case(RED & f.SingleColumnValueFilter("a", "p", "=", "other"), "k1 b:pq@2", columns=["b"]),
    # HBase 2.6.1 loses a:q and a:r here, and refuses the next.
    Case(
        "ColumnPrefixFilter('q') OR ColumnPrefixFilter('r')",
        "l1 * | k2 a:q@2 a:r@1 | k1 a:q@3",
        reverse=True,
    ),
    Case(RED, "m1 * | k1 *", reverse=True),
]
