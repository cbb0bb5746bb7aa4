"""What courses and real scripts hold besides plain commands: loops, Java, and errors to go past."""

import random

import pytest

import lsmkv
from lsmkv import filters as f
from lsmkv._shell.java import filter_of
from lsmkv._shell.runner import run_script, run_typed
from lsmkv._shell.values import ShellError
from tests.shell.test_scripts import invoke


def run(shell, script):
    run_script(shell, script.split("\n"))


@pytest.fixture
def table(db):
    return db.create_table("t", ["f"], splits=["m"])


@pytest.mark.parametrize(
    ("loop", "rows"),
    [
        ("for i in 1..3 do BODY end", "r1 r2 r3"),
        ("for i in (1...3)\n  BODY\nend", "r1 r2"),
        (
            "for j in '0'..'1' do for i in 'a'..'b' do \\\n i = j + i; BODY end end",
            "r0a r0b r1a r1b",
        ),
        ("('09'..'10').each do |i|\n  # a comment\n  BODY\n\nend", "r09 r10"),
        ("(0..4).step(2) { |i| BODY }", "r0 r2 r4"),
        ("2.times do |i| BODY end", "r0 r1"),
        ("i = 5; 2.times { i += 1; BODY }", "r6 r7"),
        ("1.upto 2 do |i| BODY; end", "r1 r2"),
        ("2.downto(1) {|i|\nBODY\n}", "r1 r2"),
        ("[['a', 1], ['b', 2]].each { |k, n| i = k * n; BODY }", "ra rbb"),
        ("['x', 'y'].each_with_index { |k, i| BODY }", "r0 r1"),
        ("list.each { |i| BODY }", "rt"),
        ("i = 9; 1.times { |i| }; BODY", "r9"),
        ("for i in 3..1 do BODY end", ""),
    ],
)
def test_loops(shell, table, loop, rows):
    run(shell, loop.replace("BODY", """put 't', "r#{i}", 'f:x', i"""))
    assert [row.decode() for row, _ in table.scan()] == rows.split()


def test_an_error_in_a_loop_names_its_own_line(shell, table):
    with pytest.raises(ShellError, match=r"Unknown table u! \(line 3\)"):
        run(shell, "for i in 1..3\n put 't', i, 'f:x', i\n scan 'u'\nend")
    assert table.count() == 1


EQUAL = "CompareFilter::CompareOp.valueOf('EQUAL')"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("x = org.apache.hadoop.hbase.filter.KeyOnlyFilter.new()", f.KeyOnlyFilter()),
        (
            "x = org.apache.hadoop.hbase.filter.ColumnPaginationFilter.new(1, 0)",
            f.ColumnPaginationFilter(1, 0),
        ),
        (
            f"x = SingleColumnValueFilter.new(Bytes.toBytes('f'), Bytes.toBytes('q'),\n{EQUAL},"
            " SubstringComparator.new('a'))\nx.setFilterIfMissing(true)",
            f.SingleColumnValueFilter("f", "q", "=", f.SubstringComparator("a"), True),
        ),
        (
            "x = RowFilter.new(CompareFilter::CompareOp::LESS, LongComparator.new(5))",
            f.RowFilter("<", f.LongComparator(5)),
        ),
        (
            "x = FilterList.new(FilterList::Operator::MUST_PASS_ONE)\n"
            "x.addFilter(PageFilter.new(1)); x.addFilter SkipFilter.new(FirstKeyOnlyFilter.new)",
            f.PageFilter(1) | f.SkipFilter(f.FirstKeyOnlyFilter()),
        ),
        (
            "x = FilterList.new([PageFilter.new(1), PrefixFilter.new('a'.to_java_bytes)])",
            f.PageFilter(1) & f.PrefixFilter("a"),
        ),
        (
            'x = FuzzyRowFilter.new(Arrays.asList(Pair.new(Bytes.toBytes("?a"), "\\x01\\x00")))',
            f.FuzzyRowFilter([("?a", b"\1\0")]),
        ),
        (
            "r = java.util.ArrayList.new\n"
            "r.add(MultiRowRangeFilter::RowRange.new('a', true, nil, false))\n"
            "x = MultiRowRangeFilter.new(r)",
            f.MultiRowRangeFilter([("a", True, "", False)]),
        ),
        ("x = TimestampsFilter.new([1, 2])", f.TimestampsFilter(1, 2)),
        (
            f"x = ValueFilter.new({EQUAL}, RegexStringComparator.new('a', 34))",
            f.ValueFilter("=", f.RegexStringComparator("a", True)),
        ),
        (
            f"x = DependentColumnFilter.new('f', 'q', true, {EQUAL},"
            " BitComparator.new('a', BitComparator::BitwiseOp::XOR))",
            f.DependentColumnFilter("f", "q", True, "=", f.BitComparator("a", "XOR")),
        ),
    ],
)
def test_java_filters(shell, table, script, expected):
    imports = "include Java\nimport org.apache.hadoop.hbase.filter.*\njava_import 'a.B'\n"
    run(shell, f"{imports}{script}\nscan 't', FILTER => x")
    assert filter_of(shell.variables["x"]) == expected


