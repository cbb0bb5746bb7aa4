"""Apache Phoenix on the tests' HBase. `make test-phoenix` starts it and runs checks.py."""

import json
import os
import struct
import subprocess
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from pathlib import Path

from tests.hbase import cluster

HERE = Path(__file__).resolve().parent
SETTINGS = {
    "hbase.regionserver.wal.codec": "org.apache.hadoop.hbase.regionserver.wal.IndexedWALEditCodec",
    "hbase.regionserver.handler.count": 30,
    "phoenix.stats.collection.enabled": "false",
}
_EPOCH = datetime(1970, 1, 1)


def jars():
    """Phoenix's, behind HBase's own, so that of a library that both need HBase gets its version."""
    listed = cluster.STATE / "phoenix-classpath"
    if not listed.exists() or listed.stat().st_mtime < (HERE / "pom.xml").stat().st_mtime:
        cluster.STATE.mkdir(exist_ok=True)
        goal = ["dependency:build-classpath", f"-Dmdep.outputFile={listed}"]
        subprocess.run(["mvn", "-B", "--quiet", "--file", HERE / "pom.xml", *goal], check=True)
        listed.touch()
    return [*cluster.classpath().split(os.pathsep), *listed.read_text().strip().split(os.pathsep)]


class Phoenix:
    """A JDBC connection. Values cross as text that says nothing of how either side stores them."""

    def __init__(self):
        path = [cluster.STATE / "conf", *jars()]
        command = cluster.java(str(HERE / "Jdbc.java"), path=path, options=["-Duser.timezone=UTC"])
        pipe = subprocess.PIPE
        self._java = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def sql(self, statement, parameters=()):
        """`parameters` are pairs of a type's name and a value. Rows are lists of `as_text`."""
        given = [[kind.removeprefix("UNSIGNED_"), as_text(value)] for kind, value in parameters]
        print(json.dumps([statement, given]), file=self._java.stdin, flush=True)
        answer = json.loads(self._java.stdout.readline())
        assert not isinstance(answer, str), f"{statement}: {answer}"
        return answer

    def close(self):
        self._java.stdin.close()
        self._java.wait(60)


def as_text(value):
    """Times are nanoseconds since 1970, floats the bits of a double, and text is UTF-8 in hex."""
    if isinstance(value, list):
        return " ".join(map(as_text, value))
    if isinstance(value, time):
        value = datetime.combine(_EPOCH, value)
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return str((moment - _EPOCH) // timedelta(microseconds=1) * 1000)
    if isinstance(value, float):
        return str(struct.unpack("q", struct.pack("d", value))[0])
    if isinstance(value, Decimal):
        return f"{value.normalize(Context(prec=38)):f}"
    if isinstance(value, str | bytes):
        return (value.encode() if isinstance(value, str) else value).hex()
    return None if value is None else str(value).lower()
