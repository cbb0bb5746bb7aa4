"""Every workload on a quiet database, and the floors."""

from functools import partial

from bench.harness import SMALL_CACHE, Suite
from bench.results import Goal, Grid, GridGoal, speed
from bench.workloads import faces, feed, images, objects, people, reports

SHAPES = list(people.SHAPES)
WARM = Grid("people", SHAPES, people.OPERATIONS, ("rocksdb", "sqlite"))
SMALL = Grid("people" + SMALL_CACHE, SHAPES, people.SMALL_CACHE_READS, WARM.against)

SPEED_FLOORS = [
    speed("floor", "feed", "put", 0.6, "rocksdb"),
    speed("floor", "feed", "put", 4, "sqlite"),
    speed("floor", "feed", "put_many", 0.6, "rocksdb"),
    speed("floor", "feed", "get", 1, "rocksdb"),
    speed("floor", "feed", "get", 2.2, "rocksdb-cells"),
    speed("floor", "feed", "newest 20", 1, "rocksdb"),
    speed("floor", "feed", "newest 20", 1.7, "rocksdb-cells"),
    speed("floor", "feed", "full scan", 1.3, "rocksdb"),
    speed("floor", "faces", "1,000 faces", 2, "sqlite"),
    speed("floor", "faces", "one face of 10", 1, "sqlite"),
    speed("floor", "reports", "newest report", 1, "sqlite"),
    speed("floor", "images", "load", 1, "sqlite"),
    speed("floor", "images", "random pass", 1, "sqlite"),
]
TIMED = list(dict.fromkeys((floor.workload, floor.name) for floor in SPEED_FLOORS))

SUITE = Suite(
    workloads={
        **{name: partial(people.measure, shape) for name, shape in people.SHAPES.items()},
        "images": images.measure,
        "feed": feed.measure,
        "faces": faces.measure,
        "reports": reports.measure,
        "objects": objects.measure,
    },
    peers=("lsmkv", "rocksdb", "rocksdb-cells", "leveldb", "sqlite", "sqlite-files", "lmdb"),
    grids=[WARM, SMALL],
    goals=[
        GridGoal(WARM, "every cell", 0.5),
        GridGoal(WARM, "geometric mean", 1),
        GridGoal(SMALL, "geometric mean", 0.6),
        *SPEED_FLOORS,
        Goal("floor", "reports", "written per byte", "at most", 1.1),
        Goal("floor", "objects", "written per byte", "at most", 1.1),
        Goal("floor", "feed", "disk per row", "at least", 1, against=("rocksdb",)),
        *(
            speed("target", *row, 1, "rocksdb", "leveldb", "sqlite")
            for row in TIMED
            if row[0] != "images"
        ),
        speed("target", "feed", "get" + SMALL_CACHE, 0.7, "rocksdb"),
        Goal("target", "faces", "one face of 10,019", "at most", 3, over="one face of 10"),
        Goal("target", "faces", "add a face to 10,019", "at most", 3, over="add a face to 10"),
    ],
)
