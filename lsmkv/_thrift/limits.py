"""What HBase cannot hold. The client, the server and `lsmkv copy` must agree on it."""

from typing import Final

MAX_CELL_SIZE: Final = 10 << 20  # the default for hbase.client.keyvalue.maxsize
MAX_INT: Final = 2**31 - 1  # Java's, and so the most that setting can be

COLD_OPTIONS: Final = ("cold_storage", "cold_after", "cold_threshold")  # no descriptor has these


def cell_size(row: bytes, column: bytes, value_size: int) -> int:
    """A cell's size as a region server counts it: 24 bytes more, less the column's colon."""
    return 23 + len(row) + len(column) + value_size
