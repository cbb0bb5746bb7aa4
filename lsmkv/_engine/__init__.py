"""The embedded backend: an LSM tree for each family of each region, over one log and manifest.

A write goes through `write.committer` to the log and the MemStores. A read goes through
`read.scanner` to each store's MemStores and files, and `mvcc.visibility` says which cells count.
`background.maintenance` decides when to flush, compact or split, and each of those takes effect as
one commit to the manifest. docs/architecture.md has the layers and a reading order.
"""

from lsmkv._engine.database import open_folder
from lsmkv._engine.state.settings import Settings

__all__ = ["Settings", "open_folder"]
