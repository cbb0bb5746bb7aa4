"""`python -m tests.damage.fuzz TARGET SECONDS`: runs one of `fuzzing.TARGETS` under atheris.

An exception, an input that takes ten seconds, or a large allocation stops it, and the input is
saved in .tools/fuzz. Give that file in place of SECONDS to run it again.
"""

import resource
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["lsmkv"]):
    from tests.damage.fuzzing import TARGETS


def main(name, seconds):
    target, seeds = TARGETS[name]
    corpus = Path(".tools/fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))  # so it is a MemoryError
    work = [str(corpus), f"-max_total_time={seconds}"] if seconds.isdigit() else [seconds]
    options = ["-timeout=10", f"-artifact_prefix={corpus}-", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *options, *work], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
