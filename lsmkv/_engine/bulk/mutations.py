"""Encodes the mutations of a load's internal form, as `write.chunks` does a caller's items."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from lsmkv._api.backend import in_chunks
from lsmkv._engine.mvcc.cells import CODE_OF, PUT
from lsmkv._engine.write.plans import Plan, Write
from lsmkv._model import ColumnMutation, Mutation

PlanOf: TypeAlias = Callable[[tuple[bytes, ...], int, int], Plan]


def encoded(mutations: Iterable[Mutation], plan_of: PlanOf) -> Iterator[list[Write]]:
    """In a chunk, those that are alike share a `Write`, as far as each row's order allows."""
    for chunk in in_chunks(mutations):
        groups: list[list[Mutation]] = []
        alike: dict[object, int] = {}  # the position of the last group of each kind
        last: dict[bytes, int] = {}  # and of each row's
        for mutation in chunk:
            row, cell_type, cells, timestamp, ttl = mutation
            key = tuple(cells), cell_type, timestamp, ttl
            if (at := alike.get(key, -1)) < last.get(row, 0):
                at = alike[key] = len(groups)
                groups.append([])
            last[row] = at
            groups[at].append(mutation)
        yield [_write(group, plan_of) for group in groups]


def _write(alike: list[Mutation], plan_of: PlanOf) -> Write:
    _, cell_type, cells, timestamp, ttl = alike[0]
    plan, rows = plan_of(tuple(cells), CODE_OF[cell_type], ttl or 0), [each.row for each in alike]
    if plan.kind != PUT:
        return Write(plan, rows, [blank * len(rows) for blank in plan.blank], timestamp)
    values = [tuple(each.cells.values()) for each in alike]
    large = max(map(len, chain.from_iterable(values))) > plan.longest
    return plan.puts(rows, values, timestamp, large)


def encoded_columns(mutations: Iterable[ColumnMutation], plan_of: PlanOf) -> Iterator[list[Write]]:
    for mutation in mutations:
        plan = plan_of(tuple(mutation.columns), CODE_OF[mutation.type], 0)
        vectors = list(mutation.columns.values())
        write = plan.columns_put(list(mutation.rows), vectors, None)
        # A long record may hold a value for a MOB file, so then each value has to be looked at.
        longest = max(map(len, chain.from_iterable(write.values)), default=0)
        if plan.kind == PUT and longest > plan.longest:
            write = plan.puts(write.rows, list(zip(*vectors)), None, large=True)
        yield [write]
