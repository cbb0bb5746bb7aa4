"""The page, in Chromium. Any script error, breach of its policy or outside request fails a test."""

import re
from contextlib import ExitStack, closing

import pytest

from lsmkv._inspector.playground import Playground
from lsmkv._inspector.watcher import Watcher
from tests.inspector import screenshot
from tests.inspector.browser import chromium, run, serving, settle

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def tab(browser):
    tab, problems = browser.new_page(viewport={"width": 1366, "height": 768}), []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda said: "status of 400" in said.text or problems.append(said.text))
    tab.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or problems.append(r.url))
    tab.problems = problems
    yield tab
    tab.close()


@pytest.fixture
def visit(tab):
    """`visit(source)` serves it and opens its page."""
    with ExitStack() as stack:

        def visit(source):
            tab.goto(stack.enter_context(serving(source)))
            tab.wait_for_selector("body[data-mode]")
            return tab

        yield visit
        problems = list(tab.problems)  # before the server goes
    assert problems == []


@pytest.fixture
def page(visit):
    return visit(Playground())


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def put(page, row, value="x", column="info:city"):
    for field, text in {"#row": row, "#column": column, "#value": value}.items():
        page.fill(field, text)
    press(page, "Put")


def flushed(page, *rows):
    for row in rows:
        put(page, row)
    press(page, "Flush")


def test_a_row_goes_through_the_log_and_memstore_into_a_file(page, expect):
    put(page, r"k\x00\xff", "Oslo")
    expect(page.locator(".record")).to_have_text([r"putk\x00\xFF"])
    expect(page.locator(".memstore .amount")).to_have_text(["1 row", "empty"])
    press(page, "Delete")
    press(page, "Flush")
    expect(page.locator(".record")).to_have_count(0)
    expect(page.locator("figure.space b")).to_have_text("∞")
    page.click(".file")
    expect(page.locator("dialog .cells")).to_contain_text("DeleteColumn marker")
    page.keyboard.press("Escape")
    press(page, "Major compact")
    expect(page.locator(".file")).to_have_count(0)


def test_typing_a_key_lights_up_its_path(page, expect):
    page.uncheck("#compacts")
    for rows in ("m", "az", "xy"):
        flushed(page, *rows)
    page.fill("#row", "m")
    expect(page.locator(".file[data-read] em")).to_have_text(["range: no", "Bloom: no", "found"])
    expect(page.locator("#read td")).to_have_text(["info:city", "x"])
    press(page, "Delete")
    expect(page.locator("#read")).to_contain_text("1 by DeleteColumn marker")
    page.fill("#stop", "z")
    page.click("#scan")
    expect(page.locator("#read td:first-child")).to_have_text(["x", "y"])
    page.click("#read-close")
    expect(page.locator("[data-read]:visible")).to_have_count(0)
    press(page, "Compact")
    expect(page.locator("#timeline li").first.locator(".chosen")).to_have_count(3)


def test_files_are_to_scale_and_open_block_by_block(page, expect):
    flushed(page, "a")
    for row in "bcd":
        put(page, row, "v" * 1100)
    press(page, "Flush")
    page.emulate_media(reduced_motion="reduce")
    large, small = page.eval_on_selector_all(
        ".file", "files => files.map((f) => parseFloat(getComputedStyle(f, '::before').width))"
    )
    stores = page.request.get(f"{page.url}api/state").json()["table"]["regions"][0]["stores"]
    sizes = [file["size"] for file in stores[0]["files"]]
    assert large / small == pytest.approx(sizes[0] / sizes[1], rel=0.02)
    page.click(".file")
    page.click(".layout >> text=block 2")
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


def test_rising_keys_make_the_last_region_hot(visit, expect):
    playground = Playground()
    run(playground, "scattered", 70)
    page = visit(playground)
    expect(page.locator(".hot")).to_have_count(0)
    page.select_option("#workload", "rising")
    page.click("#run")
    expect(page.locator(".region:last-child.hot")).to_be_visible()
    page.click("#run")
    settle(page)


