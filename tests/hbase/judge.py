"""Sends the same random histories to lsmkv and HBase, and compares every answer.

    python -m tests.hbase.judge [--operations 100000] [--seed 0]

A disagreement is cut down to a short script, in the format of tests/conformance/scripts/.
"""

import argparse
import sys
from collections import Counter
from itertools import count

from tests.conformance.cases import side_by_side, with_answer
from tests.conformance.script import ERROR, run_on_lsmkv
from tests.hbase import driver
from tests.hbase.histories import history
from tests.hbase.shrinking import shrink

_READS = ("get", "cells", "scan", "count", "exists")


class Judge:
    def __init__(self, hbase):
        self.hbase = hbase
        self.compared = Counter()  # by call
        self.excluded = Counter()  # by rule
        self.with_cells = 0

    def disagreement(self, seed):
        """A short script on which the two differ, or None."""
        steps, excluded = history(seed)
        self.excluded += excluded
        for at, (theirs, ours) in enumerate(self._answers(steps)):
            if theirs != ours:
                return self._shrunk(steps, at, theirs == [ERROR])
            name = steps[at].partition("(")[0]
            if name not in ("create", "clock"):
                self.compared[name] += 1
                self.with_cells += " = " in "".join(theirs)
        return None

    def _answers(self, steps):
        """HBase's and lsmkv's, step by step. The two work at the same time."""
        receive = self.hbase.send(steps)
        try:
            ours = run_on_lsmkv(steps)
        finally:
            theirs = receive()
        return list(zip(theirs, ours))

    def _shrunk(self, steps, at, hbase_fails):
        def differs(candidate):
            if candidate[0] != steps[0] and run_on_lsmkv(candidate[:1]) == [[ERROR]]:
                return False  # what is left of the family's options does not fit together
            theirs, ours = self._answers(candidate)[-1]
            return theirs != ours and (theirs == [ERROR]) == hbase_fails

        writes = [*(step for step in steps[:at] if not step.startswith(_READS)), steps[at]]
        steps = shrink(writes if differs(writes) else steps[: at + 1], differs)
        answers = [side_by_side(*pair) for pair in self._answers(steps)]
        return "\n".join([*map(with_answer, steps, answers), *self.hbase.errors])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--operations", type=int, default=100_000, help="how many, at least")
    parser.add_argument("--seed", type=int, default=0, help="of the first history")
    options = parser.parse_args()
    with driver.started() as hbase:
        judge = Judge(hbase)
        for seed in count(options.seed):
            if script := judge.disagreement(seed):
                sys.exit(f"== seed-{seed}\n{script}")
            if judge.compared.total() >= options.operations:
                break
    for title, counts in ("Compared", judge.compared), ("Left out", judge.excluded):
        print(f"{title}: {counts.total():,}")
        for name, times in counts.most_common():
            print(f"{times:10,}  {name}")
    print(f"Seeds {options.seed} to {seed} agree. {judge.with_cells:,} answers held cells.")


if __name__ == "__main__":
    main()
