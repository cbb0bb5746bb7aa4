"""Commands for snapshots."""

from datetime import datetime

from lsmkv import SnapshotInfo
from lsmkv._shell.commands.registry import command
from lsmkv._shell.commands.tables import disable
from lsmkv._shell.session import Session
from lsmkv._shell.values import (
    ShellError,
    TableReference,
    Value,
    integer,
    matching,
    options_of,
    text,
)


def _find(shell: Session, snapshot: Value) -> SnapshotInfo:
    if (name := text("The snapshot", snapshot)) not in shell.db.snapshots():
        raise ShellError(f"Unknown snapshot {name}!")
    return shell.db.snapshot_info(name)


def _of_tables(shell: Session, table_regex: Value, regex: Value) -> list[str]:
    found = map(shell.db.snapshot_info, matching(regex, shell.db.snapshots()))
    return [info.name for info in found if matching(table_regex, [info.table])]


def _show(shell: Session, names: list[str]) -> None:
    shell.out.header("SNAPSHOT", "TABLE + CREATION TIME")
    for name, table, created in map(shell.db.snapshot_info, names):
        time = datetime.fromtimestamp(created // 1000).astimezone()
        shell.out.row(name, f"{table} ({time:%Y-%m-%d %H:%M:%S %z})")


@command("snapshots")
def snapshot(shell: Session, table: Value, name: Value, *options: Value) -> None:
    """Keep a table as it is now, without copying its data.

    snapshot 't1', 's2'
    """
    found = shell.table(table)
    for given in map(options_of, options):
        if integer("TTL", given.pop("TTL", 0)) > 0:
            raise ShellError("lsmkv keeps a snapshot until it is deleted, so it refuses TTL.")
        shell.ignore(given, ("SKIP_FLUSH", "MAX_FILESIZE"))
    shell.db.snapshot(found.name, text("The snapshot", name))


@command("snapshots")
def list_snapshots(shell: Session, regex: Value = b".*") -> Value:
    """List the snapshots, or those that match a regular expression.

    list_snapshots
    list_snapshots 's.*'
    """
    return list_table_snapshots(shell, b".*", regex)


@command("snapshots")
def list_table_snapshots(shell: Session, table_regex: Value, regex: Value = b".*") -> Value:
    """List the snapshots of the tables that match a regular expression.

    list_table_snapshots 't1'
    """
    names = _of_tables(shell, table_regex, regex)
    _show(shell, names)
    shell.out.footer(len(names))
    return [name.encode() for name in names]


@command("snapshots")
def clone_snapshot(
    shell: Session, snapshot: Value, new_table: Value, options: Value = None
) -> None:
    """Make a new table from a snapshot, without copying its data.

    clone_snapshot 's1', 't2'
    """
    name, table = _find(shell, snapshot).name, shell.new_table_name(new_table)
    shell.ignore(options_of(options), ("RESTORE_ACL", "CLONE_SFT"))
    shell.db.clone_snapshot(name, table)


@command("snapshots")
def restore_snapshot(shell: Session, snapshot: Value, options: Value = None) -> None:
    """Put a disabled or dropped table back as it was. A disabled one stays disabled.

    disable 't1'; restore_snapshot 's1'; enable 't1'
    """
    name, table, _ = _find(shell, snapshot)
    shell.ignore(options_of(options), ("RESTORE_ACL",))
    if table not in shell.db.tables():
        clone_snapshot(shell, snapshot, TableReference(table))
    elif shell.db.is_table_enabled(table):
        raise ShellError(f"Table {table} should be disabled!")
    else:
        shell.db.restore_snapshot(name)
        disable(shell, TableReference(table))


@command("snapshots")
def delete_snapshot(shell: Session, snapshot: Value) -> None:
    """Delete a snapshot.

    delete_snapshot 's1'
    """
    shell.db.delete_snapshot(_find(shell, snapshot).name)


@command("snapshots")
def delete_all_snapshot(shell: Session, regex: Value) -> None:
    """Delete the snapshots that match a regular expression, after asking.

    delete_all_snapshot 's.*'
    """
    if not (names := matching(regex, shell.db.snapshots())):
        shell.out.line(f"No snapshots matched the regex {text('The regex', regex)}")
        return
    _show(shell, names)
    if shell.confirm(f"Delete the above {len(names)} snapshots"):
        for name in names:
            shell.db.delete_snapshot(name)
        shell.out.line(f"{len(names)} snapshots successfully deleted.")


@command("snapshots")
def delete_table_snapshots(shell: Session, table_regex: Value, regex: Value = b".*") -> None:
    """Delete the snapshots of the tables that match a regular expression, after asking.

    delete_table_snapshots 't1', 'old.*'
    delete_table_snapshots 't1'
    """
    _show(shell, names := _of_tables(shell, table_regex, regex))
    if not names:
        shell.out.line(
            f"No snapshots matched the table name regular expression {text('', table_regex)} "
            f"and the snapshot name regular expression {text('', regex)}"
        )
    elif shell.confirm(f"Delete the above {len(names)} snapshots"):
        for name in names:
            shell.db.delete_snapshot(name)
            shell.out.line(f"Successfully deleted snapshot: {name}\n")
