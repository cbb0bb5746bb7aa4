"""Cold storage: MOB files that live in an object store, or on a slower disk.

A file moves whole, so no reference changes: the manifest just names an object in its place.

Lowest first: `transfers` (there and back), `claims` (deleting, safely), `policy` and `mover`. The
requests are in `system.object_store`, and `storage.cold_object` reads an object as a MOB file.

No request is sent under one of the engine's locks or inside `ErrorHandler.guard`, or by a thread
that flushes or compacts. So a store that is down costs only the reads that need it.
"""
