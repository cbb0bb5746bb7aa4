"""Parameters, and the expressions whose values are known before any row is read."""

import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from operator import itemgetter
from typing import Any, Final, TypeAlias

import numpy as np
import pyarrow as pa
from sqlglot import exp

from lsmkv._arguments import counted
from lsmkv._errors import SqlError
from lsmkv._sql import duck
from lsmkv._sql.types import SqlType
from lsmkv._sql.types.numbers import MAX_PRECISION, Floating

Parameters: TypeAlias = Sequence[Any]
Constant: TypeAlias = Callable[[Parameters], Any]

UNKNOWN: Final = object()  # a constant's value, when only DuckDB may compare a column with it

_PLAIN: Final = frozenset(
    [type(None), bool, int, float, str, bytes, Decimal, date, datetime, time, timedelta]
)
# What a constant expression may be made of. None of it depends on a row, or on chance.
_STEADY: Final = (
    *(exp.Literal, exp.Placeholder, exp.Null, exp.Boolean, exp.Paren, exp.Neg, exp.Var),
    *(exp.Cast, exp.DataType, exp.DataTypeParam, exp.Interval, exp.Lower, exp.Upper, exp.Unhex),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.DPipe, exp.CurrentDate, exp.CurrentTimestamp),
)


def checked(parameters: Any, wanted: int) -> Parameters:
    """The values as Python's own types, whether they came from NumPy, pandas or Arrow."""
    if type(parameters) not in (tuple, list):
        if isinstance(parameters, str | bytes | Mapping | set) or not hasattr(
            parameters, "__len__"
        ):
            kind = type(parameters).__name__
            raise SqlError(
                f"parameters must be a list or a tuple with a value for each ?, not {kind}"
            )
        parameters = list(parameters)
    if len(parameters) != wanted:
        raise SqlError(f"the statement takes {counted(wanted, 'parameter')}, not {len(parameters)}")
    if _PLAIN.issuperset(map(type, parameters)):
        return tuple(parameters)
    return [_plain(value, number) for number, value in enumerate(parameters, 1)]


def _plain(value: Any, number: int, depth: int = 0) -> Any:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64) and "ns" in value.dtype.name:
        value = pa.scalar(value)
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if type(value) in _PLAIN or isinstance(value, date | timedelta):
        return value
    if isinstance(value, list | tuple) and depth < 8:
        return [_plain(each, number, depth + 1) for each in value]
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    raise SqlError(f"parameter {number} is of type {type(value).__name__}, which no SQL type holds")


def number(text: str) -> int | float | Decimal:
    """A literal's value, of the type that DuckDB gives it."""
    if "e" in text.lower() or len(text.replace(".", "")) > MAX_PRECISION + ("." not in text):
        return float(text)
    return Decimal(text) if "." in text else int(text)


def literal(node: exp.Expr) -> Constant | None:
    """For a literal or a parameter."""
    value: Any
    if isinstance(node, exp.Placeholder) and node.name[1:].isdigit():
        return itemgetter(int(node.name[1:]))
    if isinstance(node, exp.Null | exp.Boolean):
        value = node.this if isinstance(node, exp.Boolean) else None
    elif isinstance(node, exp.Literal) and node.is_string:
        value = node.this
    else:
        digits = node.this if isinstance(node, exp.Neg) else node
        if not isinstance(digits, exp.Literal) or digits.is_string:
            return None
        try:
            value = number(digits.this)
        except (ValueError, ArithmeticError):
            return None
        if digits is not node:
            value = value.copy_negate() if isinstance(value, Decimal) and value else -value
    return lambda _: value


def constant(node: exp.Expr, compared: SqlType) -> Constant | None:
    """For an expression that has one value in all rows, such as `now() - INTERVAL 1 DAY`."""
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if (simple := literal(node)) is not None:
        return simple
    nodes = list(node.walk())
    clocks = [
        n for n in nodes if isinstance(n, exp.Anonymous) and n.name.lower() in ("now", "today")
    ]
    if len(nodes) > 100 or not all(isinstance(n, _STEADY) or n in clocks for n in nodes):
        return None
    text = f"SELECT {node.sql('duckdb')}"

    def compute(parameters: Parameters) -> Any:
        try:
            value, kind = duck.scalar(text, parameters)
        except SqlError:
            return UNKNOWN
        # These make DuckDB cast the column, where a literal would be cast to the column's type.
        if isinstance(value, str) and (kind != "VARCHAR" or compared.arrow != pa.string()):
            return UNKNOWN
        return UNKNOWN if kind == "FLOAT" and not isinstance(compared, Floating) else value

    if clocks or node.find(exp.Placeholder, exp.CurrentDate, exp.CurrentTimestamp):
        return compute
    value = compute(())
    return lambda _: value
