"""Translates between lsmkv's schemas and Thrift 2's descriptors, for the client and the server.

A family descriptor says most things twice: in a typed field, and as text among its attributes,
under the option's name in upper case. The field wins. MOB has attributes only. A table's own
attributes (`Table._attributes`) are among its descriptor's, under names that begin with `lsmkv.`.
"""

from collections.abc import Mapping
from typing import Any, Final

from lsmkv import _schema as schema
from lsmkv._schema import FamilySchema, TableOptions
from lsmkv._thrift import wire2

PREFIX_LENGTH: Final = "RowPrefixBloomFilter.prefix_length"

_OURS: Final = b"lsmkv."

_NUMBER_FIELDS: Final = {
    "versions": "maxVersions",
    "min_versions": "minVersions",
    "ttl": "timeToLive",
    "blocksize": "blockSize",
}
_ENUM_FIELDS: Final = {
    "compression": ("compressionType", wire2.TCompressionAlgorithm),
    "bloomfilter": ("bloomnFilterType", wire2.TBloomFilterType),  # HBase's spelling
    "keep_deleted_cells": ("keepDeletedCells", wire2.TKeepDeletedCells),
}
_FAMILY_OPTIONS: Final = (
    *_NUMBER_FIELDS,
    *_ENUM_FIELDS,
    "new_version_behavior",
    "is_mob",
    "mob_threshold",
)
_TABLE_OPTIONS: Final = TableOptions.__struct_fields__

# Choices that lsmkv lacks change no answer, so the nearest one stands in.
_NEAREST: Final = {"rowcol": "row", "lzo": "lz4", "bzip2": "gz"}


def wire_name(table: str) -> Any:
    return wire2.TTableName(schema.namespace_of(table).encode(), table.rpartition(":")[2].encode())


def name_of(table_name: Any) -> str:
    return schema.table_name(listed_name(table_name))


def listed_name(table_name: Any) -> str:
    """A table's name, unchecked.

    A cluster with a newer Unicode may list names that lsmkv would refuse.
    """
    name: bytes = b"%s:%s" % (table_name.ns or b"default", table_name.qualifier)
    return name.decode().removeprefix("default:")


def option_value(text: str) -> int | str:
    """An option's value from HBase's text for it. `_schema` checks it later."""
    if text.removeprefix("-").isdecimal():
        return int(text)
    word = text.lower()
    return word == "true" if word in ("true", "false") else _NEAREST.get(word, word)


def family_descriptor(name: str, family: FamilySchema) -> Any:
    descriptor = wire2.TColumnFamilyDescriptor(name.encode(), _attributes(family, _FAMILY_OPTIONS))
    for option, field in _NUMBER_FIELDS.items():
        setattr(descriptor, field, getattr(family, option))
    for option, (field, enum) in _ENUM_FIELDS.items():
        setattr(descriptor, field, getattr(enum, str(getattr(family, option)).upper()))
    if family.prefix_length is not None:
        descriptor.configuration = {PREFIX_LENGTH: str(family.prefix_length)}
    return descriptor


def family_options(descriptor: Any) -> dict[str, Any]:
    """The options that a family descriptor sets, of those that lsmkv has."""
    attributes = descriptor.attributes or {}
    options = _options(attributes, _FAMILY_OPTIONS)
    for option, field in _NUMBER_FIELDS.items():
        if (value := getattr(descriptor, field)) is not None:
            options[option] = value
    for option, (field, enum) in _ENUM_FIELDS.items():
        if (value := getattr(descriptor, field)) is not None:
            options[option] = option_value(enum._VALUES_TO_NAMES[value])
    length = attributes.get(PREFIX_LENGTH.encode(), b"").decode()
    if length := (descriptor.configuration or {}).get(PREFIX_LENGTH, length):
        options["prefix_length"] = option_value(length)
    return options


def table_descriptor(name: str, families: Mapping[str, FamilySchema], options: TableOptions) -> Any:
    columns = [family_descriptor(*family) for family in families.items()]
    return wire2.TTableDescriptor(wire_name(name), columns, _attributes(options, _TABLE_OPTIONS))


def table_options(descriptor: Any) -> dict[str, Any]:
    """The options that a table descriptor sets, of those that lsmkv has."""
    return _options(descriptor.attributes or {}, _TABLE_OPTIONS)


def table_attributes(descriptor: Any) -> dict[str, str]:
    pairs = (descriptor.attributes or {}).items()
    return {k.removeprefix(_OURS).decode(): v.decode() for k, v in pairs if k.startswith(_OURS)}


def set_table_attributes(descriptor: Any, changes: Mapping[str, str | None]) -> None:
    """Set these attributes. None removes one, as does an empty text, which HBase would drop."""
    descriptor.attributes = attributes = descriptor.attributes or {}
    for name, text in changes.items():
        if text:
            attributes[_OURS + name.encode()] = text.encode()
        else:
            attributes.pop(_OURS + name.encode(), None)


def _attributes(values: FamilySchema | TableOptions, names: tuple[str, ...]) -> dict[bytes, bytes]:
    attributes = {}
    for name in names:
        text = str(getattr(values, name))
        # Java writes the names of enums in upper case, and booleans in lower.
        text = text.upper() if name in _ENUM_FIELDS else text.lower()
        attributes[name.upper().encode()] = text.encode()
    return attributes


def _options(attributes: Mapping[bytes, bytes], names: tuple[str, ...]) -> dict[str, Any]:
    texts = {name: attributes.get(name.upper().encode()) for name in names}
    return {name: option_value(text.decode()) for name, text in texts.items() if text}
