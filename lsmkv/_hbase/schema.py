"""Descriptors for new and altered tables, refusing the options that HBase cannot honour."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from lsmkv import _schema as schema
from lsmkv._errors import LimitError, UnsupportedError
from lsmkv._hbase.address import MIN_TABLE_OPTIONS, Address
from lsmkv._model import MAX_ROW
from lsmkv._schema import FamilySchema, Options, TableOptions
from lsmkv._thrift import descriptors
from lsmkv._thrift.limits import COLD_OPTIONS
from lsmkv._thrift.names import require_legal

# The family options that have no typed field, and HBase's defaults for them.
_ATTRIBUTES_ONLY: Final = {
    b"NEW_VERSION_BEHAVIOR": b"false",
    b"IS_MOB": b"false",
    b"MOB_THRESHOLD": b"102400",
}
_LONGEST_NAME: Final = 255  # of a directory, in HDFS as on a local disk
_REGION_NAME: Final = 49  # bytes of `table,start,time.md5.` beside the table and the start


def new_table(
    name: str,
    families: Mapping[str, FamilySchema],
    options: TableOptions,
    splits: Sequence[bytes] = (),
) -> Any:
    """The descriptor of a new table.

    It has as few attributes as possible, so that the cluster's own default sizes apply.
    """
    _require_nameable(name, splits)
    descriptor = _checked_descriptor(name, families, options)
    defaults = descriptors.table_descriptor(name, {}, TableOptions()).attributes
    descriptor.attributes = dict(descriptor.attributes.items() - defaults.items())
    for family in descriptor.columns:
        given = family.attributes
        family.attributes = {k: given[k] for k, v in _ATTRIBUTES_ONLY.items() if given[k] != v}
    return descriptor


def _require_nameable(name: str, splits: Sequence[bytes]) -> None:
    """Refuse a table's name or split points that HBase cannot take.

    HBase names directories after the table, and rows of `hbase:meta` after its regions.
    """
    require_legal(name)
    if schema.namespace_of(name) == "hbase":
        raise UnsupportedError(f"HBase keeps the namespace of {name!r} for its own tables")
    if max(map(len, name.encode().split(b":"))) > _LONGEST_NAME:
        raise LimitError(
            f"the name {name[:40]!r}... is over HBase's limit of {_LONGEST_NAME} bytes"
        )
    most = MAX_ROW - len(name.encode()) - _REGION_NAME
    if (size := max(map(len, splits), default=0)) > most:
        raise LimitError(
            f"a split point of {size:,} bytes is over HBase's limit of {most:,} for table {name!r}"
        )


def require_intact(address: Address, descriptor: Any, splits: Sequence[bytes] = ()) -> None:
    """Refuse a descriptor that a framed Thrift server would garble.

    Such a server mistakes the whole frame for each attribute and each split key. It would store
    that without complaint, and an alter would reset every option that it garbled.
    """
    attributes = any(part.attributes for part in (descriptor, *descriptor.columns))
    if address.transport == "framed" and (splits or attributes):
        raise UnsupportedError(
            "with framed transport HBase's Thrift server garbles split points, MOB settings, "
            "table options and SQL types; create or alter this table in the HBase shell, or "
            "through a Thrift server that runs without -framed"
        )


def altered_table(
    old: Any, changes: Mapping[str, Options], drop: list[str], options: Options
) -> Any:
    """Changes `old` in place. What is not mentioned stays, even settings that lsmkv lacks."""
    name = descriptors.name_of(old.tableName)
    columns = {family.name.decode(): family for family in old.columns}
    before = {f: FamilySchema(**descriptors.family_options(d)) for f, d in columns.items()}
    after = schema.altered(before, changes, drop)
    new = _checked_descriptor(name, after, schema.with_options(TableOptions(), options))
    for family in new.columns:
        key = family.name.decode()
        if key not in columns:
            columns[key] = family
        elif key in changes:
            _apply(columns[key], family, changes[key])
    old.columns = [columns[key] for key in after]
    old.attributes = (old.attributes or {}) | _mentioned(new.attributes, options)
    # If the table sets a durability, it is among the attributes too.
    old.durability = None
    return old


def _apply(old: Any, new: Any, changes: Options) -> None:
    # HBase lists each setting among the attributes too, so the typed fields can go.
    for field, _ in old.default_spec:
        if field not in ("name", "attributes", "configuration"):
            setattr(old, field, None)
    old.attributes = (old.attributes or {}) | _mentioned(new.attributes, changes)
    if "prefix_length" in changes:
        old.attributes.pop(descriptors.PREFIX_LENGTH.encode(), None)
        kept = (old.configuration or {}).items()
        old.configuration = {k: v for k, v in kept if k != descriptors.PREFIX_LENGTH}
        old.configuration |= new.configuration or {}


def _mentioned(attributes: Mapping[bytes, bytes], options: Options) -> dict[bytes, bytes]:
    return {key: value for key, value in attributes.items() if key.decode().lower() in options}


def _checked_descriptor(
    name: str, families: Mapping[str, FamilySchema], options: TableOptions
) -> Any:
    for family, settings in families.items():
        for option in COLD_OPTIONS:
            if getattr(settings, option) is not None:
                raise UnsupportedError(
                    f"HBase has no cold storage, so family {family!r} cannot have {option}"
                )
    for option, least in MIN_TABLE_OPTIONS.items():
        if (size := getattr(options, option)) < least:
            raise UnsupportedError(f"on HBase {option} must be at least {least:,}, not {size:,}")
    return descriptors.table_descriptor(name, families, options)
