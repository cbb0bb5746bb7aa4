"""Figures, the goals that they are held to, and the JSON that holds both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Literal, TypeAlias

from msgspec import Struct

Unit: TypeAlias = Literal["seconds", "bytes", "ratio", "per second"]
Kind: TypeAlias = Literal["floor", "target"]

OURS = "lsmkv"
CAP = 3  # No speed counts for more in a mean, so that one large win cannot hide many losses.


class Figure(Struct):
    """One thing measured of one peer, with a sample from each round."""

    workload: str
    name: str
    peer: str
    unit: Unit
    samples: list[float]

    @property
    def value(self) -> float:
        return median(self.samples)


class Verdict(Struct):
    kind: Kind
    workload: str
    what: str
    value: float
    sense: Literal["at least", "at most"]
    bound: float
    met: bool


class Result(Struct):
    """One run of one suite."""

    suite: str
    started: str
    seconds: float
    size: float
    rounds: int
    machine: dict[str, str]
    versions: dict[str, str]
    figures: list[Figure]
    verdicts: list[Verdict]


@dataclass(frozen=True)
class Goal:
    """A bound on one of lsmkv's figures. A missed floor fails the run; a missed target does not.

    With `against`, the bound is on speed: the best of those peers' figures divided by lsmkv's.
    With `over`, it is on lsmkv's figure divided by that other figure of lsmkv's.
    """

    kind: Kind
    workload: str
    name: str
    sense: Literal["at least", "at most"]
    bound: float
    against: tuple[str, ...] = ()
    over: str | None = None

    def judge(self, figures: Iterable[Figure]) -> Verdict | None:
        """None if the run left out a figure that the goal needs."""
        values = {(f.name, f.peer): f.value for f in figures if f.workload == self.workload}
        try:
            what, value = self.name, values[self.name, OURS]
            if self.against:
                what += f", against {'the best of ' * (len(self.against) > 1)}"
                what += ", ".join(self.against)
                value = min(values[self.name, peer] for peer in self.against) / value
            elif self.over:
                what += f", over {self.over}"
                value /= values[self.over, OURS]
        except KeyError:
            return None
        met = value >= self.bound if self.sense == "at least" else value <= self.bound
        return Verdict(self.kind, self.workload, what, value, self.sense, self.bound, met)


def speed(kind: Kind, workload: str, name: str, bound: float, *against: str) -> Goal:
    return Goal(kind, workload, name, "at least", bound, against)


def capped_mean(speeds: Iterable[float]) -> float:
    return geometric_mean([min(value, CAP) for value in speeds])


@dataclass(frozen=True)
class Grid:
    """Operations by table shapes. A cell is lsmkv's speed against the fastest of some peers."""

    name: str
    shapes: Sequence[str]  # workloads
    operations: Sequence[str]
    against: tuple[str, ...]

    def speeds(self, figures: Sequence[Figure]) -> dict[tuple[str, str], float]:
        """The cells that were measured, by shape and operation."""
        return {
            (shape, name): verdict.value
            for shape in self.shapes
            for name in self.operations
            if (verdict := speed("floor", shape, name, 0, *self.against).judge(figures))
        }


@dataclass(frozen=True)
class GridGoal:
    """A floor under every cell of a grid, or under their mean."""

    grid: Grid
    of: Literal["every cell", "geometric mean"]
    bound: float

    def judge(self, figures: Sequence[Figure]) -> Verdict | None:
        """None if the run left out a cell."""
        grid, speeds = self.grid, self.grid.speeds(figures)
        if len(speeds) < len(grid.shapes) * len(grid.operations):
            return None
        value = min(speeds.values()) if self.of == "every cell" else capped_mean(speeds.values())
        what = f"{self.of}, against the best of {', '.join(grid.against)}"
        return Verdict("floor", grid.name, what, value, "at least", self.bound, value >= self.bound)
