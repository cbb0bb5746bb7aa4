"""What the exclusions leave of the histories that CI runs still uses everything. No Java here."""

import re

import pytest

from lsmkv import filters
from tests.hbase.driver import Requests
from tests.hbase.exclusions import explanation
from tests.hbase.histories import SHORT_RUN, history
from tests.hbase.random_filters import Node
from tests.hbase.vocabulary import Step

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def steps():
    return [repr(step) for seed in SHORT_RUN for step in history(seed)[0]]


def unused(patterns, steps):
    return [pattern for pattern in patterns if not any(map(re.compile(pattern).search, steps))]


def test_every_call(steps):
    assert unused([rf"^{name}\(" for name in vars(Requests) if name[0] != "_"], steps) == []


def test_every_family_option(steps):
    options = ["versions': 5", "min_versions': [1-5]", "ttl': 1", "new_version_behavior", "is_mob"]
    options += ["keep_deleted_cells': True", "keep_deleted_cells': 'ttl'", "splits="]
    assert unused([f"^create.*{option}" for option in options], steps) == []


def test_every_marker(steps):
    markers = [
        r"^delete\('\w+', timestamp",
        r"^delete\(.*columns=\['\w:",
        r"^delete_version\(.*column='\w:",
        r"^delete_version\(.*column='\w'",
    ]
    assert unused(markers, steps) == []


def test_every_option_of_a_scan_with_and_without_a_filter(steps):
    options = ["columns", "time_range", "versions", "raw"]
    options += ["start", "after", "stop", "prefix", "limit", "reverse"]
    for filtered in True, False:
        scans = [s for s in steps if s.startswith("scan") and ("filter=" in s) == filtered]
        assert unused([f"{option}=" for option in options], scans) == []


def test_every_filter_alone_and_combined(steps):
    names = [name for name in filters.__all__ if re.fullmatch(r"\w+Filter", name)]
    comparators = [name for name in filters.__all__ if re.fullmatch(r"\w+Comparator", name)]
    around = ["filter=", r"FilterList\('AND', \[", r"FilterList\('OR', \["]
    assert unused([rf"{outer}{name}\(" for outer in around for name in names], steps) == []
    assert unused([rf"\b{name}\(" for name in comparators], steps) == []
    assert unused([f"filter=b.*{word} " for word in ("AND", "OR", "SKIP", "WHILE")], steps) == []


def test_a_known_bug_explains_only_a_script_that_could_meet_it():
    create = Step("create", {"a": {}, "o": {"is_mob": True}})
    read = Step("get", "r", filter=Node("ValueFilter", ["=", Node("BinaryComparator", ["1"])]))

    def after_a_put_to(column):
        return explanation([create, Step("put", "r", {column: "1"}), Step("flush"), read])

    assert after_a_put_to("o:x") == "filters-see-mob-values"
    assert after_a_put_to("a:x") is None
