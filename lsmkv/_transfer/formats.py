"""What a file's name says that it holds."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, Final, TextIO, cast

from lsmkv._transfer.report import quoted

FORMATS: Final = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}

# Endings of formats that lsmkv does not read, each with advice on how to convert it.
_OTHER_FORMATS: Final = {
    **dict.fromkeys(
        (".bz2", ".xz", ".zst", ".zip"),
        "pipe it through its compressor, with - as PATH and --format",
    ),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "a spreadsheet saves and opens .csv"),
    ".json": "--format jsonl is one object a line, which `jq -c '.[]'` makes of an array",
}
GZIP_ERRORS: Final = (gzip.BadGzipFile, EOFError, zlib.error)


def is_gzip(path: str) -> bool:
    return path.lower().endswith(".gz")


def _suffix(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def names_a_file(path: str) -> bool:
    return is_gzip(path) or _suffix(path) in FORMATS | _OTHER_FORMATS


def format_of(path: str) -> str:
    if path == "-":
        raise ValueError("a PATH of - needs --format csv, tsv, jsonl or parquet")
    if (suffix := _suffix(path)) not in FORMATS:
        advice = _OTHER_FORMATS.get(suffix, "if it holds one of those, say which with --format")
        raise ValueError(f"{quoted(path)} does not end in .csv, .tsv, .jsonl or .parquet; {advice}")
    if suffix == ".parquet" and is_gzip(path):
        raise ValueError("Parquet compresses itself, so its name takes no .gz")
    return FORMATS[suffix]


@contextmanager
def decoded(file: BinaryIO, path: str, encoding: str) -> Iterator[TextIO]:
    """Yield a file's text.

    A byte that cannot be decoded becomes a surrogate. It then fails in its own row, when that is
    encoded, and not in whichever row happens to fill the buffer.
    """
    if is_gzip(path):
        file = cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb"))
    with io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="") as text:
        try:
            yield text
        except GZIP_ERRORS as error:
            raise ValueError(not_gzip(error)) from error


def not_gzip(error: BaseException) -> str:
    return f"the file's name ends in .gz, but it cannot be decompressed ({error})"


@contextmanager
def encoded(file: BinaryIO, path: str) -> Iterator[TextIO]:
    """Yield a stream that writes text to the file. The file itself is left open."""
    if is_gzip(path):
        file = cast(BinaryIO, gzip.GzipFile("", "wb", 6, file, mtime=0))
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        yield text
    finally:
        text.detach()
        (file.close if is_gzip(path) else file.flush)()
