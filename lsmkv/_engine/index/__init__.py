"""Indexes in a folder. Each is a hidden table with one store, whose row keys are the entries.

`writes` adds entries to the log record of the put that needs them, and nothing deletes one.
Instead `upkeep` has `build` derive the index afresh once enough of it is stale, which is also how
it is first made. `planner` decides whether a scan is to go through one, and `reads` does it.
"""

from lsmkv._engine.index.stored import uncovered_rows

__all__ = ["uncovered_rows"]
