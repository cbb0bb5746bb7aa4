"""Turns mutations into Thrift calls, and refuses those that HBase would apply differently.

HBase applies one row's mutations atomically, under one reading of its clock and in no order.
So a batch is sent row by row, and is refused if the order within a row would have mattered.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Final, NamedTuple, TypeAlias

from msgspec import Struct

from lsmkv._api.batch import size_of
from lsmkv._arguments import family_of, show
from lsmkv._errors import LimitError, UnsupportedError
from lsmkv._hbase.address import Address, require_locatable
from lsmkv._hbase.connection import ReadCell
from lsmkv._model import CellType, Mutation
from lsmkv._schema import FamilySchema
from lsmkv._thrift import wire2
from lsmkv._thrift.limits import cell_size

# A framed server takes 2 MiB at a time. Each cell is counted with its share of Thrift's framing.
_CALL_BYTES: Final = 1 << 20
_CELL_OVERHEAD: Final = 40

_DELETE_TYPES: Final = {
    CellType.DELETE: wire2.TDeleteType.DELETE_COLUMN,
    CellType.DELETE_COLUMN: wire2.TDeleteType.DELETE_COLUMNS,
    CellType.DELETE_FAMILY: wire2.TDeleteType.DELETE_FAMILY,
    CellType.DELETE_FAMILY_VERSION: wire2.TDeleteType.DELETE_FAMILY_VERSION,
}
_FAMILY_MARKERS: Final = (CellType.DELETE_FAMILY, CellType.DELETE_FAMILY_VERSION)

_Rows: TypeAlias = list[Sequence[Mutation]]


class _PutCell(Struct, gc=False):
    """A TColumnValue that is built in C."""

    family: bytes
    qualifier: bytes
    value: bytes
    timestamp: int | None
    thrift_spec: ClassVar[dict[int, Any]] = ReadCell.thrift_spec


class Call(NamedTuple):
    method: str
    argument: Any
    repeatable: bool


def require_fit(address: Address, table: str, row: bytes, cells: Mapping[bytes, bytes]) -> None:
    require_locatable(table, row)
    if address.holds(cell_size(row, b"", sum(map(len, cells)) + sum(map(len, cells.values())))):
        return
    for column, value in cells.items():
        if not address.holds(size := cell_size(row, column, len(value))):
            raise LimitError(
                f"the cell at row {show(row)}, column {show(column)} is {size:,} bytes, over "
                f"HBase's limit of {address.max_cell_size:,}; if the cluster's "
                "keyvalue.maxsize settings allow more, add ?max_cell_size=BYTES to the URL"
            )


def require_no_order(mutations: Sequence[Mutation], families: Mapping[bytes, FamilySchema]) -> None:
    """Refuse one row's mutations if applying them at once differs from applying them in turn."""
    # Each set holds columns, and bare families for all their columns.
    touched: set[bytes] = set()
    deleted: set[bytes] = set()
    deleted_now: set[bytes] = set()
    # Under new_version_behavior a put pushes the oldest version out for good, but HBase does not
    # count a put whose version, or a neighbour of it, is deleted in the same step.
    pushed: set[bytes] = set()
    for mutation in mutations:
        for column in mutation.cells:
            family = family_of(column)
            if mutation.type is CellType.PUT:
                hidden = deleted_now if mutation.timestamp is None else ()
                if families[family].new_version_behavior:
                    hidden = deleted
                    pushed.update((column, family))
                if column in hidden or family in hidden:
                    raise _order_matters(mutation.row, column, "a delete and then a put")
            elif (
                (_aims_at_newest(mutation) and (column in touched or family in touched))
                or (mutation.type is CellType.DELETE and column in pushed)
                or (mutation.type is CellType.DELETE_FAMILY_VERSION and family in pushed)
            ):
                raise _order_matters(mutation.row, column, "a write and then delete_version()")
        names = list(mutation.cells)
        if mutation.type in _FAMILY_MARKERS:
            names = list(map(family_of, names)) or list(families)
        touched.update(names)
        if mutation.type is not CellType.PUT:
            deleted.update(names)
            deleted_now.update(names if mutation.timestamp is None else ())


