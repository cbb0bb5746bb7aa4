"""Cold storage: MOB files that live in an object store, or on a slower disk.

A file moves whole, so no reference changes: the manifest just names an object in its place.

Lowest first: `calls` (waiting with a time limit), `stores` (the requests), `files` (an object read
as a MOB file), `readahead` and `held` (reads that must overlap, or must not hold a lock),
`transfers` (there and back), `claims` (deleting, safely), `policy` and `mover`.

No request is sent under one of the engine's locks or inside `Health.guard`, or by a thread that
flushes or compacts. So a store that is down costs only the reads that need it.
"""
