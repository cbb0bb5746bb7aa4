"""examples/service.py, under uvicorn with three workers."""

import os
import random
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

import lsmkv
from tests.sharing.conftest import eventually, owners_pid, posix_only

ROOT = Path(__file__).parents[2]

pytestmark = posix_only


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("service") / "db"


@pytest.fixture(scope="module")
def http(folder):
    log = folder.with_name("log")
    with socket.create_server(("127.0.0.1", 0)) as listener, log.open("w") as output:
        command = ["-m", "uvicorn", "service:app", "--workers=3"]
        command += ["--timeout-worker-healthcheck=120", f"--fd={listener.fileno()}"]
        server = subprocess.Popen(
            [sys.executable, *command],
            cwd=ROOT / "examples",
            env=os.environ | {"FOLDER": str(folder), "PYTHONPATH": str(ROOT)},
            stdout=subprocess.DEVNULL,
            stderr=output,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        eventually(lambda: log.read_text().count("startup complete") == 3)
        # With a new connection for each request, they spread over the workers.
        limits = httpx.Limits(max_keepalive_connections=0)
        with httpx.Client(base_url=url, timeout=120, limits=limits, trust_env=False) as client:
            yield client
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def upload(http, user, name, body):
    return http.post(f"/{user}/documents", params={"name": name}, content=body)


def test_upload_list_read_a_range_delete_and_follow_the_feed(http):
    body = random.Random(0).randbytes(10 << 20)
    first, second = (upload(http, "ann", name, body).json()["id"] for name in ("one", "twö"))
    upload(http, "anna", "other", b"")

    assert http.get("/ann/documents").json() == [
        {"id": second, "name": "twö"},
        {"id": first, "name": "one"},
    ]
    assert http.get("/ann/documents", params={"after": second}).json()[0]["id"] == first
    url = f"/ann/documents/{first}"
    assert http.get(url).content == body
    for asked, part in [("5-9", body[5:10]), ("-3", body[-3:]), ("9000000-", body[9_000_000:])]:
        response = http.get(url, headers={"Range": f"bytes={asked}"})
        assert (response.status_code, response.content) == (206, part)
    assert http.get(url, headers={"Range": "bytes=99000000-"}).status_code == 416

    statuses = [call(url).status_code for call in (http.delete, http.delete, http.get)]
    assert statuses == [204, 404, 404]
    (latest,) = http.get("/feed", params={"limit": 1}).json()
    assert (latest["user"], latest["action"], latest["document"]) == ("ann", "delete", first)


def test_every_acknowledged_upload_outlives_the_worker_that_owned_the_folder(http, folder):
    acknowledged, stop = {}, []

    def keep_uploading(seed):
        dice = random.Random(seed)
        while not stop:
            body = dice.randbytes(dice.choice([100, 200_000]))
            with suppress(httpx.TransportError):
                response = upload(http, "bob", "x", body)
                assert response.status_code in (201, 503)
                if response.status_code == 201:
                    acknowledged[response.json()["id"]] = body

    with ThreadPoolExecutor() as pool:
        uploaders = [pool.submit(keep_uploading, seed) for seed in range(4)]
        try:
            eventually(lambda: len(acknowledged) >= 20)
            os.kill(killed := owners_pid(folder), signal.SIGKILL)
            before = len(acknowledged)
            eventually(lambda: len(acknowledged) >= before + 20)
        finally:
            stop.append(True)
    assert [uploader.result() for uploader in uploaders] == [None] * 4

    assert owners_pid(folder) != killed
    for id, body in acknowledged.items():
        assert http.get(f"/bob/documents/{id}").content == body
    with lsmkv.open(folder, shared=True) as db:
        stored = {row[-32:] for row, _ in db.table("documents").scan(prefix=lsmkv.keys.pack("bob"))}
        entries = db.table("feed").scan(filter=lsmkv.col("a:user") == "bob")
        assert stored == {data[b"a:document"] for _, data in entries}
