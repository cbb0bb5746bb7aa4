"""Reads statements from a terminal, with history and completion. The SQL prompt does so too."""

from collections.abc import Callable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.shortcuts import CompleteStyle


def read_statements(
    prompts: tuple[str, str],
    history: str,
    completer: Completer,
    is_unfinished: Callable[[str], bool],
) -> Iterator[str]:
    """Each statement until Ctrl-D. `prompts` are for its first line and for the others."""
    keys = KeyBindings()

    @keys.add("enter")
    def run_or_continue(event: KeyPressEvent) -> None:
        if is_unfinished(event.current_buffer.text):
            event.current_buffer.newline(copy_margin=False)
        else:
            event.current_buffer.validate_and_handle()

    session: PromptSession[str] = PromptSession(
        prompts[0],
        multiline=True,
        prompt_continuation=prompts[1],
        key_bindings=keys,
        history=_history_in(history),
        completer=completer,
        complete_style=CompleteStyle.READLINE_LIKE,
    )
    while True:
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _history_in(name: str) -> History:
    try:
        path = Path.home() / name
        path.touch(mode=0o600)  # it holds whatever was written to a table
    except (OSError, RuntimeError):  # no home that can be written
        return InMemoryHistory()
    return FileHistory(path)