def test_a_split_does_not_make_a_neighbour_look_hot(page):
    heat = page.evaluate("""async () => {
        const { recentLoad } = await import("./static/load.js");
        const regions = (of) => Object.entries(of).map(([id, reads]) => ({ id, reads, writes: 0 }));
        recentLoad("t", regions({ a: 20, b: 20 }));
        return [...recentLoad("t", regions({ a: 20, b: 0, c: 0 })).values()];
    }""")
    assert heat == [20, 10, 10]


def test_a_power_cut_plays_out_on_the_screen(page, expect):
    put(page, "kept")
    page.uncheck("#syncs")
    put(page, "lost")
    page.evaluate("""() => {
        window.told = [];
        const text = (selector) => document.querySelector(selector)?.textContent ?? "";
        const places = ["#note strong", ".memstore .amount", ".record[data-state=lost]"];
        const observer = new MutationObserver(() => told.push(places.map(text)));
        observer.observe(document.querySelector(places[0]), { childList: true });
    }""")
    press(page, "Cut the power")
    assert page.evaluate("told") == [
        ["Power cut", "empty", "putlost"],
        ["Replay record 1 of 1", "1 row", ""],
        ["Recovered", "empty", ""],
    ]
    expect(page.locator(".file .keys")).to_have_text([re.compile("^kept . kept$")])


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
        other.goto(page.url.replace("127.0.0.1", "localhost") + "blank")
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
            page.url,
        )
    assert outcomes == ["rejected"] * 3
    page.reload()
    expect(page.locator(".record")).to_have_text(["putmine"])


def test_a_thousand_files_beside_a_live_writer(visit, crowded, expect):
    page = visit(Watcher(crowded.engine.folder.path))
    expect(page.locator(".file")).to_have_count(1000)
    expect(page.get_by_role("button", name="Put")).to_be_hidden()
    page.eval_on_selector_all(".file", "files => files.forEach((file) => { file.old = true; })")
    page.fill("#row", "77-3")
    expect(page.locator(".file[data-read=found]")).to_be_in_viewport()

    crowded.table("t").put("77-3", {"a:x": "news"})
    crowded.table("t").flush()
    expect(page.locator("#read td").last).to_have_text("news")
    expect(page.locator("#timeline li")).to_contain_text(["Flush"])
    assert page.eval_on_selector_all(".file", "files => files.filter((f) => !f.old).length") == 1
    page.click(".file[data-read=found]")
    expect(page.locator("dialog .cells td").last).to_have_text("news")


def test_what_is_said_of_a_read_follows_the_database(visit, db, expect):
    db.create_table("u", ["b"])
    table = db.create_table("t", ["a"])
    page = visit(Watcher(db.engine.folder.path))
    page.fill("#row", "r")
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
    page.fill("#filter", "ValueFilter(=, 'binary:2')")
    page.click("#scan")
    expect(page.locator("#read")).to_contain_text(re.compile("No index: .*rejected 1 row"))
    db.drop_table("t")
    expect(page.locator(".family")).to_have_text(["b"])
    expect(page.locator("#read")).to_be_hidden()


def test_a_folder_with_no_tables_gains_some(visit, db, expect):
    page = visit(Watcher(db.engine.folder.path))
    expect(page.locator("#note")).to_contain_text("no tables")
    db.create_table("first", ["a"])
    db.create_table("second", ["b", "c"])
    expect(page.locator("#table option")).to_have_text(["first", "second"])
    page.select_option("#table", "second")
    expect(page.locator(".family")).to_have_text(["b", "c"])


def test_nothing_is_cut_off_on_a_laptop_or_a_projector(visit):
    playground = Playground()
    page = visit(playground)
    screenshot.stage(playground, page)
    for width, height in screenshot.SIZES:
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(reduced_motion="reduce")
        overflowing = page.eval_on_selector_all(
            "html, header, nav, nav label, h2, #note, #regions",
            """nodes => nodes.filter((n) => n.scrollWidth > n.clientWidth + 1
                || n.scrollHeight > n.clientHeight + 1).map((n) => n.id || n.tagName)""",
        )
        assert overflowing == [], (width, height)
