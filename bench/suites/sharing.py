"""Four processes on one shared folder, and an event loop beside the engine."""

from bench.harness import Suite
from bench.results import Goal, speed
from bench.workloads import event_loop, processes

SUITE = Suite(
    workloads={
        "puts": processes.puts,
        "gets": processes.gets,
        "takeover": processes.takeover,
        "asyncio": event_loop.measure,
    },
    peers=("lsmkv", "sqlite"),
    rounds=3,
    goals=[
        speed("target", "puts", "put", 1, "sqlite"),
        speed("target", "gets", "get", 4, processes.SERVER),
        Goal("target", "takeover", "takeover less replay", "at most", 1),
        Goal("target", "asyncio", "scan", "at least", 0.7, over="async scan"),
        Goal("target", "asyncio", "longest hold, flush", "at most", 0.01),
        Goal("target", "asyncio", "longest hold, compaction", "at most", 0.01),
    ],
)
