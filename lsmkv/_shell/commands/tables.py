"""Commands that create, change, describe and drop tables."""

from collections.abc import Callable
from typing import Any, Final

from lsmkv import TableOptions
from lsmkv._shell import attributes
from lsmkv._shell.commands.registry import command
from lsmkv._shell.session import Session, name_of
from lsmkv._shell.values import (
    Hash,
    ShellError,
    TableReference,
    Value,
    flag,
    flattened,
    options_of,
    text,
)

_DOES_NOT_EXIST: Final = "Table {} does not exist."


def _hashes(specifications: tuple[Value, ...]) -> list[Hash]:
    """A string is short for {NAME => string}."""
    return [
        {"NAME": item}
        if isinstance(item, bytes)
        else options_of(item, "A family that is no string")
        for item in flattened(*specifications)
    ]


@command("ddl")
def create(shell: Session, table: Value, *specifications: Value) -> Value:
    """Create a table.

    A string, or a hash with NAME, is a column family. Any other hash holds table options.

    create 't2', 'f1', 'f2'
    create 'ns1:t2', {NAME => 'f1', VERSIONS => 5, TTL => '30 DAYS'}
    create 't2', {NAME => 'f1', IS_MOB => true, MOB_THRESHOLD => 102400}
    create 't2', 'f1', SPLITS => ['10', '20', '30']
    create 't2', 'f1', {NUMREGIONS => 4, SPLITALGO => 'HexStringSplit'}
    """
    name = shell.new_table_name(table)
    families: dict[str, dict[str, Any]] = {}
    options: dict[str, Any] = {}
    splits: list[bytes] = []
    for given in _hashes(specifications):
        if "NAME" in given:
            family, family_options = attributes.read_family(shell, given)
            if family in families:
                shell.out.line(f"Family '{family}' already exists, the old one will be replaced")
            families[family] = family_options
        elif given.pop("METHOD", b"table_att") == b"table_att":
            splits = attributes.take_splits(given) or splits
            options |= attributes.read_table_options(shell, given)
        else:
            raise ShellError("table_att is currently the only supported method")
    if not families:
        raise ShellError("Table must have at least one column family")
    shell.db.create_table(name, families, splits=splits, **options)
    shell.out.line(f"Created table {name}")
    return TableReference(name)


@command("ddl")
def clone_table_schema(
    shell: Session, table: Value, new_table: Value, keep_splits: Value = True
) -> None:
    """Create an empty table with another's families, options, indexes and split points.

    clone_table_schema 't1', 't2'
    clone_table_schema 't1', 't2', false
    """
    found, name = shell.table(table), shell.new_table_name(new_table)
    regions = found.regions() if flag("Whether to keep the splits", keep_splits) else []
    splits = [region.start for region in regions[1:]]
    made = shell.db._create_table(
        name, found.families(), splits, found.options(), found._attributes()
    )
    for index, columns in found.indexes().items():
        made.create_index(index, columns)


@command("ddl", "alter_async")
def alter(shell: Session, table: Value, *changes: Value) -> None:
    """Add, change or delete column families, or set table options.

    What is not mentioned stays as it is. The table need not be disabled.

    alter 't1', NAME => 'f1', VERSIONS => 5
    alter 't1', {NAME => 'f1', IS_MOB => true, MOB_THRESHOLD => 102400}
    alter 't1', 'f3'
    alter 't1', 'delete' => 'f2'
    alter 't1', MAX_FILESIZE => '128MB'
    alter 't1', METHOD => 'table_att_unset', NAME => 'MAX_FILESIZE'
    """
    found = shell.table(table, missing="Can't find a table: {}")
    if not changes:
        raise ShellError("There should be at least one argument but the table name")
    families: dict[str, dict[str, Any]] = {}
    options: dict[str, Any] = {}
    drop: list[str] = []
    for given in _hashes(changes):
        if "delete" in given:
            given["METHOD"], given["NAME"] = b"delete", given.pop("delete")
        method = given.pop("METHOD", None)
        if method is None and "NAME" in given:
            family, family_options = attributes.read_family(shell, given)
            families.setdefault(family, {}).update(family_options)
        elif method in (None, b"table_att"):
            if attributes.take_splits(given):
                shell.out.notice("alter ignores split points, as in HBase; use split")
            options |= attributes.read_table_options(shell, given)
        elif method == b"delete":
            drop += _take_names(shell, given)
        elif method in (b"table_att_unset", b"table_conf_unset"):
            names = _take_names(shell, given)
            known = [name.lower() for name in names if name in attributes.TABLE_KEYS]
            options |= {name: getattr(TableOptions(), name) for name in known}
            others: Hash = {name: None for name in names if name not in attributes.TABLE_KEYS}
            shell.ignore(others, idle=others)
        else:
            raise ShellError(f"Unknown method: {text('METHOD', method)}")
    found.alter(families, drop=drop, **options)
    shell.out.line("Updating all regions with the new schema...")
    alter_status(shell, table)


def _take_names(shell: Session, given: Hash) -> list[str]:
    names = [text("NAME", name) for name in flattened(given.pop("NAME", None))]
    if not names:
        raise ShellError("NAME parameter missing for this METHOD")
    shell.ignore(given)
    return names


