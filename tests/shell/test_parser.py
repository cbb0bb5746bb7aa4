import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsmkv._shell.interpreter import evaluate
from lsmkv._shell.parser import Parser, is_unfinished
from lsmkv._shell.session import Session
from lsmkv._shell.tokens import ParseError
from lsmkv._shell.values import ShellError, printable


def arguments(source):
    shell = Session(None, "", None)
    call = Parser(source.split("\n")).statement()
    return [evaluate(shell, argument) for argument in call.arguments]


@pytest.mark.parametrize(
    ("source", "value"),
    [
        (r"'\x00\n'", rb"\x00\n"),
        (r"'it\'s \\'", b"it's \\"),
        ("'# #{x} ;'", b"# #{x} ;"),
        (r'"\x0\xffA\101\0\777"', b"\x00\xffAA\x00\xff"),
        (r'"\t\n\e\s\"\\\q\u00e9"', b'\t\n\x1b "\\q\xc3\xa9'),
        (r'"\#{x} #x"', b"#{x} #x"),
        ("'a\nhbase> b'", b"a\nhbase> b"),
        ('"a\\\nb"', b"ab"),
        ("''", b""),
        ("'\u2019'", "\u2019".encode()),
        ("-1_000", -1000),
        ("0x1F", 31),
        ("010", 8),
        ("0.5", 0.5),
        ("nil", None),
        ("SNAPPY", b"SNAPPY"),
        ("\u00a0[1, [true,\n], {}, ]", [1, [True], {}]),
        ("A => 1, 'b' =>\n{C => []}", {"A": 1, "b": {"C": []}}),
        ("\\\n 1", 1),
        ("{\nhbase(main):002:1* A => 1}", {"A": 1}),
        ("'a' \"b\" \\\n 'c'", b"abc"),
        ("60*60*24", 86_400),
        ("2 + 3 * (4 - 1) ** 2 % 5", 4),
        ("[-7 / 2, -7 % 2, -2 ** 2, 2 ** 3 ** 2, 1 - 2 - 3, 1 / 2.0]", [-4, 1, -4, 512, -4, 0.5]),
        ("1 +\n 2", 3),
        ('"#{1 + 1}"', b"2"),
        ('"a#{7.to_s.rjust(3, "0")}-#{nil}#{\'%02x%%\' % 10}"', b"a007-0a%"),
        ("format('%s_%05.1f', 'r' * 2 + 5.to_s, 2)", b"rr5_002.0"),
        ("['a', 'b'][3 % 2]", b"b"),
        ("'ab'.to_java_bytes", b"ab"),
        ("Bytes.toBytes(1)", bytes(7) + b"\1"),
        ("Bytes.toBytes(java.lang.Integer.new(-1))", b"\xff" * 4),
        (r"org.apache.hadoop.hbase.util.Bytes::toBytesBinary('a\x00')", b"a\0"),
        ("org.apache.hadoop.hbase.HConstants::ALL_VERSIONS", 2**31 - 1),
        ("Java::OrgApacheHadoopHbase::HConstants::FOREVER", 2**31 - 1),
        ("ColumnFamilyDescriptorBuilder::TTL => Compression::Algorithm::GZ", {"TTL": b"GZ"}),
    ],
)
def test_values(source, value):
    assert arguments(f"put {source}") == [value]


@pytest.mark.parametrize(
    ("source", "column", "words"),
    [
        ("put 'a", 5, "no closing '"),
        ("put 'a\u2019", 5, "curly quotes"),
        ("put 'a\u2019, 'b'", 11, "curly quotes"),
        ("put {A => [1]", 5, "'{' is never closed"),
        ("put 1,", 6, "nothing after it"),
        ("put 1,, 2", 7, "expected a value"),
        ("put [1}", 7, "a comma or ']'"),
        ("put 1}", 6, "end of the line"),
        ("put {1 => 2}", 6, "a key must be"),
        ("put {name => 2}", 6, "upper case"),
        ("put {NAME: 2}", 10, "KEY => value"),
        ("put 09", 5, "not a number"),
        ("put 1st", 5, "not a number"),
        pytest.param("put " + "9" * 5000, 5, "not a number", id="long number"),
        pytest.param("put " + "[" * 5000, 25, "over 20 deep", id="deep"),
        (r'put "\xZZ"', 5, r"bad \x"),
        (r'put "\ud83d"', 5, r"bad \u"),
        ("put A => True", 10, "write true"),
        ("put Time.now", 5, "does not run Ruby"),
        ("put 1,\u200b2", 7, "ZERO WIDTH SPACE"),
        ("put 'caf\udce9'", 9, "not UTF-8"),
        ("=> 3", 1, "expected a command"),
        ('put "a#{1 +}"', 12, "expected a value"),
        ('put "a#{i"', 7, "has no }"),
        ("put 1 if true", 7, "does not run Ruby"),
        ("`date`", 1, "does not run Ruby"),
        ("for i in 1..3 do", 1, "has no 'end'"),
        ("while true do", 1, "does not run Ruby"),
        ("list.select { |t| t }", 15, "does not run Ruby"),
        ("require 'helpers'", 1, "does not run Ruby"),
    ],
)
def test_an_error_points_at_its_column(source, column, words):
    with pytest.raises(ParseError) as raised:
        arguments(source)
    message, shown, caret = str(raised.value).split("\n")
    assert f"line 1, column {column}:" in message
    assert words in message
    assert caret == " " * (column + 1) + "^"
    assert len(shown) < 100


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("1 / 0", "divided by 0"),
        ("'r' + 1", "needs .to_s"),
        ("'x' * 10 ** 12", "over the limit"),
        ("9 ** 9 ** 9", "exponent"),
        ("9 ** 999", "1024 bits"),
        ("'%d %d' % 1", "Too few"),
        ("Bytes.toBytes(2 ** 64)", "too big"),
        ("'a'.__class__", "does not run Ruby"),
        ("java.lang.Runtime.getRuntime", "does not run Ruby"),
        ("HConstants::META_VERSION", "not known here"),
        ("PrefixFilter.new", "PrefixFilter.new: "),
        ("RowFilter.new(CompareOperator::NO_OP, 'a')", "NO_OP is not known"),
    ],
)
def test_what_has_no_value_is_refused(source, words):
    with pytest.raises(ShellError, match=words):
        arguments(f"put {source}")


@pytest.mark.parametrize(
    "source",
    [
        "3.times {",
        "for i in 1..2\nlist",
        "put 'a",
        "put 1,",
        "t.put x, {",
        "put A =>",
        "put \\",
        "t =",
    ],
)
def test_unfinished(source):
    assert is_unfinished(source)


@pytest.mark.parametrize("source", ["", "put '{'", "list # it's,", "put 1 2, {", "t.put x"])
def test_finished_or_beyond_help(source):
    assert not is_unfinished(source)


def test_a_statement_reads_no_line_past_its_own():
    lines = iter(["put 1,", "2", "y"])
    Parser(lines).statement()
    assert list(lines) == ["y"]


@settings(derandomize=True, max_examples=50)
@given(st.binary())
def test_printed_bytes_read_back_in_double_quotes(data):
    shown = printable(data).replace('"', '\\"').replace("#", "\\#")
    assert arguments(f'put "{shown}"') == [data]
