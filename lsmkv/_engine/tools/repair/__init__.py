"""Saves what is left of a damaged database.

Lowest first: `scan` (reading past damage), `basis` (the manifest to start from), `files` (one store
file and its MOB values) and `repairer` (a whole database).
"""

from lsmkv._engine.tools.repair.repairer import Loss, repair

__all__ = ["Loss", "repair"]
