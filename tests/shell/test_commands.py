"""What a transcript cannot show."""

import random
import re
import struct

import pytest

from lsmkv._shell.attributes import SPLIT_KEYS
from lsmkv._shell.commands import COMMANDS
from lsmkv._shell.commands.reads import SCAN_KEYS
from lsmkv._shell.output import FORMATTERS, local_time
from lsmkv._shell.runner import run_script, run_typed
from lsmkv._shell.values import ShellError
from lsmkv.filters._language import _FILTERS


def run(shell, *lines):
    run_script(shell, lines)


def starts(table):
    return [region.start for region in table.regions()]


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"exit", "quit", "merge_region"}))
def test_the_examples_in_help_run(name, shell, db, screen):
    run(shell, f"help '{name}'")
    examples = re.findall(r"^  (\S.*)", screen.getvalue(), re.MULTILINE)
    assert examples
    db.create_namespace("ns1")
    db.create_table("t1", ["f1", "f2"])
    db.snapshot("t1", "s1")
    for example in examples:
        run(shell, example, *["y"] * ("_all" in name or example == "delete_table_snapshots 't1'"))
        if "t2" in db.tables():
            db.drop_table("t2")


def test_a_question_does_not_cost_the_rest_of_its_line(shell, db):
    db.create_table("old", ["f"])
    with pytest.raises(ShellError, match=r"Unknown table u! \(line 4\)"):
        run(shell, "disable_all 'o.*'; drop_all 'o.*'; create 'a', 'f'", "y", "y", "scan 'u'")
    run_typed(shell, "disable_all 'a'; create 'b', 'f'", ask=lambda: "n")
    assert db.tables() == ["a", "b"]


@pytest.mark.parametrize("name", ["delete", "deleteall"])
def test_a_delete_ignores_nothing_that_could_narrow_it(name, shell, db):
    table = db.create_table("t", ["f"])
    table.put("r", {"f:x": "v"}, timestamp=9)
    with pytest.raises(ShellError, match="a timestamp as a plain number"):
        run(shell, f"{name} 't', 'r', 'f:x', {{TIMESTAMP => 5}}")
    assert table.get("r") == {b"f:x": b"v"}


def test_an_option_without_a_value_is_pointed_out(shell, screen):
    run(shell, "create 't', 'f'", "alter 't', READONLY")
    assert screen.getvalue().count("NOTICE: READONLY names a family here, as in HBase") == 1


def test_help_lists_every_command(shell, screen):
    run(shell, "help")
    assert set(COMMANDS) <= set(re.findall(r"\w+", screen.getvalue()))
    run(shell, "help 'dml'")
    assert re.search(r"^get_counter +Show a counter\.$", screen.getvalue(), re.MULTILINE)


def test_show_filters_lists_those_of_the_language(shell, screen):
    run(shell, "show_filters")
    assert screen.getvalue().splitlines()[:-1] == sorted(name.decode() for name in _FILTERS)


def test_create_reads_back_what_describe_prints(shell, db, screen):
    options = {"versions": 4, "min_versions": 1, "ttl": 90_061, "keep_deleted_cells": "ttl"}
    options |= {"bloomfilter": "rowprefix_fixed_length", "prefix_length": 3, "blocksize": 1025}
    table = db.create_table("t", {"it's": options, "o": {"is_mob": True, "mob_threshold": 5}})
    run(shell, "describe 't'")
    assert "'90061 SECONDS (1 DAY 1 HOUR 1 MINUTE 1 SECOND)'" in screen.getvalue()
    assert "'1025 B (1KB 1B)'" in screen.getvalue()
    run(shell, "create 'u', " + ", ".join(re.findall("^{NAME.*", screen.getvalue(), re.MULTILINE)))
    assert db.table("u").families() == table.families()


def test_a_prefix_bloom_filter_as_hbase_spells_it(shell, db):
    run(
        shell,
        "create 't', {NAME => 'f', BLOOMFILTER => 'ROWPREFIX_FIXED_LENGTH',",
        "  CONFIGURATION => {'RowPrefixBloomFilter.prefix_length' => '10'}}",
    )
    assert db.table("t").families()["f"].prefix_length == 10


