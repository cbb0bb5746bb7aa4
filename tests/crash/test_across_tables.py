"""A crash at each step of batches that span tables."""

from types import SimpleNamespace

import pytest

from tests.conftest import quick
from tests.crash.harness import LEVELS, record, settings
from tests.crash.workloads import PLAIN, WITH_MOB, rows, values


def batch(run, changes):
    """One `db.batch()` of `(table, row, what)`, where `what` is a dict to put or None to delete."""

    def real(changes):
        with run.db.batch() as writes:
            for table, row, what in changes:
                (writes.put if what else writes.delete)(table, row, what)

    def modelled(changes):
        before = len(run.model.states)
        for table, row, what in changes:
            run.model.table(table).mutate([(row, what)])
        del run.model.states[before:-1]  # no state between the first write and the last may be seen
        run.model.last_write.update((table, before) for table, _, _ in changes)

    run.call(SimpleNamespace(batch=real), SimpleNamespace(batch=modelled), "batch", changes)


def documents_and_their_feed(db):
    """One table flushes long before the other, which must not part a batch."""
    value = values()
    db.create_table("documents", WITH_MOB, memstore_flushsize=4096)
    feed = db.create_table("feed", PLAIN)
    for at, row in enumerate(rows(6)):
        upload = "documents", row, {b"a:x": value(1500), b"o:x": value(300)}
        removal = "documents", b"row%02d" % (at // 2), None
        batch(db, [upload, ("feed", row, {b"a:x": value()}), *[removal] * (at % 2)])
        if at == 4:
            feed.flush()


@pytest.mark.parametrize("level", quick(LEVELS, "sync_wal"))
def test_a_crash_leaves_all_of_a_batch_or_none(level, judge, stride):
    for moment in judge.sample(record(documents_and_their_feed, settings(level)), stride(5)):
        judge.crash(moment)
