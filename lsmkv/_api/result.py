"""What a SQL statement returns. This module imports nothing of the `[sql]` extra until it must."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from operator import length_hint
from typing import TYPE_CHECKING, Any, Final, Protocol, Self, TypeAlias

from lsmkv._arguments import counted
from lsmkv._errors import ClosedError, Error

if TYPE_CHECKING:
    import pandas
    import pyarrow

Values: TypeAlias = tuple[Any, ...]

_SHOWN_ROWS: Final = 30
_SHOWN_CHARACTERS: Final = 60
_SHOWN_ALONE: Final = 10_000  # characters, of a value that is the only one in its row


class Layout(Protocol):
    """How a statement's *parts*, which are batches of rows in any form, become values."""

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def types(self) -> "Sequence[pyarrow.DataType]": ...

    def rows(self, part: Any) -> list[Values]: ...

    def batch(self, part: Any) -> "pyarrow.RecordBatch":
        """The part as Arrow, which is itself a part."""

    def stream(self, batches: "Iterator[pyarrow.RecordBatch]") -> "pyarrow.RecordBatchReader": ...

    def table(self, batches: "list[pyarrow.RecordBatch]") -> "pyarrow.Table": ...

    def frame(self, table: "pyarrow.Table") -> "pandas.DataFrame": ...


class Result:
    """The rows of a statement, from `Database.sql`. They are read as they are asked for, once.

    `rowcount` is the number of rows that the statement wrote, or -1 if it is not a write.
    """

    __slots__ = ("_ahead", "_failure", "_layout", "_part", "_parts", "_rows", "rowcount")

    def __init__(self, layout: Layout, parts: Iterator[Any], rowcount: int = -1) -> None:
        self.rowcount = rowcount
        self._layout = layout
        self._parts = parts
        self._ahead: deque[Any] = deque()  # parts that were read and not yet handed out
        self._part: Any = None  # the one that `_rows` is going through
        self._rows: Iterator[Values] = iter(())
        self._failure: Error | None = None

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return list(self._layout.names)

    def __iter__(self) -> Iterator[Values]:
        while True:
            rows = self._rows
            yield from rows
            if rows is self._rows and not self._advance():
                return

    def __next__(self) -> Values:
        while (row := next(self._rows, None)) is None:
            if not self._advance():
                raise StopIteration
        return row

    def to_arrow(self) -> "pyarrow.Table":
        """The rows that have not been iterated over. They can still be, afterwards."""
        batches = list(self._batches())
        self._ahead.extend(batches)
        return self._layout.table(batches)

    def to_pandas(self) -> "pandas.DataFrame":
        """As `to_arrow`. A column from `Database.load` has the dtype that it came with."""
        return self._layout.frame(self.to_arrow())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._reader().__arrow_c_stream__(requested_schema)

    def _reader(self) -> "pyarrow.RecordBatchReader":
        return self._layout.stream(self._batches())

    def close(self) -> None:
        """Give up the remaining rows, and the snapshot that they come from."""
        self._parts, self._part, self._rows = iter(()), None, iter(())
        self._ahead.clear()
        self._failure = ClosedError("the result is closed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self, convert: Callable[[Any], Any]) -> Any:
        """Return the next part and `convert(part)`, or None at the end.

        A failure closes the result, so that no later row can hide the gap.
        """
        if self._failure is not None:
            raise self._failure
        try:
            part = self._ahead.popleft() if self._ahead else next(self._parts, None)
            return None if part is None else (part, convert(part))
        except BaseException as error:
            self.close()
            self._failure = ClosedError(f"the result was ended by {error!r}")
            raise

    def _advance(self) -> bool:
        self._part, rows = self._take(self._layout.rows) or (None, ())
        self._rows = iter(rows)
        return self._part is not None

    def _put_back(self) -> None:
        """Return to the queue the rows that iteration has converted but not yet yielded."""
        if left := length_hint(self._rows):
            batch = self._layout.batch(self._part)
            self._ahead.appendleft(batch.slice(len(batch) - left))
            deque(self._rows, maxlen=0)

    def _batches(self) -> "Iterator[pyarrow.RecordBatch]":
        self._put_back()
        while taken := self._take(self._layout.batch):
            yield taken[1]

    def _preview(self) -> tuple[list[list[str]], str]:
        """The first rows as text, without using them up, and a line about their number."""
        seen, rows = [], list[Values]()
        for batch in self._batches():
            seen.append(batch)
            rows += self._layout.rows(batch.slice(0, _SHOWN_ROWS + 1))
            if len(rows) > _SHOWN_ROWS:
                break
        self._ahead.extendleft(reversed(seen))
        count = counted(len(rows), "row")
        footer = f"the first {_SHOWN_ROWS} rows" if len(rows) > _SHOWN_ROWS else count
        return cells(rows[:_SHOWN_ROWS], _SHOWN_CHARACTERS), footer

    def __repr__(self) -> str:
        if self._failure is not None:
            return f"<lsmkv.Result: {self._failure}>"
        if not self._layout.names:
            return f"<lsmkv.Result rowcount={self.rowcount}>"
        rows, footer = self._preview()
        return "\n".join([*grid(self.columns, rows), f"({footer})"])

    def _repr_html_(self) -> str | None:
        from html import escape

        if self._failure is not None or not self._layout.names:
            return None
        rows, footer = self._preview()
        head = "".join(f"<th>{escape(name)}</th>" for name in self.columns)
        body = "".join(f"<tr>{''.join(f'<td>{escape(v)}</td>' for v in row)}</tr>" for row in rows)
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><p>{footer}</p>"


def cells(rows: Sequence[Values], most: int | None) -> list[list[str]]:
    """Text for `grid`. A lone column, such as a plan or a statement, keeps its lines whole."""
    if rows and len(rows[0]) == 1:
        most = most and _SHOWN_ALONE
        values = (v[:most].split("\n") if isinstance(v, str) else [v] for (v,) in rows)
        return [[shown(line, most and most - 1)] for lines in values for line in lines]
    return [[shown(value, most) for value in row] for row in rows]


def shown(value: object, most: int | None = _SHOWN_CHARACTERS) -> str:
    """A value for a table's cell: on one line, and with nothing that a terminal would obey."""
    if isinstance(value, bytes) and len(value) > 16:
        return f"<{len(value):,} bytes>"
    # Written with "f", a Decimal zero does not come out as 0E-9.
    plain = format(value, "f") if isinstance(value, Decimal) else value
    text = "NULL" if value is None else str(plain)
    if most is not None and len(text) > most:
        text = text[: most - 1] + "…"
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def grid(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of text, with the names above a rule and the rows below it."""
    from rich.cells import cell_len

    head = [shown(name, None) for name in names]
    widths = [max(map(cell_len, column)) for column in zip(head, *rows)]

    def padded(text: str, width: int) -> str:
        return text + " " * (width - cell_len(text))

    lines = [head, ["-" * min(width, 100) for width in widths], *rows]
    return ["  ".join(map(padded, line, widths)).rstrip() for line in lines]
