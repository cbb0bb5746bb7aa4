"""A want of file descriptors is an error that names itself, and never a finding of damage."""

import errno
import itertools

import pytest

import lsmkv
from lsmkv._engine.internals import check_folder, existing_folder, repair
from lsmkv._engine.system.memfs import Fault
from tests.damage.sample import disk, opened, sample


def with_each_shortage(work, lasting):
    """The results of the runs that got by, and how many were refused."""
    results, refused = [], 0
    for nth in itertools.count():
        fs = disk(sample().files)
        opens, real = itertools.count(), fs.open

        def scarce(path, opens=opens, real=real, nth=nth):
            if nth <= next(opens) < nth + lasting:
                raise OSError(errno.EMFILE, "Too many open files")
            return real(path)

        fs.open = scarce
        try:
            results.append(work(existing_folder("/db", fs)))
        except lsmkv.StorageError as error:
            assert "Too many open files" in str(error)
            refused += 1
        if next(opens) <= nth:
            return results, refused


@pytest.mark.parametrize("lasting", [2, 10**9])
def test_a_check_finds_no_damage(lasting):
    reports, refused = with_each_shortage(check_folder, lasting)
    assert refused > 5 and all(report.ok for report in reports)


@pytest.mark.parametrize("lasting", [2, 10**9])
@pytest.mark.long
def test_a_repair_gives_nothing_up(lasting):
    reports, refused = with_each_shortage(lambda folder: repair(folder, "/copy"), lasting)
    assert refused > 5 and all(report == ([], []) for report in reports)


def test_an_open_database_and_a_folder_that_cannot_be_listed_say_the_same():
    fs = disk(sample().files)
    with opened(fs, read_only=True) as db:
        fs.inject(Fault(0, errno.EMFILE, ["open", "list"], True))
        for work in (db.check, lambda: existing_folder("/db", fs)):
            with pytest.raises(lsmkv.StorageError, match="Too many open files"):
                work()
        fs.inject(None)
        assert db.check().ok
