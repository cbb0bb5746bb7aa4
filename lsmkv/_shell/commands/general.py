"""Commands about the shell itself."""

import getpass
import textwrap
import time
from typing import Final

import lsmkv
from lsmkv._shell.commands.registry import COMMANDS, command, find
from lsmkv._shell.output import plain_text
from lsmkv._shell.session import Session
from lsmkv._shell.values import Value, binary, flattened, integer, text, wrong

_GROUPS: Final = ("general", "ddl", "namespace", "dml", "tools", "snapshots")
_SYNTAX: Final = """\
Quote names, separate arguments with commas, and give options as {KEY => value}:

  create 't1', {NAME => 'f1', VERSIONS => 3}
  put 't1', 'r1', 'f1:c1', 'value'
  get 't1', "key\\x03\\xFF"       # only double quotes decode escapes

Type help 'scan' for one command, or help 'dml' for a group."""


def _in_group(group: str) -> list[str]:
    return sorted(name for name, found in COMMANDS.items() if found.group == group)


@command("general")
def help_(shell: Session, topic: Value = None) -> None:
    """List the commands, or explain a command or a group.

    help
    help 'scan'
    """
    if topic is None:
        for group in _GROUPS:
            names = ", ".join(_in_group(group))
            shell.out.line(
                textwrap.fill(names, 80, initial_indent=f"{group:11}", subsequent_indent=" " * 11)
            )
        shell.out.line(f"\n{_SYNTAX}")
    elif (name := text("The topic", topic)) in _GROUPS:
        for member in _in_group(name):
            shell.out.line(f"{member:24}{COMMANDS[member].help.splitlines()[0]}")
    else:
        prose, _, examples = find(name).help.rpartition("\n\n")
        shell.out.line(f"{find(name).usage}\n\n{prose}\n\n{textwrap.indent(examples, '  ')}")


@command("general")
def table_help(shell: Session) -> None:
    """Explain table references.

    table_help
    """
    help_(shell, b"get_table")


@command("general")
def status(shell: Session, detail: Value = b"summary") -> None:
    """Show how many regions there are, and their load.

    status
    status 'simple'
    status 'detailed'
    """
    if detail not in (b"summary", b"simple", b"detailed"):
        raise wrong("The detail", "'summary', 'simple' or 'detailed'", detail)
    enabled = filter(shell.db.is_table_enabled, shell.db.tables())
    tables = {name: shell.db.table(name).regions() for name in enabled}
    count = sum(map(len, tables.values()))
    if shell.is_remote:  # Thrift tells nothing of a cluster's servers
        shell.out.line(f"{shell.target} answers, with {count} regions")
    else:
        shell.out.line(
            f"1 active master, 0 backup masters, 1 servers, 0 dead, {count:.4f} average load"
        )
    load = {name: sum(r.reads + r.writes for r in regions) for name, regions in tables.items()}
    if detail == b"detailed":
        for name, regions in tables.items():
            size = sum(region.size for region in regions)
            shell.out.line(f"    {name}: regions={len(regions)}, bytes={size}, load={load[name]}")
    if detail != b"summary":
        shell.out.line(f"Aggregate load: {sum(load.values())}, regions: {count}")


@command("general")
def version(shell: Session) -> None:
    """Show lsmkv's version.

    version
    """
    shell.out.line(f"lsmkv {lsmkv.__version__}")


@command("general")
def whoami(shell: Session) -> None:
    """Show the user that this process runs as.

    whoami
    """
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "unknown"
    shell.out.line(f"{user} (auth:SIMPLE)")


@command("general")
def puts(shell: Session, *lines: Value) -> None:
    """Print text.

    puts 'Loading...'
    """
    for value in flattened(*lines) or [b""]:
        for line in binary("A line", value).removesuffix(b"\n").split(b"\n"):
            shell.out.line(plain_text(line))


@command("general")
def sleep(shell: Session, seconds: Value) -> None:
    """Wait, as for a cell to expire.

    sleep 1.5
    """
    if isinstance(seconds, bool) or not isinstance(seconds, int | float):
        raise wrong("The time", "a number of seconds", seconds)
    time.sleep(seconds)


@command("general", "quit")
def exit_(shell: Session, status: Value = 0) -> None:
    """Leave the shell.

    exit
    exit 1
    """
    raise SystemExit(integer("The exit status", status))
