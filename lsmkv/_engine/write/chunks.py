"""Checks and encodes `put_many`'s items as they come, and cuts them into chunks of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any, Final, TypeAlias

from msgspec import Struct

from lsmkv import _arguments as arguments
from lsmkv._api.table import CHUNK_BYTES, CHUNK_ROWS, row_and_data, with_count
from lsmkv._engine.write.plans import Plan, Write, length_of
from lsmkv._errors import Error
from lsmkv._model import MAX_ROW

PlanOf: TypeAlias = Callable[[tuple[Any, ...]], Plan]

_SMALLEST_CHUNK: Final = 256 << 10


class _Alike(Struct, gc=False):
    """Rows with the same columns, checked but not yet encoded."""

    plan: Plan
    rows: list[bytes] = []
    values: list[tuple[bytes, ...]] = []
    large: bool = False


def chunks(
    items: Iterable[Any],
    plan_of: PlanOf,
    timestamp: int | None,
    memstore_size: int,
    explain: Callable[[Exception, int], Exception] = with_count,
) -> Iterator[list[Write]]:
    """In a chunk, rows with the same columns share a `Write`, as far as each row's order allows.

    At a bad item, or if the iterable itself raises, the items before it are yielded first. An item
    is copied before the next is asked for, so a generator may reuse its dict or its buffers.
    """
    # A chunk is held several times over on its way: as given, encoded, and twice for the log.
    most = min(CHUNK_BYTES, max(memstore_size // 32, _SMALLEST_CHUNK))
    if type(items) is not list:
        yield from _one_by_one(iter(items), plan_of, timestamp, most, explain, 0)
        return
    # No code of the caller's runs between a list's items, so they can be checked many at a time.
    start = 0
    while some := items[start : start + CHUNK_ROWS]:
        if write := _all_alike(some, plan_of, timestamp, most):
            yield [write]
        else:
            yield from _one_by_one(iter(some), plan_of, timestamp, most, explain, start)
        start += len(some)


def _all_alike(items: list[Any], plan_of: PlanOf, timestamp: int | None, most: int) -> Write | None:
    """None unless the items are sound, all `bytes`, of the same columns, and fit in one chunk."""
    if set(map(type, items)) != {tuple} or set(map(len, items)) != {2}:
        return None
    rows, datas = list(map(itemgetter(0), items)), list(map(itemgetter(1), items))
    if set(map(type, rows)) != {bytes} or set(map(type, datas)) != {dict} or not all(rows):
        return None
    names = tuple(datas[0])
    # No dict has a name twice, so the two lists are equal only if each dict has just these.
    if max(map(len, rows)) > MAX_ROW or [*chain.from_iterable(datas)] != [*names] * len(rows):
        return None
    values = [*chain.from_iterable(map(dict.values, datas))]
    if set(map(type, values)) != {bytes}:
        return None
    try:
        plan = plan_of(names)
    except (TypeError, ValueError, Error):  # `_one_by_one` meets it again, and says where
        return None
    size = sum(map(len, values))
    if size > plan.longest and max(map(len, values)) > plan.longest:
        return None
    if size + sum(map(len, rows)) + plan.overhead * len(rows) > most:
        return None
    return plan.columns_put(rows, [values[n :: len(names)] for n in range(len(names))], timestamp)


def _one_by_one(
    items: Iterator[Any],
    plan_of: PlanOf,
    timestamp: int | None,
    most: int,
    explain: Callable[[Exception, int], Exception],
    count: int,
) -> Iterator[list[Write]]:
    """Check the items singly. `count` have come before these, which an error has to say."""

    def writes() -> list[Write]:
        done = []
        for each in chunk:
            if each.rows:
                done.append(each.plan.puts(each.rows, each.values, timestamp, each.large))
                each.values.clear()
        chunk.clear()
        return done

    chunk: list[_Alike] = []
    by_names: dict[tuple[Any, ...], _Alike] = {}  # those that still take rows
    by_row: dict[bytes, _Alike] = {}  # and which of them has each row
    size = 0
    try:
        for item in items:
            row, data = item if type(item) is tuple and len(item) == 2 else row_and_data(item)
            if type(row) is not bytes or not 0 < len(row) <= MAX_ROW:
                row = arguments.row_key(row)
            if type(data) is not dict:
                data = arguments.put_mutation(row, data, None, None).cells
            names = tuple(data)
            if (group := by_names.get(names)) is None:
                chunk.append(group := by_names.setdefault(names, _Alike(plan_of(names))))
            if by_row.setdefault(row, group) is not group:  # it must follow the row's other put
                chunk.append(group := _Alike(group.plan))
                by_names, by_row = {names: group}, {row: group}
            length = length_of(values := tuple(data.values()))
            if length > group.plan.longest:
                values, large = group.plan.checked(values)
                length, group.large = sum(map(len, values)), large or group.large
            group.rows.append(row)
            group.values.append(values)
            size += length + len(row) + group.plan.overhead
            count += 1
            if size >= most or not count % CHUNK_ROWS:
                by_names, by_row, size = {}, {}, 0
                yield writes()
    except Exception as error:
        if rest := writes():
            yield rest
        raise explain(error, count) from error.__cause__
    if rest := writes():
        yield rest
