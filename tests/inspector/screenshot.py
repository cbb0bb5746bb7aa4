"""Takes the docs' pictures. With a folder as its argument, takes each view at each size there."""

import json
import sys
from datetime import datetime
from io import BytesIO
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from PIL import Image, ImageOps

import lsmkv
from lsmkv import keys
from lsmkv._inspector.playground import Playground
from lsmkv._inspector.watcher import Watcher
from tests.inspector.browser import chromium, run, serving, type_in

LAPTOP = (1366, 768)
SIZES = [LAPTOP, (1024, 768), (1920, 1080), (390, 844)]
PICTURES = Path(__file__).parents[2] / "docs" / "img"
DATA_VIEWS = {
    "tables": {"view": "tables"},
    "rows": {"view": "rows", "table": "fractals", "filter": 'col("a:palette") != "grey"'},
    "row": {"view": "row", "table": "fractals", "row": r"\x02seahorse\x00\x01\x15\x02"},
    "typed": {"view": "rows", "table": "renders"},
    "sql": {
        "view": "sql",
        "sql": "SELECT place, count(*) AS renders, round(avg(seconds), 2) AS seconds\n"
        "FROM renders WHERE place < 't' AND seconds > 1 GROUP BY place ORDER BY place",
    },
}


def fill(db):
    """Packed keys, text, JSON, counters and pictures, and a typed table."""
    families = {"a": {"versions": 3}, "o": {"is_mob": True, "mob_threshold": 1000}}
    table, random = db.create_table("fractals", families), Random(1)
    table.create_index("by_palette", "a:palette")
    palettes = {"ember": "orange", "grey": "silver", "ocean": "turquoise", "orchid": "violet"}
    places = {
        "elephant": (0.282, 0.01),
        "seahorse": (-0.7453, 0.1127),
        "spiral": (-0.7616, -0.0848),
    }
    for place, (x, y) in places.items():
        for zoom in range(1, 5):
            palette, reach = random.choice(sorted(palettes)), 5.0**-zoom
            view = (x - reach, y - 0.75 * reach, x + reach, y + 0.75 * reach)
            grey = ImageOps.equalize(Image.effect_mandelbrot((240, 180), view, 250))
            ImageOps.colorize(grey, "black", "white", palettes[palette]).save(
                png := BytesIO(), "PNG"
            )
            row = keys.pack(place, zoom)
            for minute, steps in enumerate((100, 250)):
                about = json.dumps({"centre": [x, y], "width": 2 * reach, "steps": steps})
                table.put(row, {"a:about": about}, timestamp=1_790_000_000_000 + minute * 60_000)
            table.put(row, {"a:palette": palette, "o:image": png.getvalue()})
            table.increment(row, "a:views", random.randrange(2000))
    table.flush()
    db.sql(
        "CREATE TABLE renders (place VARCHAR NOT NULL, started TIMESTAMP NOT NULL, steps INTEGER, "
        "seconds DOUBLE, kept BOOLEAN, CONSTRAINT pk PRIMARY KEY (place, started DESC))"
    )
    for hour in range(24):
        started, seconds = datetime(2026, 9, 21, hour), round(random.uniform(0.2, 9), 2)
        render = [random.choice(sorted(places)), started, 50 * hour, seconds, hour % 3 == 0]
        db.sql("UPSERT INTO renders VALUES (?, ?, ?, ?, ?)", render)


def open_view(page, name):
    page.goto(f"{page.url.partition('#')[0]}#{urlencode(DATA_VIEWS[name])}")
    page.wait_for_selector(f"#{DATA_VIEWS[name]['view']}-view :is(td, .count)")
    page.wait_for_selector(":is([data-task=busy], article p > .aside):visible", state="detached")
    page.wait_for_function(
        "() => [...document.images].every((i) => i.complete || i.loading === 'lazy')"
    )


def stage(playground, page):
    """Regions, MOB files, a compaction and a read's path, all at once."""
    for workload, bursts in ("scattered", 70), ("photos", 40), ("churn", 25):
        run(playground, workload, bursts)
    page.reload()
    page.wait_for_selector(".mob")
    type_in(page, "#row", "kim01")
    page.wait_for_selector("#note >> text=Get kim01")


def main(folder=None):
    def take(name, published=None):
        wanted = {Path(folder, "{}-{}x{}.png".format(name, *s)): s for s in SIZES if folder}
        if published and not folder:
            wanted = {PICTURES / published: LAPTOP}
        for path, (width, height) in wanted.items():
            page.set_viewport_size({"width": width, "height": height})
            page.wait_for_timeout(300)  # for the thumbnails that have come into sight
            page.screenshot(path=path, full_page=True)
            print(path)

    with chromium() as browser, TemporaryDirectory() as temporary:
        page = browser.new_page(device_scale_factor=1 if folder else 1.5, reduced_motion="reduce")
        with serving(playground := Playground()) as url:
            page.goto(url)
            stage(playground, page)
            take("engine", "inspector.png")
            page.locator(".file").last.click()
            page.wait_for_selector(".cells")
            take("file")
        with lsmkv.open(path := f"{temporary}/gallery") as db:
            fill(db)
        watcher = Watcher(path)
        watcher.about = lambda: {"mode": "folder", "path": "gallery", "hasSql": True}
        with serving(watcher) as url:
            page.goto(url)
            for name in DATA_VIEWS:
                open_view(page, name)
                take(name, "inspector-data.png" if name == "rows" else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