def test_a_patterns_flags_replace_the_default(shell, table, screen):
    table.put("r", {"f:x": "A\nb"})
    count = f"count 't', FILTER => ValueFilter.new({EQUAL}, RegexStringComparator.new(%s))"
    run(
        shell, "\n".join(count % given for given in ("'a.b', 2", "'^a', Pattern::CASE_INSENSITIVE"))
    )
    assert [line for line in screen.getvalue().split("\n") if "=>" in line] == ["=> 0", "=> 1"]


@pytest.mark.parametrize(
    "bad",
    [
        "disable 't'\ndrop 't'",
        "if false\n  create 'no', 'f'\n  2.times do\n  end\n  create 'no', 'f' # end\nend",
        "for i in 1..2 do\n  put ]\n  create 'no', 'f'\nend",
        "(1..2).select { |i|\n  create 'no', {NAME => 'f'}\n}",
        "put 'do', 'end {|', ]",
        "x = " + "1 + " * 5000 + "1",
    ],
    ids=lambda bad: bad[:12],
)
def test_keep_going_runs_what_follows_an_error_and_nothing_within_it(tmp_path, bad):
    result = invoke(str(tmp_path), f"{bad}\ncreate 't', 'f'\nexit\n", "--keep-going")
    assert result.exit_code == 1 and result.stderr.startswith("ERROR: ")
    with lsmkv.open(tmp_path) as db:
        assert db.tables() == ["t"]
    assert invoke(str(tmp_path), "list\n", "--keep-going").exit_code == 0


@pytest.mark.parametrize("write", ["incr 't', 'r', 'f:n', 1,", "append 't', 'r', 'f:n', 'x',"])
def test_an_update_takes_a_ttl(shell, tmp_path, clock, write):
    with lsmkv.open(tmp_path / "timed", clock=clock) as shell.db:
        run(shell, f"create 't', 'f'\n{write} {{TTL => 100}}")
        assert shell.db.table("t").count() == 1
        clock.now += 200
        assert shell.db.table("t").count() == 0


@pytest.mark.parametrize(
    "line",
    [
        "put 't', 'r', 'f:x', 'v', {VISIBILITY => 'SECRET'}",
        "deleteall 't', 'r', 'f:x', {VISIBILITY => 'SECRET'}",
        "alter 't', READONLY => 'true'",
        "alter 't', METADATA => {'READONLY' => 'true'}",
        "alter 't', METHOD => 'table_att', 'coprocessor' => 'a.jar|A|1|'",
        "snapshot 't', 's', {TTL => 60}",
        "scan 't', FORMATTER_CLASS => 'my.Formats'",
        "scan 't', COLUMNS => 'f:x:c(my.Formats).toInt'",
    ],
)
def test_an_option_that_would_change_the_answer_is_refused(shell, table, line):
    with pytest.raises(ShellError, match=r"refuses|must be"):
        run(shell, line)


def test_options_that_change_the_answer_are_honoured(shell, table, screen):
    run(shell, "alter 't', {NAME => 'f', METADATA => {'VERSIONS' => '4'}}, {READONLY => false}")
    assert table.families()["f"].versions == 4
    table.delete("gone", "f:x")
    run(shell, "n = count 't', RAW => true\nlist_regions 't', {LOCALITY_THRESHOLD => 0.5}")
    assert shell.variables["n"] == 1 and "\n 0 rows" in screen.getvalue()


