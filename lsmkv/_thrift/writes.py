"""Puts, deletes and updates as HBase's Java client builds and runs them, for both interfaces."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from lsmkv import _arguments as arguments
from lsmkv._errors import NoSuchFamilyError
from lsmkv._model import Cell, CellType, Mutation, ValueCheck
from lsmkv._thrift.catalog import Catalog
from lsmkv._thrift.failures import HBaseIOError, illegal_as
from lsmkv._thrift.limits import cell_size

Attributes: TypeAlias = Mapping[bytes, bytes] | None


class Change(NamedTuple):
    """One cell of a put, or one marker of a delete."""

    type: CellType
    column: bytes
    timestamp: int | None
    value: bytes = b""


def column(family: bytes, qualifier: bytes | None) -> bytes:
    # Once joined to the qualifier, such a name would mean a column of another family.
    if b":" in family:
        raise NoSuchFamilyError(f"there is no family {arguments.show(family)}")
    return arguments.column_name(b"%s:%s" % (family, qualifier or b""))


def ttl_of(attributes: Attributes) -> int | None:
    """A mutation's own time to live, in milliseconds."""
    if not attributes or b"_ttl" not in attributes:
        return None
    if len(attributes[b"_ttl"]) != 8:
        raise HBaseIOError("the attribute _ttl must be 8 big-endian bytes of milliseconds")
    return max(1, int.from_bytes(attributes[b"_ttl"], signed=True))


def put(row: bytes, cells: Sequence[Change], attributes: Attributes) -> list[Mutation]:
    if not cells:
        raise ValueError("No columns to insert")
    key, ttl = arguments.row_key(row), ttl_of(attributes)
    mutations = []
    for at, run in groupby(cells, key=lambda cell: cell.timestamp):
        values = {cell.column: arguments.cell_value(cell.value, cell.column) for cell in run}
        mutations.append(Mutation(key, CellType.PUT, values, arguments.timestamp_of(at), ttl))
    return mutations


def delete(row: bytes, markers: Iterable[Change]) -> list[Mutation]:
    """A delete's mutations. As in HBase, a family's marker replaces earlier ones in that family."""
    key = arguments.row_key(row)
    families: dict[bytes, list[Mutation]] = {}
    for marker in markers:
        kept = families.setdefault(arguments.family_of(marker.column), [])
        if marker.type is CellType.DELETE_FAMILY:
            kept.clear()
        at = arguments.timestamp_of(marker.timestamp)
        kept.append(Mutation(key, marker.type, {marker.column: b""}, at))
    return [mutation for kept in families.values() for mutation in kept]


def apply(
    catalog: Catalog, table: bytes, mutations: list[Mutation], check: ValueCheck | None = None
) -> bool:
    """Apply one row's mutations, all or none."""
    _check_sizes(catalog, mutations)
    return catalog.enabled_table(table)._write(mutations, atomic=True, check=check)


def apply_each(catalog: Catalog, table: bytes, requests: Sequence[list[Mutation]]) -> None:
    """Apply a list of puts or deletes. One that names an unknown family fails alone."""
    if not requests:
        return
    mutations = [mutation for request in requests for mutation in request]
    _check_sizes(catalog, mutations)
    target = catalog.enabled_table(table)
    try:
        target._write(mutations)
    except NoSuchFamilyError:
        known = {name.encode() for name in target.families()}
        sound = [request for request in requests if _families(request) <= known]
        target._write([mutation for request in sound for mutation in request])
        raise


def update(
    catalog: Catalog,
    table: bytes,
    row: bytes,
    changes: Mapping[bytes, int | bytes],
    attributes: Attributes = None,
) -> list[Cell]:
    """Increment or append. Returns the new cells, in order."""
    key, ttl = arguments.row_key(row), ttl_of(attributes)
    if not changes:
        raise ValueError("an increment or append needs at least one column")
    target = catalog.enabled_table(table)
    if endings := {name: end for name, end in changes.items() if isinstance(end, bytes)}:
        stored = target.get(key, endings)
        grown = {name: stored.get(name, b"") + end for name, end in endings.items()}
        with illegal_as(HBaseIOError):
            _check_sizes(catalog, [Mutation(key, CellType.PUT, grown)])
    try:
        cells = target._update(key, changes, ttl)
    except ValueError as error:
        raise HBaseIOError(f"Field is not a long: {error}") from None
    return sorted(cells, key=lambda cell: cell.column.split(b":", 1))


def _check_sizes(catalog: Catalog, mutations: list[Mutation]) -> None:
    limit = catalog.max_cell_size
    for mutation in mutations:
        for name, value in mutation.cells.items():
            size = cell_size(mutation.row, name, len(value))
            if size > limit:
                message = (
                    f"KeyValue size too large: cell {arguments.show(name)} with size {size} "
                    f"exceeds limit of {limit} bytes (--max-cell-size)"
                )
                # HBase's client checks first, but counts four bytes fewer than its server.
                raise ValueError(message) if size - 4 > limit else HBaseIOError(message)


def _families(mutations: list[Mutation]) -> set[bytes]:
    return {arguments.family_of(name) for mutation in mutations for name in mutation.cells}
