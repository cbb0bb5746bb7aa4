import json
import random
from pathlib import Path

import pytest

from tests.cli.conftest import rows_of, store, tables


def load(run, content, *options, code=0):
    Path("in.jsonl").write_bytes(content)
    return run("import", "db", "t", "in.jsonl", *options, code=code)


def test_values_are_stored_as_written(run):
    load(
        run,
        b'{"id": 1.10, "big": 1e400, "long": 12345678901234567890123, "zero": -0.0, "yes": true,'
        b' "none": null, "text": "\\u00e9\\n\\ud83d\\ude00", "list": [1.0,  2], "map":{"k": 1.50}}',
    )
    assert rows_of() == {
        b"1.10": {
            b"a:big": b"1e400",
            b"a:list": b"[1.0,  2]",
            b"a:long": b"12345678901234567890123",
            b"a:map": b'{"k": 1.50}',
            b"a:text": "é\n😀".encode(),
            b"a:yes": b"true",
            b"a:zero": b"-0.0",
        }
    }


@pytest.mark.parametrize("extra", [b"", b',"n":null'])
def test_a_line_without_escapes_reads_the_same(run, extra):
    load(run, b'{"id":7, "e":"", "f": 1.10 ,"l":["x"],"m":{"k":"v"},"s":" a "%s}' % extra)
    values = [b"", b"1.10", b'["x"]', b'{"k":"v"}', b" a "]
    assert list(rows_of()[b"7"].values()) == values


def test_the_key_is_found_by_name_and_families_arrive_at_any_line(run):
    lines = [b'{"id":"%d","v":"x"}' % n for n in range(1100)]
    lines += [b"", b' {"geo:city":"Oslo","id":"late"} ', b'{"id":"bare","v":null}']
    result = load(run, b"\xef\xbb\xbf" + b"\r\n".join(lines))
    assert "Imported 1,101 rows" in result.stdout
    assert "no value besides the key, not stored: 1, first at line 1103" in result.stderr
    assert rows_of()[b"late"] == {b"geo:city": b"Oslo"}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"id":"2","v":', "not one whole JSON object"),
        (b'[{"id":"2"}]', "turns an array into lines"),
        (b'{"id":"2","v":NaN}', "JSON has no NaN"),
        (b'{"v":"1"}', "lacks the key 'id'"),
        (b'{"id":null,"v":"1"}', "the key is empty"),
        (b'{"id":"1","v":"1"}', "on an earlier line too"),
        (b'{"id":"2","v":"1","a:v":"2"}', "'v' and 'a:v' are the same column"),
        (b'{"id":"2","v":{"$base64":"!"}}', "is not Base64"),
        (b'{"id":"2","$base64:eA==":"1"}', "has no colon"),
        (b'{"id":"2","v":"\xff"}', "--encoding"),
        (b'{"id":"2","v":' + b"[" * 1_000_000, "nested too deeply"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_line_is_numbered_and_nothing_is_stored(run, bad, cause):
    error = load(run, b'{"id":"1","v":"a"}\n\n' + bad + b'\n{"id":"3","v":"c"}', code=1).stderr
    assert "Error: line 3: " in error and cause in error and "Nothing was stored" in error
    assert tables() == []


def test_any_bytes_survive_export_and_import(run):
    rng = random.Random(0)
    pieces = [bytes([byte]) for byte in b'\0\xff\x80\n\r"\\:/ a1'] + [b"row", b"null", b"$base64:"]
    pieces += [b'{"$base64":"eA=="}', "\u2028é\ufeff".encode(), b"\xed\xa0\x80"]
    families = [b"a", b"0", b"row", b"$base64", b"two words", "é".encode()]

    def some(least=0):
        return b"".join(rng.choices(pieces, k=rng.randint(least, 3)))

    rows = {
        some(1): {rng.choice(families) + b":" + some(): some() for _ in range(rng.randint(1, 5))}
        for _ in range(2000)
    }
    rows[b"every byte"] = {b"a:" + bytes(range(256)): rng.randbytes(300_000)}
    store(rows)
    assert run("export", "db", "t", "out.jsonl").stderr == ""
    run("import", "db", "again", "out.jsonl")
    assert rows_of("again") == rows

    records = [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()]
    assert len(records) == len(rows)


def test_the_exported_form(run):
    store({b"ann": {b"a:city": b"Oslo", b"a:\xff": b"text", b"o:photo": b"\xff\xd8\xff\xe0"}})
    assert run("export", "db", "t", "-", "--format", "jsonl").stdout == (
        '{"row":"ann","a:city":"Oslo","$base64:YTr/":"text","o:photo":{"$base64":"/9j/4A=="}}\n'
    )


def test_an_empty_table_survives(run):
    store({})
    run("export", "db", "t", "out.jsonl")
    run("import", "db", "again", "out.jsonl")
    assert rows_of("again") == {}


def test_joined_files_may_each_have_a_byte_order_mark(run):
    content = '\ufeff{"id":1,"v":2}\n\ufeff{"id":2,"v":3}\n\ufeff'
    run("import", "db", "t", "-", "--format", "jsonl", input=content)
    assert rows_of() == {b"1": {b"a:v": b"2"}, b"2": {b"a:v": b"3"}}


@pytest.mark.parametrize(
    ("value", "cause"),
    [(r'"\ud83d"', "surrogate"), (r'"\uDE00"', "surrogate"), ('{"$base64":5}', "must be a string")],
)
def test_valid_json_that_cannot_be_stored_names_the_cause(run, value, cause):
    line = f'{{"id":1,"v":{value}}}'
    assert cause in run("import", "db", "t", "-", "--format", "jsonl", input=line, code=1).stderr
