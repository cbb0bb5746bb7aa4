"""Finds damage, trusting nothing in a file.

Lowest first: `rules` (what a manifest or a log record must satisfy), `blocks` (one store file) and
`checker` (a whole database).
"""

from lsmkv._engine.tools.check.checker import (
    UNCHECKED,
    Checker,
    check,
    check_folder,
    existing_folder,
)

__all__ = ["UNCHECKED", "Checker", "check", "check_folder", "existing_folder"]
