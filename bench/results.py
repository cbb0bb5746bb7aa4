"""Figures, the goals that they are held to, and the JSON that holds both."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Literal, TypeAlias

from msgspec import Struct

Unit: TypeAlias = Literal["seconds", "bytes", "ratio", "per second"]
Kind: TypeAlias = Literal["floor", "target"]

OURS = "lsmkv"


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
