"""The inside of one file. It is looked up in the manifest, so a name never becomes a path."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from operator import add
from typing import Final

from msgspec.structs import replace

from lsmkv._engine.internals import (
    FOOTER_SIZE,
    HEADER_SIZE,
    TYPE_OF,
    Counters,
    FileDump,
    HFile,
    TableView,
    history_of,
)
from lsmkv._inspector.picture import Json
from lsmkv._model import LATEST

_MAX_LISTED: Final = 200


def store_file(view: TableView, name: str, row: bytes, position: tuple[int, int] | None) -> Json:
    """Its index, and the cells of one block: that at `position`, or else where `row` would be."""
    claim = next((f for s in view.stores() for f in s.files if f.meta.name == name), None)
    if claim is None:
        raise _gone(name)
    summary, meta = claim.summary(), claim.meta
    # All of it, whatever part a region claims; and looking neither counts nor fills the cache.
    whole = replace(meta, low=b"", high=summary.last_rows[-1] + b"\0")
    file = HFile(claim.stored, whole, Counters())

    part_at = position[0] if position else _seek(summary.last_rows, row)
    part = file.part(_within(part_at, summary.last_rows, "index part"), fill=False)
    block_at = position[1] if position else _seek(part.last_rows, row)
    rows = file.block(part, _within(block_at, part.last_rows, "block"), fill=False).rows
    cells = list(islice(_cells(file, rows[0], rows[-1] + b"\0"), _MAX_LISTED + 1))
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
        "cells": cells[:_MAX_LISTED],
        "more": len(cells) > _MAX_LISTED,
    }


def _seek(last_rows: tuple[bytes, ...], row: bytes) -> int:
    return min(bisect_left(last_rows, row), len(last_rows) - 1)


def _within(at: int, last_rows: tuple[bytes, ...], what: str) -> int:
    if not 0 <= at < len(last_rows):
        raise ValueError(f"there is no {what} {at}; the last is {len(last_rows) - 1}")
    return at


def _cells(file: HFile, low: bytes, high: bytes) -> Iterator[Json]:
    for rows, fragments in file.fragments(low, high):
        for row, fragment in zip(rows, fragments):
            for column, versions in history_of([fragment], None, LATEST).items():
                for timestamp, code, _, _, _, value in versions:
                    # As text, since JavaScript rounds numbers over 2**53.
                    cell = {"row": row, "column": column, "timestamp": str(timestamp)}
                    if isinstance(value, bytes):
                        yield cell | {"type": TYPE_OF[code], "value": value}
                    else:
                        place = dict(zip(("number", "offset", "size"), value))
                        yield cell | {"type": TYPE_OF[code], "mob": place}


def mob_file(view: TableView, name: str) -> Json:
    """Its first intact values, live or dead."""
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
    return about | {"size": dump.size, "values": values[:_MAX_LISTED], "more": more}


def _gone(name: str) -> ValueError:
    return ValueError(f"the table has no file {name}; a compaction may have replaced it")
