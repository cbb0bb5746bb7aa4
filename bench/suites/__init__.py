"""The suites. To add one, write a module with a docstring and a `SUITE`, and name it here."""

from importlib import import_module

from bench.harness import Suite

SUITES = {
    "floors": "bench.suites.floors",
    "ycsb": "bench.suites.ycsb",
    "sustained": "bench.suites.sustained",
    "growth": "bench.suites.growth",
    "sizes": "bench.suites.sizes",
    "scale": "bench.suites.scale",
    "sharing": "bench.suites.sharing",
    "import": "bench.suites.imports",
    "index": "bench.suites.index",
    "sql": "bench.suites.sql",
    "hbase": "bench.suites.hbase",
    "objectstore": "bench.suites.objectstore",
}


def load(name: str) -> Suite:
    suite: Suite = import_module(SUITES[name]).SUITE
    return suite


def summary(name: str) -> str:
    return (import_module(SUITES[name]).__doc__ or "").splitlines()[0]
