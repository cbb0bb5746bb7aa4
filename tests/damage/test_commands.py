"""`lsmkv check`, `repair`, `backup` and `dump`."""

import re

import pytest

import lsmkv
from tests.damage.sample import flipped, sample
from tests.test_docs import ROOT, run_console


def flip(path, at):
    path.write_bytes(flipped(path.read_bytes(), at))


def test_check_then_repair(run, folder):
    assert run("check", "db").stdout.startswith(f"No damage in {len(sample().files)} files")
    name = sample().names(".hfile")[0]
    block = [piece for piece in sample().layout(name) if piece["kind"] == "data"][1]
    flip(folder / name, block["offset"] + 9)
    assert f"{name} is damaged at byte {block['offset']}" in run("check", "db", code=1).stdout
    said = run("repair", "db", "new").stdout
    first, last = (block["facts"][key].decode() for key in ("first_row", "last_row"))
    before = f"r{int(first[1:]) - 1:02}"
    assert f"Lost: snapshot 's', family 'a', rows after '{before}' through '{last}'" in said
    assert "Deleted or older data may show again there." in said
    run("check", "new")
    assert "not empty" in run("repair", "db", "new", code=1).stderr


@pytest.mark.parametrize("kind", ["CURRENT", ".manifest", ".log"])
def test_check_of_a_database_that_does_not_open(run, folder, kind):
    (name,) = sample().names(kind)
    flip(folder / name, 5)
    result = run("check", "db", code=1)
    assert f"{name} is damaged at byte 0" in result.stdout and result.stderr.count("\n") == 1


def test_backup_beside_a_writer(run, folder):
    with lsmkv.open(folder) as db:
        db.table("t").put("new", {"a:x": "1"})
        run("backup", "db", "copy")
    with lsmkv.open("copy") as copy:
        assert dict(copy.table("t").scan()) == sample().rows | {b"new": {b"a:x": b"1"}}


@pytest.mark.parametrize("arguments", ["check x", "repair x y", "backup x y", "dump x"])
def test_nothing_is_created_where_there_is_no_database(run, tmp_path, arguments):
    result = run(*arguments.split(), code=2 if "dump" in arguments else 1)
    assert result.stderr.count("\n") == 1 and list(tmp_path.iterdir()) == []


def test_a_layout_accounts_for_every_byte():
    for name, data in sample().files.items():
        end = 0
        for piece in sample().layout(name):
            assert (piece["offset"], piece["problem"]) == (end, "")
            end += piece["size"]
        assert end == len(data)


def test_dump_shows_records(run, folder):
    text = dict.fromkeys((".hfile", ".log", ".manifest", ".mob", "CURRENT"), "")
    for kind in text:
        text[kind] = "".join(run("dump", folder / name).stdout for name in sample().names(kind))
    assert "'r05' 'a:x' @1700000000000 Put 'first 5 first 5" in text[".hfile"]
    assert "'r03' (family) @17000000000" in text[".hfile"] and "-> 70 bytes at" in text[".hfile"]
    assert "Put 'not synced'" in text[".log"] and "DeleteFamily" in text[".log"]
    assert "region='r20'" in text[".manifest"] and "snapshot=s" in text[".manifest"]
    assert "length_of_value=80" in text[".mob"]
    assert sample().names(".manifest")[0] in text["CURRENT"]


def test_dump_says_where_each_file_goes_wrong(run, folder):
    for name in sample().files:
        for piece in sample().layout(name)[:3]:
            (folder / name).write_bytes(
                flipped(sample().files[name], piece["offset"] + piece["size"] - 1)
            )
            at = piece["offset"] + 8 * (piece["kind"] == "value")
            result = run("dump", folder / name, code=1)
            assert (
                f"{name} is damaged at byte {at}:" in result.stderr and "DAMAGED" in result.stdout
            )


def test_dump_escapes_keys_and_values_and_needs_no_particular_name(run, tmp_path):
    with lsmkv.open("odd") as db:
        db.create_table("t", ["a"]).put(b"\x1b[2J\n", {b"a:\x07": b"\x9b\xff" + b"z" * 99})
    next((tmp_path / "odd").glob("*.hfile")).rename("renamed")
    text = run("dump", "renamed").stdout
    assert r"'\x1b[2J\n' 'a:\x07'" in text and "... (101 bytes)" in text
    assert text.replace("\n", "").isprintable() and text.isascii()
    assert "z" * 99 in run("dump", "renamed", "--full").stdout
    assert "Put" not in run("dump", "renamed", "--layout").stdout
    assert "is not an lsmkv" in run("dump", "odd/LOCK", code=1).stderr


def test_the_console_examples_of_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "recovery.md").read_text()
    run_console("".join(re.findall(r"^```console\n(.*?)^```", page, re.M | re.S)))
