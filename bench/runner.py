"""Runs a suite and judges its figures."""

import tempfile
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter, process_time

from bench import suites, system
from bench.harness import Run
from bench.results import Figure, Result


def run_suite(
    name: str,
    *,
    workloads: Sequence[str] = (),
    peers: Sequence[str] = (),
    only: Sequence[str] = (),
    size: float = 1,
    rounds: int | None = None,
    folder: Path | None = None,
    cpu: bool = False,
    announce: Callable[[str], None] = lambda step: None,
) -> Result:
    """Whatever is not chosen is the suite's default. The stores live under `folder`."""
    suite = suites.load(name)
    rounds = rounds or suite.rounds
    started, start = datetime.now(UTC).isoformat(timespec="seconds"), perf_counter()
    figures: list[Figure] = []
    with tempfile.TemporaryDirectory(prefix="lsmkv-bench-", dir=folder) as scratch:
        machine = system.describe(Path(scratch)) | {"clock": "processor" if cpu else "wall"}
        for workload in workloads or suite.workloads:
            run = Run(workload, peers or suite.peers, size, rounds, only, Path(scratch), announce)
            run.clock = process_time if cpu else perf_counter
            suite.workloads[workload](run)
            figures += run.figures
    verdicts = [verdict for goal in suite.goals if (verdict := goal.judge(figures))]
    seconds = perf_counter() - start
    return Result(
        name, started, seconds, size, rounds, machine, system.versions(), figures, verdicts
    )
