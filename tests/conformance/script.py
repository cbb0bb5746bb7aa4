"""Scripts that run on lsmkv and on HBase alike.

A step is one line of Python: a method of `lsmkv.Table` without the `table.`, or one of

    create(families, splits=())     begins afresh, with a new table and the clock at 1000 ms
    clock(ms)                       moves the clock forward to that time

The clock also moves by 1 ms after each write that takes its timestamp from it.
"""

import ast
import random
import tempfile
from contextlib import ExitStack
from functools import lru_cache
from typing import NamedTuple

import lsmkv
from lsmkv import filters

START = 1000
NOTHING = "(nothing)"
ERROR = "error"

_STAMPED = {"put", "put_many", "delete", "delete_version"}
_UPDATES = {"increment", "append", "check_and_put", "check_and_delete", "check_and_mutate"}


def noise(seed, size):
    return random.Random(seed).randbytes(size)


def wide(family, first, count, size):
    return {f"{family}:w{n:04}": noise(n, size) for n in range(first, first + count)}


MAKERS = {"noise": noise, "wide": wide}  # A step may call these, to keep its text short.


class Call(NamedTuple):
    """A step, and the time at which it runs."""

    name: str
    code: object
    now: int


@lru_cache(maxsize=4096)
def _parsed(step):
    call = ast.parse(step, mode="eval").body
    stamped = "timestamp" in [keyword.arg for keyword in call.keywords]
    name = call.func.id
    ticks = name in _UPDATES or (name in _STAMPED and not stamped)
    return name, compile(step, "<step>", "eval"), ticks


def calls(steps):
    now = START
    for step in steps:
        name, code, ticks = _parsed(step)
        if name == "create":
            now = START
        elif name == "clock":
            now = max(now, eval(code, {"clock": int}))
        yield Call(name, code, now)
        now += ticks


def show(data):
    return repr(data)[2:-1] if data else "''"


def _show_cell(cell):
    content = f"= {show(cell.value)}" if cell.type == "Put" else cell.type
    return f"{show(cell.row)} {show(cell.column)} @{cell.timestamp} {content}"


def _show_data(data):
    return ", ".join(f"{show(column)} = {show(value)}" for column, value in data.items())


def answer(name, result):
    """What a call returned, as the lines that stand under it in a script."""
    match name:
        case "get":
            return [_show_data(result) or NOTHING]
        case "get_many":
            return [_show_data(data) or NOTHING for data in result]
        case "scan":
            return [f"{show(row)}: {_show_data(data)}" for row, data in result] or [NOTHING]
        case "cells" | "scan_cells":
            return list(map(_show_cell, result)) or [NOTHING]
        case "append":
            return [show(result)]
        case _ if name in _UPDATES or name in ("count", "exists"):
            return [str(result)]
    return []


def run_on_lsmkv(steps, background=False):
    """Each step's answer. With `background`, threads flush and compact whenever they like."""
    names = {name: getattr(filters, name) for name in filters.__all__} | MAKERS
    settings = {"background": background} | ({"memstore_size": 64 << 10} if background else {})
    answers = []
    with ExitStack() as opened:

        def create(families, splits=()):
            opened.close()
            folder = opened.enter_context(tempfile.TemporaryDirectory())
            db = opened.enter_context(lsmkv.open(folder, clock=lambda: call.now, **settings))
            table = db.create_table("t", families, splits=splits, compaction_enabled=background)
            names.update({name: getattr(table, name) for name in dir(lsmkv.Table)})

        names.update(create=create, clock=int)
        for call in calls(steps):
            try:
                answers.append(answer(call.name, eval(call.code, names)))
            except (lsmkv.Error, ValueError):
                answers.append([ERROR])
    return answers
