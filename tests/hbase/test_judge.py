import pytest

from lsmkv._engine.mvcc import visibility
from tests.conformance.cases import CASES
from tests.hbase import driver
from tests.hbase.histories import SHORT_RUN
from tests.hbase.judge import Judge

pytestmark = pytest.mark.hbase


@pytest.fixture(scope="module")
def hbase():
    with driver.started() as running:
        yield running


@pytest.mark.parametrize("case", CASES, ids=str)
def test_hbase_still_gives_the_recorded_answers(hbase, case):
    assert case.transcript(hbase.run(case.steps)) == case.transcript(case.answers("hbase"))


@pytest.mark.parametrize("seed", SHORT_RUN)
def test_a_random_history_gets_the_same_answers(hbase, seed):
    script = Judge(hbase, hasty=True).disagreement(seed)
    assert script is None, script


@pytest.mark.parametrize("seed", range(8))
def test_an_everyday_history_gets_the_same_answers(hbase, seed):
    script = Judge(hbase).everyday_disagreement(seed)
    assert script is None, script


def test_the_judge_finds_a_planted_fault_and_shrinks_it(hbase, monkeypatch):
    monkeypatch.setattr(visibility, "expired_before", lambda family, now: 0)
    script = next(filter(None, map(Judge(hbase, hasty=True).disagreement, SHORT_RUN)))
    steps = [line for line in script.splitlines() if not line.startswith(" ")]
    assert "'ttl': 1" in steps[0]
    assert len(steps) <= 6
