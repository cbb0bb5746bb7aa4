"""Names and options of namespaces, tables and families, under HBase's rules."""

import operator
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from datetime import timedelta
from typing import Any, Final, Literal, Never, SupportsIndex, TypeAlias, TypedDict, TypeVar

from msgspec import Struct, structs

from lsmkv._errors import NoSuchFamilyError, TableExistsError, warn

FOREVER: Final = 2**31 - 1
MIN_SIZE: Final = 4 << 10
BUILT_IN_NAMESPACES: Final = ("default", "hbase")

Options: TypeAlias = Mapping[str, Any]


class FamilySchema(Struct, frozen=True, kw_only=True):
    """A column family's options: HBase's attributes in lower case. Times are in seconds."""

    versions: int = 1
    min_versions: int = 0
    ttl: int = FOREVER
    keep_deleted_cells: bool | Literal["ttl"] = False
    new_version_behavior: bool = False
    compression: str = "snappy"
    blocksize: int = 8192
    bloomfilter: str = "row"
    prefix_length: int | None = None
    is_mob: bool = False
    mob_threshold: int = 102_400
    cold_storage: str | None = None
    cold_after: int | None = None
    cold_threshold: int | None = None


class TableOptions(Struct, frozen=True, kw_only=True):
    """When a table's regions split, flush and compact."""

    max_filesize: int = 10 << 30
    memstore_flushsize: int = 128 << 20
    compaction_enabled: bool = True


class FamilyOptions(TypedDict, total=False):
    """The fields of `FamilySchema` as a caller gives them, for a type checker to check."""

    versions: SupportsIndex
    min_versions: SupportsIndex
    ttl: SupportsIndex | timedelta | None
    keep_deleted_cells: bool | Literal["ttl"]
    new_version_behavior: bool
    compression: str
    blocksize: SupportsIndex
    bloomfilter: str
    prefix_length: SupportsIndex | None
    is_mob: bool
    mob_threshold: SupportsIndex
    cold_storage: str | None
    cold_after: SupportsIndex | timedelta | None
    cold_threshold: SupportsIndex | None


class TableChanges(TypedDict, total=False):
    """The fields of `TableOptions` as a caller gives them, for a type checker to check."""

    max_filesize: SupportsIndex
    memstore_flushsize: SupportsIndex
    compaction_enabled: bool


# This is not `Iterable`, because a dict of options is an iterable of names too, and would then pass
# the type checker without its options being checked.
_Names: TypeAlias = Sequence[str | bytes] | AbstractSet[str | bytes] | Iterator[str | bytes]
# This admits a `dict[str, Any]` that was made at run time, but no dict literal, so the keys of a
# literal are still checked.
_Unchecked: TypeAlias = Mapping[str, Never]
Families: TypeAlias = _Names | Mapping[Any, FamilyOptions | FamilySchema | _Unchecked | None]

_RANGES: Final = {
    "versions": (1, FOREVER),
    "min_versions": (0, FOREVER),
    "ttl": (1, FOREVER),
    "blocksize": (1 << 10, 16 << 20),
    "prefix_length": (1, 32_767),
    "mob_threshold": (0, 2**63 - 1),
    "cold_after": (0, FOREVER),
    "cold_threshold": (0, 2**63 - 1),
    "max_filesize": (MIN_SIZE, 2**63 - 1),
    "memstore_flushsize": (MIN_SIZE, 2**63 - 1),
}
_CHOICES: Final = {
    "compression": ("snappy", "none", "gz", "lz4", "zstd"),
    "bloomfilter": ("row", "none", "rowprefix_fixed_length"),
    "keep_deleted_cells": ("ttl",),
}
_FLAGS: Final = ("keep_deleted_cells", "new_version_behavior", "is_mob", "compaction_enabled")
_OPTIONAL: Final = ("prefix_length", "cold_storage", "cold_after", "cold_threshold")

_S = TypeVar("_S", FamilySchema, TableOptions)


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of an error message about an unknown name."""
    from difflib import get_close_matches

    known = list(known)
    if nearest := get_close_matches(name.lower(), known, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"choose from {', '.join(known[:20])}" if known else "there are none"


def no_such_family(table: str, family: bytes, known: Iterable[str]) -> NoSuchFamilyError:
    name = family.decode(errors="backslashreplace")[:130]
    return NoSuchFamilyError(f"table {table!r} has no family {name!r}; {suggest(name, known)}")


def no_such_index(table: str, name: str, known: Iterable[str]) -> ValueError:
    return ValueError(f"table {table!r} has no index {name!r}; {suggest(name, known)}")


def index_exists(table: str, name: str, columns: Iterable[bytes]) -> ValueError:
    listed = ", ".join(column.decode(errors="backslashreplace")[:80] for column in columns)
    return ValueError(f"table {table!r} already has an index {name!r}, on {listed}")


def is_integer(value: object) -> bool:
    """True for NumPy's integers too, and not for a bool."""
    try:
        operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        return False
    return not isinstance(value, bool)