def test_any_expression_gives_a_value_or_a_message(shell, table, screen):
    """Any other exception would end the shell with a traceback."""
    choose = random.Random(2).choice
    atoms = ["0", "-3", "1.5", "9 ** 99", "'a'", "'%d'", '"\\xFF"', "nil", "true", "[]", "{}", "x"]
    atoms += ["(1..2)", "CompareOp::LESS", "org.apache", "HConstants.FOREVER", "get_table('t')"]
    methods = ["to_s", "to_i", "chr", "rjust", "size", "add", "addFilter", "setFilterIfMissing"]
    classes = [*f.__all__, "Pair", "RowRange", "ArrayList", "Integer"]

    def value(depth):
        if not depth:
            return choose(atoms)
        a, b = value(depth - 1), value(choose(range(depth)))
        given = ", ".join([a, b, value(0), value(0)][: choose(range(5))])
        return choose(
            [
                f"({a} {choose(['+', '-', '*', '/', '%', '**', '..'])} {b})",
                f"({a}).{choose(methods)}({choose(['', b])})",
                f"{choose(classes)}.new({given})",
                f"Bytes.{choose(['toBytes', 'add', 'toLong'])}({given})",
                f"[{given}]",
                a,
            ]
        )

    for _ in range(1200):
        use = choose(["x = %s", "scan 't', FILTER => %s", "put 't', 'r', 'f:x', %s"])
        run_typed(shell, use % value(choose([1, 1, 2])), ask=lambda: "n")
    assert screen.getvalue().count("=> ") > 100


def test_locate_region(shell, table, screen):
    run(shell, "locate_region 't', 'm'\nlocate_region 't', 'l'")
    first, second = (line for line in screen.getvalue().split("\n") if "ENCODED" in line)
    assert first.endswith("STARTKEY => 'm', ENDKEY => ''}") and second.endswith("ENDKEY => 'm'}")
    run(shell, f"flush '{first.split()[3].rstrip(',')}'")


def test_clone_table_schema(shell, db, table):
    table.alter({"f": {"versions": 3}}, max_filesize=1 << 30)
    table.put("r", {"f:x": "v"})
    run(shell, "clone_table_schema 't', 'u'\nclone_table_schema 't', 'v', false")
    for name, regions in ("u", 2), ("v", 1):
        clone = db.table(name)
        assert (clone.families(), clone.options()) == (table.families(), table.options())
        assert (clone.count(), len(clone.regions())) == (0, regions)


def test_delete_table_snapshots(shell, db, table):
    db.create_table("u", ["f"])
    for name in "t_old", "t_new", "u_old":
        db.snapshot(name[0], name)
    run(shell, "delete_table_snapshots 't'\nn\ndelete_table_snapshots 't', '.*old'\ny")
    assert sorted(db.snapshots()) == ["t_new", "u_old"]


@pytest.mark.parametrize(
    ("splits", "points"),
    [
        ('(1..n).map {|i| "user#{1000 + i * 9000 / n}"}', "user10000 user4000 user7000"),
        ("['b', 'a'].map do |letter|\n twice = letter * 2\n twice\nend", "aa bb"),
        ("('a'...'c').to_a", "a b"),
    ],
)
def test_computed_splits(shell, db, splits, points):
    run(shell, f"n = 3\ncreate 't', 'f', {{SPLITS => {splits}}}")
    assert [region.start.decode() for region in db.table("t").regions()[1:]] == points.split()


def test_a_range_too_long_for_an_array_is_refused(shell):
    with pytest.raises(ShellError, match="at most 100,000 items"):
        run(shell, "(1..10**15).map { |i| i }")


def test_a_block_comment_never_runs(shell, table):
    comment = "=begin old\nend\nput 't', 'no', 'f:x', 1\nit's\n=end of it\n"
    with pytest.raises(ShellError, match=r"Unknown table u! \(line 7\)"):
        run(shell, f"{comment}put 't', 'yes', 'f:x', 1\nscan 'u'")
    with pytest.raises(ShellError, match=r"line 1, .*has no =end"):
        run(shell, "=begin\nput 't', 'no', 'f:x', 1")
    assert [row for row, _ in table.scan()] == [b"yes"]


def test_sleep_lets_a_cell_expire(shell, table):
    run(shell, "put 't', 'r', 'f:x', 1, {TTL => 1}\nsleep 0.01")
    assert table.count() == 0
