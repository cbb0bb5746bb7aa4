"""Descriptors for new and altered tables, refusing the options that HBase cannot honour."""

from collections.abc import Mapping
from typing import Any

from lsmkv import _schema as schema
from lsmkv._errors import UnsupportedError
from lsmkv._hbase.address import COLD_OPTIONS, MIN_TABLE_OPTIONS
from lsmkv._schema import FamilySchema, Options, TableOptions
from lsmkv._thrift import descriptors


def new_table(name: str, families: Mapping[str, FamilySchema], options: TableOptions) -> Any:
    """An option that is left at its default is not set, so that the cluster's own applies."""
    descriptor = _checked_descriptor(name, families, options)
    defaults = descriptors.table_descriptor(name, {}, TableOptions()).attributes
    descriptor.attributes = dict(descriptor.attributes.items() - defaults.items())
    return descriptor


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
