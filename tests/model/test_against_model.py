"""The engine gives the model's answers, whatever has been flushed, compacted, split or reopened.

Runs are repeatable. LSMKV_MODEL_EXAMPLES=5000 runs that many new histories for each machine.
"""

import os
import pkgutil

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.model.machines import Everything, PlainPuts

EXAMPLES = int(os.environ.get("LSMKV_MODEL_EXAMPLES", 0))


# The parts of the read and write paths that each machine is to reach, or it has not tested them.
EVERYDAY = [
    "table.chunks",
    "read.rows.interleave",
    "read.rows.Rows.dicts",
    "read.steps.Steps._sift",
    "read.scanner.counts",
    "storage.hfile.block.Block.remember_decoded",
    "storage.batch.LazyRecords.__iter__",
    "read.lookup._find",
    "read.cells.CellReader.read",
    "mvcc.visibility._overlay",
    "mvcc.retention.surviving_records",
    "storage.memstore.FoldedRow.latest",
    "storage.hfile.wide.WideRow.latest",
    "storage.hfile.writer.HFileWriter.pack",
]
GENERAL = [
    "write.committer.Committer.write",
    "write.committer.Committer.update",
    "mvcc.visibility.visible",
    "mvcc.write_order.WriteOrder.fate",
    "mvcc.retention.survivors",
    "storage.memstore.FoldedRow.cells",
    "storage.hfile.wide.WideRow.cells",
    "storage.mob.load",
    "compaction.split.split",
    "compaction.split.merge",
]
COMMONEST = ["write.committer.Committer.write", "mvcc.visibility.visible"]


def watch(monkeypatch, names):
    """A set of the engine's functions, from which each is removed when it is first called."""
    unreached = set(names)

    def spy(name, function):
        def called(*args, **kwargs):
            unreached.discard(name)
            return function(*args, **kwargs)

        return called

    for name in names:
        path = f"lsmkv._engine.{name}"
        monkeypatch.setattr(path, spy(name, pkgutil.resolve_name(path)))
    return unreached


@pytest.mark.timeout(0 if EXAMPLES else 600)
@pytest.mark.parametrize(
    ("machine", "examples", "paths"),
    [
        pytest.param(PlainPuts, 60, EVERYDAY, marks=pytest.mark.long, id="plain_puts"),
        pytest.param(Everything, 110, GENERAL, marks=pytest.mark.long, id="everything"),
        # So few histories are sure to reach only the commonest paths.
        *[pytest.param(Everything, 12, COMMONEST, id="a_few")] * (not EXAMPLES),
    ],
)
def test_engine_agrees_with_model(monkeypatch, machine, examples, paths):
    unreached = watch(monkeypatch, paths)
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=EXAMPLES or examples,
            stateful_step_count=50,
            derandomize=not EXAMPLES,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert not unreached
