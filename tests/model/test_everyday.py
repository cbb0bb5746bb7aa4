"""On tables of hundreds of rows the engine gives the answers of a dict, with threads or without.

LSMKV_EVERYDAY_SEEDS=100:400 runs those seeds in place of the usual few.
"""

import os
from contextlib import suppress

import pytest

from tests.conftest import first
from tests.hbase.shrinking import shrink
from tests.model.driven import disagreement, settings_for
from tests.model.everyday import Churning, Everyday
from tests.model.pair import same
from tests.model.plain import Unsettled

SEEDS = range(*map(int, os.environ.get("LSMKV_EVERYDAY_SEEDS", "0:8").split(":")))
LENGTH = 700 if len(SEEDS) > 8 else 350


def explain(steps, settings, at, found, expected):
    """Fail with a short history that goes wrong in the same way, if it does so repeatably."""
    outcomes = [(steps[: at + 1], found, expected)]

    def fails(candidate):
        with suppress(Unsettled):
            wrong = candidate[1].startswith("clock") and disagreement(candidate, **settings)
            if wrong and wrong[0] == len(candidate) - 1 and type(wrong[1]) is type(found):
                outcomes.append((candidate, *wrong[1:]))
                return True
        return False

    shrink(steps[: at + 1], fails)
    short, found, expected = outcomes[-1]
    print(settings, *short, sep="\n")
    if isinstance(found, Exception):
        raise found
    same(*([a] if not isinstance(a, list) else a for a in (found, expected)), short[-1])


def test_a_planted_fault_is_found_and_its_history_cut_short(monkeypatch, capsys):
    monkeypatch.setattr("lsmkv._engine.table.FolderTable.delete", lambda *_, **__: None)
    steps = [
        "create({'a': {}})",
        "clock(1000)",
        *(f"put('{row}', {{'a:x': 'v'}})" for row in "rst"),
        "delete('s')",
        "get('s')",
    ]
    settings = settings_for(0, background=False)
    with pytest.raises(AssertionError, match=r"get\('s'\) differs"):
        explain(steps, settings, *disagreement(steps, **settings))
    assert capsys.readouterr().out.splitlines()[1:] == [*steps[:2], steps[3], *steps[5:]]


@pytest.mark.parametrize("seed", first(1, SEEDS[:4]) + first(1, SEEDS[4:]))
@pytest.mark.parametrize("kind", [Everyday, Churning])
def test_engine_agrees_with_a_dict(kind, seed):
    # Shapes go by the seed in fours, so that each of them runs both ways.
    steps, settings = kind(seed).steps(LENGTH), settings_for(seed, background=seed % 8 >= 4)
    if wrong := disagreement(steps, **settings):
        explain(steps, settings, *wrong)
