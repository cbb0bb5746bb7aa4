"""The formats of `lsmkv sql`. Each writes rows as they come."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Final, TypeAlias

import click
import msgspec

from lsmkv._api.result import Values, cells, grid
from lsmkv._arguments import counted
from lsmkv._transfer.csv_out import Sheet
from lsmkv._transfer.report import Report

Show: TypeAlias = Callable[[Sequence[str], Iterable[Values]], None]

_PAGE_ROWS: Final = 1000


def as_table(names: Sequence[str], rows: Iterable[Values]) -> None:
    """Each page has its own widths, and so its own header."""
    remaining, count = iter(rows), 0
    while True:
        page, lines = 0, []
        for row in islice(remaining, _PAGE_ROWS):  # an object is let go once it is described
            page, count = page + 1, count + 1
            lines += cells([row], None)
        if page or not count:
            print("\n".join(grid(names, lines)))
        if page < _PAGE_ROWS:
            return print(f"({counted(count, 'row')})")


def as_csv(names: Sequence[str], rows: Iterable[Values], guarded: bool = True) -> None:
    report = Report()
    sheet = Sheet(sys.stdout, ",", guarded, report)
    sheet.header(names)
    for number, row in enumerate(rows, 1):
        sheet.row(list(map(_field, row)), number)
    for note in report.tallies():
        click.echo(f"{note}; --format jsonl is exact", err=True)


def _field(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else value.hex() if isinstance(value, bytes) else str(value)


def as_jsonl(names: Sequence[str], rows: Iterable[Values]) -> None:
    keys: list[str] = []
    for name in names:
        while name in keys:
            name += "_"
        keys.append(name)
    encode = msgspec.json.Encoder(enc_hook=_other, decimal_format="number").encode
    for row in rows:
        sys.stdout.buffer.write(encode(dict(zip(keys, map(_for_json, row)))) + b"\n")


def _for_json(value: Any) -> Any:
    """JSON has no NaN or infinity, and null would say that the value is missing."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return list(map(_for_json, value)) if isinstance(value, list) else value


def _other(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


FORMATS: Final[dict[str, Show]] = {"table": as_table, "csv": as_csv, "jsonl": as_jsonl}
