"""Runs pytest with the arguments given, and fails if the GIL is on before or after.

Importing an extension that does not declare itself safe would turn it on.
"""

import sys

import pytest

if __name__ == "__main__":
    if sys._is_gil_enabled():
        sys.exit("This Python has the GIL.")
    status = pytest.main(sys.argv[1:])
    sys.exit("An import has turned the GIL on." if sys._is_gil_enabled() else status)
