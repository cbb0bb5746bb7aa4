"""Commands that write rows, and counters."""

from itertools import islice
from typing import Final

from lsmkv import Table
from lsmkv._arguments import cell_value, column_name, row_key
from lsmkv._schema import whole_number
from lsmkv._shell.commands.reads import row_keys
from lsmkv._shell.commands.registry import command
from lsmkv._shell.session import Session
from lsmkv._shell.values import (
    Hash,
    ShellError,
    Value,
    binary,
    integer,
    options_of,
    positive,
    printable,
    wrong,
)

_IDLE_KEYS: Final = ("ATTRIBUTES", "VISIBILITY", "TTL")


def _column(column: Value) -> bytes:
    """To a write, a bare family is its column with the empty qualifier."""
    name = binary("The column", column)
    return name if b":" in name else name + b":"


def _number_and_options(what: str, number: Value, options: Value) -> tuple[int | None, Hash]:
    """Two optional arguments, of which the second may come alone."""
    if isinstance(number, dict):
        return None, options_of(number) | options_of(options)
    return None if number is None else integer(what, number), options_of(options)


def _take_ttl(shell: Session, given: Hash) -> int | None:
    """A write's TTL in milliseconds. It is the only option of a write that lsmkv has."""
    ttl = positive("TTL", given.pop("TTL")) if "TTL" in given else None
    shell.ignore(given, _IDLE_KEYS)
    return None if ttl is None else whole_number("TTL", ttl, 1)


def _update(table: Table, row: Value, column: Value, change: int | bytes, ttl: int | None) -> bytes:
    """Increment or append, with the TTL that the Python API's own calls do not take."""
    key, name = row_key(binary("The row", row)), column_name(_column(column))
    (cell,) = table._update(key, {name: change}, ttl)
    return cell.value


def _delete_time(shell: Session, timestamp: Value, options: Value) -> int | None:
    at, given = _number_and_options("The timestamp", timestamp, options)
    # To ignore {TIMESTAMP => 5} would delete more than was meant, or another version.
    if given.keys() - _IDLE_KEYS:
        raise wrong("What follows the column", "a timestamp as a plain number", given)
    shell.ignore(given, _IDLE_KEYS)
    return at


@command("dml")
def put(
    shell: Session,
    table: Value,
    row: Value,
    column: Value,
    value: Value,
    timestamp: Value = None,
    options: Value = None,
) -> None:
    """Store a value. The timestamp and TTL are in milliseconds.

    put 't1', 'r1', 'f1:c1', 'value'
    put 't1', 'r1', 'f1:c1', "\\x00\\xFF", 1700000000000
    put 't1', 'r1', 'f1:c1', 'value', {TTL => 60000}
    """
    found = shell.enabled_table(table)
    at, given = _number_and_options("The timestamp", timestamp, options)
    ttl = _take_ttl(shell, given)
    data = {_column(column): binary("The value", value)}
    found.put(binary("The row", row), data, timestamp=at, ttl=ttl and ttl / 1000)


@command("dml")
def delete(
    shell: Session,
    table: Value,
    row: Value,
    column: Value,
    timestamp: Value = None,
    options: Value = None,
) -> None:
    """Delete one version of a column: the newest, or the one at a timestamp.

    An older version may then show. To delete them all, use deleteall.

    delete 't1', 'r1', 'f1:c1'
    delete 't1', 'r1', 'f1:c1', 1700000000000
    """
    found = shell.enabled_table(table)
    at = _delete_time(shell, timestamp, options)
    key, name = binary("The row", row), binary("The column", column)
    if at is None and name.decode(errors="replace") in found.families():
        shell.out.notice("Nothing was deleted, as in HBase; deleteall deletes a whole family")
    elif b":" in name or at is not None:
        found.delete_version(key, name, at)
    else:
        raise wrong("The column", "'family:qualifier'", name)


@command("dml")
def deleteall(
    shell: Session,
    table: Value,
    row: Value,
    column: Value = b"",
    timestamp: Value = None,
    options: Value = None,
) -> None:
    """Delete a row, family or column: all versions, or those up to a timestamp.

    deleteall 't1', 'r1'
    deleteall 't1', 'r1', 'f1:c1'
    deleteall 't1', 'r1', '', 1700000000000
    deleteall 't1', {ROWPREFIXFILTER => 'r'}
    """
    found = shell.enabled_table(table)
    at = _delete_time(shell, timestamp, options)
    columns = None if column is None else binary("The column", column) or None
    if not isinstance(row, dict):
        found.delete(binary("The row", row), columns, timestamp=at)
        return
    rows = options_of(row)
    size = positive("CACHE", rows.pop("CACHE", 100))
    # A key that was ignored here would delete more than was meant.
    if list(rows) != ["ROWPREFIXFILTER"]:
        raise ShellError("deleteall chooses rows by ROWPREFIXFILTER, and by nothing else")
    keys = row_keys(shell, found, prefix=binary("ROWPREFIXFILTER", rows["ROWPREFIXFILTER"]))
    while chunk := list(islice(keys, min(size, 10_000))):
        with found.batch() as batch:
            for key in chunk:
                batch.delete(key, columns, timestamp=at)


@command("dml")
def incr(
    shell: Session,
    table: Value,
    row: Value,
    column: Value,
    amount: Value = None,
    options: Value = None,
) -> None:
    """Add to a counter, which is 8 bytes and starts at 0.

    incr 't1', 'r1', 'f1:hits'
    incr 't1', 'r1', 'f1:hits', -10
    """
    found = shell.enabled_table(table)
    by, given = _number_and_options("The amount", amount, options)
    by = whole_number("The amount", 1 if by is None else by, -(2**63))
    total = _update(found, row, column, by, _take_ttl(shell, given))
    shell.out.line(f"COUNTER VALUE = {int.from_bytes(total, signed=True)}")


@command("dml")
def get_counter(shell: Session, table: Value, row: Value, column: Value) -> None:
    """Show a counter.

    get_counter 't1', 'r1', 'f1:hits'
    """
    name = _column(column)
    value = shell.enabled_table(table).get(binary("The row", row), name).get(name)
    if value is None:
        shell.out.line("No counter found at specified coordinates")
    elif len(value) == 8:
        shell.out.line(f"COUNTER VALUE = {int.from_bytes(value, signed=True)}")
    else:
        raise wrong("A counter", "8 bytes, as incr writes it", value)


@command("dml")
def append(
    shell: Session, table: Value, row: Value, column: Value, value: Value, options: Value = None
) -> None:
    """Add to the end of a value.

    append 't1', 'r1', 'f1:c1', 'more'
    """
    found = shell.enabled_table(table)
    tail = cell_value(binary("The value", value), _column(column))
    whole = _update(found, row, column, tail, _take_ttl(shell, options_of(options)))
    shell.out.line(f"CURRENT VALUE = {printable(whole)}")
