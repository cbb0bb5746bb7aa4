"""Runs the conformance scripts on HBase and writes its answers into them.

    python -m tests.hbase.record

To add a case, write its steps, run this, and read the diff.
"""

from tests.conformance import cases
from tests.conformance.script import run_on_lsmkv
from tests.hbase import driver


def record(hbase, path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith(cases.INDENT)]
    steps = list(filter(cases.is_step, lines))
    answers = iter(hbase.run(steps))
    if path.stem in cases.KNOWN_DIFFERENCES:
        answers = map(cases.side_by_side, answers, run_on_lsmkv(steps))
    answered = [cases.with_answer(s, next(answers)) if cases.is_step(s) else s for s in lines]
    path.write_text("\n".join(answered) + "\n")


if __name__ == "__main__":
    with driver.started() as hbase:
        for path in cases.FILES:
            record(hbase, path)
