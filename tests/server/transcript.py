"""Calls to a Thrift server, each with the reply that Apache HBase gave.

    > getRow(T, b"r1", {})                a line of Python, over the service's methods and structs
    [TRowResult(b'r1', ...)]              HBase's reply, if it is not None
    lsmkv: []                             lsmkv's, where it is meant to differ

A file's name starts with its version of Thrift. After changing the calls, record HBase's replies
with `python -m tests.server.transcript`; never write them by hand.
"""

import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from thriftpy2.thrift import TApplicationException, TException, TPayload

from lsmkv._thrift import wire1, wire2
from tests.hbase import cluster
from tests.server.clients import SERVICES, connect

FILES = sorted(Path(__file__).with_name("transcripts").glob("*.txt"))
HBASE = {1: cluster.THRIFT1, 2: cluster.THRIFT2}
PREFIX = "transcript"  # of every table and namespace that a transcript makes

# What clients look for in an IOError, which has no other way to name its cause.
CAUSES = re.compile(
    r"NoSuchColumnFamilyException|Field is not a long|TableExistsException"
    r"|TableNot(?:Disabled|Enabled)Exception|Namespace(?:Exist|NotFound)Exception"
    r"|InvalidFamilyOperationException|ConstraintException|TableNotFoundException"
    r"|IncompatibleFilterException"
)


class Step(NamedTuple):
    comments: str
    call: str
    hbase: str
    lsmkv: str


def version_of(path):
    return int(path.name[len("thrift")])


def read(path):
    step = r"((?:#.*\n|\n)*)> (.*)\n(?:(?!lsmkv: )([^>#\n].*)\n)?(?:lsmkv: (.*)\n)?"
    text = path.read_text()
    assert not re.sub(step, "", text), f"{path} has stray lines"
    return [Step(*parts) for parts in re.findall(step, text)]


def replay(path, client, pause=0.0):
    """Yield each step with the server's reply to it."""
    version = version_of(path)
    names = {
        **vars(wire1 if version == 1 else wire2),
        **{method: getattr(client, method) for method in SERVICES[version].thrift_services},
        "sleep": time.sleep,
    }
    for step in read(path):
        time.sleep(pause)
        try:
            run = exec if re.match(r"\w+ = ", step.call) else eval
            reply = run(step.call, names)
            yield step, "" if reply is None else show(reply)
        except TApplicationException as error:
            yield step, f"raises TApplicationException {error.type}"
        except TException as error:
            cause = CAUSES.search(error.message or "")
            yield step, f"raises {type(error).__name__} {cause[0] if cause else ''}".strip()


def replay_on_hbase(path):
    cluster.require()
    _clean_hbase()
    with connect(version_of(path), HBASE[version_of(path)]) as client:
        # In HBase a delete hides a put that follows it within the millisecond.
        yield from replay(path, client, pause=0.002)
    _clean_hbase()


def show(value):
    """Like repr, without unset fields, and with NOW for a timestamp from the clock."""
    if isinstance(value, TPayload):
        fields = [(name, field) for name, field in vars(value).items() if field is not None]
        if type(value) in (wire1.TCell, wire1.TColumn, wire1.TRowResult, wire2.TColumnValue):
            return f"({', '.join(show(field) for _, field in fields)})"
        fields = [(name, field) for name, field in fields if field is not False]
        return f"({', '.join(f'{name}={show(field)}' for name, field in fields)})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{show(key)}: {show(value[key])}' for key in sorted(value))}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, int) and abs(value - time.time() * 1000) < 3_600_000:
        return "NOW"
    return repr(value).removeprefix("b")


def _clean_hbase():
    with connect(2, cluster.THRIFT2) as client:
        for table in client.getTableNamesByPattern(f"{PREFIX}.*", False):
            with suppress(wire2.TIOError):
                client.disableTable(table)
            client.deleteTable(table)
        for namespace in client.listNamespaces():
            if namespace.startswith(PREFIX):
                client.deleteNamespace(namespace)


def record(path):
    lines = []
    for step, reply in replay_on_hbase(path):
        lines += [f"{step.comments}> {step.call}", reply, step.lsmkv and f"lsmkv: {step.lsmkv}"]
    path.write_text("".join(f"{line}\n" for line in lines if line))


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or FILES):
        record(path)
