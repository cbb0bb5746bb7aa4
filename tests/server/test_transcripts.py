"""The same calls go to lsmkv and to HBase. See `transcript.py`."""

import re

import pytest

from tests.server import transcript
from tests.server.clients import FORMATS, SERVICES, addresses, connect

each_transcript = pytest.mark.parametrize("path", transcript.FILES, ids=lambda path: path.stem)


def agrees(reply, expected):
    """lsmkv names the cause of every IOError, where HBase's message sometimes does not."""
    return reply == expected or (expected.endswith("IOError") and reply.startswith(f"{expected} "))


@each_transcript
@pytest.mark.parametrize("wire_format", FORMATS, ids="-".join)
def test_lsmkv_replies_as_hbase_did(lsmkv_server, path, wire_format, caplog):
    version = transcript.version_of(path)
    with connect(version, addresses(lsmkv_server)[version], *wire_format) as client:
        wrong = [
            f"> {step.call}\nexpected {step.lsmkv or step.hbase}\n     got {reply}"
            for step, reply in transcript.replay(path, client)
            if not agrees(reply, step.lsmkv or step.hbase)
        ]
    assert not wrong, "\n".join(wrong)
    assert not caplog.records  # no refusal was an unforeseen exception


@pytest.mark.hbase
@each_transcript
def test_hbase_still_replies_so(path):
    replies = [(step.call, reply) for step, reply in transcript.replay_on_hbase(path)]
    assert replies == [(step.call, step.hbase) for step in transcript.read(path)]


@pytest.mark.parametrize("version", SERVICES)
def test_every_method_is_compared(version):
    texts = [
        path.read_text() for path in transcript.FILES if transcript.version_of(path) == version
    ]
    called = set(re.findall(r"(\w+)\(", "".join(texts)))
    assert set(SERVICES[version].thrift_services) <= called