@command("ddl")
def alter_status(shell: Session, table: Value) -> None:
    """Show how many regions have the new schema. An alter has finished when it returns.

    alter_status 't1'
    """
    found = shell.table(table, missing="Can't find a table: {}")
    if shell.db.is_table_enabled(found.name):
        count = len(found.regions())
        shell.out.line(f"{count}/{count} regions updated.\nDone.")
    else:
        shell.out.line("All regions updated.\nDone.")


@command("ddl", "desc")
def describe(shell: Session, table: Value) -> None:
    """Show a table's options and column families.

    describe 't1'
    """
    found = shell.table(table)
    state = "ENABLED" if shell.db.is_table_enabled(found.name) else "DISABLED"
    shell.out.line(f"Table {found.name} is {state}")
    shell.out.line(attributes.describe_table(found.name, found.options()))
    families = [f"{attributes.describe_family(*family)}\n" for family in found.families().items()]
    shell.out.listing("COLUMN FAMILIES DESCRIPTION", families)


@command("ddl")
def list_(shell: Session, regex: Value = b".*") -> Value:
    """List the tables, or those that match a regular expression.

    list
    list 'ns1:.*'
    """
    names = shell.tables_matching(regex)
    shell.out.listing("TABLE", names)
    return [name.encode() for name in names]


@command("ddl")
def get_table(shell: Session, table: Value) -> Value:
    """Return a reference to a table, as create does.

    Every command that takes a table first can be called on the reference.

    t = get_table 't1'; t.put 'r1', 'f1:c1', 'value'; t.scan
    """
    return TableReference(shell.table(table).name)


@command("ddl")
def exists(shell: Session, table: Value) -> Value:
    """Say whether a table exists.

    exists 't1'
    """
    found = name_of(table) in shell.db.tables()
    shell.out.line(f"Table {name_of(table)} {'does' if found else 'does not'} exist")
    return found


@command("ddl")
def is_enabled(shell: Session, table: Value) -> Value:
    """Say whether a table is enabled.

    is_enabled 't1'
    """
    return _answer(shell, shell.db.is_table_enabled(shell.table(table).name))


@command("ddl")
def is_disabled(shell: Session, table: Value) -> Value:
    """Say whether a table is disabled.

    is_disabled 't1'
    """
    return _answer(shell, not shell.db.is_table_enabled(shell.table(table).name))


def _answer(shell: Session, answer: bool) -> bool:
    shell.out.line(str(answer).lower())
    return answer


@command("ddl")
def enable(shell: Session, table: Value) -> None:
    """Enable a table.

    enable 't1'
    """
    name = shell.table(table, _DOES_NOT_EXIST).name
    if not shell.db.is_table_enabled(name):
        shell.db.enable_table(name)


@command("ddl")
def disable(shell: Session, table: Value) -> None:
    """Disable a table, as drop and restore_snapshot require.

    disable 't1'
    """
    name = shell.table(table, _DOES_NOT_EXIST).name
    if shell.db.is_table_enabled(name):
        shell.db.disable_table(name)


@command("ddl")
def drop(shell: Session, table: Value) -> None:
    """Remove a disabled table and its data.

    disable 't1'; drop 't1'
    """
    name = shell.table(table, _DOES_NOT_EXIST).name
    _require_disabled(shell, name)
    shell.db.drop_table(name)


def _require_disabled(shell: Session, name: str) -> None:
    if shell.db.is_table_enabled(name):
        raise ShellError(f"Table {name} is enabled. Disable it first.")


@command("ddl")
def enable_all(shell: Session, regex: Value) -> None:
    """Enable the tables that match a regular expression, after asking.

    enable_all 't.*'
    """
    _for_each(shell, regex, enable, "Enable", "enabled")


@command("ddl")
def disable_all(shell: Session, regex: Value) -> None:
    """Disable the tables that match a regular expression, after asking.

    disable_all 't.*'
    """
    _for_each(shell, regex, disable, "Disable", "disabled")


@command("ddl")
def drop_all(shell: Session, regex: Value) -> None:
    """Drop the tables that match a regular expression, after asking. All must be disabled.

    disable 't1'; drop_all 't.*'
    """
    for name in shell.tables_matching(regex):
        _require_disabled(shell, name)
    _for_each(shell, regex, drop, "Drop", "dropped")


def _for_each(
    shell: Session, regex: Value, action: Callable[[Session, Value], Value], verb: str, done: str
) -> None:
    if not (names := shell.tables_matching(regex)):
        shell.out.line(f"No tables matched the regex {text('The regex', regex)}")
        return
    shell.out.line("\n".join(names))
    if shell.confirm(f"{verb} the above {len(names)} tables"):
        for name in names:
            action(shell, TableReference(name))
        shell.out.line(f"{len(names)} tables successfully {done}")


@command("dml")
def truncate_preserve(shell: Session, table: Value) -> None:
    """Remove every row. The schema and the split points stay.

    truncate_preserve 't1'
    """
    _truncate(shell, table, keep_splits=True)


@command("dml")
def truncate(shell: Session, table: Value) -> None:
    """Remove every row and split point. The schema stays.

    truncate 't1'
    """
    _truncate(shell, table, keep_splits=False)


def _truncate(shell: Session, table: Value, keep_splits: bool) -> None:
    found = shell.table(table)
    shell.out.line(f"Truncating '{found.name}' table (it may take a while):")
    if shell.db.is_table_enabled(found.name):
        shell.out.line("Disabling table...")
    shell.out.line("Truncating table...")
    found.truncate(keep_splits=keep_splits)
    enable(shell, table)
