"""The playground's routes drive a real database, and tell the truth about it."""

import pytest

from lsmkv._inspector.text import shown, typed
from lsmkv._inspector.workloads import WORKLOADS
from tests.conftest import first
from tests.inspector.conftest import files_of


def kinds(frames):
    return [frame["note"]["kind"] for frame in frames if "note" in frame]


def records(frame):
    return [(r["row"], r["state"]) for file in frame["log"]["files"] for r in file["records"]]


def in_memory(frame):
    return sum(store["rows"] for region in frame["table"]["regions"] for store in region["stores"])


def flushed(play, *rows):
    for row in rows:
        play.put(row, row.upper())
    return play.act("flush")


def test_every_byte_can_be_typed_as_it_is_shown(play):
    for byte in range(256):
        assert typed(shown(bytes([byte]) + b"x41")) == bytes([byte]) + b"x41"
    play.put(r"k\x00\xff", "é")
    assert play.source.observer().db.table("people").get(b"k\0\xff") == {b"info:city": "é".encode()}
    assert play.rows() == {r"k\x00\xFF": "é"}


def test_a_put_goes_to_the_log_and_the_memstore_and_a_flush_to_a_file(play):
    frame = play.put("ann")[-1]
    assert (records(frame), in_memory(frame), files_of(frame)) == ([("ann", "synced")], 1, [])
    frame = play.act("flush")[-1]
    (file,) = files_of(frame)
    assert (records(frame), in_memory(frame), file["low"], file["high"]) == ([], 0, "ann", "ann")
    assert file["size"] == play.source.observer().db.engine.folder.size(file["name"])


def test_a_compaction_has_its_own_frame_and_says_why_it_chose_its_files(play):
    flushed(play, *(f"big{n}" for n in range(24)))
    flushed(play, "a")
    flushed(play, "b")
    frames = flushed(play, "c")
    assert kinds(frames) == ["flush", "compaction"]
    assert [len(files_of(frame)) for frame in frames] == [4, 2, 2]
    entry = frames[-1]["timeline"][0]
    assert [file["chosen"] for file in entry["files"]] == [False, True, True, True]
    assert "3 of the store's 4 files" in entry["why"] and "within 1.2 times" in entry["why"]
    assert [point["read"] for point in frames[-1]["history"]] == [1, 2, 3, 4, 2]


def test_compacting_by_hand(play):
    play.act("set-compacts", on=False)
    for row in "abc":
        frames = flushed(play, row)
    assert len(files_of(frames[-1])) == 3
    assert len(files_of(play.act("compact")[-1])) == 1
    assert play.act("compact")[0]["note"]["title"] == "Nothing to compact"
    play.act("delete", row="b")
    assert files_of(play.act("flush")[-1])[0]["markers"] == 1
    assert [file["markers"] for file in files_of(play.act("major")[-1])] == [0]
    assert play.rows() == {"a": "A", "c": "C"}


def test_daughters_share_a_file_until_they_compact(play):
    assert play.act("split")[0]["note"]["title"] == "Nothing to split"
    flushed(play, *"abcd")
    frames = play.act("split")
    assert kinds(frames) == ["split", "compaction", "compaction"]
    lower, upper = files_of(frames[0])
    assert lower["name"] == upper["name"] and lower["shared"] and upper["shared"]
    ends = [(file["high"], file["highIncluded"]) for file in (lower, upper)]
    assert ends == [("c", False), ("d", True)]
    assert [region["start"] for region in frames[-1]["table"]["regions"]] == ["", "c"]
    assert not any(file["shared"] for file in files_of(frames[-1]))


def test_a_power_cut_loses_only_what_was_not_synced_and_replays_the_rest(play):
    flushed(play, "a")
    play.put("b")
    play.put("c")
    play.act("set-syncs", on=False)
    assert records(play.put("d")[-1])[-1] == ("d", "unsynced")
    frames = play.act("cut")
    assert kinds(frames) == ["cut", "replay", "replay", "recovery"]
    for frame in frames[:3]:
        assert records(frame) == [("b", "synced"), ("c", "synced"), ("d", "lost")]
    told = [frame["note"]["why"] for frame in frames[:4]]
    assert all(f"put of “{row}”" in why for row, why in zip("dbcd", told))
    assert [in_memory(frame) for frame in frames] == [0, 1, 2, 0, 0]
    assert [entry["kind"] for entry in frames[-1]["timeline"][:3]] == ["flush", "recovery", "cut"]
    assert play.rows() == {"a": "A", "b": "x", "c": "x"}
    assert kinds(play.act("cut")) == ["cut", "recovery"]


@pytest.mark.parametrize("workload", first(2, sorted(WORKLOADS.keys() - {"gets"})))
def test_a_workload_keeps_the_engine_busy_and_survives_a_power_cut(play, workload):
    seen = {kind for _ in range(50) for kind in kinds(play.act("load", workload=workload))}
    special = {"churn": "flush", "photos": "mob_cleanup"}.get(workload, "split")
    assert seen >= {"flush", "compaction", special}
    before = list(play.source.observer().db.table("people").scan())
    assert "Every write is in" in play.act("cut")[0]["note"]["why"]
    assert list(play.source.observer().db.table("people").scan()) == before
    assert play.act("reset")[-1]["timeline"] == [] and play.rows() == {}


def test_random_gets_move_the_rates_and_splits_do_not(play):
    for _ in range(50):
        table = play.act("load", workload="scattered")[-1]["table"]
    assert len(table["regions"]) > 1 and table["stats"]["cache_hit_rate"] is None
    for _ in range(10):
        table = play.act("load", workload="gets")[-1]["table"]
    assert sum(region["reads"] for region in table["regions"]) == 100
    assert 0 < table["stats"]["cache_hit_rate"] < 1 and table["stats"]["bloom_skips"] > 50


