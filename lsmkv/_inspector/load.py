"""Where a table's load has been lately.

A region's own counters start when it is made. A hot region keeps splitting, so by its counters it
would look idle beside its older neighbours. Load is therefore remembered here by key range, and
outlives the regions.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Sequence
from typing import Final, NamedTuple

from lsmkv._inspector.text import Json
from lsmkv._model import RegionInfo

_HOT_SHARE: Final = 0.8
_ENOUGH: Final = 20  # reads and writes, to tell a hot spot from chance


class Sample(NamedTuple):
    start: bytes
    stop: bytes  # b"" is open
    amount: int
    time: float = 0.0


class RecentLoad:
    def __init__(self, most_samples: int | None = None) -> None:
        self._samples: deque[Sample] = deque(maxlen=most_samples)
        self._totals: dict[tuple[bytes, bytes], int] | None = None

    def note_row(self, row: bytes) -> None:
        self._samples.append(Sample(row, row + b"\0", 1))

    def note_counters(self, regions: Sequence[RegionInfo], now: float) -> None:
        """Record what the regions' counters have gained since the last call.

        The first call only learns where they stand.
        """
        totals = {(region.start, region.stop): region.reads + region.writes for region in regions}
        for (start, stop), total in totals.items() if self._totals is not None else ():
            if (gain := total - (self._totals or {}).get((start, stop), 0)) > 0:
                self._samples.append(Sample(start, stop, gain, now))
        self._totals = totals

    def forget(self, before: float) -> bool:
        """Drop the samples from before that time, and return whether there were any."""
        count = len(self._samples)
        while self._samples and self._samples[0].time < before:
            self._samples.popleft()
        return len(self._samples) < count

    def mark(self, regions: list[Json]) -> None:
        """Give each region of a picture its share of the load, and say whether it is hot."""
        starts, loads = [region["start"] for region in regions], [0.0] * len(regions)
        for start, stop, count, _ in self._samples:
            end = bisect_left(starts, stop) if stop else len(starts)
            heirs = range(bisect_right(starts, start) - 1, end)
            # A region's past goes to its daughters by how busy each has been since the split.
            weights = [regions[at]["reads"] + regions[at]["writes"] + 0.1 for at in heirs]
            for at, weight in zip(heirs, weights):
                loads[at] += count * weight / sum(weights)
        total = sum(sample.amount for sample in self._samples)
        for region, load in zip(regions, loads):
            region["recent"] = load / total if total else None
            region["hot"] = len(regions) > 1 and total >= _ENOUGH and load >= _HOT_SHARE * total
