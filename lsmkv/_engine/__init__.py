"""The embedded backend: an LSM tree for each family of each region, over one log and manifest.

A write goes through `committer` to `wal` and `memstore`. A read goes through `scanner` to a
`store`'s MemStores and `hfile`s, and `visibility` says which cells count. `maintenance` decides
when to `flush`, run a `compaction` or `split`; each takes effect as one change to the `manifest`.
"""

from lsmkv._engine.database import open_folder
from lsmkv._engine.state.settings import Settings

__all__ = ["Settings", "open_folder"]
