"""`lsmkv ui`: a page that shows a real database's data, and draws its engine at work.

`app` serves the page in `static`, behind `guards`, and answers it from a `source`: the
`playground`, a database in memory that the page may write and crash, or the `watcher`, which reads
someone else's folder. Both see the engine through an `Observer`.

For the data view, `query` reads the page's boxes, `rows`, `values` and `sql` fetch, and `columns`
and `decoding` make the bytes readable. For the engine view, `reads` traces a read, `load` finds hot
spots and `timeline` puts what has happened into words. `cancel` stops a read that nobody awaits.
"""
