"""What has happened, in words, and how the amplification has moved meanwhile."""

import itertools
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Final

from lsmkv._engine.internals import Engine, Event, Manifest, StoreMeta, policy, stats, system_time
from lsmkv._inspector.picture import Json
from lsmkv._inspector.text import amount, shown

_KEPT: Final = 100
_POINTS: Final = 300
_NAMED: Final = 4  # files in one title


class Timeline:
    def __init__(self) -> None:
        self._entries: deque[Json] = deque(maxlen=_KEPT)
        self._points: defaultdict[str, deque[Json]] = defaultdict(lambda: deque(maxlen=_POINTS))
        self._ids = itertools.count()

    def add(self, kind: str, title: str, why: str, table: str = "", **more: object) -> Json:
        entry = {"id": next(self._ids), "time": system_time(), "table": table}
        self._entries.appendleft(entry | {"kind": kind, "title": title, "why": why} | more)
        return self._entries[0]

    def add_event(self, event: Event, before: Manifest) -> Json:
        """`before` has the files from which a compaction chose."""
        why = event.reason and f"{event.reason[0].upper()}{event.reason[1:]}."
        files = []
        if event.kind == "compaction" and (table := before.tables.get(event.table)):
            store = table.store(event.start, table.families[event.family].id)
            files = [
                {"number": f.number, "size": f.claimed_size, "chosen": f.number in event.inputs}
                for f in store.files
            ]
            why += (
                _by_size(store, event) + " With every file in it, markers can go." * event.all_files
            )
        where = [event.family] if event.family else []
        if event.start or event.stop:
            where.append(f"[{shown(event.start)}, {shown(event.stop)})")
        return self.add(
            event.kind, _title(event), why.strip(), event.table, where=" ".join(where), files=files
        )

    def measure(self, engine: Engine) -> None:
        for view in engine.views.tables.values():
            figures = stats.table_stats(view)
            point = {kind: figures[f"{kind}_amplification"] for kind in ("write", "read", "space")}
            self._points[view.meta.name].append(point)

    def of(self, table: str) -> Json:
        return {
            "timeline": [entry for entry in self._entries if entry["table"] in ("", table)],
            "history": list(self._points.get(table, ())),
        }


def _title(event: Event) -> str:
    output = f"{_numbers(event.outputs)} ({amount(event.size)})" if event.outputs else "nothing"
    match event.kind:
        case "flush":
            return f"Flush → {output}"
        case "compaction":
            return f"Compact {_numbers(event.inputs)} → {output}"
        case "mob_cleanup":
            return f"Delete MOB {_numbers(event.inputs)}"
        case "cold_move":
            return f"Move MOB {_numbers(event.inputs)} to cold storage"
        case "split":
            return f"Split at {shown(event.at)}"
        case "merge":
            return "Merge regions"
    return f"{event.kind.replace('_', ' ').capitalize()} {_numbers(event.outputs)}".strip()


def _numbers(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - _NAMED} more" * (len(numbers) > _NAMED)
    return " ".join(f"#{number}" for number in numbers[:_NAMED]) + more


def _by_size(store: StoreMeta, event: Event) -> str:
    """The exploring policy's sum, if it is what chose."""
    choice = policy.minor(store)
    if not choice or choice.reason != event.reason or any(f.is_inherited for f in store.files):
        return ""
    sizes = [file.claimed_size for file in choice.files]
    largest, rest = max(sizes), sum(sizes) - max(sizes)
    if largest <= policy.RATIO * rest:
        return (
            f" The largest, {amount(largest)}, is within {policy.RATIO} times "
            f"the rest, {amount(rest)}."
        )
    if sum(sizes) < store.typical_flush:
        return " Together they are smaller than one typical flush."
    return " The store has too many files, and these are the cheapest to merge."
