"""The engine view, in Chromium, with real keys and clicks."""

import re
from contextlib import closing
from urllib.parse import urljoin

import pytest

from lsmkv._inspector.playground import Playground
from lsmkv._inspector.watcher import Watcher
from tests.inspector import screenshot
from tests.inspector.browser import flushed, overflowing, press, put, settle, type_in

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"


def test_every_box_takes_typing_tab_and_paste(page, browse, db, expect):
    def check(boxes):
        for box in boxes:
            type_in(page, box, "ab")
            for key in ("ControlOrMeta+a", "ControlOrMeta+c", "End", "ControlOrMeta+v", "Tab"):
                page.keyboard.press(key)
            expect(page.locator(box)).to_have_value("abab")
            expect(page.locator(box)).not_to_be_focused()

    check(["#row", "#stop", "#column", "#value"])
    db.create_table("t", ["a"])
    browse("view=engine")
    check(["#filter"])
    page.click("#data-tab")
    check(f"[name={name}]" for name in ("prefix", "row", "stop", "columns", "filter"))


def test_a_row_goes_through_the_log_and_memstore_into_a_file(page, expect):
    put(page, r"k\x00\xff", "Oslo")
    expect(page.locator(".record")).to_have_text([r"putk\x00\xFF"])
    expect(page.locator(".memstore .amount")).to_have_text(["1 row", "empty"])
    press(page, "Delete column")
    press(page, "Flush")
    expect(page.locator(".record")).to_have_count(0)
    expect(page.locator("figure.space b")).to_have_text("∞")
    page.click(".file")
    expect(page.locator("dialog .cells")).to_contain_text("DeleteColumn marker")
    page.keyboard.press("Escape")
    expect(page.locator("#row")).to_have_value(r"k\x00\xff")
    press(page, "Major compact")
    expect(page.locator(".file")).to_have_count(0)


def test_typing_a_key_lights_up_its_path(page, expect):
    page.uncheck("#compacts")
    for rows in ("m", "az", "xy"):
        flushed(page, *rows)
    type_in(page, "#row", "m")
    expect(page.locator(".file[data-read] em")).to_have_text(["range: no", "Bloom: no", "found"])
    expect(page.locator("#read td")).to_have_text(["info:city", "Oslo"])
    press(page, "Delete column")
    expect(page.locator("#read")).to_contain_text("1 by DeleteColumn marker")
    type_in(page, "#stop", "z")
    page.click("#scan")
    expect(page.locator("#read")).to_contain_text("Scan from m up to z: 2 rows")
    page.click("text=Show the rows")
    expect(page.locator("td.of-key")).to_have_text(["x", "y"])
    page.go_back()
    expect(page.locator(".file[data-read]")).to_have_count(3)
    page.click("#read-close")
    expect(page.locator("[data-read]:visible")).to_have_count(0)
    press(page, "Compact")
    expect(page.locator("#timeline li").first.locator(".chosen")).to_have_count(3)


def test_files_are_to_scale_and_open_block_by_block(page, expect):
    flushed(page, "a")
    for row in "bcd":
        put(page, row, "v" * 1100)
    press(page, "Flush")
    large, small = page.eval_on_selector_all(
        ".file", "files => files.map((f) => parseFloat(getComputedStyle(f, '::before').width))"
    )
    stores = page.request.get(urljoin(page.url, "api/state")).json()["table"]["regions"][0][
        "stores"
    ]
    sizes = [file["size"] for file in stores[0]["files"]]
    assert large / small == pytest.approx(sizes[0] / sizes[1], rel=0.02)
    page.click(".file")
    page.click(".layout >> text=block 2")
    expect(page.locator(".cells td:first-child")).to_have_text(["d"])
    page.reload()
    expect(page.locator(".cells td:first-child")).to_have_text(["d"])


def test_a_workload_draws_flushes_mob_files_and_charts(page, expect):
    page.select_option("#workload", "photos")
    page.click("#run")
    expect(page.locator("#timeline li[data-kind=compaction]").first).to_contain_text("MOB values")
    page.click("#run")
    settle(page)
    expect(page.locator(".mob").first).to_have_text(re.compile(r"#\d+%"))
    assert len(page.locator("figure.write polyline").get_attribute("points").split()) > 2
    page.click(".mob")
    expect(page.locator("dialog")).to_contain_text("starts with")
    page.keyboard.press("Escape")
    press(page, "Split")
    expect(page.locator(".region")).to_have_count(2)
    press(page, "Reset")
    expect(page.locator("#timeline li, .mob, .file")).to_have_count(0)


