import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsmkv._shell.parser import Parser, is_unfinished
from lsmkv._shell.tokens import ParseError
from lsmkv._shell.values import printable


def arguments(source):
    (call,) = Parser(source.split("\n"), {}).statement().calls
    return call.arguments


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
        ("put FILTER => PrefixFilter.new('a')", 15, "A filter is a string"),
        ("put 1,\u200b2", 7, "ZERO WIDTH SPACE"),
        ("put 'caf\udce9'", 9, "not UTF-8"),
        ("=> 3", 1, "expected a command"),
        ('put "#{1 + 1}"', 5, "does not run Ruby"),
        ("put 1024 * 1024", 10, "does not run Ruby"),
        ("`date`", 1, "does not run Ruby"),
        ("for i in 1..3 do", 1, "does not run Ruby"),
        ("import org.apache.hadoop.hbase.util.Bytes", 1, "does not run Ruby"),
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


@pytest.mark.parametrize("source", ["put 'a", "put 1,", "t.put x, {", "put A =>", "put \\", "t ="])
def test_unfinished(source):
    assert is_unfinished(source)


@pytest.mark.parametrize("source", ["", "put '{'", "list # it's,", "put 1 2, {", "t.put x"])
def test_finished_or_beyond_help(source):
    assert not is_unfinished(source)


def test_a_statement_reads_no_line_past_its_own():
    lines = iter(["put 1,", "2", "y"])
    Parser(lines, {}).statement()
    assert list(lines) == ["y"]


@settings(derandomize=True, max_examples=50)
@given(st.binary())
def test_printed_bytes_read_back_in_double_quotes(data):
    shown = printable(data).replace('"', '\\"').replace("#", "\\#")
    assert arguments(f'put "{shown}"') == [data]
