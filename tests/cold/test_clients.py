"""s3fs and ossfs themselves, over HTTPS, against a store that is stricter than SeaweedFS."""

import gc
import os
import threading
from unittest import mock

import fsspec.config
import pytest

import lsmkv
from lsmkv._engine.system import object_store
from tests.cold.helpers import create, fill
from tests.cold.seaweed import environment
from tests.cold.strict import BUCKET, StrictStore
from tests.engine.helpers import python
from tests.hbase import certificate

pytestmark = pytest.mark.s3


@pytest.fixture
def store(tmp_path):
    trusted = certificate.make(tmp_path / "tls")
    with StrictStore(trusted) as store:
        settings = environment(store.endpoint) | {
            "AWS_CA_BUNDLE": str(trusted),
            "REQUESTS_CA_BUNDLE": str(trusted),
            "OSS_ENDPOINT": store.endpoint,
        }
        with (
            mock.patch.dict(os.environ, settings, clear=True),
            mock.patch.dict(fsspec.config.conf, clear=True),
        ):
            yield store
        store.shutdown()


@pytest.fixture(params=["s3", "oss"])
def url(request, store):
    return f"{request.param}://{BUCKET}/prefix"


def test_an_object_from_upload_to_deletion(store, url, db):
    table = create(db, url)
    for seed in range(2):  # so that the second listing could come from a cache
        rows = fill(table, seed=seed)
        table.move_cold()
        store.sent = 0
        assert dict(table.scan()) == rows
        assert store.sent <= 20 * 1001
        name, _ = sorted(store.objects)
        table.truncate()
        assert (store.objects, store.listed[-1], db.stats()["cold_error"]) == ({}, name, None)


def test_a_missing_bucket_is_an_outage(store, url, db):
    table = create(db, url)
    fill(table)
    table.move_cold()
    store.has_bucket = False
    with pytest.raises(lsmkv.StorageError, match="NoSuchBucket"):
        table.get("000")
    gc.collect()  # the error's traceback holds the file
    table.truncate()
    assert db.stats()["cold_deletes_due"] == 1 and "NoSuchBucket" in db.stats()["cold_error"]


def test_a_stalled_read_is_sent_again(store, url, db):
    table = create(db, url)
    rows = fill(table)
    table.move_cold()
    over, stalls = threading.Event(), [True]
    store.before_get = lambda: stalls and stalls.pop() and over.wait(60)
    try:
        assert table.get("003") == rows[b"003"]
    finally:
        over.set()


def test_the_client_loads_outside_the_time_limit_and_again_after_a_fork(store, db, tmp_path):
    fill(create(db, f"s3://{BUCKET}/prefix"))
    db.table("t").move_cold()
    program = """
        import os, sys, time, lsmkv
        from lsmkv._engine.system import object_store

        def slow(event, arguments):
            if event == "import" and arguments[0] == "botocore":
                time.sleep(object_store.TIMEOUT)

        object_store.TIMEOUT = 4
        sys.addaudithook(slow)
        table = lsmkv.open(sys.argv[1], read_only=True).table("t")
        print(len(table.get("000")[b"o:data"]), flush=True)
        if os.fork() == 0:
            print(len(table.get("001")[b"o:data"]), flush=True)
            os._exit(0)
        os.wait()
    """
    with python(program, tmp_path / "db") as process:
        assert process.stdout.read().split() == [b"1000", b"1000"]


def test_settings_suit_the_endpoint_and_give_way_to_the_users():
    def settings(configured, **variables):
        return object_store.s3_settings(configured, variables)

    alibaba, virtual = "https://s3.oss-cn-hangzhou.aliyuncs.com", {"addressing_style": "virtual"}
    assert settings({}, AWS_ENDPOINT_URL=alibaba)["s3"] == virtual
    assert settings({"endpoint_url": alibaba}, AWS_ENDPOINT_URL="http://other")["s3"] == virtual
    assert "s3" not in settings({}, AWS_ENDPOINT_URL="http://127.0.0.1:8333")
    own = {"s3": {}, "response_checksum_validation": "when_supported", "read_timeout": 1}
    variables = {"AWS_ENDPOINT_URL": alibaba, "AWS_REQUEST_CHECKSUM_CALCULATION": "when_supported"}
    assert settings({"config_kwargs": own}, **variables) == own
