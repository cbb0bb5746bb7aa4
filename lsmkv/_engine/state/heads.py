"""Where scans found their first row, so that the next need not step over the same rows again.

A queue is read from its front, and that is where its finished jobs pile up until a compaction. A
*head* records that a scan met nothing before a certain key. That stays true for every row that has
not been written since, so a table also lists the rows that it writes.
"""

from collections.abc import Hashable

from msgspec import Struct


class Head(Struct, frozen=True, gc=False):
    edge: bytes | None  # where the scan can begin; None if its whole range held nothing
    doubtful: list[bytes]  # rows before the edge that it must still look at, in its order
    point: int  # the read point and the time of the scan that noted it
    now: int
    written: int  # how many of `Heads.written` it has taken into account
    unplanned: int  # how many more scans may go by key without asking whether an index is cheaper


class Heads(Struct, gc=False):
    """For one table, until its next flush or compaction. Threads may lose a head to each other."""

    known: dict[Hashable, Head] = {}
    written: list[bytes] = []
    seq: int = 0  # of the latest write, which sets it before adding its rows
