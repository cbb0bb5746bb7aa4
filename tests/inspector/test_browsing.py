"""The data view, in Chromium, with real keys and clicks."""

import re
import threading
from urllib.parse import urlsplit

import pytest

from lsmkv import keys
from lsmkv._inspector import rows
from lsmkv._inspector.watcher import Watcher
from tests.inspector import screenshot
from tests.inspector.browser import overflowing, press, serving, type_in
from tests.inspector.conftest import picture

pytestmark = pytest.mark.browser

KEYS = "#rows-view td.of-key"
SCRIPT = "<script>document.title = 'ran'</script><img src=x onerror=alert(1)>"


@pytest.fixture
def table(db):
    table = db.create_table("t", {"a": {"versions": 2}, "o": {"is_mob": True, "mob_threshold": 50}})
    table.put_many(
        (f"r{n:03}", {"a:kind": ["even", "odd"][n % 2], "a:n": str(n)}) for n in range(120)
    )
    return table


def names(*numbers):
    return [f"r{n:03}" for n in range(*numbers)]


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).last.click()


def copied(page, button):
    press(page, button)
    page.get_by_role("button", name="Copied").wait_for()
    return page.evaluate("navigator.clipboard.readText()")


def test_rows_page_both_ways_and_the_url_keeps_the_place(browse, table, expect):
    page = browse()
    expect(page.locator("article")).to_contain_text(re.compile("120 rows.*2 versions.*a:kind, a:n"))
    follow(page, "t")
    for link, shown in [
        ("Next →", names(50, 100)),
        ("Next →", names(100, 120)),
        ("← Previous", names(50, 100)),
        ("Last", names(70, 120)),
        ("First", names(50)),
    ]:
        follow(page, link)
        expect(page.locator(KEYS)).to_have_text(shown)
    press(page, "Count all")
    expect(page.locator("#rows-total")).to_have_text("120 rows in all")

    type_in(page, "[name=prefix]", "r0")
    for text in ("r010", "r016", "a:n", page.locator("#col-example").inner_text()):
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    narrowed = ["r010", "10", "r012", "12", "r014", "14"]
    expect(page.locator("#rows-view td")).to_have_text(narrowed)
    expect(page.locator("#rows-total")).to_have_text("")
    page.reload()
    expect(page.locator("#rows-view td")).to_have_text(narrowed)
    follow(page, "Path through the engine →")
    expect(page.locator("#read")).to_contain_text(
        re.compile("with prefix r0.*: 3 rows.*rejected 3")
    )
    page.go_back()
    expect(page.locator("[name=stop]")).to_have_value("r016")
    page.go_back()
    expect(page.locator(KEYS)).to_have_text(names(50))
    expect(page.locator("[name=stop]")).to_have_value("")


def test_any_key_or_value_opens_in_full_and_can_be_copied(browse, db, expect):
    table = db.create_table("t", {"a": {"versions": 2}})
    key, story = keys.pack("héron", 7), "A long story. " * 100
    table.put(key, {"a:doc": "draft"}, timestamp=1_700_000_000_000)
    table.put(key, {"a:doc": '{"a":[1]}', "a:raw": b"\x80ok", "a:story": story})
    page = browse("view=rows&table=t")
    expect(page.locator(f"{KEYS} .packed")).to_have_text(["héron", "7"])
    page.locator(f"{KEYS} a").focus()
    for key_name in ("ArrowRight", "Enter"):
        page.keyboard.press(key_name)
    assert copied(page, "Copy") == '{\n  "a": [\n    1\n  ]\n}'
    page.click("text=2023-11-14 22:13:20 UTC")
    expect(page.locator(".content")).to_have_text("draft")
    page.click("#columns >> text=80 6f 6b")
    expect(page.locator(".content")).to_have_text(re.compile("0000 +80 6f 6b +·ok"))
    follow(page, "a:story")
    expect(page.locator(".content")).to_have_text(story)
    page.reload()
    assert copied(page, "Copy hex") == key.hex()
    expect(page.locator(".content")).to_have_text(story)
    follow(page, "Path through the engine →")
    expect(page.locator(".memstore em")).to_have_text("found")


def test_a_wide_row_pages_by_column(browse, db, expect):
    db.create_table("t", ["a"]).put("r", {f"a:{n:03}": f"v{n}" for n in range(130)})
    page = browse("view=rows&table=t")
    follow(page, "more columns →")
    expect(page.locator("#columns-summary")).to_have_text("Columns 1 to 100")
    follow(page, "Next →")
    expect(page.locator("#columns td:last-child")).to_have_text([f"v{n}" for n in range(100, 130)])
    expect(page.locator(".content")).to_have_text("v100")


