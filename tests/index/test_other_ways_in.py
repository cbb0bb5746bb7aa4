"""The shell, Thrift, `import` and `copy` keep an index up, and never show its table."""

import happybase
import pytest
from click.testing import CliRunner

import lsmkv
import lsmkv.testing
from lsmkv import col
from lsmkv._cli import main
from tests.index.helpers import rows

RED = col("a:color") == "red"


def run(*arguments, input=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def reds(target):
    with lsmkv.open(target, read_only=True) as db:
        return rows(db.table("t").scan(filter=RED, index="color"))


@pytest.fixture
def folder(tmp_path):
    with lsmkv.open(tmp_path / "db") as db:
        db.create_table("t", ["a"]).create_index("color", "a:color")
    return tmp_path / "db"


def test_the_shell(folder):
    script = "put 't', 'p', 'a:color', 'red'\nappend 't', 'q', 'a:color', 'red'\nlist\nstatus\n"
    assert "#color" not in run("shell", folder, input=script)
    assert reds(folder) == [b"p", b"q"]
    run("shell", folder, input="truncate 't'\nput 't', 'r', 'a:color', 'red'\n")
    assert reds(folder) == [b"r"]


def test_import(folder, tmp_path):
    (tmp_path / "in.csv").write_text("id,color\n1,red\n2,blue\n3,red\n")
    run("import", folder, "t", tmp_path / "in.csv")
    assert reds(folder) == [b"1", b"3"]


def test_both_thrift_servers():
    with lsmkv.testing.serve() as server, lsmkv.open(server.url) as thrift2:
        table = server.db.create_table("t", ["a"])
        table.create_index("color", "a:color")
        thrift1 = happybase.Connection(server.host, server.port)
        thrift1.table("t").put(b"one", {b"a:color": b"red"})
        thrift2.table("t").put("two", {"a:color": "red"})
        thrift2.table("t").append("two, appended", "a:color", "red")

        assert (thrift1.tables(), thrift2.tables()) == ([b"t"], ["t"])
        thrift1.close()
        assert rows(table.scan(filter=RED, index="color")) == [b"one", b"two", b"two, appended"]


def test_copy_builds_the_indexes_on_the_other_side(folder, tmp_path):
    with lsmkv.open(folder) as db:
        db.table("t").put("r", {"a:color": "red"})
    with lsmkv.testing.serve() as server:
        for _ in range(2):
            assert "#color" not in run("copy", folder, server.url)
        assert reds(server.url) == [b"r"]
        run("copy", server.url, tmp_path / "back")
    assert reds(tmp_path / "back") == [b"r"]
    with lsmkv.open(tmp_path / "back") as db:
        assert db.tables() == ["t"]


def test_no_message_names_the_hidden_table(folder):
    with lsmkv.open(folder) as db:
        assert [*db.stats()["tables"]] == ["t"]
        with pytest.raises(ValueError, match="illegal table name"):
            db.table("t#color")
        with pytest.raises(lsmkv.NoSuchTableError, match=r"choose from t$"):
            db.table("t_color")
