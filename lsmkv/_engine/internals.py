"""All that the inspector and the command line may use of the engine."""

from lsmkv._engine import Settings, open_folder
from lsmkv._engine.compaction import policy
from lsmkv._engine.compaction.split import middle_row
from lsmkv._engine.database import FolderDatabase
from lsmkv._engine.mvcc.cells import PUT, TYPE_OF, history_of
from lsmkv._engine.mvcc.clock import system_time
from lsmkv._engine.recovery.replay import Replay
from lsmkv._engine.state.engine import Engine, TableSlot
from lsmkv._engine.state.view import Region, TableView
from lsmkv._engine.storage import manifest as manifests
from lsmkv._engine.storage.cache import Counters
from lsmkv._engine.storage.hfile import HFile
from lsmkv._engine.storage.hfile.layout import FOOTER_SIZE
from lsmkv._engine.storage.manifest import (
    FileMeta,
    Manifest,
    StoreMeta,
    TableMeta,
    TableUsage,
    is_hidden,
)
from lsmkv._engine.storage.memstore import MemStore
from lsmkv._engine.storage.mob import RECORD_OVERHEAD
from lsmkv._engine.storage.store import Store
from lsmkv._engine.storage.wal import Record, read_records
from lsmkv._engine.system.events import Event, listening
from lsmkv._engine.system.folder import HEADER_SIZE, Folder, file_name
from lsmkv._engine.system.memfs import MemoryFileSystem
from lsmkv._engine.tools import stats
from lsmkv._engine.tools.check import UNCHECKED, check_folder, existing_folder
from lsmkv._engine.tools.dump import FileDump, Piece
from lsmkv._engine.tools.explain import TracedTable
from lsmkv._engine.tools.repair import Loss, repair
from lsmkv._engine.tools.stats import log_sizes

__all__ = [
    "FOOTER_SIZE",
    "HEADER_SIZE",
    "PUT",
    "RECORD_OVERHEAD",
    "TYPE_OF",
    "UNCHECKED",
    "Counters",
    "Engine",
    "Event",
    "FileDump",
    "FileMeta",
    "Folder",
    "FolderDatabase",
    "HFile",
    "Loss",
    "Manifest",
    "MemStore",
    "MemoryFileSystem",
    "Piece",
    "Record",
    "Region",
    "Replay",
    "Settings",
    "Store",
    "StoreMeta",
    "TableMeta",
    "TableSlot",
    "TableUsage",
    "TableView",
    "TracedTable",
    "check_folder",
    "existing_folder",
    "file_name",
    "history_of",
    "is_hidden",
    "listening",
    "log_sizes",
    "manifests",
    "middle_row",
    "open_folder",
    "policy",
    "read_records",
    "repair",
    "stats",
    "system_time",
]
