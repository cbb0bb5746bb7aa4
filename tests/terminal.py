"""A command of `lsmkv` on a real terminal."""

import os
import pty
import re
import select
import subprocess
import sys
import termios

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"


class Terminal:
    """A process on a pseudo-terminal of 60 columns. `done` is what it shows after a statement."""

    def __init__(self, done, *arguments):
        self.done = done
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (24, 60))
        start = (  # a test run in the background hands on an ignored SIGINT
            "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
            "os.login_tty(0); from lsmkv._cli import main; main()"
        )
        self.process = subprocess.Popen(
            [sys.executable, "-c", start, *arguments],
            stdin=slave,
            env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys, until=None):
        """What the screen shows, without its control sequences, once that matches `until`."""
        os.write(self.master, keys.encode())
        received = shown = ""
        while not re.search(until or self.done, shown, re.DOTALL):
            assert select.select([self.master], [], [], 60)[0], shown
            received += os.read(self.master, 1 << 16).decode()
            shown = re.sub(r"\x1b\[[?\d;]*\w|\r", "", received)
        return shown

    def leave(self):
        os.write(self.master, CTRL_D.encode())
        return self.process.wait(60)
