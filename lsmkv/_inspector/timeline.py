"""What has happened, in words, and how the amplification has moved meanwhile."""

import itertools
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Final

from msgspec import to_builtins

from lsmkv._arguments import counted
from lsmkv._engine.internals import Change, Observer
from lsmkv._inspector.text import Json, amount, shown

_KEPT: Final = 100
_POINTS: Final = 300
_NAMED: Final = 4  # files in one title


class Timeline:
    def __init__(self) -> None:
        self._entries: deque[Json] = deque(maxlen=_KEPT)
        self._points: defaultdict[str, deque[Json]] = defaultdict(lambda: deque(maxlen=_POINTS))
        self._ids = itertools.count()

    def add(self, kind: str, title: str, why: str, table: str = "", **more: object) -> Json:
        entry = {"id": next(self._ids), "time": time.time() * 1000, "table": table}
        self._entries.appendleft(entry | {"kind": kind, "title": title, "why": why} | more)
        return self._entries[0]

    def add_change(self, change: Change) -> Json:
        if change.kind in ("create", "drop"):
            what = "index" if "#" in change.table else "table"
            return self.add("schema", f"{change.kind.capitalize()} {what} {change.table}", "")
        if change.kind == "alter":
            return self.add("schema", "Alter, truncate or restore", "", change.table)
        if change.kind == "unseen":
            flushes = f"{change.flushes:,} flush{'es' * (change.flushes != 1)}"
            title = f"{flushes}, {counted(change.compactions, 'compaction')}"
            return self.add("summary", title, "In all, by the writer's own counters.", change.table)
        where = [change.family] if change.family else []
        if change.start or change.stop:
            where.append(f"[{shown(change.start)}, {shown(change.stop)})")
        reason = change.reason and f"{change.reason[0].upper()}{change.reason[1:]}."
        why = " ".join(filter(None, [reason, _by_size(change), _about_markers(change)]))
        files = to_builtins(change.candidates)
        return self.add(
            change.kind, _title(change), why, change.table, where=" ".join(where), files=files
        )

    def measure(self, observer: Observer) -> None:
        for table, point in observer.amplification().items():
            self._points[table].append(point)

    def of(self, table: str) -> Json:
        return {
            "timeline": [entry for entry in self._entries if entry["table"] in ("", table)],
            "history": list(self._points.get(table, ())),
        }


def _title(change: Change) -> str:
    output = f"{_numbers(change.outputs)} ({amount(change.size)})" if change.outputs else "nothing"
    match change.kind:
        case "flush":
            return f"Flush → {output}"
        case "compaction":
            return f"Compact {_numbers(change.inputs)} → {output}"
        case "mob_cleanup":
            return f"Delete MOB {_numbers(change.inputs)}"
        case "cold_move":
            return f"Move MOB {_numbers(change.inputs)} to cold storage"
        case "split":
            return f"Split at {shown(change.at)}"
        case "merge":
            return "Merge regions"
    return f"{change.kind.replace('_', ' ').capitalize()} {_numbers(change.outputs)}".strip()


def _numbers(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - _NAMED} more" * (len(numbers) > _NAMED)
    return " ".join(f"#{number}" for number in numbers[:_NAMED]) + more


def _by_size(change: Change) -> str:
    """The sizes that led the exploring policy to these files, if it is what chose them."""
    sizes = [file.size for file in change.candidates if file.chosen]
    match change.size_rule:
        case "ratio":
            largest, rest = amount(max(sizes)), amount(sum(sizes) - max(sizes))
            return f"The largest, {largest}, is within {change.ratio} times the rest, {rest}."
        case "small":
            return "Together they are smaller than one typical flush."
        case "cheapest":
            return "The store has too many files, and these are the cheapest to merge."
    return ""


def _about_markers(change: Change) -> str:
    markers = sum(file.markers for file in change.candidates if file.chosen)
    if not markers or not change.all_files:
        return ""
    return f"With every file of the store in it, {counted(markers, 'delete marker')} can go."