def test_keys_values_and_errors_stay_text(page, expect):
    for row in (MARKUP, MARKUP + "2"):
        put(page, row, MARKUP, f"info:{MARKUP}")
    expect(page.locator(".record").first).to_contain_text(MARKUP)
    press(page, "Split")
    page.click("#get")
    for place in (".region:last-child .start", "#timeline", "#read table", "#note"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    page.click(".file")
    expect(page.locator("dialog .cells td").last).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    put(page, "a", column=f"{MARKUP}:x")
    expect(page.locator("#note[data-kind=error]")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(1)  # the logo


def test_another_origins_page_can_neither_read_nor_drive_it(page, browser, expect):
    put(page, "mine")
    with closing(browser.new_page()) as other:
        # The same server under its other name is another origin.
        other.route("**/blank", lambda route: route.fulfill(body="<p>", content_type="text/html"))
        other.goto(urljoin(page.url.replace("127.0.0.1", "localhost"), "blank"))
        outcomes = other.evaluate(
            """async (url) => {
                const json = { "Content-Type": "application/json" };
                const post = { method: "POST", body: "{}" };
                const outcomes = await Promise.allSettled([
                    fetch(`${url}api/state`),
                    fetch(`${url}api/actions/reset`, { ...post, headers: json }),
                    fetch(`${url}api/actions/reset`, { ...post, mode: "no-cors" }),
                ]);
                return outcomes.map(({ status }) => status);
            }""",
            urljoin(page.url, "/"),
        )
    assert outcomes == ["rejected"] * 3
    page.reload()
    expect(page.locator(".record")).to_have_text(["putmine"])


def test_a_thousand_files_beside_a_live_writer(visit, crowded, expect):
    page = visit(Watcher(crowded.engine.folder.path), "view=engine")
    expect(page.locator(".file")).to_have_count(1000)
    expect(page.get_by_role("button", name="Put")).to_be_hidden()
    page.eval_on_selector_all(".file", "files => files.forEach((file) => { file.old = true; })")
    type_in(page, "#row", "77-3")
    expect(page.locator(".file[data-read=found]")).to_be_in_viewport()

    crowded.table("t").put("77-3", {"a:x": "news"})
    crowded.table("t").flush()
    expect(page.locator("#read td").last).to_have_text("news")
    expect(page.locator("#timeline li")).to_contain_text(["Flush"])
    assert page.eval_on_selector_all(".file", "files => files.filter((f) => !f.old).length") == 1
    page.click(".file[data-read=found]")
    expect(page.locator("dialog .cells td").last).to_have_text("news")


def test_what_is_said_of_a_read_follows_the_database(browse, db, expect):
    db.create_table("u", ["b"])
    table = db.create_table("t", ["a"])
    page = browse("view=engine")
    type_in(page, "#row", "r")
    expect(page.locator("#note")).to_contain_text("found nothing")
    table.put("r", {f"a:{n}": "1" for n in range(70)}, timestamp=2**62 + 1)
    table.flush()
    expect(page.locator("#note")).to_have_text(re.compile(r"1 of 1 file there\.$"))
    expect(page.locator("#read")).to_contain_text("and 10 more cells")
    page.click(".file")
    expect(page.locator("dialog .cells")).to_contain_text(str(2**62 + 1))
    page.keyboard.press("Escape")

    table.create_index("x", "a:0")
    expect(page.locator("#timeline")).to_contain_text("Create index t#x")
    type_in(page, "#filter", "ValueFilter(=, 'binary:2')")
    page.click("#scan")
    expect(page.locator("#read")).to_contain_text(re.compile("No index: .*rejected 1 row"))
    page.click("#get")
    expect(page.locator("#read")).to_contain_text(re.compile("Get r with filter Value.*: 0 cells"))
    db.drop_table("t")
    expect(page.locator(".family")).to_have_text(["b"])
    expect(page.locator("#read")).to_be_hidden()


def test_a_folder_with_no_tables_gains_some(browse, db, expect):
    page = browse("view=engine")
    expect(page.locator("#note")).to_contain_text("no tables")
    db.create_table("first", ["a"])
    db.create_table("second", ["b", "c"])
    expect(page.locator("#table option")).to_have_text(["first", "second"])
    page.select_option("#table", "second")
    expect(page.locator(".family")).to_have_text(["b", "c"])


def test_a_scan_of_a_folder_is_marked_as_outdated_and_not_run_again(browse, db, expect):
    table = db.create_table("t", ["a"])
    page = browse("view=engine&table=t&read=scan")
    expect(page.locator("#read")).to_contain_text("0 rows")
    table.put("r", {"a:x": "1"})
    expect(page.locator("#read")).to_contain_text(re.compile("has changed.*0 rows", re.DOTALL))
    press(page, "Read again")
    expect(page.locator("#read")).to_contain_text("1 row")


def test_nothing_is_cut_off_on_a_laptop_a_projector_or_a_phone(visit):
    playground = Playground()
    page = visit(playground)
    screenshot.stage(playground, page)
    for width, height in screenshot.SIZES:
        page.set_viewport_size({"width": width, "height": height})
        places = "html, header, #controls, #controls label, h2, #note, #regions"
        assert overflowing(page, places) == [], (width, height)
