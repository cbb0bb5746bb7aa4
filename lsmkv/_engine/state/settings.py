"""What `lsmkv.open` was told."""

from collections.abc import Callable
from typing import NamedTuple


class Settings(NamedTuple):
    read_only: bool = False
    durability: str = "sync_wal"
    memstore_size: int = 128 << 20
    block_cache_size: int = 256 << 20
    background: bool = True
    clock: Callable[[], int] | None = None