def test_a_mob_file_shows_its_live_share_and_its_values(play):
    play.act("set-compacts", on=False)
    for row in "abcd":
        frame = play.put(row, row * 500, "photo:face")[-1]
    assert [mob["live"] for mob in frame["table"]["mobs"]] == [1]
    (mob,) = play.act("delete", row="a")[-1]["table"]["mobs"]
    assert play.ask(f"files/{mob['name']}")["values"][0]["state"] == "hidden"
    frame = play.act("flush")[-1]
    (mob,) = frame["table"]["mobs"]
    assert mob["live"] == 0.75
    values = play.ask(f"files/{mob['name']}")["values"]
    assert [value["state"] for value in values] == ["dead", "live", "live", "live"]
    assert [(value["starts_with"][0], value["size"]) for value in values] == [
        (row, 500) for row in "abcd"
    ]
    (file,) = [file for file in files_of(frame) if file["high"] == "d"]
    place = play.ask(f"files/{file['name']}")["cells"][-1]["mob"]
    assert place == {"number": mob["number"], "offset": values[-1]["offset"], "size": 500}


def test_a_files_pieces_add_up_and_its_blocks_hold_every_cell(play):
    rows = [f"row{n:02}" for n in range(12)]
    for row in rows:
        play.put(row, "v" * 300)
    (file,) = files_of(play.act("flush")[-1])
    route = f"files/{file['name']}"
    inside = play.ask(route, row="row11")
    blocks = inside["blocks"]
    assert inside["block"] == len(blocks) - 1 > 1 and inside["bloomBits"] > 0
    others = [inside[f"{piece}Size"] for piece in ("header", "part", "summary", "footer")]
    assert sum(others) + sum(block["size"] for block in blocks) == file["size"]
    cells = [c for at in range(len(blocks)) for c in play.ask(route, part=0, block=at)["cells"]]
    assert [cell["row"] for cell in cells] == rows
    assert not any(block["cached"] for block in play.ask(route)["blocks"])
    assert "no block 99" in play.ask(route, 400, part=0, block=99)["error"]


def test_a_read_reports_its_path_and_counts_only_when_it_is_asked_for(play):
    play.act("set-compacts", on=False)
    for rows in ("m", "az", "xy"):
        flushed(play, *rows)
    read = play.ask("get", row="m")
    (region,) = read["regions"]
    verdicts = [(file["skipped"], file["blocks_read"]) for file in region["stores"][0]["files"]]
    assert verdicts == [("key range", 0), ("Bloom filter", 0), (None, 1)]
    assert [cell["value"] for cell in read["answer"]] == ["M"]
    (drawn,) = play.ask("state")["table"]["regions"]
    assert (drawn["id"], drawn["reads"]) == (region["id"], 0)
    assert play.act("get", row="m")[-1]["table"]["regions"][0]["reads"] == 1
    assert [cell["row"] for cell in play.ask("scan", row="b", stop="y")["answer"]] == ["m", "x"]


def hot_spots(frame):
    return [region["hot"] for region in frame["table"]["regions"]]


@pytest.mark.parametrize("scattered", first(1, [0, 33]))
def test_rising_keys_keep_the_last_region_hot_through_its_splits(play, scattered):
    for _ in range(scattered):
        assert not any(hot_spots(play.act("load", workload="scattered")[-1]))
    seen = [hot_spots(play.act("load", workload="rising")[-1]) for _ in range(60)]
    assert len(seen[-1]) > len(seen[6]) and seen[-1] == hot_spots(play.ask("state"))
    assert all(hot == [False] * (len(hot) - 1) + [True] for hot in seen[6:] if len(hot) > 1)


def test_a_split_passes_over_a_large_region_of_one_row(play):
    play.put("a", "v" * 600)
    flushed(play, *"bcdef")
    for regions in range(2, 7):
        assert len(play.act("split")[-1]["table"]["regions"]) == regions
    assert "no region has more than one" in play.act("split")[0]["note"]["why"]


def test_a_major_compaction_speaks_only_of_markers_that_it_reaches(play):
    flushed(play, "a")
    store = play.act("delete", row="a")[-1]["table"]["regions"][0]["stores"][0]
    assert (store["markers"], store["latest"]) == (1, [{"row": "a", "marker": True}])
    notes = [frame["note"] for frame in play.act("major")[:-1]]
    assert notes[-1]["title"] == "Flush first" and not any("can go" in n["why"] for n in notes)
    play.act("flush")
    assert "1 delete marker can go" in play.act("major")[0]["note"]["why"]


def test_an_unchanged_state_is_not_sent_again(play):
    seen = play.ask("state")["version"]
    play.ask("state", 204, seen=seen)
    play.put("a")
    assert in_memory(play.ask("state", seen=seen)) == 1


@pytest.mark.parametrize(
    ("action", "form", "cause"),
    [
        ("put", {"column": "info:a"}, "row key cannot be empty"),
        ("put", {"row": "a", "column": "inf:a"}, "did you mean 'info'"),
        ("put", {"row": "a\\n", "column": "info:a"}, "backslash"),
        ("put", {"row": "a" * 40_000, "column": "info:a"}, "over the limit"),
        ("put", {"row": 1}, "Expected `str`"),
        ("load", {"workload": "other"}, "no workload"),
        ("close", {}, "no action"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(play, action, form, cause):
    assert cause in play.act(action, 400, **form)["error"]
    assert records(play.ask("state")) == []
