"""Raises KeyboardInterrupt at any one of the places where Ctrl-C could."""

import contextlib
import linecache
import os
import sys
import threading
from collections import Counter

import lsmkv

PACKAGE = os.path.dirname(lsmkv.__file__)


class Interrupter:
    """A place is a line or a return from C, and how often it has been passed before."""

    def __init__(self, place=None):
        self._place = place
        self._passed = Counter()
        self.places = []
        self.where = None

    def _trace(self, frame, event, called):
        path, number = frame.f_code.co_filename, frame.f_lineno
        if self._place and path != self._place[0][0]:
            return None
        # The simulated disk stands for system calls, and Python drops what a finalizer raises.
        ours = path.startswith(PACKAGE) and not path.endswith("memfs.py")
        ours = ours or (path == threading.__file__ and _called_by_us(frame))
        if not ours or _in_finalizer(frame):
            return None
        if event == "c_return" and called.__name__ == "__enter__":
            return None  # newer Pythons report this call, but look for no signal after it
        line = linecache.getline(path, number or 0).strip()
        # These lines are traced at instructions that no handler covers and no signal interrupts.
        if event == "c_return" or (event == "line" and not line.startswith(("with ", "try:"))):
            spot = path, number, event
            self.places.append(place := (spot, self._passed[spot]))
            self._passed[spot] += 1
            if place == self._place:
                self.where = f"Ctrl-C at {path}:{number} ({event}): {line}"
                raise KeyboardInterrupt
        return self._trace

    @contextlib.contextmanager
    def armed(self):
        tracer = sys.gettrace()
        if not self._place or self._place[0][2] == "line":
            sys.settrace(self._trace)
        if not self._place or self._place[0][2] == "c_return":
            sys.setprofile(self._trace)
        try:
            yield
        finally:
            sys.setprofile(None)
            sys.settrace(tracer)

    def first_and_last_passes(self):
        return [(spot, nth) for spot, nth in self.places if nth in (0, self._passed[spot] - 1)]


def _called_by_us(frame):
    while frame.f_code.co_filename == threading.__file__:
        frame = frame.f_back
    return frame.f_code.co_filename.startswith(PACKAGE)


def _in_finalizer(frame):
    return "__del__" in (frame.f_code.co_name, frame.f_back.f_code.co_name)
