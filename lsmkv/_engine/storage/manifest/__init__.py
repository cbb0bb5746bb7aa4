"""The manifest: which tables exist, and which files hold them.

Lowest first: `meta` (what it says), `edits` (how that changes), `log` (both on disk) and `pins`
(how a reader in another process takes one version of it).
"""

from lsmkv._engine.storage.manifest.log import current_number, read, store
from lsmkv._engine.storage.manifest.meta import (
    Claims,
    FamilyMeta,
    FileMeta,
    IndexMeta,
    Manifest,
    MobMeta,
    RegionMeta,
    SnapshotMeta,
    StoreMeta,
    TableMeta,
    TableUsage,
    Usage,
    hidden_name,
    is_hidden,
)
from lsmkv._engine.storage.manifest.pins import Generation, pin

__all__ = [
    "Claims",
    "FamilyMeta",
    "FileMeta",
    "Generation",
    "IndexMeta",
    "Manifest",
    "MobMeta",
    "RegionMeta",
    "SnapshotMeta",
    "StoreMeta",
    "TableMeta",
    "TableUsage",
    "Usage",
    "current_number",
    "hidden_name",
    "is_hidden",
    "pin",
    "read",
    "store",
]
