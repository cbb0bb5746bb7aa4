import sys

# These need `make test-windows`. Elsewhere, other tests cover the same ground.
collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]
