"""What a database should hold after each write: plain dicts, with nothing of the engine in them."""

from typing import NamedTuple

FAMILY_DEFAULTS = {"versions": 1, "is_mob": False, "mob_threshold": 102_400}


class TableState(NamedTuple):
    families: dict  # name -> the options in FAMILY_DEFAULTS
    cells: dict  # (row, column) -> its values, newest first


class State(NamedTuple):
    """Never changed in place."""

    tables: dict  # name -> TableState
    snapshots: dict  # name -> (its table's name, TableState)


EMPTY = State({}, {})


def read_table(table):
    cells = {}
    for cell in table.scan_cells():
        key = cell.row, cell.column
        cells[key] = (*cells.get(key, ()), cell.value)
    families = {
        name: {option: getattr(schema, option) for option in FAMILY_DEFAULTS}
        for name, schema in table.families().items()
    }
    return TableState(families, cells)


class Model:
    """Has the methods of `Database` that change what it holds or promise that it is on disk."""

    def __init__(self, state):
        self.states = [state]  # one more for each atomic write
        self.promise = 0  # set by a call that puts this many writes on disk, at any level
        self.last_write = {}  # table name -> its place in `states`

    @property
    def state(self):
        return self.states[-1]

    def table(self, name):
        return ModelTable(self, name)

    def write(self, name, table):
        self.states.append(self.state._replace(tables={**self.state.tables, name: table}))
        self.last_write[name] = len(self.states) - 1

    def define(self, name, table):
        self.write(name, table)
        self.sync()

    def sync(self):
        self.promise = len(self.states) - 1

    close = sync

    def create_table(self, name, families, **_):
        self.define(name, TableState(_altered({}, families), {}))

    def drop_table(self, name):
        self._change(tables=_without(self.state.tables, name))

    def rename_table(self, old, new):
        self._change(tables={**_without(self.state.tables, old), new: self.state.tables[old]})

    def snapshot(self, table, name):
        self._change(snapshots={**self.state.snapshots, name: (table, self.state.tables[table])})

    def clone_snapshot(self, name, table):
        self.define(table, self.state.snapshots[name][1])

    def restore_snapshot(self, name):
        self.define(*self.state.snapshots[name])

    def delete_snapshot(self, name):
        self._change(snapshots=_without(self.state.snapshots, name))

    def _change(self, **parts):
        self.states.append(self.state._replace(**parts))
        self.sync()


class ModelTable:
    """The same for `Table`. Rows, columns and values are bytes, and the engine picks timestamps."""

    def __init__(self, model, name):
        self._model = model
        self._name = name

    @property
    def _state(self):
        return self._model.state.tables[self._name]

    def put(self, row, data):
        self.mutate([(row, data)])

    def put_many(self, items):
        for row, data in items:
            self.put(row, data)

    def bulk_load(self, items):
        self.mutate(items)
        self._model.sync()

    def delete(self, row, columns=None):
        self.mutate([(row, columns)])

    def increment(self, row, column, by=1):
        self.put(row, {column: (int.from_bytes(self._value(row, column)) + by).to_bytes(8)})

    def append(self, row, column, value):
        self.put(row, {column: self._value(row, column) + value})

    def check_and_put(self, row, column, expected, data):
        if self._value(row, column) == (expected or b""):
            self.put(row, data)

    def _value(self, row, column):
        return self._state.cells.get((row, column), [b""])[0]

    def mutate(self, changes):
        """One batch of `(row, what)`: a dict to put, columns to delete, or None for the row."""
        families, cells = self._state.families, dict(self._state.cells)
        for row, what in changes:
            if isinstance(what, dict):
                for column, value in what.items():
                    versions = families[_family(column)]["versions"]
                    cells[row, column] = (value, *cells.get((row, column), ()))[:versions]
            else:
                for key in [key for key in cells if key[0] == row]:
                    if what is None or key[1] in what or _family(key[1]).encode() in what:
                        del cells[key]
        self._model.write(self._name, TableState(families, cells))

    def alter(self, families=None, *, drop=(), **_):
        old = self._state
        kept = {name: options for name, options in old.families.items() if name not in drop}
        cells = {key: values for key, values in old.cells.items() if _family(key[1]) in kept}
        self._model.define(self._name, TableState(_altered(kept, families or {}), cells))

    def truncate(self):
        self._model.define(self._name, self._state._replace(cells={}))

    def delete_range(self, start, stop=None):
        old = self._state
        kept = {k: v for k, v in old.cells.items() if k[0] < start or (stop and k[0] >= stop)}
        self._model.define(self._name, old._replace(cells=kept))

    def flush(self):
        self._model.promise = self._model.last_write.get(self._name, 0)


def _family(column):
    return column.partition(b":")[0].decode()


def _without(items, name):
    return {key: value for key, value in items.items() if key != name}


def _altered(families, changes):
    families = dict(families)
    for name, options in changes.items():
        old = families.get(name, FAMILY_DEFAULTS)
        families[name] = {option: options.get(option, old[option]) for option in old}
    return families
