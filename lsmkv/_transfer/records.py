"""What the readers of CSV, TSV and JSON Lines have in common."""

import codecs
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple, TypeAlias

from msgspec import Struct

from lsmkv._arguments import names_its_family
from lsmkv._model import Row
from lsmkv._transfer.report import quoted

BOM: Final = "\ufeff"
# An export gives the key this name. No column can have it, since a column's name holds a colon.
KEY_NAME: Final = "row"
ROW_NUMBER: Final = b"%020d"  # padded, so that the rows keep the file's order
OTHER_KEYS: Final = (
    "choose a unique column with --key, or several with --key A --key B, "
    "or number the rows with --row-number"
)

Record: TypeAlias = tuple[int, bytes, Row, int | None]  # line, row key, data, timestamp


class Layout(NamedTuple):
    """What the user said about a file. None leaves it to the file."""

    keys: Sequence[str] = ()
    row_number: bool = False
    family: str = "a"
    encoding: str = "utf-8"
    delimiter: str | None = None
    header_line: int | None = None
    columns: str | None = None
    quotes: bool = True
    trim: bool | None = None

    @property
    def not_text(self) -> str:
        """What to say about bytes that cannot be decoded."""
        if codecs.lookup(self.encoding).name == "utf-8":
            return (
                "it is not text in UTF-8; name the file's own encoding with --encoding, "
                "such as cp1252 or utf-16"
            )
        return "it is not text in the encoding that was named; find out which the file has"


class OwnHeader(Struct):
    """How a CSV file's fields were stored. The table keeps it, so that an export can undo it."""

    names: list[str]
    columns: list[str | None]  # None for a field that is not a cell
    keys: list[int]  # the fields that make the key; none if the rows were numbered


class Records(NamedTuple):
    """A file's rows. `families` is None if they are known only once every row has been read."""

    rows: Iterator[Record]
    families: set[str] | None
    header: OwnHeader | None = None
    packed: bool = False  # whether the keys come from `keys.pack`


class BadLineError(ValueError):
    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


def column_for(name: str, family: str) -> bytes:
    return (name if names_its_family(name) else f"{family}:{name}").encode()


def key_positions(names: Sequence[str], keys: Sequence[str]) -> list[int]:
    """Where the columns of --key are. `a,b` is two of them, unless a column has that name."""
    positions = []
    for key in keys:
        whole = key.casefold() in map(str.casefold, names)
        parts = [key] if whole else [part.strip() for part in key.split(",")]
        positions += [position(names, part, "--key") for part in parts]
    if len(set(positions)) < len(positions):
        raise ValueError("--key names one column twice")
    return positions


def position(names: Sequence[str], name: str, option: str) -> int:
    """Which of the names an option means, in any letter case."""
    if name in names:
        return names.index(name)
    alike = [at for at, each in enumerate(names) if each.casefold() == name.casefold()]
    if len(alike) != 1:
        choices = ", ".join(map(quoted, filter(None, names[:20])))
        raise ValueError(f"there is no column {quoted(name)} for {option}; choose from {choices}")
    return alike[0]
