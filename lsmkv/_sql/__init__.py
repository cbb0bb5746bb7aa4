"""SQL over tables of bytes, as Apache Phoenix is over HBase. It needs the `[sql]` extra.

| Job | Modules |
|---|---|
| Values as bytes | `types`, `keys`; `catalog` keeps a table's definition |
| Reading a statement | `scripts`, `dialect`, `statements`, `sources`, `shape`, `constants` |
| Planning | `conditions` restates WHERE, `pushdown` divides it, `ordered` uses an index's order |
| Reading objects late | `objects` finds their uses, for `rewrite` |
| Running a query | `query` chooses the route, and `scans` reads `batches` |
| Going through DuckDB | `streams` gives `duck` those batches, and a `rewrite` of the query |
| Writing | `writes`, `loading` and its `input`, `mutations`; `create` and `alter` for the schema |
| Answering | `frames`, `exporting`, `explain` |
"""

from lsmkv._errors import import_extra

for _module in "numpy", "pyarrow", "sqlglot":
    import_extra(_module, "sql")

from lsmkv._sql.catalog import ATTRIBUTE, Column, Definition, definition_of  # noqa: E402
from lsmkv._sql.exporting import export  # noqa: E402
from lsmkv._sql.loading import load  # noqa: E402
from lsmkv._sql.scripts import split_script  # noqa: E402
from lsmkv._sql.statements import is_read_only, run  # noqa: E402

__all__ = [
    "ATTRIBUTE",
    "Column",
    "Definition",
    "definition_of",
    "export",
    "is_read_only",
    "load",
    "run",
    "split_script",
]
