"""Commands for regions and their upkeep."""

import hashlib
import re
import zlib
from itertools import islice, pairwise
from typing import Final

from lsmkv import RegionInfo, Table
from lsmkv._shell.commands.reads import row_keys
from lsmkv._shell.commands.registry import command
from lsmkv._shell.session import Session
from lsmkv._shell.values import (
    ShellError,
    Value,
    binary,
    flattened,
    options_of,
    printable,
    text,
    wrong,
)

# The columns of list_regions, and the least width of each.
_WIDTHS: Final = {
    "SERVER_NAME": 12,
    "REGION_NAME": 12,
    "START_KEY": 10,
    "END_KEY": 10,
    "SIZE": 5,
    "REQ": 5,
    "LOCALITY": 10,
}
_REGION_NAME = re.compile(rb"(?:.*,.*\.)?([0-9a-f]{32})\.?", re.DOTALL)


def _region_name(table: Table, region: RegionInfo) -> str:
    """A name in HBase's form, `table,start,id.md5.`.

    The id is made from the end key, so that a split or a merge changes the name.
    """
    name = f"{table.name},{printable(region.start)},{zlib.crc32(region.stop)}"
    return f"{name}.{hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()}."


def _table_or_region(shell: Session, name: Value) -> tuple[Table, RegionInfo | None]:
    """What a table's name, a region's name or the 32 digits at its end stand for."""
    match = _REGION_NAME.fullmatch(name) if isinstance(name, bytes) else None
    if not match or text("The region", name) in shell.db.tables():
        return shell.enabled_table(name), None
    for table in map(shell.db.table, filter(shell.db.is_table_enabled, shell.db.tables())):
        for region in table.regions():
            if _region_name(table, region).endswith(f".{match[1].decode()}."):
                return table, region
    raise ShellError(f"Unknown region {printable(match[0])}!")


def _table_to_tend(shell: Session, name: Value, family: Value, kind: Value = b"NORMAL") -> Table:
    table, _ = _table_or_region(shell, name)
    if family is not None and text("The family", family) not in table.families():
        raise wrong("The family", f"one of {', '.join(table.families())}", family)
    if kind not in (b"NORMAL", b"MOB"):
        raise wrong("The kind of compaction", "'NORMAL' or 'MOB'", kind)
    return table


@command("tools")
def flush(shell: Session, table: Value, family: Value = None) -> None:
    """Write a table's MemStores to store files.

    Given a region or a family, it still flushes the whole table.

    flush 't1'
    """
    _table_to_tend(shell, table, family).flush()


@command("tools")
def compact(shell: Session, table: Value, family: Value = None, kind: Value = b"NORMAL") -> None:
    """Merge some of a table's store files, and wait for it.

    Given a region or a family, it still compacts the whole table.

    compact 't1'
    """
    _table_to_tend(shell, table, family, kind).compact()


@command("tools")
def major_compact(
    shell: Session, table: Value, family: Value = None, kind: Value = b"NORMAL"
) -> None:
    """Rewrite a table's store files without what is deleted, and wait for it.

    Given a region or a family, it still compacts the whole table.

    major_compact 't1'
    major_compact 't1', 'f1', 'MOB'
    """
    _table_to_tend(shell, table, family, kind).compact(major=True)


@command("tools")
def compaction_state(shell: Session, table: Value) -> Value:
    """Say which compactions of a table are running: NONE, MINOR, MAJOR or MAJOR_AND_MINOR.

    compaction_state 't1'
    """
    found = shell.table(table)
    if shell.is_remote:
        raise ShellError("Thrift has no call for the state of compactions; use HBase's own shell")
    state: str = found.stats()["compaction_state"]
    shell.out.line(state)
    return state.encode()


@command("tools")
def split(shell: Session, table: Value, key: Value = None) -> None:
    """Split a table or a region at a key, or else each region at its middle.

    split 't1'
    split 't1', 'r5'
    """
    found, region = _table_or_region(shell, table)
    at = None if key is None else binary("The key", key)
    if region is None:
        found.split(at)
    elif at is None:
        if middle := found.count(region.start, region.stop) // 2:
            keys = row_keys(shell, found, start=region.start, stop=region.stop)
            found.split(next(islice(keys, middle, None), region.start))
    elif region.start < at and (not region.stop or at < region.stop):
        found.split(at)
    else:
        raise wrong("The key", "inside the region", key)


