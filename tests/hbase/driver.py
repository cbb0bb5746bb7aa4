"""Runs the steps of a script on HBase, through java/Driver.java.

Nothing here uses lsmkv's handling of arguments or filters, so that is judged too.
"""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial

from lsmkv import Cell, filters
from tests.conformance import script
from tests.hbase import cluster

_ALL_VERSIONS = 2**31 - 1
_LOG = cluster.STATE / "driver.log"


class Expression(list):
    """A filter or comparator, as `[class name, *arguments]`."""

    def __and__(self, other):
        return self._join("AND", other)

    def __or__(self, other):
        return self._join("OR", other)

    def _join(self, operator, other):
        members = []
        for side in self, other:
            members += side[2] if side[:2] == ["FilterList", operator] else [side]
        return Expression(["FilterList", operator, members])


class Column:
    """`col()`, as the filter that it stands for."""

    def __init__(self, name):
        self.name = name.split(":")

    def _comparison(operator):
        return lambda self, value: _expression(
            "SingleColumnValueFilter",
            *(*self.name, operator, _expression("BinaryComparator", value), True, True),
        )

    __eq__, __ne__, __lt__, __ge__ = map(_comparison, ("=", "!=", "<", ">="))


class Requests:
    """The calls of a script. Each gives the request that the Java side carries out."""

    def create(self, families, splits=()):
        return self.alter(families) | {"call": "create", "splits": splits}

    def alter(self, families):
        return {"call": "alter", "families": {f: _attributes(o) for f, o in families.items()}}

    def clock(self, now):
        return {"call": "clock"}

    def flush(self):
        return {"call": "flush"}

    def compact(self, major):
        assert major, "which files a minor compaction takes is not part of the semantics"
        return {"call": "compact"}

    def put(self, row, data, **options):
        return self.put_many([(row, data)], **options)

    def put_many(self, items, **options):
        return {"call": "put", "puts": [_put(row, data, **options) for row, data in items]}

    def delete(self, row, columns=None, timestamp=None):
        return {"call": "delete", "row": row, "columns": columns, "timestamp": timestamp}

    def delete_version(self, row, column, timestamp=None):
        return {"call": "delete_version", "row": row, "column": column, "timestamp": timestamp}

    def increment(self, row, column, by=1):
        return {"call": "increment", "row": row, "column": column, "by": by}

    def append(self, row, column, value):
        return {"call": "append", "row": row, "column": column, "value": value}

    def check_and_put(self, row, column, expected, data):
        return self.check_and_mutate(row, None, put=data) | {"column": column, "expected": expected}

    def check_and_delete(self, row, column, expected, columns=True):
        check = self.check_and_mutate(row, None, delete=columns)
        return check | {"column": column, "expected": expected}

    def check_and_mutate(self, row, filter, put=None, delete=None):
        put = put and _put(row, put)
        delete = delete and self.delete(row, None if delete is True else delete)
        return {"call": "check", "row": row, "filter": filter, "put": put, "delete": delete}

    def exists(self, row):
        return {"call": "exists", "row": row}

    def get(self, row, columns=None, **options):
        return self.get_many([row], columns, **options)

    def get_many(self, rows, columns=None, **options):
        return {"call": "get", "rows": rows, "columns": columns, "versions": 1} | options

    def cells(self, row, columns=None, versions=_ALL_VERSIONS, **options):
        if options.get("raw"):  # in HBase, only a scan can be
            return self.scan(row=row, columns=columns, versions=versions, **options)
        return self.get(row, columns, versions=versions, **options)

    def scan(self, start=None, stop=None, **options):
        return {"call": "scan", "start": start, "stop": stop, "versions": 1} | options

    count = scan

    def scan_cells(self, start=None, stop=None, versions=_ALL_VERSIONS, **options):
        return self.scan(start, stop, versions=versions, **options)


def _put(row, data, timestamp=None, ttl=None):
    ttl = ttl and round(ttl * 1000)
    return {"row": row, "data": list(data.items()), "timestamp": timestamp, "ttl": ttl}


def _attributes(options):
    return {name.upper(): str(value).upper() for name, value in options.items()}


def _expression(name, *arguments):
    return Expression([name, *arguments])


_NAMES = {name: partial(_expression, name) for name in filters.__all__}
_NAMES |= script.MAKERS | {"col": Column}
_NAMES |= {name: getattr(Requests(), name) for name in vars(Requests) if name[0] != "_"}


def _encoded(value):
    match value:
        case str():
            return _encoded(value.encode())
        case bytes():
            return value.decode("latin-1")
        case list() | tuple():
            return list(map(_encoded, value))
        case dict():
            return {name: _encoded(item) for name, item in value.items()}
    return value


def _cell(row, column, timestamp, value, kind):
    row, column, value = (text.encode("latin-1") for text in (row, column, value))
    return Cell(row, column, timestamp, value, kind)


def _result(name, reply):
    """The Java side's reply, in the shape in which lsmkv returns it."""
    if name == "append":
        return _cell(*reply[0]).value
    if not isinstance(reply, list):
        return reply
    rows = [[_cell(*cell) for cell in row] for row in reply]
    data = [{cell.column: cell.value for cell in row} for row in rows]
    match name:
        case "get":
            return data[0]
        case "get_many":
            return data
        case "scan":
            return [(row[0].row, values) for row, values in zip(rows, data)]
        case "count":
            return len(rows)
    return [cell for row in rows for cell in row]


class Driver:
    def __init__(self, requests, replies):
        self._requests, self._replies = requests, replies

    def send(self, steps):
        """Hand over a whole script. HBase works on it until the returned function is called."""
        calls = list(script.calls(steps))
        requests = [_encoded(eval(call.code, _NAMES)) | {"now": call.now} for call in calls]
        print(json.dumps(requests), file=self._requests, flush=True)
        return partial(self._receive, calls)

    def run(self, steps):
        """Each step's answer."""
        return self.send(steps)()

    def _receive(self, calls):
        line = self._replies.readline()
        if not line:
            raise RuntimeError(f"HBase has stopped. See {_LOG}.")
        self.errors = []
        answers = []
        for call, reply in zip(calls, json.loads(line), strict=True):
            if isinstance(reply, dict):
                self.errors.append(reply["error"])
                answers.append([script.ERROR])
            else:
                answers.append(script.answer(call.name, _result(call.name, reply)))
        return answers


@contextmanager
def started():
    cluster.build()
    with (
        tempfile.TemporaryDirectory() as folder,
        open(_LOG, "w") as log,
        subprocess.Popen(
            cluster.java("Driver", folder, options=cluster.SHORT_RUN),
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            encoding="utf-8",
        ) as java,
    ):
        try:
            yield Driver(java.stdin, java.stdout)
        finally:
            java.kill()