def test_a_splits_file_as_windows_saves_it(shell, db, tmp_path):
    (tmp_path / "splits.txt").write_bytes(b"\xef\xbb\xbf10\r\n\r\n20 \r\n\\xFF\r\n")
    run(shell, f"create 't', 'f', SPLITS_FILE => '{tmp_path}/splits.txt'")
    assert starts(db.table("t")) == [b"", b"10", b"20", b"\xff"]


def test_regions_by_name(shell, db, screen):
    def names():
        screen.seek(0)
        screen.truncate()
        run(shell, "list_regions 't'")
        return re.findall(r"t,\w*,\d+\.[0-9a-f]{32}\.", screen.getvalue())

    table = db.create_table("t", ["f"], splits=["b", "c", "d"])
    table.put_many((f"{letter}{n}", {"f:x": "v"}) for letter in "ad" for n in range(4))
    a, b, c, d = names()
    with pytest.raises(ShellError, match="not adjacent"):
        run(shell, f"merge_region '{a}', '{c}'")
    with pytest.raises(ShellError, match="inside the region"):
        run(shell, f"split '{b}', 'x'")
    run(shell, f"flush '{d}'", f"split '{d}'", f"merge_region ['{c}', '{a[-33:-1]}', '{b}'], true")
    assert starts(table) == [b"", b"d", b"d2"]
    with pytest.raises(ShellError, match="Unknown region"):
        run(shell, f"major_compact '{a}'")
    assert table.count() == 8


def test_wrong_arguments_are_always_a_message(shell, db, screen):
    """Any other exception would end the shell with a traceback."""
    plain = [
        "'t'",
        "'f'",
        "'f:q'",
        "''",
        '"\\xFF"',
        "-1",
        "0",
        "9" * 30,
        "1.5",
        "nil",
        "true",
        "[]",
    ]
    keys = [*SCAN_KEYS, *SPLIT_KEYS, "NAME", "METHOD", "TTL", "CONFIGURATION", "MAX_FILESIZE"]
    choose = random.Random(1).choice

    def value():
        return choose([choose(plain), f"{{{choose(keys)} => {choose([*plain, '{}', '[1, 2]'])}}}"])

    db.create_table("t", ["f"])
    names = sorted(COMMANDS.keys() - {"exit", "quit", "disable"})
    for _ in range(1500):
        given = [
            choose(["'t'", "'t'", "'t'", value()]),
            *(value() for _ in range(choose(range(5)))),
        ]
        run_typed(shell, f"{choose(names)} {', '.join(given)}", ask=lambda: "n")
    assert "syntax error" not in screen.getvalue()
    assert screen.getvalue().count("Took") > 100


@pytest.mark.parametrize(
    ("milliseconds", "shown"),
    [
        (0, "1970-01-01T00:00"),
        (1_704_164_645_000, "2024-01-02T03:04:05"),
        (1_704_164_640_010, "2024-01-02T03:04:00.010"),
        (253_402_300_800_000, "+10000-01-01T00:00"),
        (2**63 - 2, "+292278994-08-17T07:12:55.806"),
    ],
)
def test_times_print_as_in_java(milliseconds, shown):
    assert local_time(milliseconds) == shown


def test_times_are_local(time_zone):
    time_zone("EST5")
    assert local_time(0) == "1969-12-31T19:00"


@pytest.mark.parametrize(
    ("name", "data", "shown"),
    [
        ("toBoolean", b"\xff", "true"),
        ("toShort", b"\xff\xfe", "-2"),
        ("toDouble", struct.pack(">d", 1.25), "1.25"),
        ("toFloat", struct.pack(">f", 0.5), "0.5"),
        ("toBigDecimal", b"\0\0\0\2\x04\xd2", "12.34"),
        ("toHex", b"\x00\xab", "00ab"),
    ],
)
def test_formatters(name, data, shown):
    assert FORMATTERS[name](data) == shown
