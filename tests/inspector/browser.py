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
def serving(source):
    """Yields the page's address."""
    with closing(source):
        server = listen(source, 0)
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
    page.wait_for_selector("body[aria-busy=false]")


def run(playground, workload, bursts):
    """A workload, without waiting for the page to show each step."""
    for _ in range(bursts):
        with playground.lock:
            playground.act("load", Form(workload=workload))
