"""A folder that several processes have open."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from lsmkv._api import Database, Table
from lsmkv._api.transaction import Transaction
from lsmkv._engine import Settings
from lsmkv._schema import FamilySchema, TableOptions, name_text, table_name
from lsmkv._shared import streams
from lsmkv._shared.calls import Call, Subject, forwarded
from lsmkv._shared.link import Link
from lsmkv._shared.table import SharedTable


def open_shared(path: str, settings: Settings, timeout: float) -> "SharedDatabase":
    database = SharedDatabase(os.path.abspath(path), settings, timeout)
    # Only this first call may create the folder. One that vanishes later must not come back empty
    # at a takeover.
    database._link.may_create = not settings.read_only
    database.refresh()
    database._link.may_create = False
    return database


def _create_table(
    database: Database,
    name: str,
    families: dict[str, FamilySchema],
    splits: list[bytes],
    options: TableOptions,
    attributes: Mapping[str, str] | None,
) -> None:
    database._create_table(name, families, splits, options, attributes)


def _clone_snapshot(database: Database, name: str, table: str) -> None:
    database.clone_snapshot(name, table)


_CREATE_TABLE = Call(_create_table, writes=True)
_CLONE_SNAPSHOT = Call(_clone_snapshot, writes=True)


@Call
def _FIND(table: Table) -> None:
    """Do nothing. The owner looks a table up before any call, which is all that is asked."""


@Call
def _BACKUP(database: Database, path: bytes) -> None:
    database.backup(os.fsdecode(path))


class SharedDatabase(Database):
    """A handle on a shared folder.

    It connects at its first call, and again whenever it has to, so it can be pickled.
    """

    _subject = Subject()

    def __init__(self, folder: str, settings: Settings, timeout: float) -> None:
        self._link = Link(folder, settings, timeout)

    def __repr__(self) -> str:
        return f"<lsmkv.Database {self._link.folder!r}, shared>"

    def __reduce__(self) -> tuple[Any, ...]:
        link = self._link
        link.require_open()
        return SharedDatabase, (link.folder, link.settings, link.timeout)

    def close(self) -> None:
        self._link.close()

    def _create_table(
        self,
        name: str,
        families: dict[str, FamilySchema],
        splits: list[bytes],
        options: TableOptions,
        attributes: Mapping[str, str] | None = None,
    ) -> Table:
        self._link.call(_CREATE_TABLE, self._subject, name, families, splits, options, attributes)
        return SharedTable(self, name)

    def table(self, name: str) -> Table:
        table = SharedTable(self, table_name(name))
        self._link.call(_FIND, table._subject)
        return table

    def clone_snapshot(self, name: str, table: str) -> Table:
        clone = SharedTable(self, table_name(table))
        self._link.call(_CLONE_SNAPSHOT, self._subject, name_text("snapshot", name), clone.name)
        return clone

    def backup(self, path: str | os.PathLike[str]) -> None:
        text = os.fsdecode(path)
        if text and "://" not in text:  # which the engine refuses
            text = os.path.abspath(text)  # the owner has another working directory
        self._link.call(_BACKUP, self._subject, os.fsencode(text))

    @contextmanager
    def _transaction(self, names: Iterable[str], *, write: bool = False) -> Iterator[Transaction]:
        link, names = self._link, list(names)
        if write:
            link.require_writable()
        sync = write and link.fsync
        conversation = link.call(
            streams.TRANSACTION, self._subject, names, write, link.timeout, sync
        )
        if conversation is None:
            with link.own().database._transaction(names, write=write) as transaction:
                yield transaction
            if sync:
                self.sync()
            return
        with closing(conversation):
            number = conversation.answer(streams.decode_number)
            yield Transaction(
                {name: SharedTable(self, name, number) for name in names}, conversation.go_on
            )

    _write_tables = forwarded(Database._write_tables, writes=True)
    tables = forwarded(Database.tables)
    drop_table = forwarded(Database.drop_table, changes_names=True)
    rename_table = forwarded(Database.rename_table, changes_names=True)
    enable_table = forwarded(Database.enable_table, writes=True)
    disable_table = forwarded(Database.disable_table, writes=True)
    is_table_enabled = forwarded(Database.is_table_enabled)
    create_namespace = forwarded(Database.create_namespace, writes=True)
    drop_namespace = forwarded(Database.drop_namespace, writes=True)
    namespaces = forwarded(Database.namespaces)
    snapshot = forwarded(Database.snapshot, writes=True)
    snapshots = forwarded(Database.snapshots)
    snapshot_info = forwarded(Database.snapshot_info)
    restore_snapshot = forwarded(Database.restore_snapshot, changes_names=True)
    delete_snapshot = forwarded(Database.delete_snapshot, writes=True)
    check = forwarded(Database.check)
    refresh = forwarded(Database.refresh)
    sync = forwarded(Database.sync)
    stats = forwarded(Database.stats)