def in_turn(mutations: Sequence[Mutation]) -> Iterator[Sequence[Mutation]]:
    """Cut puts and column deletes into separate writes wherever a put follows its delete."""
    start = 0
    deleted: set[tuple[bytes, bytes]] = set()
    for at, mutation in enumerate(mutations):
        places = ((mutation.row, column) for column in mutation.cells)
        if mutation.type is not CellType.PUT:
            deleted.update(places)
        elif deleted and not deleted.isdisjoint(places):
            yield mutations[start:at]
            start, deleted = at, set()
    yield mutations[start:]


def _aims_at_newest(mutation: Mutation) -> bool:
    return mutation.type is CellType.DELETE and mutation.timestamp is None


def _order_matters(row: bytes, column: bytes, what: str) -> UnsupportedError:
    return UnsupportedError(
        f"HBase applies the changes to a row in no order, so it cannot do {what} of one cell "
        f"together (row {show(row)}, column {show(column)}); make two calls"
    )


def calls(rows: Mapping[bytes, Sequence[Mutation]], durability: int) -> Iterator[Call]:
    """The fewest calls of bounded size that keep each row atomic."""
    puts: _Rows = []
    deletes: _Rows = []
    for mutations in rows.values():
        first = mutations[0]
        if len(mutations) == 1:
            (puts if first.type is CellType.PUT else deletes).append(mutations)
        elif all(m.type is CellType.PUT and m.ttl_ms == first.ttl_ms for m in mutations):
            puts.append(mutations)
        else:
            yield Call("mutateRow", row_mutations(mutations, durability), _stamped([mutations]))
    for part in _in_parts(puts):
        requests = [_put(row, durability) for row in part]
        yield _one_or_many("put", "putMultiple", requests, _stamped(part))
    for part in _in_parts(deletes):
        requests = [_delete(marker, durability) for (marker,) in part]
        yield _one_or_many("deleteSingle", "deleteMultiple", requests, _stamped(part))


def _in_parts(rows: _Rows) -> Iterator[_Rows]:
    part: _Rows = []
    total = 0
    for mutations in rows:
        size = 0
        for mutation in mutations:
            size += size_of(mutation) + _CELL_OVERHEAD * (len(mutation.cells) + 1)
        if part and total + size > _CALL_BYTES:
            yield part
            part, total = [], 0
        part.append(mutations)
        total += size
    if part:
        yield part


def _one_or_many(one: str, many: str, requests: list[Any], repeatable: bool) -> Call:
    if len(requests) == 1:
        return Call(one, requests[0], repeatable)
    return Call(many, requests, repeatable)


def _stamped(rows: _Rows) -> bool:
    """Whether every write has its own timestamp, so that a second copy lands on the first."""
    return all(mutation.timestamp is not None for mutations in rows for mutation in mutations)


def row_mutations(mutations: Sequence[Mutation], durability: int) -> Any:
    members = [
        wire2.TMutation(put=_put([mutation], durability))
        if mutation.type is CellType.PUT
        else wire2.TMutation(deleteSingle=_delete(mutation, durability))
        for mutation in mutations
    ]
    return wire2.TRowMutations(mutations[0].row, members)


def ttl_attribute(ttl_ms: int | None) -> dict[bytes, bytes] | None:
    return None if ttl_ms is None else {b"_ttl": ttl_ms.to_bytes(8)}


def _put(puts: Sequence[Mutation], durability: int) -> Any:
    """One TPut for puts that share a row and a TTL. Of two at one timestamp, the later wins."""
    cells = []
    for put in puts:
        for column, value in put.cells.items():
            family, _, qualifier = column.partition(b":")
            cells.append(_PutCell(family, qualifier, value, put.timestamp))
    return wire2.TPut(puts[0].row, cells, None, ttl_attribute(puts[0].ttl_ms), durability)


def _delete(marker: Mutation, durability: int) -> Any:
    if not marker.cells:
        return wire2.TDelete(marker.row, timestamp=marker.timestamp, durability=durability)
    columns = [
        wire2.TColumn(family, None if marker.type in _FAMILY_MARKERS else name, marker.timestamp)
        for family, _, name in (column.partition(b":") for column in marker.cells)
    ]
    kind = _DELETE_TYPES[marker.type]
    return wire2.TDelete(marker.row, columns, deleteType=kind, durability=durability)
