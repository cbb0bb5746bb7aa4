"""The reference names everything that is public."""

import re
from pathlib import Path

import pytest

import lsmkv

PAGE = (Path(__file__).parent.parent / "docs" / "api.md").read_text()
WORDS = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", PAGE))))


def test_every_public_name_is_described():
    assert set(lsmkv.__all__) - WORDS == set()


@pytest.mark.parametrize(
    "kind", [lsmkv.Database, lsmkv.Table, lsmkv.Batch, lsmkv.FamilySchema, lsmkv.TableOptions]
)
def test_every_method_and_option_is_described(kind):
    assert {name for name in dir(kind) if not name.startswith("_")} - WORDS == set()
