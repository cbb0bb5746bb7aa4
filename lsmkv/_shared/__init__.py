"""The backend of `shared=True`: one process, the owner, runs the engine, and the others call it.

A handle (`database`, `table`) turns each call into a request (`calls`), and its `link` takes that
to the `owner`: directly if that is this handle, and otherwise through a `channel`. When no owner
answers, the link tries to become it.
"""

from lsmkv._shared.database import open_shared
from lsmkv._shared.owner import was_shared

__all__ = ["open_shared", "was_shared"]
