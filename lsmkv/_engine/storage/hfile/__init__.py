"""Store files: immutable, sorted rows in checksummed blocks. See `layout` for the bytes."""

from lsmkv._engine.storage.hfile.reader import HFile
from lsmkv._engine.storage.hfile.writer import HFileWriter

__all__ = ["HFile", "HFileWriter"]
