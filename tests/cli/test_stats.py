import json
import re

import lsmkv


def test_stats_reports_sizes_and_regions_beside_a_writer(run):
    with lsmkv.open("db", background=False) as db:
        table = db.create_table("t", {"o": {"is_mob": True}}, splits=[b"[b]\xff"])
        table.put_many([("A", {"o:x": bytes(2_000_000)}), ("z", {"o:x": bytes(1_000_000)})])
        table.flush()
        text = run("stats", "db", "--regions").stdout
        stats = json.loads(run("stats", "db", "--json").stdout)["tables"]["t"]
    assert re.search(r"^ *t +2 .* 3\.0 MB", text, re.M)
    assert re.search(r"^ *\[b\]\\xFF +1 ", text, re.M)
    assert "compression" in text and "space" in text and "amp." in text
    assert [region["start"] for region in stats["regions"]] == ["", r"[b]\xFF"]
    assert 3_000_000 < stats["mob_size"] < 3_001_000


def test_stats_of_no_tables_and_of_an_empty_table(run):
    lsmkv.open("db").close()
    assert run("stats", "db").stdout == "The database has no tables.\n"
    with lsmkv.open("db") as db:
        db.create_table("hollow", ["a"])
    assert "hollow" in run("stats", "db", "--regions").stdout
