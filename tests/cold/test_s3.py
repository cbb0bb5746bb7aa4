"""Against a real S3 server. `make test-s3` installs it."""

import os
import shutil
import traceback
from uuid import uuid4

import pytest

import lsmkv
from bench.runner import run_suite
from lsmkv import col
from lsmkv._engine.cold import mover
from lsmkv._engine.system import object_store
from tests.cold.helpers import create, fill, local_files
from tests.cold.seaweed import BUCKET, KEY, SECRET, Seaweed
from tests.cold.wiretap import Wiretap
from tests.engine.helpers import eventually, python

pytestmark = pytest.mark.s3


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweedfs")
    with Seaweed(folder) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def tap(server, monkeypatch):
    tap = Wiretap(server.port)
    monkeypatch.setenv("AWS_ENDPOINT_URL", tap.endpoint)
    yield tap
    tap.close()


@pytest.fixture
def url(server):
    return f"s3://{BUCKET}/{uuid4().hex}"


def listing(server, url):
    return [path.rpartition(".")[2] for path in server.client.find(url)]


def test_an_object_from_upload_to_deletion(server, url, db, tmp_path):
    table = create(db, url, flushsize=64 << 20)
    rows = fill(table, 10, size=1 << 20)
    local = (tmp_path / "db" / local_files(db)[0]).read_bytes()
    table.move_cold()
    assert listing(server, url) == ["mob", "claim"] and local_files(db) == []
    assert server.client.cat_file(server.client.find(url)[0]) == local
    assert dict(table.scan()) == rows
    assert db.check().ok
    db.backup(tmp_path / "backup")
    stored = b"".join(file.read_bytes() for file in (tmp_path / "db").iterdir())
    shown = stored + repr((db.stats(), table.families())).encode()
    assert KEY.encode() not in shown and SECRET.encode() not in shown
    table.truncate()
    assert listing(server, url) == []
    with lsmkv.open(tmp_path / "backup") as backup:
        assert dict(backup.table("t").scan()) == rows


@pytest.mark.parametrize("path", ["a b/ü+%20/", "{a}]$(x"])
def test_an_odd_prefix_keeps_what_a_copy_lets_go(server, url, open_db, tmp_path, path):
    url = f"{url}/{path}"
    with open_db() as db:
        rows = fill(create(db, url), 3)
        db.table("t").move_cold()
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    open_db("copy").table("t").truncate()
    assert listing(server, url) == ["mob", "claim"]
    db = open_db()
    assert dict(db.table("t").scan()) == rows
    db.table("t").truncate()
    assert listing(server, url) == []


def test_requests(tap, url, db):
    table = create(db, url)
    rows = fill(table, 40, size=5000)
    table.move_cold()
    assert [method for method, *_ in tap.requests] == ["PUT", "PUT", "GET"]
    path = tap.requests[-1][1]
    tap.requests.clear()

    assert table.count() == 40 and table.count(filter=col("a:parity") == "1") == 20
    assert len(list(table.scan(columns=["a"], filter=col("a:parity") == "0"))) == 20
    table.compact(major=True)
    assert tap.requests == []

    assert table.get("000") == table.get("000") == rows[b"000"]
    assert tap.requests == [("GET", path, 5000)]
    assert len(list(table.scan(filter=col("a:parity") == "1"))) == 20
    assert tap.requests == [("GET", path, 5000)] * 21


def test_the_server_dies_in_the_middle_of_an_upload(server, tap, url, open_db, monkeypatch):
    db = open_db()
    table = create(db, url, flushsize=64 << 20)
    rows = fill(table, 4, size=1 << 20)
    monkeypatch.setattr(object_store, "_SLOWEST", 1 << 30)
    tap.on_send = lambda: tap.sent > 2 << 20 and server.kill()
    try:
        with pytest.raises(lsmkv.StorageError, match="cold storage at s3://"):
            table.move_cold()
        assert 2 << 20 < tap.sent < 4 << 20
        assert dict(table.scan()) == rows
        rows |= fill(table, 2, seed=1)
        table.flush()
        db.close()
    finally:
        tap.on_send = lambda: None
        server.kill()
        server.start()
    table = open_db().table("t")
    table.move_cold()
    assert dict(table.scan()) == rows
    assert listing(server, url) == ["mob", "claim"] * 2  # and nothing from the first try


def test_the_server_hangs(server, url, open_db, monkeypatch, clock):
    db = open_db(background=True)
    table = create(db, url, cold_after=60)
    rows = fill(table)
    table.move_cold()
    server.freeze()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(object_store, "TIMEOUT", 1)
            with pytest.raises(lsmkv.StorageError, match="no answer"):
                table.get("010")
            rows |= fill(table, 3, seed=1)
            table.compact(major=True)
            assert table.get("001") == rows[b"001"]
            clock.now += 60_000
            eventually(lambda: db.stats()["cold_error"])
    finally:
        server.thaw()
    clock.now += mover.RETRY
    eventually(lambda: not local_files(db))
    assert dict(table.scan()) == rows


def test_a_copied_folder(server, url, open_db, tmp_path):
    db = open_db()
    rows = fill(create(db, url))
    db.table("t").move_cold()
    shutil.copytree(tmp_path / "db", tmp_path / "copy")
    copy = open_db("copy").table("t")
    db.table("t").truncate()
    assert dict(copy.scan()) == rows
    copy.truncate()
    assert listing(server, url) == []


def test_damage_is_told_from_an_outage(server, url, db):
    table = create(db, url)
    fill(table)
    table.move_cold()
    path = server.client.find(url)[0]
    server.client.pipe_file(path, server.client.cat_file(path)[:1500])
    for row in ("001", "010"):  # cut short, and wholly past the end
        with pytest.raises(lsmkv.CorruptionError, match="the file ends"):
            table.get(row)
    server.client.rm_file(path)
    with pytest.raises(lsmkv.CorruptionError, match="missing"):
        table.get("000")


def test_a_wrong_key_is_refused_and_not_shown(url, db, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", wrong := SECRET[::-1])
    table = create(db, url)
    rows = fill(table)
    with pytest.raises(lsmkv.StorageError, match="signature") as failure:
        table.move_cold()
    shown = "".join(traceback.format_exception(failure.value))
    assert wrong not in shown and KEY not in shown
    assert dict(table.scan()) == rows


def test_a_forked_reader_in_another_process(url, db, tmp_path):
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    fill(create(db, url))
    db.table("t").move_cold()
    program = """
        import os, sys, lsmkv
        table = lsmkv.open(sys.argv[1], read_only=True).table("t")
        print(len(table.get("000")[b"o:data"]), flush=True)
        if os.fork() == 0:
            print(sum(len(data[b"o:data"]) for _, data in table.scan()), flush=True)
            os._exit(0)
        os.wait()
    """
    with python(program, tmp_path / "db") as process:
        assert process.stdout.read().split() == [b"1000", b"20000"]


def test_the_benchmark_checks_every_design(tmp_path):
    result = run_suite("objectstore", workloads=["objects"], size=0.001, rounds=1, folder=tmp_path)
    selects = {figure.peer for figure in result.figures if figure.name == "select"}
    assert selects == {"lsmkv", "lsmkv-cold", "s3", "sqlite-s3"}
