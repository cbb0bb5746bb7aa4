"""Finds a damaged database's manifest, or makes one up from the files that are left."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Final, NamedTuple

from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.hfile.layout import Wide
from lsmkv._engine.storage.manifest import (
    FamilyMeta,
    FileMeta,
    Manifest,
    RegionMeta,
    StoreMeta,
    TableMeta,
)
from lsmkv._engine.storage.manifest.log import ManifestReader
from lsmkv._engine.storage.wal import Edit, read_records
from lsmkv._engine.system.folder import Folder, file_name, parse_name
from lsmkv._engine.tools.check.blocks import UNREADABLE, cells_of, finding, uncached
from lsmkv._engine.tools.check.rules import in_range, require_sound
from lsmkv._engine.tools.repair.scan import ForgivingFolder, salvage
from lsmkv._model import MAX_ROW
from lsmkv._schema import (
    BUILT_IN_NAMESPACES,
    FOREVER,
    FamilySchema,
    TableOptions,
    family_name,
    namespace_of,
    table_name,
)

TOP: Final = b"\xff" * (MAX_ROW + 1)  # above every row key

# Without the real options, this schema makes sure that nothing stored is hidden or expires.
_GUESSED_SCHEMA: Final = FamilySchema(versions=FOREVER, is_mob=True)


class Basis(NamedTuple):
    """What a repair starts from."""

    manifest: Manifest
    warnings: list[str]
    guessed: bool = False
    # The pin keeps a writer, if there is one, from deleting the files.
    pinned: manifests.Generation | None = None


def find_manifest(folder: Folder) -> Basis:
    with suppress(*UNREADABLE):
        pinned = manifests.pin(folder)
        require_sound(folder, pinned.number, pinned.manifest)
        return Basis(pinned.manifest, [], pinned=pinned)
    warnings, present = [], _numbers_of(folder, "manifest")
    try:
        number = manifests.current_number(folder)
    except UNREADABLE as error:
        number = max(present, default=0)
        warnings.append(finding(error) + (". The newest manifest was used." if number else ""))
    try:
        return Basis(_read(folder, number), warnings)
    except UNREADABLE as error:
        problem = finding(error) if number else "There is no manifest"
    with suppress(*UNREADABLE):  # only its mark may be damaged
        return Basis(_read(folder, number, unmarked=True), [f"{problem}. Its commits were used."])
    # A copy of a running database may have an old CURRENT, so newer manifests are tried. Older ones
    # are not, since they would hide files.
    for newer in reversed([each for each in present if each > number]):
        with suppress(*UNREADABLE):
            return Basis(_read(folder, newer), [f"{problem}. A newer manifest was used."])
    warnings += [
        f"{problem}. Tables were rebuilt from the store files in the folder, so nothing can tell "
        "which files are missing.",
        "Options, regions, snapshots, indexes, empty tables and values in cold storage are lost. "
        "Every family now keeps all versions, with no TTL: alter it as it was.",
        "Deleted, expired and older data may show again in any table, and a snapshot's or a "
        "clone's rows may show in the table that they came from.",
    ]
    return Basis(_guess(folder, warnings), warnings, guessed=True)


def _read(folder: Folder, number: int, *, unmarked: bool = False) -> Manifest:
    name = file_name(number, "manifest")
    try:
        reader = ManifestReader(folder, name, folder.open(name))
        end = reader.end_without_mark() if unmarked else reader.end()
        manifest = reader.applied(Manifest(), list(reader.parts(0, end)))
    except OSError as error:
        raise folder.unreadable(name, error) from error
    require_sound(folder, number, manifest)
    return manifest


def _numbers_of(folder: Folder, kind: str) -> list[int]:
    names = filter(None, map(parse_name, folder.fs.list(folder.path)))
    return sorted(number for number, found in names if found == kind)


def _guess(folder: Folder, warnings: list[str]) -> Manifest:
    """Make up a manifest from the files.

    A store file names its table and family, but a log gives only a family's id.
    """
    stores: dict[str, dict[str, list[FileMeta]]] = {}
    for number in _numbers_of(folder, "hfile"):
        name = file_name(number, "hfile")
        try:
            size = folder.size(name)
        except UNREADABLE as error:
            warnings.append(f"{finding(error)}. Its rows, of whatever table, are lost.")
            continue
        table, family, seq = _owner(folder, name, size)
        if manifests.is_hidden(table):
            continue
        if not table:
            table = f"lost_file_{number}"
            warnings.append(f"{name} no longer names its table. Its rows are in table {table!r}.")
        claim = FileMeta(number, size, b"", TOP, seq, 0, 0, 0, 0, 0, 0, 0, FOREVER, 0, {})
        stores.setdefault(table, {}).setdefault(family, []).append(claim)

    logs = tuple(_numbers_of(folder, "log"))
    logged = _logged_families(folder, logs)
    ids = iter(range(max(logged, default=0) + 1, 1 << 63))
    tables = [
        _table(next(ids), table, {f: (next(ids), files) for f, files in families.items()})
        for table, families in stores.items()
    ]
    for number, family in logged.items():
        tables.append(_table(next(ids), f"lost_log_{number}", {family: (number, [])}))
        warnings.append(
            f"The logs hold the newest writes to a family {family!r}, and only the manifest knew "
            f"its table. They are in table {tables[-1].name!r}."
        )
    namespaces = {namespace_of(table.name) for table in tables} - {*BUILT_IN_NAMESPACES}
    return Manifest(
        next_number=next(ids),
        logs=logs,
        namespaces=tuple(sorted(namespaces)),
        tables={table.name: table for table in tables},
    )


def _table(number: int, name: str, families: dict[str, tuple[int, list[FileMeta]]]) -> TableMeta:
    metas = {
        family: FamilyMeta(families[family][0], _GUESSED_SCHEMA) for family in sorted(families)
    }
    stores = {
        family: StoreMeta(tuple(sorted(files, key=lambda file: file.seq)))
        for family, files in families.values()
    }
    return TableMeta(number, name, metas, TableOptions(), (RegionMeta(b"", stores),))


def _owner(folder: Folder, name: str, size: int) -> tuple[str, str, int]:
    """A store file's table, family and sequence number. No table if its summary is gone."""
    family = ""
    for block in salvage(uncached(folder, name), size):
        if block.kind == "summary" and (summary := block.content):
            with suppress(ValueError):
                table = summary.table
                table = table if manifests.is_hidden(table) else table_name(table)
                return table, family_name(summary.family), summary.seq
        for _, versions in cells_of(block, 0):
            family = family or _family_of(() if isinstance(versions, Wide) else versions)
    return "", family or "unknown", 0


def _logged_families(folder: Folder, logs: tuple[int, ...]) -> dict[int, str]:
    families: dict[int, str] = {}
    for edit in _logged_edits(folder, logs):
        for number, shape, _ in edit.by_family():
            if in_range([number], 1) and not families.get(number):
                families[number] = _family_of(shape.columns)
    return {number: family or "unknown" for number, family in families.items()}


def _logged_edits(folder: Folder, logs: tuple[int, ...]) -> Iterator[Edit]:
    forgiving = ForgivingFolder(folder.fs, folder.path)
    for log in logs:
        with suppress(*UNREADABLE):
            for record in read_records(forgiving, log, folder.size(file_name(log, "log"))):
                yield from record.edits


def _family_of(columns: Iterable[bytes]) -> str:
    for column in columns:
        with suppress(ValueError):  # a family marker has no name
            return family_name(column.partition(b":")[0])
    return ""
