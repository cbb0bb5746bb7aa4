"""Translates HBase's attributes of families and tables to lsmkv's options, and back."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, Final, TypeAlias

from lsmkv import FamilySchema, TableOptions, keys
from lsmkv._schema import FOREVER
from lsmkv._shell.session import Session
from lsmkv._shell.values import (
    Hash,
    ShellError,
    Value,
    binary,
    flag,
    flattened,
    from_printable,
    integer,
    options_of,
    text,
    wrong,
)

Readers: TypeAlias = Mapping[str, Callable[[str, Value], object]]

MAX_REGIONS: Final = 10_000

_SECONDS: Final = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_BYTES: Final = {"TB": 1 << 40, "GB": 1 << 30, "MB": 1 << 20, "KB": 1 << 10, "B": 1}
_PREFIX_LENGTH: Final = "RowPrefixBloomFilter.prefix_length"


def _quantity(what: str, value: Value, units: Mapping[str, int], example: str) -> int:
    """A number, or a sum such as '1 DAY 2 HOURS'; `describe`'s remark in brackets may follow."""
    words = text(what, value).upper().partition("(")[0].strip()
    term = rf"(\d{{1,30}}) *({'|'.join(units)})S? *"
    if re.fullmatch(rf"(?:{term})+", words):
        return sum(int(number) * units[unit] for number, unit in re.findall(term, words))
    if re.fullmatch(r"-?\d{1,30}", words):
        return int(words)
    raise wrong(what, example, value)


def _duration(what: str, value: Value) -> int:
    if text(what, value).upper() == "FOREVER":
        return FOREVER
    return _quantity(what, value, _SECONDS, "seconds, 'FOREVER' or a time like '1 DAY 2 HOURS'")


def _size(what: str, value: Value) -> int:
    return _quantity(what, value, _BYTES, "bytes or a size like '64KB'")


def _flag_or_ttl(what: str, value: Value) -> bool | str:
    return "ttl" if text(what, value).upper() == "TTL" else flag(what, value)


# Each key is an option of the Python API, in upper case.
FAMILY_KEYS: Final[Readers] = {
    "VERSIONS": integer,
    "MIN_VERSIONS": integer,
    "TTL": _duration,
    "KEEP_DELETED_CELLS": _flag_or_ttl,
    "NEW_VERSION_BEHAVIOR": flag,
    "BLOOMFILTER": text,
    "PREFIX_LENGTH": integer,
    "COMPRESSION": text,
    "BLOCKSIZE": _size,
    "IS_MOB": flag,
    "MOB_THRESHOLD": _size,
    "COLD_STORAGE": text,
    "COLD_AFTER": _duration,
    "COLD_THRESHOLD": _size,
}
TABLE_KEYS: Final[Readers] = {
    "MAX_FILESIZE": _size,
    "MEMSTORE_FLUSHSIZE": _size,
    "COMPACTION_ENABLED": flag,
}
SPLIT_KEYS: Final = ("SPLITS", "SPLITS_FILE", "NUMREGIONS", "SPLITALGO")

# An *idle* key is one that HBase knows and lsmkv lacks. See `Session.ignore`.
IDLE_FAMILY_KEYS: Final = (
    "BLOCKCACHE", "CACHE_BLOOMS_ON_WRITE", "CACHE_DATA_IN_L1", "CACHE_DATA_ON_WRITE",
    "CACHE_INDEX_ON_WRITE", "COMPRESS_TAGS", "COMPRESSION_COMPACT", "COMPRESSION_COMPACT_MAJOR",
    "COMPRESSION_COMPACT_MINOR", "CONFIGURATION", "DATA_BLOCK_ENCODING", "DFS_REPLICATION",
    "ENCRYPTION", "EVICT_BLOCKS_ON_CLOSE", "IN_MEMORY", "IN_MEMORY_COMPACTION",
    "INDEX_BLOCK_ENCODING", "METADATA", "MOB_COMPACT_PARTITION_POLICY", "PREFETCH_BLOCKS_ON_OPEN",
    "REPLICATION_SCOPE", "STORAGE_POLICY",
)  # fmt: skip
IDLE_TABLE_KEYS: Final = (
    "CONFIGURATION", "COPROCESSOR", "coprocessor", "DEFERRED_LOG_FLUSH", "DURABILITY",
    "FLUSH_POLICY", "MERGE_ENABLED", "METADATA", "NORMALIZATION_ENABLED",
    "NORMALIZER_TARGET_REGION_COUNT", "NORMALIZER_TARGET_REGION_SIZE_MB", "OWNER", "PRIORITY",
    "READONLY", "REGION_MEMSTORE_REPLICATION", "REGION_REPLICATION", "REOPEN_REGIONS",
    "SPLIT_ENABLED", "SPLIT_POLICY",
)  # fmt: skip
_SUBSTITUTES: Final = {
    ("bloomfilter", "ROWCOL"): "ROW",
    ("compression", "LZO"): "SNAPPY",
    ("compression", "BZIP2"): "ZSTD",
    ("compression", "LZMA"): "ZSTD",
    ("compression", "BROTLI"): "ZSTD",
}
_ALGORITHMS: Final = {
    "HexStringSplit": keys.hex_splits,
    "DecimalStringSplit": keys.decimal_splits,
    "UniformSplit": keys.uniform_splits,
}


def _take(attributes: Hash, readers: Readers) -> dict[str, Any]:
    return {k.lower(): read(k, attributes.pop(k)) for k, read in readers.items() if k in attributes}


def _lift_metadata(attributes: Hash, known: Collection[str]) -> None:
    """HBase keeps METADATA in one map with the attributes, so it is another way to set them."""
    metadata = options_of(attributes.pop("METADATA", None), "METADATA")
    attributes.update({key: metadata.pop(key) for key in known if key in metadata})
    if metadata:
        attributes["METADATA"] = metadata


