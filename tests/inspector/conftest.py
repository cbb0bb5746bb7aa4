from contextlib import ExitStack, closing
from io import BytesIO

import pytest
from PIL import Image

import lsmkv
from lsmkv._inspector.app import create_app
from lsmkv._inspector.playground import Playground
from lsmkv._inspector.watcher import Watcher
from tests.inspector.browser import chromium, serving


class Client:
    """Asks what the page asks."""

    def __init__(self, source, table):
        self.source, self.table = source, table
        self.http = create_app(source).test_client()

    def ask(self, route, status=200, **query):
        response = self.http.get(f"/api/{route}", query_string={"table": self.table} | query)
        assert response.status_code == status, response.text
        return response.get_json(silent=True)

    def act(self, action, status=200, **form):
        response = self.http.post(f"/api/actions/{action}", json=form)
        assert response.status_code == status, response.text
        return response.json

    def put(self, row, value="x", column="info:city"):
        return self.act("put", row=row, column=column, value=value)

    def rows(self):
        return {cell["row"]: cell["value"] for cell in self.ask("scan")["answer"]}


def files_of(frame):
    return [f for r in frame["table"]["regions"] for s in r["stores"] for f in s["files"]]


def picture(format="PNG"):
    Image.new("RGB", (40, 30), "teal").save(file := BytesIO(), format)
    return file.getvalue()


@pytest.fixture
def play():
    with closing(Playground()) as playground:
        yield Client(playground, "people")


@pytest.fixture
def watch():
    """`watch(db)` follows that database's folder, and looks afresh at every request."""
    with ExitStack() as stack:

        def watch(db, **options):
            watcher = Watcher(db.engine.folder.path, pause=0, **options)
            return Client(stack.enter_context(closing(watcher)), "t")

        yield watch


@pytest.fixture(scope="session")
def crowded(tmp_path_factory):
    """An open database whose table `t` has 100 regions of 10 files each."""
    with lsmkv.open(tmp_path_factory.mktemp("crowded"), background=False) as db:
        splits = [b"%02d" % n for n in range(1, 100)]
        table = db.create_table("t", ["a"], splits=splits, compaction_enabled=False)
        for turn in range(10):
            table.put_many((b"%02d-%d" % (n, turn), {"a:x": "v" * n}) for n in range(100))
            table.flush()
        yield db


# In the browser. Any script error, breach of the page's policy or outside request fails a test.


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture
def visit(browser):
    """`visit(source, place)` serves it and opens its page."""
    tab = browser.new_page(
        viewport={"width": 1366, "height": 768},
        permissions=["clipboard-read", "clipboard-write"],
        reduced_motion="reduce",
    )
    problems = []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda said: "status of 400" in said.text or problems.append(said.text))
    tab.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or problems.append(r.url))
    with ExitStack() as stack:

        def visit(source, place=""):
            tab.goto(f"{stack.enter_context(serving(source))}#{place}")
            tab.wait_for_selector("body[data-view]")
            return tab

        yield visit
        found = list(problems)  # before the server goes
        tab.close()
    assert found == []


@pytest.fixture
def page(visit):
    return visit(Playground())


@pytest.fixture
def browse(visit, db):
    """`browse(place)` opens the page of the `db` fixture's folder."""
    return lambda place="": visit(Watcher(db.engine.folder.path, pause=0), place)
