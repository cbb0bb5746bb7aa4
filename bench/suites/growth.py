"""Whether costs follow the work: queues, wide rows, large values, bulk loads and deletes."""

from bench.harness import Suite
from bench.results import Goal, speed
from bench.workloads import bulk, parts, queue


def at_most_twice(workload: str, name: str, over: str) -> Goal:
    return Goal("target", workload, name, "at most", 2, over=over)


SUITE = Suite(
    workloads={
        "queue": queue.measure,
        "wide-rows": parts.wide_rows,
        "open_value": parts.large_values,
        "delete_range": bulk.delete_range,
        "compaction": bulk.compaction,
        "bulk_load": bulk.load,
    },
    peers=("lsmkv", "rocksdb", "sqlite"),
    goals=[
        *(
            speed("target", "queue", queue.label(backlog, indexed), 0.5, "sqlite")
            for indexed in (False, True)
            for backlog in queue.BACKLOGS
        ),
        *(at_most_twice("wide-rows", f"{name}, 10x", f"{name}, 1x") for name in parts.ROW_READS),
        at_most_twice("open_value", "64 KB of 10 MB", "64 KB of 200 KB"),
        speed("target", "open_value", "64 KB of 10 MB", 0.2, "a plain file"),
        at_most_twice("delete_range", "1,000,000 rows", "10 rows"),
        at_most_twice("delete_range", "scan after 1,000,000 rows", "scan after 10 rows"),
        speed("target", "compaction", "major compaction, per row", 1, "rocksdb"),
        speed("target", "bulk_load", "load", 1, "rocksdb"),
        Goal("target", "bulk_load", "peak memory", "at most", 1.5, over="memory allowed"),
        Goal("target", "bulk_load", "written per byte", "at most", 1.1),
    ],
)