def read_family(shell: Session, attributes: Hash) -> tuple[str, dict[str, Any]]:
    """A family's name and options, from a hash with NAME."""
    name = text("NAME", attributes.pop("NAME"))
    if name in (*FAMILY_KEYS, *TABLE_KEYS, *IDLE_FAMILY_KEYS, *IDLE_TABLE_KEYS) and name.isupper():
        shell.out.notice(f"{name} names a family here, as in HBase; an option is {name} => value")
    _lift_metadata(attributes, (*FAMILY_KEYS, *IDLE_FAMILY_KEYS))
    configuration = options_of(attributes.pop("CONFIGURATION", None), "CONFIGURATION")
    if _PREFIX_LENGTH in configuration:
        attributes["PREFIX_LENGTH"] = configuration.pop(_PREFIX_LENGTH)
    if configuration:
        attributes["CONFIGURATION"] = configuration
    options = _take(attributes, FAMILY_KEYS)
    for (option, missing), instead in _SUBSTITUTES.items():
        if options.get(option, "").upper() == missing:
            shell.out.notice(f"lsmkv has no {option.upper()} {missing}, so it uses {instead}")
            options[option] = instead
    for key in [key for key in attributes if key in TABLE_KEYS or key in SPLIT_KEYS]:
        shell.out.notice(f"{key} is ignored beside NAME, as in HBase; give it a hash of its own")
        del attributes[key]
    shell.ignore(attributes, IDLE_FAMILY_KEYS, FAMILY_KEYS)
    return name, options


def read_table_options(shell: Session, attributes: Hash) -> dict[str, Any]:
    _lift_metadata(attributes, (*TABLE_KEYS, *IDLE_TABLE_KEYS))
    options = _take(attributes, TABLE_KEYS)
    for key in [key for key in attributes if key in FAMILY_KEYS]:
        shell.out.notice(f"{key} is ignored without NAME, as in HBase; it belongs to a family")
        del attributes[key]
    shell.ignore(attributes, IDLE_TABLE_KEYS, [*TABLE_KEYS, *SPLIT_KEYS, "NAME"])
    return options


def take_splits(attributes: Hash) -> list[bytes]:
    """The split points that a hash gives, in any of HBase's three ways."""
    given = {key: attributes.pop(key) for key in SPLIT_KEYS if key in attributes}
    if "SPLITS_FILE" in given:
        path = Path(text("SPLITS_FILE", given["SPLITS_FILE"]))
        if not path.is_file():
            raise ShellError(f"Splits file {path} doesn't exist")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        given["SPLITS"] = [line.strip().encode() for line in lines if line.strip()]
    if "SPLITS" in given:
        return [from_printable(binary("A split point", key)) for key in flattened(given["SPLITS"])]
    if not given:
        return []
    if "NUMREGIONS" not in given:
        raise ShellError("Number of regions must be specified")
    if "SPLITALGO" not in given:
        raise ShellError("Split algorithm must be specified")
    if not 1 < (regions := integer("NUMREGIONS", given["NUMREGIONS"])) <= MAX_REGIONS:
        raise ShellError(f"Number of regions must be greater than 1, and at most {MAX_REGIONS:,}")
    if (algorithm := text("SPLITALGO", given["SPLITALGO"])) not in _ALGORITHMS:
        raise wrong("SPLITALGO", " or ".join(_ALGORITHMS), given["SPLITALGO"])
    return _ALGORITHMS[algorithm](regions)


def _in_units(amount: int, units: Mapping[str, int]) -> list[tuple[int, str]]:
    parts = []
    for unit, size in units.items():
        count, amount = divmod(amount, size)
        if count:
            parts.append((count, unit))
    return parts


def _plural(count: int, unit: str) -> str:
    return f"{count} {unit}{'S' * (count != 1)}"


def _shown(key: str, value: Any) -> str:
    if key == "TTL" and value == FOREVER:
        return "FOREVER"
    if key in ("TTL", "COLD_AFTER"):
        remark = " ".join(_plural(*part) for part in _in_units(value, _SECONDS))
        return _plural(value, "SECOND") + (f" ({remark})" if value >= 60 else "")
    if key in ("BLOCKSIZE", "MAX_FILESIZE", "MEMSTORE_FLUSHSIZE"):
        remark = " ".join(f"{count}{unit}" for count, unit in _in_units(value, _BYTES))
        return f"{value} B ({remark})"
    if key in ("KEEP_DELETED_CELLS", "BLOOMFILTER", "COMPRESSION"):
        return str(value).upper()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _pairs(values: Mapping[str, Any]) -> str:
    quoted = {key: re.sub(r"(['\\])", r"\\\1", _shown(key, value)) for key, value in values.items()}
    return "{" + ", ".join(f"{key} => '{value}'" for key, value in quoted.items()) + "}"


def describe_family(name: str, family: FamilySchema) -> str:
    """A hash that `create` reads back to the same family."""
    values = {key: getattr(family, key.lower()) for key in FAMILY_KEYS}
    if not family.is_mob and family.mob_threshold == FamilySchema().mob_threshold:
        del values["IS_MOB"], values["MOB_THRESHOLD"]
    return _pairs({"NAME": name} | {k: value for k, value in values.items() if value is not None})


def describe_table(name: str, options: TableOptions) -> str:
    """The name, and the options that are not at their defaults."""
    changed = {
        key: value
        for key in TABLE_KEYS
        if (value := getattr(options, key.lower())) != getattr(TableOptions(), key.lower())
    }
    return f"{name}, {{TABLE_ATTRIBUTES => {_pairs(changed)}}}" if changed else name
