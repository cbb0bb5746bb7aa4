"""`lsmkv ui`: a page that draws a real database as it works.

`app` serves the page in `static` and answers it from a `source`: the `playground`, a database in
memory that the page may write and crash, or the `watcher`, which reads someone else's folder.
Both see the engine through an `Observer`, and `timeline` puts what has happened into words.
"""