def whole_number(what: str, value: Any, low: int, high: int = 2**63 - 1) -> int:
    if type(value) is not int:
        if not is_integer(value):
            raise TypeError(f"{what} must be an int, not {type(value).__name__}")
        value = operator.index(value)
    if not low <= value <= high:
        bound = f"at least {low}" if value < low else f"at most {high}"
        raise ValueError(f"{what} must be {bound}, not {value}")
    return int(value)


def _option(name: str, value: object) -> object:
    if value is None and name in _OPTIONAL:
        return None
    if value is None and name == "ttl":
        return FOREVER
    if isinstance(value, timedelta) and name in ("ttl", "cold_after"):
        if value.microseconds:
            raise ValueError(f"a family's {name} must be whole seconds, not {value}")
        value = value // timedelta(seconds=1)
    if name in _RANGES:
        return whole_number(name, value, *_RANGES[name])
    if name in _FLAGS and isinstance(value, bool):
        return value
    if name in _FLAGS and not (name in _CHOICES and isinstance(value, str)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    if name == "cold_storage":
        return _cold_url(value)
    if name not in _CHOICES:
        return value
    if value.lower() not in _CHOICES[name]:
        raise ValueError(f"unknown {name} {value!r}; {suggest(value, _CHOICES[name])}")
    return value.lower()


def _cold_url(url: str) -> str:
    """Check a `cold_storage` URL. No message quotes it, since a wrong one may hold a secret."""
    scheme, _, rest = url.partition("://")
    host = rest.partition("/")[0]
    if scheme != "file" and (re.search(r"[@?#=]|%40", url) or re.search(r":(?!\d+$)", host)):
        raise ValueError(
            "cold_storage is stored and shown, so it cannot hold credentials or a query; "
            "put them in the environment, as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if (
        not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^*?\[\x00-\x1f\ud800-\udfff]+", url)
        or "::" in url
        or not rest.strip("/")
        or (scheme == "file") == bool(host)
    ):
        raise ValueError(
            "cold_storage must be a URL such as 's3://bucket/prefix' or 'file:///absolute/path', "
            "without '*', '?', '[' or '::'"
        )
    if scheme == "memory":
        raise ValueError("cold_storage cannot be memory://, which ends with the process")
    if scheme == "local":
        raise ValueError("cold_storage cannot be local://, which syncs nothing; use file://")
    # Clients and servers tidy such a path, and then do not list an object where it was put.
    if scheme != "file" and ("\\" in rest or {"", ".", ".."} & {*rest.rstrip("/").split("/")}):
        raise ValueError("cold_storage cannot have '//', '/./', '/../' or a backslash in its path")
    return url


def checked_options(kind: type[_S], options: Options) -> Options:
    """Each option in the form in which it is stored."""
    known = kind.__struct_fields__
    for name in options:
        if name not in known:
            raise ValueError(f"unknown option {name!r}; {suggest(str(name), known)}")
    return {name: _option(name, value) for name, value in options.items()}


def with_options(base: _S, options: Options) -> _S:
    """`base` with `options` checked and applied."""
    changed = structs.replace(base, **checked_options(type(base), options))
    if isinstance(changed, FamilySchema):
        _check_together(changed)
    return changed


def _check_together(family: FamilySchema) -> None:
    if family.min_versions > family.versions:
        raise ValueError(
            f"min_versions ({family.min_versions}) is more than versions ({family.versions})"
        )
    if family.bloomfilter == "rowprefix_fixed_length" and family.prefix_length is None:
        raise ValueError("bloomfilter 'rowprefix_fixed_length' needs prefix_length")
    if family.cold_storage is not None and not family.is_mob:
        raise ValueError("cold_storage needs is_mob=True, since only MOB files move there")
    if family.cold_threshold is not None and family.cold_threshold < family.mob_threshold:
        raise ValueError(
            f"cold_threshold ({family.cold_threshold}) is less than mob_threshold "
            f"({family.mob_threshold}), and only MOB values can go to cold storage"
        )


def warn_of_idle_options(given: Mapping[str, Options], result: Mapping[str, FamilySchema]) -> None:
    default = FamilySchema().mob_threshold
    for name, options in given.items():
        # A whole schema, such as one copied from another table, always has both options. So a
        # default threshold beside `is_mob` is not taken for a mistake.
        meant = "is_mob" not in options or result[name].mob_threshold != default
        if "mob_threshold" in options and meant and not result[name].is_mob:
            warn(f"mob_threshold does nothing in family {name!r} without is_mob=True")


def family_options(families: object) -> dict[str, Options]:
    """What the caller said of each family, from a list of names or a mapping, checked."""
    if isinstance(families, str | bytes):
        families = [families]
    if not isinstance(families, Iterable):
        raise TypeError(f"families must be a list or a dict, not {type(families).__name__}")
    given = families if isinstance(families, Mapping) else dict.fromkeys(families)
    result: dict[str, Options] = {}
    for name, options in given.items():
        if isinstance(options, FamilySchema):
            options = structs.asdict(options)
        if not isinstance(options, Mapping | None):
            raise TypeError(f"the options of family {name!r} must be a dict or None")
        family = family_name(name)
        result[family] = checked_options(FamilySchema, options or {})
    return result


def altered(
    current: Mapping[str, FamilySchema], changes: Mapping[str, Options], drop: Iterable[str] = ()
) -> dict[str, FamilySchema]:
    """The families after adding, changing and dropping, in HBase's order."""
    result = {name: schema for name, schema in current.items() if name not in drop}
    for name, options in changes.items():
        result[name] = with_options(result.get(name, FamilySchema()), options)
    if not result:
        raise ValueError("a table needs at least one column family")
    return dict(sorted(result.items()))


def require_compatible(
    table: str, current: Mapping[str, FamilySchema], wanted: Mapping[str, Options]
) -> None:
    """`exist_ok` accepts a table only if it has what the caller asked for."""
    for name, options in wanted.items():
        if name not in current:
            raise TableExistsError(f"table {table!r} exists without family {name!r}; use alter()")
        for option, value in options.items():
            if (have := getattr(current[name], option)) != _option(option, value):
                raise TableExistsError(
                    f"table {table!r} exists, and family {name!r} has {option}={have!r}, "
                    f"not {value!r}; use alter()"
                )


def name_text(what: str, name: object) -> str:
    if isinstance(name, bytes):
        return name.decode()
    if not isinstance(name, str):
        raise TypeError(f"the {what} name must be a str, not {type(name).__name__}")
    return str(name)


def family_name(name: object) -> str:
    text = name_text("family", name)
    if not re.fullmatch(r"(?!\.)[^:\\/\x00-\x1f\x7f]+", text) or text == "recovered.edits":
        raise ValueError(
            f"illegal family name {text!r}: it cannot be empty, start with '.', "
            "be 'recovered.edits', or hold ':', '/', '\\' or control characters"
        )
    if len(text.encode()) > 127:
        raise ValueError(f"family name {text[:20]!r}... is over 127 bytes")
    return text


def namespace_name(name: object) -> str:
    text = name_text("namespace", name)
    if not re.fullmatch(r"\w+", _without_signs(text)) or text == "zookeeper":
        raise ValueError(
            f"illegal namespace name {text!r}: use letters, digits and '_', and not 'zookeeper'"
        )
    return text


def simple_name(what: str, name: object) -> str:
    """The name of a snapshot or an index, or of a table within its namespace."""
    text = name_text(what, name)
    if not re.fullmatch(r"\w[\w.-]*", _without_signs(text)) or text == "zookeeper":
        raise ValueError(
            f"illegal {what} name {text!r}: use letters, digits, '_', '-' and '.', "
            "starting with neither '-' nor '.', and not 'zookeeper'"
        )
    return text


def _without_signs(text: str) -> str:
    return text if text.isascii() else "".join("_" if _is_sign(c) else c for c in text)


def _is_sign(char: str) -> bool:
    """Whether it is a vowel sign, as in `किताब`, or a circled letter.

    HBase counts those as alphabetic, and `re` does not.
    """
    return unicodedata.category(char) in ("Mn", "Mc") or "\u24b6" <= char <= "\u24e9"


def table_name(name: object) -> str:
    """The name as it is listed: `default:t` is `t`."""
    text = name_text("table", name)
    if ":" not in text:
        return simple_name("table", text)
    namespace, _, rest = text.partition(":")
    namespace, rest = namespace_name(namespace), simple_name("table", rest)
    return rest if namespace == "default" else text


def namespace_of(table: str) -> str:
    return table.rpartition(":")[0] or "default"
