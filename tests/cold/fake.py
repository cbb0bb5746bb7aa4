"""An object store in memory, at fake://, that keeps a list of its requests and fails on demand."""

import threading
from contextlib import contextmanager
from fnmatch import fnmatchcase

import fsspec


class FakeStore:
    def __init__(self):
        self.objects = {}
        self.requests = []  # (method, path)
        self.observer = None  # called with each request before it runs; it may block, or raise
        self.on_read = None  # likewise, with the offset of each GET
        self.cut = lambda data, start, end: data[start:end]  # what a GET of a range returns
        self.awake = threading.Event()  # requests hang while it is clear
        self.awake.set()
        self.mend()

    def fail(self, nth=0, lands=False):
        """Be down from the nth request on. With `lands`, that one still takes effect."""
        self._until_outage, self._lands = nth, lands

    def mend(self):
        self._until_outage, self._lands = float("inf"), False
        self.struck = False

    def files(self):
        return sorted(path for path in self.objects if path.endswith(".mob"))

    @contextmanager
    def request(self, method, url):
        path = url.removeprefix("fake://")
        self.requests.append((method, path))
        self.awake.wait()
        if self.observer:
            self.observer(method, path)
        self._until_outage -= 1
        down = self._until_outage < 0
        if down and (self.struck or not self._lands):
            self.struck = True
            raise ConnectionError("the store is down")
        yield path
        if down:
            self.struck = True
            raise ConnectionError("the answer was lost")

    def register(self):
        """Make this the store that fake:// leads to."""
        store = self

        class Client(fsspec.AbstractFileSystem):
            def pipe_file(self, url, value):
                with store.request("PUT", url) as path:
                    store.objects[path] = bytes(value)

            def cat_file(self, url, start, end):
                with store.request("GET", url) as path:
                    if store.on_read:
                        store.on_read(start)
                    if path not in store.objects:
                        raise FileNotFoundError(path)
                    return store.cut(store.objects[path], start, end)

            def glob(self, url):
                with store.request("LIST", url) as pattern:
                    return [path for path in list(store.objects) if fnmatchcase(path, pattern)]

            def rm_file(self, url):
                with store.request("DELETE", url) as path:
                    store.objects.pop(path, None)

        fsspec.register_implementation("fake", Client, clobber=True)
        return self
