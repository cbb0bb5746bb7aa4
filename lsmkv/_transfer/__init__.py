"""Moves folders of files, CSV, TSV and JSON Lines into and out of tables, on either backend."""

import os

from lsmkv._api import Database
from lsmkv._transfer.loading import open_records, store_records
from lsmkv._transfer.records import Layout, format_of
from lsmkv._transfer.report import Report

__all__ = ["import_file"]


def import_file(db: Database, table: str, path: str | os.PathLike[str]) -> int:
    """`lsmkv import` of a .csv, .tsv or .jsonl file with no options. Returns the row count."""
    report = Report()
    format = format_of(os.fspath(path))
    with open(path, "rb") as file, open_records(file, format, Layout(), report) as records:
        store_records(db, table, records, report)
    return report.rows
