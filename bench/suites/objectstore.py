"""The objects and faces workloads against an object store, alone and beside a SQL table.

It starts the SeaweedFS of `make seaweedfs` on loopback, so no request crosses a network.
`lsmkv` is a plain folder; `lsmkv-cold` has every value in that same store, and no cache.
"""

from collections.abc import Callable
from functools import partial

from bench.harness import Run, Suite
from bench.peers import objectstore
from bench.workloads import faces, objects


def with_server(measure: Callable[[Run], None], run: Run) -> None:
    with objectstore.server(run.folder / "seaweedfs"):
        measure(run)


SUITE = Suite(
    workloads={
        "objects": partial(with_server, objects.measure),
        "faces": partial(with_server, partial(faces.measure, default_groups=30)),
    },
    peers=("lsmkv", "lsmkv-cold", "s3", "sqlite-s3"),
    rounds=3,
)
