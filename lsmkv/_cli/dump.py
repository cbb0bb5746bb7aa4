"""`lsmkv dump`."""

from collections.abc import Mapping
from typing import Any, Final

import click

from lsmkv._engine.internals import FileDump, Piece

_TITLES: Final = {
    "log": "write-ahead log",
    "hfile": "store file",
    "mob": "MOB file",
    "manifest": "manifest",
    "counters": "counters",
    "run": "scratch file of a bulk load",
    "CURRENT": "pointer to the manifest",
}
_DEPTHS: Final = {"family": 1, "index": 1, "region": 1, "mob_file": 1, "store": 2, "store_file": 3}
_WIDTH: Final = 64  # bytes of a key or value


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False))
@click.option("--layout", is_flag=True, help="Leave out the records.")
@click.option("--full", is_flag=True, help="Do not cut long keys and values.")
def command(path: str, layout: bool, full: bool) -> None:
    """Show a log, store file, MOB file or manifest. Exits with 1 if it is damaged."""
    file, width = FileDump(path), None if full else _WIDTH
    pieces = file.layout()
    click.echo(f"{click.format_filename(path)}: {_TITLES[file.kind]}, {file.size:,} bytes")
    click.echo(f"\n{'offset':>10} {'size':>9}  what")
    for piece in pieces:
        start = f"{piece['offset']:>10} {piece['size']:>9}  {piece['kind']:<10}"
        click.echo(f"{start} {_fields(piece['facts'], width)}".rstrip())
        if piece["problem"]:
            click.echo(f"{'DAMAGED':>20}  {piece['problem']}")
    for piece in () if layout else file.pieces():
        _print_records(piece, width)
    if problems := [piece["problem"] for piece in pieces if piece["problem"]]:
        raise click.ClickException(problems[0])


def _print_records(piece: Piece, width: int | None) -> None:
    lines = [_line(record, width) for record in piece.get("records", ())]
    if lines:
        click.echo(f"\n{piece['kind']} at {piece['offset']}\n  " + "\n  ".join(lines))


def _line(record: Mapping[str, Any], width: int | None) -> str:
    if "column" not in record:
        return "  " * _DEPTHS.get(next(iter(record)), 0) + _fields(record, width)
    column = _text(record["column"], width) if record["column"] else "(family)"
    words = [_text(record["row"], width), column, f"@{record['timestamp']}", record["type"]]
    if isinstance(value := record["value"], dict):
        words.append(f"-> {value['size']} bytes at {value['offset']} in {value['file']}")
    elif record["type"] == "Put":
        words.append(_text(value, width))
    words += [f"{key}={record[key]}" for key in ("ttl_ms", "family_id") if record.get(key)]
    return " ".join(words)


def _fields(fields: Mapping[str, Any], width: int | None) -> str:
    return " ".join(f"{k}={_text(v, width)}" for k, v in fields.items() if v is not None)


def _text(value: object, width: int | None) -> str:
    """Nothing in a file can reach the terminal as a control character."""
    if isinstance(value, bytes):
        rest = f"... ({len(value):,} bytes)" if width and len(value) > width else ""
        return repr(value[:width])[1:] + rest
    return value if isinstance(value, str) and value.isalnum() else repr(value)
