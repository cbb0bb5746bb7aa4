"""Divides a script into statements, at each `;` that is outside quotes and comments."""

import re
from collections.abc import Sequence
from typing import Final

_SCRIPT: Final = re.compile(
    r"""(?P<end>;|\Z) | (?P<comment>--[^\n]* | /\*.*?\*/) | /\*.* | \b[eE]'(?:[^'\\]|\\.)*+'?
    | '[^']*+'? | "[^"]*+"? | (?P<tag>\$\w*\$).*?(?:(?P=tag)|\Z) | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)


def split_script(script: str, *, whole: bool = False) -> tuple[Sequence[tuple[int, str]], str]:
    """The statements, each with the line that it starts on, and what follows the last `;`.

    In a `whole` script that is a statement too.
    """
    statements, start, line, counted = [], None, 1, 0
    for match in _SCRIPT.finditer(script):
        ends = match["end"] == ";" or (whole and match["end"] == "")
        if ends and start is not None:
            line, counted = line + script.count("\n", counted, start), start
            statements.append((line, script[start : match.start()]))
            start = None
        elif start is None and match["end"] is None and not match["comment"]:
            start = match.start()
    return statements, "" if start is None else script[start:]
