"""The inside of one file. It is looked up in the manifest, so a name never becomes a path."""

from bisect import bisect_left
from itertools import chain, islice
from operator import add
from typing import Final

from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.hfile.layout import FOOTER_SIZE
from lsmkv._engine.system.folder import HEADER_SIZE
from lsmkv._engine.tools.dump import FileDump
from lsmkv._engine.tools.observe.contents import (
    Json,
    Reference,
    StoredCell,
    in_file,
    in_memstore,
    unclaimed,
)

_MAX_LISTED: Final = 200
_MAX_SEARCHED: Final = 100_000  # cells, for those that refer to one MOB file


def store_file(view: TableView, name: str, row: bytes, position: tuple[int, int] | None) -> Json:
    """A store file's index, and the cells of the block at `position`, or else of `row`'s block."""
    claim = next((f for s in view.stores() for f in s.files if f.meta.name == name), None)
    if claim is None:
        raise _gone(name)
    summary, meta, file = claim.summary(), claim.meta, unclaimed(claim)

    part_at = position[0] if position else _seek(summary.last_rows, row)
    part = file.part(_within(part_at, summary.last_rows, "index part"), fill=False)
    block_at = position[1] if position else _seek(part.last_rows, row)
    rows = file.block(part, _within(block_at, part.last_rows, "block"), fill=False).rows
    cells = list(islice(in_file(file, rows[0], rows[-1] + b"\0"), _MAX_LISTED + 1))
    summary_at = summary.offsets[-1] + summary.sizes[-1]
    # What lies between one block and the next is the segments of the later one's wide rows.
    start = summary.offsets[part_at - 1] + summary.sizes[part_at - 1] if part_at else HEADER_SIZE
    ends = [start, *map(add, part.offsets, part.sizes)]
    return {
        "name": name,
        "family": summary.family,
        "size": meta.size,
        "rawSize": meta.raw_size,
        "rows": meta.rows,
        "markers": meta.markers,
        "headerSize": HEADER_SIZE,
        "summarySize": meta.size - FOOTER_SIZE - summary_at,
        "footerSize": FOOTER_SIZE,
        "parts": len(summary.offsets),
        "part": part_at,
        "partSize": summary.sizes[part_at],
        "bloomBits": 64 * len(part.bloom),
        "blocks": [
            {"last": last, "offset": offset, "size": size, "cached": offset in file.cached}
            | {"segmentsSize": offset - end}
            for last, offset, size, end in zip(part.last_rows, part.offsets, part.sizes, ends)
        ],
        "block": block_at,
        "cells": list(map(_cell, cells[:_MAX_LISTED])),
        "more": len(cells) > _MAX_LISTED,
    }


def _seek(last_rows: tuple[bytes, ...], row: bytes) -> int:
    return min(bisect_left(last_rows, row), len(last_rows) - 1)


def _within(at: int, last_rows: tuple[bytes, ...], what: str) -> int:
    if not 0 <= at < len(last_rows):
        raise ValueError(f"there is no {what} {at}; the last is {len(last_rows) - 1}")
    return at


def _cell(cell: StoredCell) -> Json:
    described = cell._asdict()
    if isinstance(cell.value, Reference):
        described["mob"] = described.pop("value")._asdict()
    return described


def mob_file(view: TableView, name: str) -> Json:
    """A MOB file's first intact values, each with the cell that refers to it, if one is found."""
    meta = next((meta for meta in view.meta.mobs.values() if meta.name == name), None)
    if meta is None:
        raise _gone(name)
    about = {"name": name, "family": meta.family, "size": meta.size, "cold": meta.cold}
    if meta.cold:  # looking inside would download it
        return about | {"values": []}
    folder = view.mobs[meta.number].folder
    dump = FileDump(folder.path_of(name), folder.fs)
    pieces = list(islice(dump.pieces(), _MAX_LISTED + 2))
    about["problem"] = next((piece["problem"] for piece in pieces if piece["problem"]), "")
    values = [
        piece["records"][0] | {"size": piece["facts"]["length_of_value"]}
        for piece in pieces
        if "records" in piece
    ]
    more = len(values) > _MAX_LISTED
    owners, about["searched"] = _owners(view, meta.number)
    for value in values:
        value["cell"] = owners.get(value["offset"])
    return about | {"size": dump.size, "values": values[:_MAX_LISTED], "more": more}


def _owners(view: TableView, number: int) -> tuple[dict[int, Json], bool]:
    """The cell that refers to each offset of a MOB file, and whether those are all there are."""
    stores = list(view.stores())
    cells = chain(
        *(in_memstore(m) for store in stores for m in store.memstores if number in m.mob_ends),
        *(in_file(f) for store in stores for f in store.files if number in f.meta.mob_bytes),
    )
    owners = {
        cell.value.offset: _cell(cell)
        for cell in islice(cells, _MAX_SEARCHED)
        if isinstance(cell.value, Reference) and cell.value.number == number
    }
    return owners, next(cells, None) is None


def _gone(name: str) -> ValueError:
    return ValueError(f"the table has no file {name}; a compaction may have replaced it")
