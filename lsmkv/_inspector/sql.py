"""The SQL box. The `[sql]` extra is imported only once a statement or a typed table needs it."""

import re
from base64 import b64encode
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, Final

from msgspec import Struct

from lsmkv._api import Database, Table
from lsmkv._errors import ReadOnlyError
from lsmkv._inspector import decoding
from lsmkv._inspector.text import Json, cut

if TYPE_CHECKING:
    from lsmkv._sql import Definition

_MAX_ROWS: Final = 200
_MAX_TEXT: Final = 5000  # characters of a value
_MAX_PICTURES: Final = 8 << 20  # bytes in one answer
_UNPLANNED: Final = re.compile(r"(\s|--.*|/\*(?s:.*?)\*/)*+(EXPLAIN|SHOW|DESCRIBE)\b", re.I)


class Statement(Struct):
    sql: str = ""


@cache
def is_installed() -> bool:
    return all(map(find_spec, ("duckdb", "pyarrow", "sqlglot")))


def definition_of(table: Table) -> "Definition | None":
    if not table._attributes() or not is_installed():
        return None
    from lsmkv import _sql

    return _sql.definition_of(table)


def answer(db: Database, text: str) -> Json:
    """Run a statement, and return its first rows and its plan. For no text, return examples."""
    from lsmkv import _sql

    if not text.strip():
        enabled = map(db.table, filter(db.is_table_enabled, db.tables()))
        typed = [table.name for table in enabled if definition_of(table)]
        forms = 'SELECT * FROM "{}" LIMIT 20', 'SHOW CREATE TABLE "{}"'
        return {"examples": [form.format(name) for name in typed for form in forms]}
    if not _sql.is_read_only(text):
        raise ReadOnlyError("the inspector only reads; use `lsmkv sql` for a statement that writes")
    with db.sql(text) as result:
        rows, room = [], _MAX_PICTURES
        for row in islice(result, _MAX_ROWS + 1):
            rows.append([_cell(value, room) for value in row])
            room -= sum(cell["size"] for cell in rows[-1] if cell and "url" in cell)
        found = {"columns": result.columns, "rows": rows[:_MAX_ROWS], "more": len(rows) > _MAX_ROWS}
    plan = () if _UNPLANNED.match(text) else db.sql(f"EXPLAIN {text}")
    return found | {"plan": "\n".join(line for (line,) in plan)}


def _cell(value: object, room: int) -> Json | None:
    if value is None:
        return None
    if not isinstance(value, bytes):
        kind, text = decoding.typed_part(value)
        return {"kind": kind, "text": cut(text, _MAX_TEXT)}
    kind, text = decoding.guess(value[:_MAX_TEXT], len(value))
    cell: Json = {"kind": kind, "text": text, "size": len(value)}
    if kind == "picture" and len(value) <= room:  # a result has no row key to fetch it by
        cell["url"] = f"data:image/{text.lower()};base64,{b64encode(value).decode()}"
    return cell
