from lsmkv import col
from lsmkv._engine.index import uncovered_rows
from lsmkv._engine.index.stored import keys_in

RED = col("a:color") == "red"
CITY = col("a:city") == "c3"


def entries(table, name):
    """The keys that an index in a folder holds."""
    (index,) = (index for index in table._slot.view.indexes if index.name == name)
    return [key for keys in keys_in(index.store) for key in keys]


def assert_covered(table):
    view, point = table._read_point()
    for index in view.indexes:
        assert not index.ready or list(uncovered_rows(view, index, point)) == [], index.name


def rows(scan):
    return [row for row, _ in scan]


def key(number):
    return b"%05d" % number


def person(number):
    return key(number), {"a:city": f"c{number % 20}", "a:age": f"{number % 97:02}", "a:n": "x"}


def colored(db):
    table = db.create_table("t", ["a", "b"])
    table.put_many(
        (key(n), {"a:color": "blue" if n % 10 else "red", "b:n": "1"}) for n in range(50)
    )
    table.create_index("color", "a:color")
    return table
