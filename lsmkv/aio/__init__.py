"""lsmkv for asyncio. Each call has an awaitable twin, which runs the plain call on a thread.

A write that is cancelled before it has begun never happens, and one that has begun runs to its
end. Handles belong to no event loop.
"""

from lsmkv.aio._handles import (
    Batch,
    Database,
    DatabaseBatch,
    Result,
    Table,
    ValueFile,
    memory,
    open,
)

__all__ = ["Batch", "Database", "DatabaseBatch", "Result", "Table", "ValueFile", "memory", "open"]
