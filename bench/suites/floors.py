"""The four workloads on a quiet database, and the floors."""

from bench.harness import SMALL_CACHE, Suite
from bench.results import Goal, speed
from bench.workloads import faces, feed, objects, reports

SPEED_FLOORS = [
    speed("floor", "feed", "put", 0.6, "rocksdb"),
    speed("floor", "feed", "put", 4, "sqlite"),
    speed("floor", "feed", "put_many", 0.5, "rocksdb"),
    speed("floor", "feed", "get", 0.8, "rocksdb"),
    speed("floor", "feed", "get", 2.2, "rocksdb-cells"),
    speed("floor", "feed", "newest 20", 0.75, "rocksdb"),
    speed("floor", "feed", "newest 20", 1.7, "rocksdb-cells"),
    speed("floor", "feed", "full scan", 1, "rocksdb"),
    speed("floor", "faces", "1,000 faces", 1, "sqlite"),
    speed("floor", "reports", "newest report", 0.6, "sqlite"),
]
TIMED = list(dict.fromkeys((floor.workload, floor.name) for floor in SPEED_FLOORS))

SUITE = Suite(
    workloads={
        "feed": feed.measure,
        "faces": faces.measure,
        "reports": reports.measure,
        "objects": objects.measure,
    },
    peers=("lsmkv", "rocksdb", "rocksdb-cells", "leveldb", "sqlite", "sqlite-files", "lmdb"),
    goals=[
        *SPEED_FLOORS,
        Goal("floor", "reports", "written per byte", "at most", 1.1),
        Goal("floor", "objects", "written per byte", "at most", 1.1),
        Goal("floor", "feed", "disk per row", "at least", 1, against=("rocksdb",)),
        *(speed("target", *row, 1, "rocksdb", "leveldb", "sqlite") for row in TIMED),
        speed("target", "feed", "get" + SMALL_CACHE, 0.7, "rocksdb"),
        Goal("target", "faces", "one face of 10,019", "at most", 3, over="one face of 10"),
        Goal("target", "faces", "add a face to 10,019", "at most", 3, over="add a face to 10"),
    ],
)
