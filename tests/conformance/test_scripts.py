from pathlib import Path

import pytest

from tests.conformance.cases import CASES, KNOWN_DIFFERENCES
from tests.conformance.script import run_on_lsmkv
from tests.hbase.exclusions import RULES

DIFFERING = [case for case in CASES if case.answers("hbase") != case.answers("lsmkv")]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_lsmkv_gives_the_recorded_answers(case):
    assert case.transcript(run_on_lsmkv(case.steps)) == case.transcript(case.answers("lsmkv"))


def test_the_sides_differ_in_the_known_cases_and_no_others():
    assert [case for case in CASES if case.path.stem in KNOWN_DIFFERENCES] == DIFFERING


def test_whatever_the_judge_leaves_out_has_a_case_that_shows_why():
    assert set(RULES) - {case.name for case in DIFFERING} == set()


def test_the_docs_list_every_difference():
    page = (Path(__file__).parents[2] / "docs/semantics.md").read_text()
    assert [case.name for case in DIFFERING if f"`{case.name}`" not in page] == []
