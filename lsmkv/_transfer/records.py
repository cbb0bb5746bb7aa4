"""What the readers of CSV, TSV and JSON Lines have in common."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from lsmkv._model import Row
from lsmkv._transfer.report import quoted

FORMATS: Final = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}

# Endings that promise something else, and the way from there to one of ours and back.
OTHER_FORMATS: Final = {
    **dict.fromkeys(
        (".gz", ".bz2", ".xz", ".zst", ".zip"),
        "pipe it through its compressor, with - as PATH and --format",
    ),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet saves and opens .csv"),
    ".json": "--format jsonl is one object a line, which `jq -c '.[]'` makes of an array",
}

BOM: Final = "\ufeff"
KEY_NAME: Final = "row"  # what an export calls the key; no column can, since each holds a colon

# `info:name` names its family. `Start: day`, `http://host` and `12:30` only hold a colon.
_QUALIFIED: Final = re.compile(r"(?!\d+:\d)\w[\w.-]*:(?![ /])")


class Layout(NamedTuple):
    """What the user said about a file. None leaves it to the file."""

    key: str | None = None
    family: str = "a"
    encoding: str = "utf-8"
    delimiter: str | None = None
    header_line: int | None = None
    columns: str | None = None
    quotes: bool = True


class Records(NamedTuple):
    """`rows` yields (line, row key, data). `families` gains each family before its first row."""

    rows: Iterator[tuple[int, bytes, Row]]
    families: set[str]


class BadLineError(ValueError):
    def __init__(self, line: int, cause: object) -> None:
        if isinstance(cause, UnicodeError):
            cause = (
                "it is not text in the expected encoding; name the file's own with --encoding, "
                "such as cp1252 or utf-16"
            )
        super().__init__(f"line {line}: {cause}")


def format_of(path: str) -> str:
    """The format that a file's name promises."""
    if path == "-":
        raise ValueError("a PATH of - needs --format csv, tsv or jsonl")
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in FORMATS:
        advice = OTHER_FORMATS.get(suffix, "if it holds one of those, say which with --format")
        raise ValueError(f"{quoted(path)} does not end in .csv, .tsv or .jsonl; {advice}")
    return FORMATS[suffix]


def names_its_family(name: str) -> bool:
    return _QUALIFIED.match(name) is not None


def column_for(name: str, family: str) -> bytes:
    return (name if names_its_family(name) else f"{family}:{name}").encode()


def key_position(names: Sequence[str], key: str | None) -> int:
    """Which of the names is the key: the first by default, and in any letter case."""
    if key is None:
        return 0
    if key in names:
        return names.index(key)
    alike = [at for at, name in enumerate(names) if name.casefold() == key.casefold()]
    if len(alike) != 1:
        choices = ", ".join(map(quoted, filter(None, names[:20])))
        raise ValueError(f"there is no column {quoted(key)} for --key; choose from {choices}")
    return alike[0]
