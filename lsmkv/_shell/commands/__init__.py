"""The commands. Importing a module registers those that it holds."""

from lsmkv._shell.commands import general, namespaces, reads, regions, snapshots, tables, writes
from lsmkv._shell.commands.registry import COMMANDS, Command, find

__all__ = [
    "COMMANDS",
    "Command",
    "find",
    "general",
    "namespaces",
    "reads",
    "regions",
    "snapshots",
    "tables",
    "writes",
]
