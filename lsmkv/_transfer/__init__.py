"""Moves folders of files, CSV, TSV and JSON Lines into and out of tables, on either backend."""

import os

from lsmkv._api import Database
from lsmkv._transfer.formats import decoded, format_of
from lsmkv._transfer.loading import read_records, store_records
from lsmkv._transfer.records import Layout
from lsmkv._transfer.report import Report

__all__ = ["import_file"]


def import_file(db: Database, table: str, path: str | os.PathLike[str]) -> int:
    """`lsmkv import` of a .csv, .tsv or .jsonl file with no options. Returns the row count."""
    name, layout, report = os.fspath(path), Layout(), Report()
    format = format_of(name)
    with open(name, "rb") as file, decoded(file, name, layout.encoding) as text:
        store_records(db, table, read_records(text, format, layout, report), layout, report)
    return report.rows
