"""Finds each column's type: the first spelling that reads every one of its values.

Nothing is guessed from a sample. Whatever was decided on the way is said, and a column that reads
equally well in two ways stops the import.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

import pyarrow as pa

from lsmkv._arguments import counted
from lsmkv._sql import types
from lsmkv._transfer.records import BadLineError
from lsmkv._transfer.report import quoted
from lsmkv._transfer.typed.spellings import (
    COMMA,
    DAY_FIRST,
    INFERRED,
    INFERRED_IN_JSON,
    INTEGER,
    MONTH_FIRST,
    NOT_A_NUMBER,
    NUMBERS,
    POINT,
    SHORT_YEAR,
    TIMES,
    Spelling,
    spellings_of,
)

# What R, databases, spreadsheets and Python write for a missing value.
_MARKERS: Final = frozenset(
    ("NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N", "None", "NaN", "nan")
)
_DOUBLE_DIGITS: Final = 15
_NO_CENTURY: Final = "has a year of two digits; save the file with four"
_RIVALS: Final = {POINT: COMMA, COMMA: POINT, DAY_FIRST: MONTH_FIRST, MONTH_FIRST: DAY_FIRST}
_QUESTIONS: Final = {
    POINT: "has a decimal point or a decimal comma; say which with --decimal . or --decimal ,",
    DAY_FIRST: "has the day or the month first; say which with --day-first or --month-first",
}


class Typing(NamedTuple):
    """What the user said about types. `types` has pairs of a column and its type, as typed."""

    types: Sequence[tuple[str, str]] = ()
    nulls: Sequence[str] = ()
    styles: Collection[str] = ()


class Column:
    """One column of a file.

    It first `observe`s all its values, then `settle`s on a type, and then converts the values.
    """

    def __init__(self, name: str, wanted: pa.DataType | None, typing: Typing, json: bool) -> None:
        self.name, self._wanted = name, wanted
        if wanted is None:
            possible = INFERRED_IN_JSON if json else INFERRED
        else:
            possible = spellings_of(wanted)
        self._possible = [s for s in possible if _RIVALS.get(s.style or "") not in typing.styles]
        # In text, `NA` may be Namibia. So such markers mean NULL there only if --null names them.
        self._missing_in_text = frozenset(typing.nulls or (() if json else ("",)))
        self._missing = frozenset(typing.nulls or (() if json else _MARKERS)) | {""}
        if wanted == pa.binary():  # no digits at all spell the empty value
            self._missing = self._missing_in_text
        self._markers: Counter[str] = Counter()
        self._example: tuple[int, str] | None = None  # the first value that is no plain integer
        self._has_values = False
        self._obstacle = ""
        self._spelling: Spelling | None = None
        self.type = pa.string()

    def observe(self, lines: Sequence[int], values: Sequence[str | None]) -> None:
        counts = Counter(values)
        if self._wanted is None:
            self._markers.update({text: counts[text] for text in _MARKERS & counts.keys()})
        if not self._possible:
            return
        texts = {text.strip(): text for text in counts if text is not None}
        for marker in self._missing & texts.keys():
            del texts[marker]
        if not texts:
            return
        before = self._possible
        self._possible = self._reading(before, texts)
        if not self._possible:
            self._explain(before, texts, lines, values)
        elif not self._example and (odd := next((t for t in texts if not INTEGER.reads([t])), "")):
            self._example = lines[values.index(texts[odd])], odd
        self._has_values = True

    def _reading(self, spellings: list[Spelling], texts: Collection[str]) -> list[Spelling]:
        if self._wanted is None and any(s in NUMBERS for s in spellings):
            if any(map(NOT_A_NUMBER.match, texts)):
                spellings = [each for each in spellings if each not in NUMBERS]
            # If they are short, plain integers, every spelling of numbers reads them too, and no
            # other does.
            elif max(map(len, texts)) <= _DOUBLE_DIGITS and INTEGER.reads(texts):
                return [each for each in spellings if each in NUMBERS]
        return [each for each in spellings if each.reads(texts)]

    def _explain(
        self,
        spellings: list[Spelling],
        texts: dict[str, str],
        lines: Sequence[int],
        values: Sequence[str | None],
    ) -> None:
        """Finds the value at which the last spelling failed."""
        began = self._has_values
        for text, written in texts.items():
            if left := self._reading(spellings, [text]):
                spellings, began = left, True
                continue
            line = lines[values.index(written)]
            if self._wanted is not None:
                raise self._misfit(line, text, self._wanted)
            if SHORT_YEAR.match(text):
                self._obstacle = f"if {quoted(text)} on line {line} is a date, it {_NO_CENTURY}"
            elif began:
                self._obstacle = (
                    f"{quoted(text[:40])} on line {line} is no {_name(spellings[0].type)}"
                )
            return

    def _misfit(self, line: int, text: str, kind: pa.DataType) -> BadLineError:
        cause = f"{quoted(text[:40])} in column {quoted(self.name)} "
        if pa.types.is_temporal(kind) and SHORT_YEAR.match(text):
            return BadLineError(line, cause + _NO_CENTURY)
        advice = "if it means that the value is missing, name it with --null"
        return BadLineError(line, f"{cause}does not fit {_name(kind)}; {advice}")

    @property
    def styles(self) -> set[str]:
        """The styles that the column's values could be in, or none if the style changes nothing."""
        if not (self._example and self._possible and self._possible[0].style):
            return set()
        return {each.style for each in self._possible if each.style}

    def settle(self, usual: Collection[str], delimiter: str, has_strings: bool) -> None:
        """Choose the column's spelling.

        `usual` are the styles that other columns are known to have.
        """
        possible = self._possible if self._has_values or self._wanted is not None else []
        if has_strings and self._wanted is None:  # in JSON only a time has to be a string
            possible, self._obstacle = [each for each in possible if each in TIMES], ""
        if possible and len(styles := self.styles) > 1:
            assert self._example
            line, text = self._example
            # Where commas do not divide thousands or fractions, a lone point is a decimal point.
            default = {POINT} if POINT in styles and "," not in text and delimiter != ";" else set()
            if len(chosen := styles.intersection(usual) or default) != 1:
                question = _QUESTIONS[POINT if POINT in styles else DAY_FIRST]
                cause = f"nothing shows if {quoted(text)} in column {quoted(self.name)} {question}"
                raise BadLineError(line, cause)
            possible = [each for each in possible if each.style in chosen]
        if possible:
            self._spelling, self.type = possible[0], possible[0].type

    def describe(self) -> str:
        notes = [self._obstacle] if self._obstacle else []
        if self._spelling and self._example and self._spelling.style not in (None, POINT):
            notes.append(f"read with the {self._spelling.style}")
        missing = self._missing if self._spelling else self._missing_in_text
        for text, count in self._markers.items():
            if text in missing:
                notes.append(f"{quoted(text)} is NULL in {counted(count, 'row')}")
            elif not self._spelling:
                notes.append(f"{quoted(text)} stays text in {counted(count, 'row')}, unless --null")
        return _name(self.type) + (f" ({'; '.join(notes)})" if notes else "")

    def array(self, lines: Sequence[int], values: Sequence[str | None]) -> pa.Array:
        if self._spelling is None:
            missing = self._missing_in_text
            return pa.array([None if text in missing else text for text in values], self.type)
        convert, missing = self._spelling.convert, self._missing
        texts = {text: text.strip() for text in dict.fromkeys(values) if text is not None}
        known = {text: convert(bare) for text, bare in texts.items() if bare not in missing}
        try:
            return pa.array(list(map(known.get, values)), self.type)  # type: ignore[arg-type]
        except types.MISFITS:
            for text, value in known.items():
                try:
                    pa.array([value], self.type)
                except types.MISFITS:
                    raise self._misfit(lines[values.index(text)], text, self.type) from None
            raise


def _name(kind: pa.DataType) -> str:
    return types.for_arrow(kind).name + " in UTC" * (getattr(kind, "tz", None) == "UTC")
