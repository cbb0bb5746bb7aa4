"""The files in scripts/: named cases whose steps are followed by the answers that HBase gave.

    == the-name-of-a-case
    # A comment.
    get("r")
        a:x = 1

Only in the files of KNOWN_DIFFERENCES may an answer have two sides, marked `hbase:` and `lsmkv:`.
`python -m tests.hbase.record` writes the answers.
"""

from pathlib import Path
from typing import NamedTuple

FILES = sorted(Path(__file__).parent.glob("scripts/*.txt"))
KNOWN_DIFFERENCES = ("differences", "hbase_bugs")
INDENT = "    "


class Case(NamedTuple):
    path: Path
    name: str
    steps: list[str]
    recorded: list[list[str]]

    def __str__(self):
        return f"{self.path.stem}/{self.name}"

    def answers(self, side):
        other = "hbase: " if side == "lsmkv" else "lsmkv: "
        return [
            [line.removeprefix(f"{side}: ") for line in lines if not line.startswith(other)]
            for lines in self.recorded
        ]

    def transcript(self, answers):
        """Text, so that a failing test shows a diff."""
        return "\n".join(map(with_answer, self.steps, answers))


def is_step(line):
    return line[:1].isalpha()


def with_answer(step, lines):
    return "\n".join([step, *(INDENT + line for line in lines)])


def side_by_side(hbase, lsmkv):
    if hbase == lsmkv:
        return hbase
    return [f"hbase: {line}" for line in hbase] + [f"lsmkv: {line}" for line in lsmkv]


def read(path):
    cases = []
    for line in path.read_text().splitlines():
        if line.startswith("== "):
            cases.append(Case(path, line[3:], [], []))
        elif is_step(line):
            cases[-1].steps.append(line)
            cases[-1].recorded.append([])
        elif line.startswith(INDENT):
            cases[-1].recorded[-1].append(line.strip())
    return cases


CASES = [case for path in FILES for case in read(path)]
