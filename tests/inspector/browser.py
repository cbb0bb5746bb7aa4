"""A server on loopback, and a headless Chromium that talks to nothing else."""

import os
import shutil
import threading
from contextlib import closing, contextmanager

from lsmkv._inspector.playground import Form
from lsmkv._inspector.server import listen

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def serving(source, port=0):
    """Yields the page's address."""
    with closing(source):
        server = listen(source, port)
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.port}/"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "there is no chromium on PATH; install it, or set CHROMIUM to a browser's path"
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser


def settle(page):
    """Until the page has shown the last frame of every action."""
    page.wait_for_selector("body:not([aria-busy=true])")


def type_in(page, box, text):
    """With the mouse and real keys. `page.fill` sends none, so it passes a box that takes none."""
    page.click(box)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("Backspace")
    page.keyboard.type(text)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def put(page, row, value=None, column=None):
    """In the playground. A box that is not given keeps what it has."""
    for box, text in {"#row": row, "#column": column, "#value": value}.items():
        if text is not None and len(text) > 100:  # nobody types that much
            type_in(page, box, text[0])
            page.keyboard.insert_text(text[1:])
        elif text is not None:
            type_in(page, box, text)
    press(page, "Put")


def flushed(page, *rows):
    for row in rows:
        put(page, row)
    press(page, "Flush")


def overflowing(page, selectors):
    return page.eval_on_selector_all(
        selectors,
        """nodes => nodes.filter((n) => n.scrollWidth > n.clientWidth + 1
            || (innerWidth > 860 && n.scrollHeight > n.clientHeight + 1))
            .map((n) => n.id || n.tagName)""",
    )


def run(playground, workload, bursts):
    """A workload, without waiting for the page to show each step."""
    for _ in range(bursts):
        with playground.lock:
            playground.act("load", Form(workload=workload))
