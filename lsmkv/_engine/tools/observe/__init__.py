"""Describes the engine's structures as plain data, for the inspector.

Lowest first: `contents` (the cells in a MemStore or a file), `log` (its records), `picture` (a
table's regions and files), `files` (the inside of one), `changes` (what upkeep did) and `observer`,
which offers them all. Nothing that they return holds on to a file.
"""

from lsmkv._engine.tools.observe.changes import Change
from lsmkv._engine.tools.observe.observer import Observer

__all__ = ["Change", "Observer"]
