"""Raw reads, which show the cells and markers as they are stored."""

from collections.abc import Iterator
from itertools import chain, islice

from lsmkv._engine.mvcc.cells import PUT, Cells, History, Version, merged
from lsmkv._engine.mvcc.visibility import Window, is_alive


def raw(
    history: History, family_column: bytes, window: Window, versions: int, count_markers: bool
) -> Iterator[tuple[bytes, list[Version]]]:
    """What a raw read returns: everything in the time range, up to the versions asked for.

    It ignores the family's TTL, but not a cell's own.
    """
    for column, cells in _as_hbase_sorts(history, family_column):
        kept: list[Version] = []
        count = 0
        for version in cells:
            timestamp, kind = version.timestamp, version.kind
            if not (window.low <= timestamp < window.high and is_alive(version, window.now)):
                continue
            if kept and (kept[-1].timestamp, kept[-1].kind) == (timestamp, kind):
                continue
            count += kind == PUT or count_markers
            if count > versions:
                break
            kept.append(version)
        if kept:
            yield column, kept


def _as_hbase_sorts(history: History, family_column: bytes) -> Cells:
    """In HBase, family markers are cells of the column with the empty qualifier."""
    columns = iter(history.columns)
    first = list(islice(columns, 1))
    own = first.pop()[1] if first and first[0][0] == family_column else []
    return chain([(family_column, merged(history.markers, own))], first, columns)
