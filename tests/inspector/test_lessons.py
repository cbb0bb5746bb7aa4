"""What the playground shows a learner is true, and is said where they are looking."""

import re

import pytest

from lsmkv._inspector.playground import Playground
from tests.inspector.browser import flushed, press, put, run, settle, type_in

pytestmark = pytest.mark.browser


def test_rising_keys_label_the_last_region_a_hot_spot_for_good(visit, expect):
    playground = Playground()
    run(playground, "scattered", 70)
    page = visit(playground)
    expect(page.locator(".hot")).to_have_count(0)
    page.select_option("#workload", "rising")
    page.click("#run")
    expect(page.locator(".region:last-child.hot")).to_be_visible()
    press(page, "Pause")
    regions = page.locator(".region").count()
    run(playground, "rising", 50)
    page.reload()
    expect(page.locator(".region:last-child .load")).to_have_text("hot spot: 100% of load")
    assert page.locator(".region").count() > regions and page.locator(".hot").count() == 1
    expect(page.locator(".legend .is-hot")).to_be_visible()


def test_a_power_cut_can_be_paused_and_stepped_and_names_the_lost_row(page, expect):
    put(page, "kept")
    page.uncheck("#syncs")
    put(page, "lost")

    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    page.dblclick("#cut")
    title, held = page.locator("#note strong"), page.locator(".memstore .amount").first
    expect(page.locator("#note")).to_contain_text(re.compile("Power cut.*so lost.*put of “lost”"))
    expect(held).to_have_text("empty")
    press(page, "Pause")
    page.clock.run_for(10_000)
    expect(title).to_have_text("Power cut")
    press(page, "Step →")
    expect(page.locator("#note")).to_contain_text("record 1 of 1 The put of “kept” was synced")
    expect(held).to_have_text("1 row")
    expect(page.locator(".record[data-state=synced]")).to_have_text(["putkept"])
    expect(page.locator(".record[data-state=lost]")).to_have_text(["putlost"])
    press(page, "← Back")
    expect(title).to_have_text("Power cut")
    press(page, "Play")
    page.clock.run_for(10_000)
    expect(page.locator("#note")).to_contain_text(re.compile("Recovered.*put of “lost”"))
    expect(page.locator(".file .keys")).to_have_text([re.compile("^kept . kept$")])
    expect(page.locator("#timeline [data-kind=cut]")).to_have_count(1)


def test_a_marker_is_labelled_and_goes_only_after_a_flush(page, expect):
    flushed(page, "ann")
    press(page, "Delete column")
    expect(page.locator("#note")).to_contain_text(
        re.compile("info:city of ann.*other columns stay")
    )
    page.click("#get")
    expect(page.locator(".store:first-child [data-read] em")).to_have_text(["marker", "hidden"])
    press(page, "Major compact")
    expect(page.locator("#note strong")).to_have_text("Flush first")
    expect(page.locator(".memstore .amount").first).to_have_text("1 marker")
    expect(page.locator("#timeline")).not_to_contain_text("can go")
    press(page, "Flush")
    expect(page.locator(".file .marker")).to_have_text(["1 marker", ""])
    press(page, "Major compact")
    expect(page.locator("#note")).to_contain_text("1 delete marker can go")
    expect(page.locator(".file")).to_have_count(0)


def test_deleting_a_row_does_not_depend_on_the_column_box(page, expect):
    put(page, "ann", column="info:age")
    put(page, "ann", column="info:city")
    press(page, "Delete row")
    expect(page.locator("#note strong")).to_have_text("Delete the row ann")
    page.click("#data-tab")
    expect(page.locator("#rows-view .empty")).to_have_text("The table is empty.")


def test_auto_compact_says_that_changing_it_flushes(page, expect):
    put(page, "ann")
    expect(page.get_by_label("auto-compact (changing it flushes)")).to_be_visible()
    page.uncheck("#compacts")
    expect(page.locator("#note")).to_contain_text("changing an option flushed the MemStores")
    expect(page.locator(".file")).to_have_count(1)


def test_a_large_row_does_not_stop_a_split_of_the_small_ones(page, expect):
    flushed(page, *"abcde")
    put(page, "z", "v" * 600)
    for regions in (2, 3, 4):
        press(page, "Split")
        expect(page.locator(".region")).to_have_count(regions)


def test_a_large_value_says_how_to_become_a_mob_value_and_how_it_dies(page, expect):
    expect(page.locator("#mob-size")).to_contain_text("over 200 B in the family photo")
    put(page, "a", "v" * 5000)
    expect(page.locator("#note")).to_contain_text("over 200 bytes in the family photo")
    put(page, "a", "first" * 100, "photo:face")
    expect(page.locator("#note")).to_contain_text("go to a MOB file")
    put(page, "a", "second" * 100)
    press(page, "Flush")
    page.locator(".mob").first.click()
    expect(page.locator("dialog tr:has(.dead)")).to_contain_text("firstfirst")
    expect(page.locator("dialog tr:has(.live)")).to_contain_text("a photo:face")


def test_the_headings_of_narrow_regions_differ(browse, db, expect):
    db.create_table("t", ["a"], splits=[f"customer-{n:04}" for n in range(1, 60)])
    page = browse("view=engine")
    expect(page.locator(".own")).to_have_text(["(start)", *(f"{n:04}" for n in range(1, 60))])
    assert page.eval_on_selector_all(
        ".own", "all => all.every((n) => n.scrollWidth <= n.clientWidth)"
    )
    expect(page.locator(".hot")).to_have_count(0)


def test_a_file_is_readable_on_a_phone_and_by_keyboard_alone(page, expect):
    page.uncheck("#compacts")
    flushed(page, "z")
    for row in "abc":
        put(page, row, row * 1100)
    press(page, "Flush")
    page.set_viewport_size({"width": 390, "height": 844})
    type_in(page, "#row", "")

    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            focused = page.locator(":focus-visible")
            assert focused.evaluate("n => getComputedStyle(n).outlineStyle") != "none"
            if focused.evaluate("(node, selector) => node.matches(selector)", selector):
                return
        pytest.fail(f"Tab never comes to {selector}")

    tab_to(".file")
    for key in ("ArrowDown", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("dialog")).to_be_visible()
    for part, arrow, row in ((".layout", "ArrowRight", "b"), (".index", "ArrowDown", "c")):
        tab_to(f"{part} button")
        page.keyboard.press(arrow)
        page.keyboard.press("Enter")
        expect(page.locator(".cells td:first-child")).to_have_text([row])
        expect(page.locator(f"{part} button.chosen")).to_be_focused()
    assert page.locator(".cells td").last.bounding_box()["width"] > 300
    page.keyboard.press("Escape")
    expect(page.locator(".file").first).to_be_focused()
    page.keyboard.press("Shift+Tab")  # all the files are one stop
    expect(page.locator("#compacts")).to_be_focused()
    page.keyboard.press("Space")
    settle(page)
    expect(page.locator("#compacts")).to_be_focused()
