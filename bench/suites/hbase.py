"""The four workloads in a folder and on the Apache HBase of `make hbase`, which must be running.

Both go through the same API, HBase over Thrift on this machine. The data is smaller than for the
floors, since loading HBase takes far longer.
"""

from functools import partial

from bench.harness import Suite
from bench.results import speed
from bench.workloads import faces, feed, objects, reports

SUITE = Suite(
    workloads={
        "feed": partial(feed.measure, default_rows=50_000, single_share=0.04),
        "faces": partial(faces.measure, default_groups=100),
        "reports": partial(reports.measure, default_rows=300),
        "objects": partial(objects.measure, default_rows=40),
    },
    peers=("lsmkv", "hbase"),
    goals=[
        speed("target", "feed", "newest 20", 10, "hbase"),
        speed("target", "feed", "next page", 10, "hbase"),
        speed("target", "faces", "1,000 faces", 10, "hbase"),
        speed("target", "faces", "one face of 10,019", 10, "hbase"),
        speed("target", "reports", "newest report", 10, "hbase"),
        speed("target", "reports", "newest 3", 10, "hbase"),
        speed("target", "objects", "select", 10, "hbase"),
    ],
)
