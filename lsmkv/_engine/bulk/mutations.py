"""Encodes the mutations of a load's internal form, as `write.chunks` does a caller's items."""

from collections.abc import Callable, Iterable, Iterator

from lsmkv._api.backend import in_chunks
from lsmkv._engine.mvcc.cells import CODE_OF, PUT, encode
from lsmkv._engine.write.plans import Encoded, Plan, Write
from lsmkv._model import ColumnMutation, Mutation


def encoded(
    mutations: Iterable[Mutation], plan_of: Callable[[tuple[bytes, ...], int, int], Plan]
) -> Iterator[list[Write]]:
    """In a chunk, those that are alike share a `Write`, as far as each row's order allows."""
    for chunk in in_chunks(mutations):
        writes: list[Write] = []
        alike: dict[object, int] = {}  # the position of the last write of each kind
        last: dict[bytes, int] = {}  # and of each row's
        for row, cell_type, cells, timestamp, ttl in chunk:
            names, kind = tuple(cells), CODE_OF[cell_type]
            key = names, kind, timestamp, ttl
            if (at := alike.get(key, -1)) < last.get(row, 0):
                at = alike[key] = len(writes)
                writes.append(plan_of(names, kind, ttl or 0).start(timestamp))
            last[row], write = at, writes[at]
            if kind == PUT:
                write.put(row, cells)
            else:
                write.rows.append(row)
                for values, blank in zip(write.values, write.plan.blank):
                    values += blank
        yield writes


def encoded_columns(
    mutations: Iterable[ColumnMutation], plan_of: Callable[[tuple[bytes, ...], int, int], Plan]
) -> Iterator[list[Write]]:
    for mutation in mutations:
        plan = plan_of(tuple(mutation.columns), CODE_OF[mutation.type], 0)
        values: list[list[Encoded]] = [
            list(map(encode, zip(*part.pick(mutation.columns)))) for part in plan.parts
        ]
        write = Write(plan, list(mutation.rows), values, None)
        # A long record may hold a value for a MOB file, so then each value has to be looked at.
        longest = (max(map(len, records), default=0) for records in values)
        if plan.kind == PUT and any(size > part.longest for size, part in zip(longest, plan.parts)):
            write = plan.start(None)
            for row, _, cells, *_ in mutation.by_row():
                write.put(row, cells)
        yield [write]
