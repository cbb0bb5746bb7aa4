"""Functions that turn records' values into the dicts that reads return.

Building those dicts is most of a scan's time, and a dict display takes half the time of
`dict(zip(...))`. So, as in `namedtuple`, the source of each function is generated. Nothing but
numbers goes into it: the column names are passed to it afterwards.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, Final

MAX_WIDTH: Final = 64  # columns; more than that are zipped

Decoder = Callable[..., dict[bytes, Any]]


def of_records(names: Sequence[Sequence[bytes]], decode: Callable[[bytes], Any]) -> Decoder:
    """A function that takes the encoded values of one record for each list of names."""
    columns = [*chain.from_iterable(names)]
    if len(columns) > MAX_WIDTH:
        return lambda *records: dict(zip(columns, chain.from_iterable(map(decode, records))))
    return _from_records(tuple(map(len, names)))(decode, *columns)


@lru_cache(256)
def of_values(columns: tuple[bytes, ...]) -> Decoder:
    """A function that takes one value for each column."""
    return _from_values(len(columns))(*columns)


@lru_cache(256)
def _from_records(widths: tuple[int, ...]) -> Callable[..., Decoder]:
    """For widths of 2 and 1:

    def bind(decode, k0, k1, k2):
        def make(r0, r1):
            [v0, v1] = decode(r0); [v2] = decode(r1)
            return {k0: v0, k1: v1, k2: v2}
    """
    steps, width = [], 0
    for number, own in enumerate(widths):
        steps.append(f"[{_listed('v', width, width + own)}] = decode(r{number})")
        width += own
    return _compile(f"decode, {_listed('k', 0, width)}", _listed("r", 0, len(widths)), steps, width)


@lru_cache(MAX_WIDTH)
def _from_values(width: int) -> Callable[..., Decoder]:
    return _compile(_listed("k", 0, width), _listed("v", 0, width), [], width)


def _compile(bound: str, taken: str, steps: list[str], width: int) -> Callable[..., Decoder]:
    pairs = ", ".join(f"k{n}: v{n}" for n in range(width))
    body = "; ".join([*steps, f"return {{{pairs}}}"])
    scope: dict[str, Any] = {}
    exec(f"def bind({bound}):\n def make({taken}): {body}\n return make", scope)
    bind: Callable[..., Decoder] = scope["bind"]
    return bind


def _listed(letter: str, start: int, stop: int) -> str:
    return ", ".join(f"{letter}{n}" for n in range(start, stop))