def test_pictures_show_and_download_and_markup_never_runs(browse, db, expect):
    svg = f'<svg xmlns="http://www.w3.org/2000/svg">{SCRIPT}</svg>'
    db.create_table("t", ["o"]).put(
        SCRIPT, {"o:cat": picture(), "o:svg": svg, f"o:{SCRIPT}": SCRIPT}
    )
    page = browse("view=rows&table=t")
    expect(page.locator("td img")).to_have_js_property("naturalWidth", 40)
    page.click("td img")
    expect(page.locator(".picture")).to_have_text("PNG, 40 by 30 pixels")
    expect(page.locator("#key code")).to_have_text(SCRIPT)
    for column, value in (("o:cat", picture()), ("o:svg", svg.encode())):
        follow(page, column)
        expect(page.locator("#cell h3")).to_have_text(column)
        with page.expect_download() as download:
            follow(page, "Download")
        assert download.value.path().read_bytes() == value
    expect(page.locator(".content")).to_have_text(svg)
    url = page.get_by_role("link", name="Download").evaluate("link => link.href")
    with page.expect_download():  # as when it is pasted into the address bar
        page.evaluate("url => { location.href = url; }", url)
    assert (
        page.title() == "t · row · lsmkv"
        and page.locator("body script, body svg:visible").count() == 0
    )


def test_a_slow_scan_runs_once_hides_the_old_rows_and_can_be_cancelled(
    browse, table, expect, monkeypatch
):
    page = browse("view=rows&table=t")
    expect(page.locator(KEYS)).to_have_count(50)
    begun, ended = [], threading.Event()

    def endless(*arguments):
        begun.append(arguments)
        try:
            while True:
                ended.wait(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(rows, "_sized", endless)
    type_in(page, "[name=filter]", 'col("a:n") == "7"\n')
    expect(page.locator("#rows-view > .status")).to_contain_text("Reading…")
    expect(page.locator(KEYS).first).to_be_hidden()
    with page.expect_response(re.compile("api/state")):  # the page is still answered meanwhile
        pass
    press(page, "Cancel")
    expect(page.locator("#rows-view > .status")).to_contain_text("Cancelled")
    assert ended.wait(60) and len(begun) == 1
    monkeypatch.undo()
    page.keyboard.press("Enter")  # the focus has moved from Cancel to Read again
    expect(page.locator(KEYS)).to_have_text(["r007"])


def test_a_result_says_when_a_writer_has_outdated_it(browse, table, expect):
    page = browse("view=rows&table=t&prefix=r000")
    expect(page.locator("#rows-view td")).to_have_text(["r000", "even", "0"])
    table.put("r000", {"a:n": "zero"})
    expect(page.locator("#rows-view > .status")).to_contain_text("The table has changed")
    press(page, "Read again")
    expect(page.locator("#rows-view td")).to_have_text(["r000", "even", "zero"])
    expect(page.locator("#rows-view > .status")).to_be_hidden()


def test_a_bad_filter_leaves_no_rows_and_gives_an_example(browse, table, expect):
    page = browse("view=rows&table=t")
    expect(page.locator("[name=filter]")).to_have_attribute(
        "placeholder", 'col("a:kind") == "even"'
    )
    type_in(page, "[name=filter]", "kind = odd\n")
    expect(page.locator("#rows-view > .status")).to_contain_text("A filter looks like")
    expect(page.locator(KEYS)).to_have_count(0)
    type_in(page, "[name=filter]", '~col("b:kind").exists()\n')
    expect(page.locator("#rows-view > .status")).to_contain_text("no family 'b'")


def test_the_page_says_when_the_server_is_gone_and_when_it_is_back(browser, db, table, expect):
    page, path = browser.new_page(), db.engine.folder.path
    with serving(Watcher(path)) as url:
        page.goto(f"{url}#view=engine&table=t&read=get&row=r001")
        expect(page.locator("#read")).to_contain_text("2 cells")
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    with serving(Watcher(path), urlsplit(url).port):
        expect(page.locator("#trouble")).to_be_hidden()
        page.close()


def test_a_key_of_12_000_bytes_opens_and_has_a_path(browse, db, expect):
    db.create_table("t", ["a"]).put(b"\xff" * 12_000, {"a:x": "far"})
    page = browse("view=rows&table=t")
    page.click(KEYS)
    expect(page.locator("#key code")).to_have_text(r"\xFF" * 12_000)
    expect(page.locator(".content")).to_have_text("far")
    follow(page, "Path through the engine →")
    expect(page.locator("#read td")).to_have_text(["a:x", "far"])
    page.click("#row")
    page.keyboard.type("!")
    expect(page.locator("#note")).to_contain_text(re.compile("found nothing|^Get $"))


def test_no_data_view_is_cut_off_on_a_laptop_a_projector_or_a_phone(browse, db):
    screenshot.fill(db)
    page = browse()
    for name in screenshot.DATA_VIEWS:
        screenshot.open_view(page, name)
        for width, height in screenshot.SIZES:
            page.set_viewport_size({"width": width, "height": height})
            places = "html, header, #data > section, form, .pager, #key, .tools"
            assert overflowing(page, places) == [], (name, width)


def test_a_long_key_pushes_nothing_out_of_the_note_or_a_files_index(browse, db, expect):
    table = db.create_table("t", ["a"])
    table.put("k" * 80, {"a:x": ""})
    table.flush()
    page = browse(f"view=engine&table=t&read=get&row={'k' * 80}")
    expect(page.locator("#note")).to_contain_text("Get kkk")
    page.click(".file")
    expect(page.locator(".index")).to_be_visible()
    for width in (1366, 390):
        page.set_viewport_size({"width": width, "height": 768})
        for box in page.locator("#note, .index").all():
            assert box.evaluate("n => n.scrollWidth <= n.clientWidth")
