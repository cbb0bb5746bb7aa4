"""Runs filters over rows held in lists, and makes random rows and filters."""

from lsmkv import CellType, col
from lsmkv import filters as f
from lsmkv.filters._run import Candidate, FilterRun

FAMILIES = [b"a", b"a0", b"b"]  # "a0:" sorts before "a:", but family "a0" after "a"
QUALIFIERS = [b"", b"p", b"pq", b"q", b"r"]
KEYS = [b"k0", b"k1", b"k1x", b"k2", b"l0", b"l1", b"l1'", b"m0", b"m\xff"]
VALUES = [b"", b"1", b"2", b"A'", b"\xff"]
OPERATORS = ["<", "<=", "=", "!=", ">=", ">"]


def family_of(column):
    return column.partition(b":")[0]


def is_selected(column, selected):
    chosen = None if selected is None else selected.get(family_of(column), ())
    return chosen is None or column in chosen


def reader(cells, selected, log):
    def read(family):
        log.append(family)
        return [
            Candidate(column, timestamp, CellType.PUT, None, value)
            for column, timestamp, value in cells
            if family_of(column) == family and is_selected(column, selected)
        ]

    return read


def scan(table, filter, *, selected=None, versions=1, reverse=False, reads=None):
    """`table` maps a row to its (column, timestamp, value)s in order. So does the result."""
    run = FilterRun(filter, reverse=reverse, versions=versions, selected=selected)
    families = FAMILIES if run.columns is None else list(run.columns)
    result = {}
    for row in sorted(table, reverse=reverse):
        log = [] if reads is None else reads.setdefault(row, [])
        if kept := run.judge(row, families, reader(table[row], run.columns, log)):
            result[row] = [(cell.column, cell.timestamp, cell.value) for cell in kept]
        if run.done:
            break
    return result


def random_table(rng):
    table = {}
    for row in KEYS:
        density = rng.choice([0.15, 0.4, 0.8])
        cells = [
            (family + b":" + qualifier, timestamp, rng.choice(VALUES))
            for family in FAMILIES
            for qualifier in QUALIFIERS
            if rng.random() < density
            for timestamp in sorted(rng.sample(range(1, 5), rng.randint(1, 3)), reverse=True)
        ]
        if cells:
            table[row] = cells
    return table


def random_selection(rng):
    if rng.random() < 0.6:
        return None
    return {
        family: None
        if rng.random() < 0.5
        else tuple(family + b":" + q for q in sorted(rng.sample(QUALIFIERS, 3)))
        for family in sorted(rng.sample(FAMILIES, rng.randint(1, 3)))
    }


def _comparison(rng, operands):
    operand = rng.choice(operands)
    match rng.randrange(8):
        case 0:
            return rng.choice(OPERATORS), f.BinaryPrefixComparator(operand[:1])
        case 1:
            return rng.choice(["=", "!="]), f.SubstringComparator(rng.choice(["a", "1", "P"]))
        case 2:
            pattern = rng.choice(["^[a-l]", "1$", "a|Q"])
            return rng.choice(["=", "!="]), f.RegexStringComparator(pattern, rng.random() < 0.5)
    return rng.choice(OPERATORS), operand


def _leaves(rng):
    def flag():
        return rng.random() < 0.5

    def column():
        return rng.choice(FAMILIES), rng.choice(QUALIFIERS)

    def tested():
        return *column(), *_comparison(rng, VALUES)

    def row_range():
        start, stop = sorted(rng.sample(KEYS, 2))
        return rng.choice([start, start, b""]), flag(), rng.choice([stop, stop, b""]), flag()

    def fuzzy():
        return rng.choice(KEYS)[:2], bytes(rng.choice([(0, 1), (1, 0), (0, 0)]))

    def compared_col():
        name, operand = col(b":".join(column())), rng.choice(VALUES)
        return rng.choice([name < operand, name >= operand, name != operand])

    return {
        "col": compared_col,
        "newest": lambda: f.SingleColumnValueFilter(*tested(), flag()),
        "row": lambda: f.RowFilter(*_comparison(rng, KEYS)),
        "prefix": lambda: f.PrefixFilter(rng.choice(KEYS)[: rng.choice([0, 1, 1, 1, 2, 3])]),
        "ranges": lambda: f.MultiRowRangeFilter([row_range() for _ in range(rng.randint(1, 2))]),
        "fuzzy": lambda: f.FuzzyRowFilter([fuzzy() for _ in range(rng.randint(1, 2))]),
        "any version": lambda: f.SingleColumnValueFilter(*tested(), flag(), False),
        "exclude": lambda: f.SingleColumnValueExcludeFilter(*tested(), flag(), flag()),
        "column value": lambda: f.ColumnValueFilter(*tested()),
        "dependent": lambda: f.DependentColumnFilter(
            *column(), flag(), *(_comparison(rng, VALUES) if flag() else ())
        ),
        "family": lambda: f.FamilyFilter(*_comparison(rng, FAMILIES)),
        "qualifier": lambda: f.QualifierFilter(*_comparison(rng, QUALIFIERS)),
        "value": lambda: f.ValueFilter(*_comparison(rng, VALUES)),
        "key only": lambda: f.KeyOnlyFilter(flag()),
        "first": f.FirstKeyOnlyFilter,
        "column prefix": lambda: f.ColumnPrefixFilter(rng.choice(QUALIFIERS)),
        "prefixes": lambda: f.MultipleColumnPrefixFilter(*rng.sample(QUALIFIERS, rng.randrange(3))),
        "column range": lambda: f.ColumnRangeFilter(
            rng.choice(QUALIFIERS), flag(), rng.choice(QUALIFIERS), flag()
        ),
        "count": lambda: f.ColumnCountGetFilter(rng.randrange(12)),
        "pagination": lambda: f.ColumnPaginationFilter(rng.randrange(5), rng.randrange(3)),
        "page": lambda: f.PageFilter(rng.randrange(6)),
        "stop": lambda: f.InclusiveStopFilter(rng.choice(KEYS)),
        "timestamps": lambda: f.TimestampsFilter(*rng.sample(range(1, 5), rng.randrange(4))),
    }


KINDS = list(_leaves(None))
PREDICATES = ["col", "newest", "row", "prefix", "ranges", "fuzzy"]
IN_LANGUAGE = [kind for kind in KINDS if kind not in ("col", "ranges", "fuzzy")]


def random_filter(rng, kinds=KINDS, depth=2, wrappers=True):
    draw = rng.random()
    if not depth or draw < 0.25:
        return _leaves(rng)[rng.choice(kinds)]()
    members = [random_filter(rng, kinds, depth - 1, wrappers) for _ in range(rng.randint(2, 3))]
    if wrappers and draw < 0.4:
        return rng.choice([f.SkipFilter, f.WhileMatchFilter])(members[0])
    return f.FilterList(rng.choice(["AND", "OR"]), members)