@command("tools")
def merge_region(shell: Session, *regions: Value) -> None:
    """Merge adjacent regions, named as list_regions shows them or by their last 32 digits.

    merge_region 'REGION_NAME', 'REGION_NAME'
    """
    names = flattened(*regions)
    if names and names[-1] in (True, False, b"true", b"false"):  # HBase's `force`
        names.pop()
    found = [_table_or_region(shell, name) for name in names]
    chosen = sorted(region for _, region in found if region)
    if len(found) < 2 or len(chosen) < len(found) or len({t.name for t, _ in found}) > 1:
        raise ShellError("merge_region takes two or more regions of one table; see list_regions")
    if any(not left.stop or left.stop != right.start for left, right in pairwise(chosen)):
        raise ShellError("Unable to merge regions that are not adjacent")
    for region in chosen[1:]:
        found[0][0].merge(chosen[0].start, region.start)


@command("dml")
def get_splits(shell: Session, table: Value) -> Value:
    """Show a table's split points.

    get_splits 't1'
    """
    points = [region.start for region in shell.table(table).regions()[1:]]
    shell.out.line(f"Total number of splits = {len(points) + 1}")
    for point in points:
        shell.out.line(printable(point))
    return list(points)


@command("ddl")
def locate_region(shell: Session, table: Value, row: Value) -> None:
    """Show the region that holds a row, or would.

    locate_region 't1', 'r1'
    """
    found, key = shell.table(table), binary("The row", row)
    region = [each for each in found.regions() if each.start <= key][-1]
    name = _region_name(found, region)
    shell.out.header("HOST", "REGION")
    shell.out.row(
        _server(shell),
        f"{{ENCODED => {name[-33:-1]}, NAME => '{name}', "
        f"STARTKEY => '{printable(region.start)}', ENDKEY => '{printable(region.stop)}'}}",
    )
    shell.out.footer(1)


def _server(shell: Session) -> str:
    return shell.target.removeprefix("hbase://") if shell.is_remote else "localhost"


@command("ddl")
def list_regions(
    shell: Session, table: Value, options: Value = None, columns: Value = None
) -> None:
    """List a table's regions, with their size in MB and their requests.

    list_regions 't1'
    list_regions 't1', {}, ['START_KEY', 'END_KEY', 'SIZE']
    """
    found = shell.table(table)
    if not shell.db.is_table_enabled(found.name):
        raise ShellError(f"Table {found.name} must be enabled.")
    given = options_of({"SERVER_NAME": options} if isinstance(options, bytes) else options)
    prefix = text("SERVER_NAME", given.pop("SERVER_NAME", b""))
    # It keeps the regions with at most this share of their data on their own server.
    threshold = given.pop("LOCALITY_THRESHOLD", 1)
    if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
        raise wrong("LOCALITY_THRESHOLD", "from 0 to 1.0", threshold)
    if shell.is_remote and threshold < 1:
        raise ShellError("Thrift does not tell a region's locality")
    shell.ignore(given, known=["SERVER_NAME", "LOCALITY_THRESHOLD"])
    titles = [text("A column", title).upper() for title in flattened(columns)] or list(_WIDTHS)
    if not set(titles) <= set(_WIDTHS):
        raise wrong("The columns", f"among {', '.join(_WIDTHS)}", columns)

    server = _server(shell)
    rows = [
        {
            "SERVER_NAME": server,
            "REGION_NAME": _region_name(found, region),
            "START_KEY": printable(region.start),
            "END_KEY": printable(region.stop),
            "SIZE": str(region.size >> 20),
            "REQ": str(region.reads + region.writes),
            "LOCALITY": "" if shell.is_remote else "1.0",
        }
        for region in found.regions()
        if server.startswith(prefix) and threshold == 1
    ]
    widths = {title: max([_WIDTHS[title], *(len(row[title]) for row in rows)]) for title in titles}
    heading = [{title: title for title in titles}, {t: "-" * width for t, width in widths.items()}]
    for row in heading + rows:
        shell.out.line("".join(f" {row[title]:>{width}} |" for title, width in widths.items()))
    shell.out.line(f" {len(rows)} rows")
