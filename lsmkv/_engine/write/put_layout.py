"""Checks a set of column names once, so that a put need not look at them again."""

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, Final

from msgspec import Struct, msgpack

from lsmkv._arguments import column_name, family_of
from lsmkv._engine.state.view import TableView
from lsmkv._engine.storage.store import Family
from lsmkv._errors import Error

_MAX_LAYOUTS: Final = 1024
_MAX_NAME_BYTES: Final = 4096

# A name of a subclass of bytes, such as NumPy's, finds the layout of the plain one that it equals.
encode: Final[Callable[[object], bytes]] = msgpack.Encoder(enc_hook=bytes).encode


class Layout(Struct, gc=False):
    """Column names that are all valid, and all in one family that has no MOB."""

    family: Family
    columns: tuple[bytes, ...]  # encoded and sorted
    # Takes the values from the caller's dict in that order. None if the dict is already right.
    reorder: Callable[[Any], Sequence[Any]] | None
    indexed: bool  # an index has one of the columns

    def encode(self, data: dict[Any, Any]) -> bytes | None:
        """None if a value is of a type that needs the general path."""
        if self.reorder is not None:
            data = dict(zip(self.columns, self.reorder(data)))
        for value in data.values():
            if type(value) is not bytes:
                data = {c: v.encode() if type(v) is str else v for c, v in data.items()}
                return encode(data) if set(map(type, data.values())) == {bytes} else None
        return encode(data)

    def encode_many(self, datas: Sequence[dict[Any, Any]]) -> list[bytes] | None:
        """The same for many dicts, with every loop in C unless there are strings to encode."""
        if set(map(type, chain.from_iterable(map(dict.values, datas)))) != {bytes}:
            encoded: list[Any] = list(map(self.encode, datas))
            return None if None in encoded else encoded
        if self.reorder is None:
            return list(map(encode, datas))
        return list(
            map(encode, map(dict, map(zip, repeat(self.columns), map(self.reorder, datas))))
        )


def layout_of(view: TableView, names: tuple[Any, ...]) -> Layout | None:
    """None sends the put down the general path, which also says what is wrong with it."""
    layout: Layout | None = view.layouts.get(names)
    if layout is not None or names in view.layouts:
        return layout
    try:
        columns = tuple(map(column_name, names))
    except (TypeError, ValueError, Error):
        return None
    families = set(map(family_of, columns))
    family = view.families.get(families.pop()) if len(families) == 1 else None
    if family and not family.schema.is_mob and len(set(columns)) == len(columns):
        in_order, keys = zip(*sorted(zip(columns, names)))
        reorder: Callable[[Any], Sequence[Any]] | None = None
        if set(map(type, names)) != {bytes} or in_order != columns:
            reorder = itemgetter(*keys, keys[0])  # one extra, so that it always gives a tuple
        indexed = any(column in index.columns for index in view.indexes for column in columns)
        layout = Layout(family, in_order, reorder, indexed)
    if sum(map(len, columns)) <= _MAX_NAME_BYTES:
        if len(view.layouts) >= _MAX_LAYOUTS:
            view.layouts.clear()
        view.layouts[names] = layout
    return layout
