"""Takes the README's picture. With a folder as its argument, takes one at each size there."""

import sys
from pathlib import Path

from lsmkv._inspector.playground import Playground
from tests.inspector.browser import chromium, run, serving

SIZES = [(1366, 768), (1440, 900), (1024, 768), (1920, 1080)]
PICTURE = Path(__file__).parents[2] / "docs" / "img" / "inspector.png"


def stage(playground, page):
    """Regions, MOB files, a compaction and a read's path, all at once."""
    for workload, bursts in ("scattered", 70), ("photos", 40), ("churn", 25):
        run(playground, workload, bursts)
    page.reload()
    page.wait_for_selector(".mob")
    page.fill("#row", "kim01")
    page.wait_for_selector(".file[data-read=found]")


def main(folder=None):
    wanted = {Path(folder, "{}x{}.png".format(*size)): size for size in SIZES if folder}
    playground = Playground()
    with chromium() as browser, serving(playground) as url:
        page = browser.new_page(device_scale_factor=1 if folder else 1.5, reduced_motion="reduce")
        page.goto(url)
        stage(playground, page)
        for path, (width, height) in (wanted or {PICTURE: (1366, 768)}).items():
            page.set_viewport_size({"width": width, "height": height})
            page.screenshot(path=path)
            print(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
