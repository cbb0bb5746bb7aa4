"""`lsmkv sql` on a terminal."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Final

import click
from prompt_toolkit.completion import WordCompleter

import lsmkv
from lsmkv._shell.prompt import read_statements
from lsmkv._sql import definition_of, split_script

_WORD_COMMAND: Final = re.compile(r"\s*[.\\]?(exit|quit|q|help|\?)\s*;?\s*", re.IGNORECASE)
_HELP: Final = """\
End a statement with ; and leave with exit or Ctrl-D. Tab completes names. Ctrl-C stops a query.
  SHOW TABLES;  DESCRIBE t;  SHOW CREATE TABLE t;
  CREATE TABLE t (id BIGINT PRIMARY KEY, name VARCHAR);  CREATE INDEX by_name ON t (name);
  UPSERT INTO t VALUES (1, 'Ann');  UPDATE t SET name = 'Anne' WHERE id = 1;  DELETE FROM t;
  SELECT name FROM t WHERE id < 10;  EXPLAIN SELECT ...;"""


def prompt(
    db: lsmkv.Database, target: str, run: Callable[[Sequence[tuple[int, str]]], None]
) -> None:
    click.echo(f"lsmkv {lsmkv.__version__} on {target}. End a statement with ; or type help.")
    completer = WordCompleter(lambda: _names(db), ignore_case=True)
    for text in read_statements(
        ("sql> ", "...> "), ".lsmkv_sql_history", completer, _is_unfinished
    ):
        if word := _WORD_COMMAND.fullmatch(text):
            if word[1].lower() not in ("help", "?"):
                return
            click.echo(_HELP)
            continue
        try:
            db.refresh()  # so that --read-only follows the writer
            run(split_script(text)[0])
        except KeyboardInterrupt:
            click.echo("\nInterrupted.")
        except lsmkv.Error as error:
            click.echo(f"Error: {error}", err=True)


def _is_unfinished(text: str) -> bool:
    return bool(split_script(text)[1]) and not _WORD_COMMAND.fullmatch(text)


def _names(db: lsmkv.Database) -> list[str]:
    names: set[str] = set()
    with suppress(lsmkv.Error):  # running the statement will say what is wrong
        for table in db.tables():
            if definition := definition_of(db.table(table)):
                names.update([table, *(column.name for column in definition.columns)])
    return sorted(filter(str.isidentifier, names))
