"""HBase's own Java client, `ThriftConnection`, gets the same answers from lsmkv as from HBase."""

import subprocess
from pathlib import Path

import pytest

from tests.hbase import cluster
from tests.server.clients import FORMATS

JAVA = Path(__file__).with_name("java")


@pytest.mark.hbase
def test_the_java_client_sees_no_difference(lsmkv_server, tmp_path):
    cluster.require()
    source = JAVA / "JavaClient.java"
    subprocess.run(
        ["javac", "-proc:none", "-cp", cluster.classpath(), "-d", tmp_path, source], check=True
    )
    hbase = "{}:{}:buffered:binary".format(*cluster.THRIFT2)
    ours = [f"{lsmkv_server.host}:{lsmkv_server.thrift2_port}:{t}:{p}" for t, p in FORMATS]
    command = cluster.java("JavaClient", "filters", hbase, *ours, path=[tmp_path])
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    sections = {}
    for line in output.splitlines():
        if line.startswith("== "):
            lines = sections[line[3:]] = []
        else:
            lines.append(line)

    assert sections["filters"] == (JAVA / "filters.tsv").read_text().splitlines()
    labels = {line.rpartition(": [")[0] for line in sections[hbase]}
    assert labels >= {line.split("\t")[0] for line in sections["filters"]}, "a filter passed no row"
    for server in ours:
        assert readable(sections[server], server) == readable(sections[hbase], server)


def readable(lines, server):
    """Framed, this client garbles a descriptor's attributes: it takes the frame for each key."""
    return [line for line in lines if not ("framed" in server and line.startswith("attribute"))]
