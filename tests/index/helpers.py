from lsmkv._engine.index import uncovered_rows


def entries(table, name):
    """The keys that an index in a folder holds."""
    (index,) = (index for index in table._slot.view.indexes if index.name == name)
    return [key for keys, _ in index.store.runs(b"", b"", False, 2**62, 128) for key in keys]


def assert_covered(table):
    view, point = table._read_point()
    for index in view.indexes:
        assert not index.ready or list(uncovered_rows(view, index, point)) == [], index.name


def rows(scan):
    return [row for row, _ in scan]
