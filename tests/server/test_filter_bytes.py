"""`java/filters.tsv` holds what HBase's Java client sends; `test_java_client` keeps it true."""

import re
from pathlib import Path

import pytest

import lsmkv
from lsmkv import filters
from lsmkv._thrift import wire2
from lsmkv._thrift.filter_bytes import decode
from lsmkv._thrift.protobuf import Message, message

LINES = (Path(__file__).with_name("java") / "filters.tsv").read_text().splitlines()
SENT = {expression: bytes.fromhex(data) for expression, data in (x.split("\t") for x in LINES)}


def named(name, *fields):
    return message((1, b"org.apache.hadoop.hbase.filter." + name), (2, message(*fields)))


def value_filter(comparator, operator=2):
    return named(b"ValueFilter", (1, message((1, operator), (2, comparator))))


@pytest.mark.parametrize("expression", SENT)
def test_what_java_sends_is_read(expression):
    assert decode(SENT[expression]) == eval(expression, dict(vars(filters)))


def test_every_filter_and_comparator_is_covered():
    names = {name for name in filters.__all__ if re.fullmatch(r".+(Filter|Comparator)", name)}
    sent = b"".join(SENT.values())
    assert [name for name in names if f".{name}".encode() not in sent] == []


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (named(b"RandomRowFilter"), "no filter RandomRowFilter"),
        (named(b"FilterList", (1, 1), (2, message((1, b"com.example.Mine")))), "com.example.Mine"),
        (value_filter(named(b"BigDecimalComparator")), "no comparator BigDecimalComparator"),
        (value_filter(named(b"NullComparator"), operator=6), "NO_OP"),
        (value_filter(named(b"RegexStringComparator", (2, 8), (3, b"UTF-8"))), "DOTALL"),
        (named(b"ColumnPaginationFilter", (1, 1), (3, b"q")), "no column as its offset"),
        # RandomRowFilter's chance is a float, which no filter of lsmkv's holds.
        (message((1, b"RandomRowFilter"), (2, b"\x0d\0\0\0\x3f")), "no filter RandomRowFilter"),
    ],
)
def test_what_lsmkv_lacks_is_refused_by_name(table, client, data, words):
    with pytest.raises(wire2.TIOError, match=words):
        client.getScannerResults(b"t", wire2.TScan(filterBytes=data), 1)


def test_filter_bytes_override_a_filter_string(table, client):
    table.put_many([("r1", {"a:x": ""}), ("r2", {"a:x": ""})])
    scan = wire2.TScan(filterString=b"PrefixFilter('r2')", filterBytes=SENT["PrefixFilter('r1')"])
    assert [result.row for result in client.getScannerResults(b"t", scan, 9)] == [b"r1"]


def test_nesting_is_bounded():
    data = named(b"FirstKeyOnlyFilter")
    for _ in range(2000):
        data = named(b"SkipFilter", (1, data))
    with pytest.raises(lsmkv.LimitError, match="deep"):
        decode(data)


def test_a_cut_filter_is_an_error():
    for data in SENT.values():
        name_end = 2 + data[1]
        for end in range(name_end + 1, len(data)):
            with pytest.raises(ValueError, match="protobuf"):
                decode(data[:end])


def test_the_encoder_writes_what_the_decoder_reads():
    parsed = Message(message((1, -1), (2, b"\xff" * 300), (1, 2**63 - 1), (300, True)))
    assert list(parsed.numbers(1)) == [-1, 2**63 - 1]
    assert (parsed.string(2), parsed.flag(300)) == (b"\xff" * 300, True)


def test_a_filter_that_fails_on_the_data_is_an_io_error(table, client):
    table.put("r", {"a:x": "text"})
    scan = wire2.TScan(filterBytes=value_filter(named(b"LongComparator")))
    with pytest.raises(wire2.TIOError, match="LongComparator needs 8 bytes"):
        client.getScannerRows(client.openScanner(b"t", scan), 1)
