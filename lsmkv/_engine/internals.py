"""All that the inspector and the command line may use of the engine."""

from lsmkv._engine import Settings, open_folder
from lsmkv._engine.system.memfs import MemoryFileSystem
from lsmkv._engine.tools.check import UNCHECKED, check_folder, existing_folder
from lsmkv._engine.tools.dump import FileDump, Piece
from lsmkv._engine.tools.observe import Change, Observer
from lsmkv._engine.tools.repair import Loss, repair

__all__ = [
    "UNCHECKED",
    "Change",
    "FileDump",
    "Loss",
    "MemoryFileSystem",
    "Observer",
    "Piece",
    "Settings",
    "check_folder",
    "existing_folder",
    "open_folder",
    "repair",
]
