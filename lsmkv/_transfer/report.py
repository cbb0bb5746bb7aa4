"""What an import or export did, and what it left out."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field


def quoted(name: bytes | str) -> str:
    """A name for a message: cut if it is long, with nothing in it that a terminal would obey."""
    text = name if isinstance(name, str) else name.decode(errors="surrogateescape")
    return repr(text[:200]) + "..." * (len(text) > 200)


def reason(error: Exception) -> str:
    """An error's cause without its path, which the report gives."""
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


@dataclass
class Report:
    """`say` receives each message as it arises, and `advance` the rows done since its last call."""

    say: Callable[[str], None] = lambda message: None
    advance: Callable[[int], None] = lambda rows: None
    rows: int = 0
    lines: int = 0  # lines of data that were read
    merged: int = 0  # lines that went into the row of an earlier line
    size: int = 0
    skipped: int = 0
    failed: int = 0
    _counts: Counter[str] = field(default_factory=Counter)
    _first: dict[str, str] = field(default_factory=dict)

    def done(self, rows: int, size: int = 0) -> None:
        self.rows += rows
        self.size += size
        self.advance(rows)

    def skip(self, name: bytes, reason: str) -> None:
        """Report something that was left out because it holds no data to move."""
        self.skipped += 1
        self.say(f"skipped {quoted(name)}: {reason}")

    def fail(self, name: bytes, reason: str) -> None:
        """Report data that did not arrive."""
        self.failed += 1
        self.say(f"failed {quoted(name)}: {reason}")

    def tally(self, what: str, where: str, number: int = 1) -> None:
        """Count something that may happen in every row, so that it is reported only once."""
        self._counts[what] += number
        self._first.setdefault(what, where)

    def has_tallied(self, what: str) -> bool:
        return what in self._counts

    def tallies(self) -> Iterator[str]:
        for what, number in self._counts.items():
            yield f"{what}: {number:,}, first at {self._first[what]}"
