"""Sends the same random histories to lsmkv and HBase, and compares every answer.

    python -m tests.hbase.judge [--operations 100000] [--seed 0]

A disagreement is cut down to a short script, in the format of tests/conformance/scripts/. It is
put down to a known difference only if that short script still meets the difference's rule.
"""

import argparse
import sys
from collections import Counter
from itertools import count

from tests.conformance.cases import side_by_side, with_answer
from tests.conformance.script import ERROR, run_on_lsmkv
from tests.hbase import driver
from tests.hbase.exclusions import READS, explanation
from tests.hbase.histories import history
from tests.hbase.shrinking import drop_steps, shrink
from tests.model.everyday import Everyday


class Judge:
    """Cutting a script down takes about a second. A `hasty` judge does so once for each rule."""

    def __init__(self, hbase, hasty=False):
        self.hbase, self.hasty = hbase, hasty
        self.compared = Counter()  # by call
        self.withheld = Counter()  # by rule
        self.explained = Counter()  # by rule
        self.with_cells = 0

    def disagreement(self, seed):
        """A short script on which the two differ for no known reason, or None."""
        steps, withheld = history(seed)
        self.withheld += withheld
        texts = list(map(repr, steps))
        for at, hbase_fails in self._differences(texts):
            script = [*(step for step in steps[:at] if step.name not in READS), steps[at]]
            name = steps[at].name in READS and explanation(script)
            if not name:
                return self._shrunk(texts[: at + 1], hbase_fails)
            if self.hasty and self.explained[name]:
                self.explained[name] += 1
                continue
            # A rule must still match when only the steps that cause the difference are left.
            differs = self._differs(texts[0], hbase_fails)
            script = drop_steps(script, lambda steps, test=differs: test(list(map(repr, steps))))
            if not (name := explanation(script)):
                return self._shrunk(list(map(repr, script)), hbase_fails)
            self.explained[name] += 1
        return None

    def everyday_disagreement(self, seed):
        """The same for a history of `Everyday`, in which nothing is withheld or explained."""
        steps = Everyday(seed, portable=True).steps(600)
        background = seed % 8 >= 4  # Shapes go by the seed in fours, so each runs both ways.
        for at, hbase_fails in self._differences(steps, background):
            return self._shrunk(steps[: at + 1], hbase_fails, background)
        return None

    def _differences(self, steps, background=False):
        """The number of each step whose answers differ, and whether HBase's is an error."""
        for at, (theirs, ours) in enumerate(self._answers(steps, background)):
            name = steps[at].partition("(")[0]
            if theirs != ours:
                yield at, theirs == [ERROR]
            elif name not in ("create", "clock"):
                self.compared[name] += 1
                self.with_cells += " = " in "".join(theirs)

    def _answers(self, steps, background):
        """HBase's and lsmkv's, step by step. The two work at the same time."""
        receive = self.hbase.send(steps)
        try:
            ours = run_on_lsmkv(steps, background)
        finally:
            theirs = receive()
        return list(zip(theirs, ours))

    def _differs(self, create, hbase_fails, background=False):
        def differs(candidate):
            if candidate[0] != create and run_on_lsmkv(candidate[:1]) == [[ERROR]]:
                return False  # what is left of the family's options does not fit together
            theirs, ours = self._answers(candidate, background)[-1]
            return theirs != ours and (theirs == [ERROR]) == hbase_fails

        return differs

    def _shrunk(self, steps, hbase_fails, background=False):
        differs = self._differs(steps[0], hbase_fails, background)
        writes = [*(step for step in steps[:-1] if not step.startswith(READS)), steps[-1]]
        steps = shrink(writes if differs(writes) else steps, differs)
        answers = [side_by_side(*pair) for pair in self._answers(steps, background)]
        return "\n".join([*map(with_answer, steps, answers), *self.hbase.errors])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--operations", type=int, default=100_000, help="how many, at least")
    parser.add_argument("--seed", type=int, default=0, help="of the first history")
    options = parser.parse_args()
    with driver.started() as hbase:
        judge = Judge(hbase)
        for seed in count(options.seed):
            if script := judge.disagreement(seed) or judge.everyday_disagreement(seed):
                sys.exit(f"== seed-{seed}\n{script}")
            if judge.compared.total() >= options.operations:
                break
    totals = {"Agreed": judge.compared, "Differed": judge.explained, "Withheld": judge.withheld}
    for title, counts in totals.items():
        print(f"{title}: {counts.total():,}")
        for name, times in counts.most_common():
            print(f"{times:10,}  {name}")
    print(f"Seeds {options.seed} to {seed} agree. {judge.with_cells:,} answers held cells.")


if __name__ == "__main__":
    main()
