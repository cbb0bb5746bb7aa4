"""The `lsmkv` command. Each subcommand is a module here, imported only when it is used."""

import importlib
import io
import os
import sys
from typing import Any, Final

import click

import lsmkv

_MODULES: Final = {
    "demo": "demo",
    "import": "import_",
    "export": "export",
    "stats": "stats",
    "check": "check",
    "repair": "repair",
    "backup": "backup",
    "dump": "dump",
    "copy": "copy",
    "sql": "sql",
    "shell": "shell",
    "serve": "serve",
    "ui": "ui",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
            if getattr(sys, name) is None:  # closed by the caller, as with `<&-`
                setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
        for stream in sys.stdout, sys.stderr:
            # Windows gives a pipe or a file its code page, which holds few of a database's keys.
            if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # `lsmkv ... | head`; keep the flush at exit quiet too
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(1)
        except click.UsageError as error:  # one line, without the usage text above it
            cause, where = error.format_message().removesuffix("."), error.ctx or ctx
            raise click.UsageError(f"{cause} (see `{where.command_path} --help`)") from error
        except (lsmkv.Error, ValueError, OSError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(lsmkv.__version__, prog_name="lsmkv")
def main() -> None:
    """An embedded LSM storage engine with Apache HBase's semantics.

    DB is a folder or hbase://host:port; check, repair, backup and ui need a folder.
    """
