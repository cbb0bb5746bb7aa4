"""Awkward values of each type, and what DuckDB calls the type."""

from datetime import date, datetime, time
from decimal import Decimal

import numpy as np

NAN, INFINITY = float("nan"), float("inf")
LONG = "l" * 300  # an index cuts values shorter than this


def _integers(bits, signed=True):
    top = 2 ** (bits - 1)
    return [0, 1, 2, 3, 100, top - 1, top - 2] + [-1, -2, -top, 1 - top] * signed


def _decimals(*texts):
    return [Decimal(text) for text in texts]


DOUBLES = [0.0, -0.0, 1.0, 1.5, 0.1, 2.0, 1e300, 5e-324, 2.0**53, INFINITY, NAN]
FLOATS = [float(np.float32(v)) for v in (0.0, -0.0, 1, 1.5, 0.1, 3e38, 1e-45, 2**24, INFINITY, NAN)]
DATES = [date(1970, 1, 1), date(2024, 2, 29), date(2024, 3, 1), date(9999, 12, 31)]
TIMES = [time(0), time(0, 0, 0, 1000), time(12, 30), time(23, 59, 59, 999_000)]
MOMENTS = [
    *(datetime(1970, 1, 1), datetime(2024, 2, 29), datetime(2024, 2, 29, 0, 0, 0, 1)),
    *(datetime(2024, 2, 29, 12, 30, 0, 999_999), datetime.max),
]
TEXTS = ["", "a", "a\0", "a\x01", "ab", "a%", "a\\", "A", "b", "it's", "é", "\uffff", "😀", "1"]

TYPES = {
    "VARCHAR": ("VARCHAR", [*TEXTS, LONG, LONG + "a", LONG + "b"]),
    "CHAR(3)": ("VARCHAR", ["a", "a b", "a!", "ab", "abc", "~~~"]),
    "VARBINARY": ("BLOB", [b"", b"\0", b"\0\0", b"a", b"a\0", b"a\xff", b"\xff", b"\xff\xff"]),
    "BINARY(2)": ("BLOB", [b"\0\0", b"\0\1", b"a\0", b"ab", b"\xff\xff"]),
    "BOOLEAN": ("BOOLEAN", [False, True]),
    "TINYINT": ("TINYINT", _integers(8)),
    "SMALLINT": ("SMALLINT", _integers(16)),
    "INTEGER": ("INTEGER", [*_integers(32), 2**24 + 1]),
    "BIGINT": ("BIGINT", [*_integers(64), 2**53, 2**53 + 1]),
    "UNSIGNED_TINYINT": ("TINYINT", _integers(8, signed=False)),
    "UNSIGNED_SMALLINT": ("SMALLINT", _integers(16, signed=False)),
    "UNSIGNED_INT": ("INTEGER", _integers(32, signed=False)),
    "UNSIGNED_LONG": ("BIGINT", _integers(64, signed=False)),
    "FLOAT": ("FLOAT", [*FLOATS, -1.5, -INFINITY]),
    "DOUBLE": ("DOUBLE", [*DOUBLES, -1.5, -5e-324, -1e300, -INFINITY]),
    "UNSIGNED_FLOAT": ("FLOAT", FLOATS),
    "UNSIGNED_DOUBLE": ("DOUBLE", DOUBLES),
    "DECIMAL(9,3)": (
        "DECIMAL(9,3)",
        _decimals("0", "1", "-1", "-1.01", "1.5", "0.001", "-0.1", "100", "-100", "999999.999"),
    ),
    "DECIMAL": (
        "DECIMAL(38,9)",
        _decimals("0", "2", "1E-9", "-1.5", "1E+28", *(s + "9" * 29 + "." + "9" * 9 for s in "+-")),
    ),
    "DATE": ("DATE", [*DATES, date(1969, 12, 31), date(1, 1, 1)]),
    "TIME": ("TIME", TIMES),
    "TIMESTAMP": (
        "TIMESTAMP",
        [*MOMENTS, datetime(1969, 12, 31, 23, 59, 59, 999_999), datetime.min],
    ),
    "UNSIGNED_DATE": ("DATE", DATES),
    "UNSIGNED_TIME": ("TIME", TIMES),
    "UNSIGNED_TIMESTAMP": ("TIMESTAMP", MOMENTS),
    "FLOAT ARRAY": ("FLOAT[]", [[], [1.5], [0.0, -2.0, INFINITY]]),
    "BIGINT ARRAY": ("BIGINT[]", [[], [0], [-(2**63), 7]]),
}


def in_keys(kind):
    """The values that a key may hold."""
    values = TYPES[kind][1]
    return [v for v in values if v not in ("", b"", []) and not (type(v) is str and "\0" in v)]


def comparable(value):
    """NaN equals itself here."""
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    return "NaN" if value != value else value
