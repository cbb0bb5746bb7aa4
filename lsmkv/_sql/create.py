"""CREATE TABLE and CREATE VIEW, in Phoenix's syntax, and the statement that would do it again."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from msgspec import structs
from sqlglot.tokenizer_core import TokenType

from lsmkv import _schema as schema
from lsmkv._api import Database, Table
from lsmkv._arguments import split_points
from lsmkv._errors import TableExistsError
from lsmkv._schema import FamilySchema, TableOptions
from lsmkv._sql import catalog, duck, types
from lsmkv._sql.catalog import ATTRIBUTE, DEFAULT_FAMILY, ColumnSpec, Definition, TableSpec, near
from lsmkv._sql.constants import Parameters
from lsmkv._sql.dialect import Words, quoted
from lsmkv._sql.mutations import Encoder
from lsmkv._sql.writes import simple_value

_AFTER_TYPE: Final = (
    ",",
    "NOT",
    "NULL",
    "PRIMARY KEY",
    "CONSTRAINT",
    "DEFAULT",
    "UNIQUE",
    "CHECK",
    "REFERENCES",
)
_PHOENIX_OPTIONS: Final = ("salt_buckets", "column_encoded_bytes", "default_column_family")
_FAMILY_OPTIONS: Final = FamilySchema.__struct_fields__
_TABLE_OPTIONS: Final = TableOptions.__struct_fields__
_NOT_HBASES: Final = ("cold_storage", "cold_after", "cold_threshold", "prefix_length")


class Columns:
    """A list of column definitions, as it is read."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self.specs: list[ColumnSpec] = []
        self.key: list[tuple[str, bool]] = []

    def read_one(self) -> None:
        words = self._words
        if not words.sees("CONSTRAINT", "PRIMARY KEY"):
            self._column()
        if words.take("CONSTRAINT"):  # Phoenix lets the comma before it be left out
            words.name()
        if words.sees("PRIMARY KEY"):
            self._begin_key()
            for _ in words.listed():
                start, name = words.token, words.name()
                known = [spec.name for spec in self.specs]
                if not (same := [each for each in known if each.lower() == name.lower()]):
                    raise words.error(f"there is no column {name!r}; {near(name, known)}", start)
                self.key.append((same[0], descending(words)))

    def _begin_key(self) -> None:
        if self.key:
            raise self._words.error("a table has one key; list its columns in PRIMARY KEY (a, b)")
        self._words.choose("PRIMARY KEY")

    def _column(self) -> None:
        words = self._words
        family, name = words.qualified()
        tokens = words.until(*_AFTER_TYPE, "=") or words.fail("a type")
        if words.sees("="):  # in ALTER TABLE, options follow with no comma between
            count = 3 if len(tokens) > 3 and tokens[-2].text == "." else 1
            words.back(count)
            tokens = tokens[:-count] or words.fail("a type")
        spelling = words.statement.render(tokens, {})
        try:
            kind = types.named(spelling)
        except ValueError as error:
            raise words.error(error, tokens[0]) from None
        required = False
        while words.sees("NOT", "NULL", "PRIMARY KEY") and not words.sees_next("("):
            if words.sees("PRIMARY KEY"):
                self._begin_key()
                self.key.append((name, descending(words)))
            else:
                required = words.take("NOT")
                words.choose("NULL")
        if words.sees("DEFAULT", "UNIQUE", "CHECK", "REFERENCES"):
            raise words.error(
                "a column has no constraint but NOT NULL and PRIMARY KEY, and no DEFAULT"
            )
        self.specs.append(catalog.column_spec(name, kind, family, required))


class Options:
    """`name=value` and `family.name=value`, as they are read."""

    def __init__(self, words: Words, parameters: Parameters) -> None:
        self.phoenix: dict[str, Any] = {}
        self.table: dict[str, Any] = {}
        self.families: dict[str | None, dict[str, Any]] = {}
        while words.token and not (words.sees("SPLIT") and words.sees_next("ON")):
            start = words.token
            family, name = words.qualified()
            name = name.lower()
            known = (
                _FAMILY_OPTIONS if family else _FAMILY_OPTIONS + _TABLE_OPTIONS + _PHOENIX_OPTIONS
            )
            if name not in known:
                hint = near(name, [each.upper() for each in known])
                raise words.error(f"there is no option {name.upper()!r} here; {hint}", start)
            words.choose("=")
            value = _option_value(words, parameters, name)
            if name in _FAMILY_OPTIONS:
                self.families.setdefault(family, {})[name] = value
            else:
                (self.table if name in _TABLE_OPTIONS else self.phoenix)[name] = value
            words.take(",")

    def of(self, families: Sequence[str]) -> dict[str, dict[str, Any]]:
        """An option that names no family is for all of these."""
        result = {name: dict(self.families.get(None, {})) for name in families}
        for given, options in self.families.items():
            if given is not None:
                if (name := same_family(given, families)) not in families:
                    raise ValueError(f"no column is in family {given!r}; {near(given, families)}")
                result[name] |= options
        return result


def _value(words: Words, parameters: Parameters) -> Any:
    tokens = words.expression()
    if (value := simple_value(words.statement, tokens)) is not None:
        return value(parameters)
    return duck.scalar(f"SELECT ({words.statement.render(tokens, {})})", parameters)[0]


def _option_value(words: Words, parameters: Parameters, name: str) -> Any:
    """A word may stand for its text, and text for a number or TRUE, as in HBase's shell."""
    tokens = words.tokens(2 if words.sees("?", "-") else 1) or words.fail("a value")
    if tokens[0].token_type is TokenType.STRING or words.statement.raw(tokens[0]).isidentifier():
        value = tokens[0].text
    elif (simple := simple_value(words.statement, tokens)) is not None:
        value = simple(parameters)
    else:
        raise words.error("syntax error: expected a number, a word or text in quotes", tokens[0])
    if not isinstance(value, str) or name == "default_column_family":
        return value
    named = {"true": True, "false": False, "forever": None}
    return int(value) if value.isdecimal() else named.get(value.lower(), value)


def descending(words: Words) -> bool:
    return not words.take("ASC") and words.take("DESC")


def same_family(name: str, known: Sequence[str]) -> str:
    """A family's name as it was first typed."""
    return name if name in known else next((f for f in known if f.lower() == name.lower()), name)


def placed(
    specs: Sequence[ColumnSpec], key: Sequence[str], default: str, known: list[str]
) -> list[ColumnSpec]:
    """The columns, each in a family unless it is in the key. New families are added to `known`."""
    result = []
    for spec in specs:
        if spec.name in key:
            if spec.family is not None:
                raise ValueError(
                    f"key column {spec.name!r} is stored in the row key, so it has no family"
                )
            result.append(structs.replace(spec, required=False))
            continue
        family = same_family(schema.family_name(spec.family or default), known)
        known += [family] * (family not in known)
        result.append(structs.replace(spec, family=family))
    return result


def create(db: Database, words: Words, parameters: Parameters, view: bool) -> None:
    exist_ok = words.take("IF", "NOT", "EXISTS")
    start, name = words.token, words.table()
    if words.sees("AS"):
        raise words.error(
            "list the columns and the key; to store a query's rows, use UPSERT ... SELECT or load()"
        )
    columns = Columns(words)
    for _ in words.listed():
        columns.read_one()
    options = Options(words, parameters)
    splits = []
    if words.take("SPLIT", "ON"):
        for _ in words.listed():
            several = words.sees("(")
            splits.append([_value(words, parameters) for _ in (words.listed() if several else [0])])
    words.end()
    try:
        table = catalog.find_table(db, name)
        if not columns.key:
            raise ValueError("a table needs a PRIMARY KEY, which becomes its row key")
        if table is not None and catalog.definition_of(table) is not None:
            raise TableExistsError
        if view:
            _create_view(db, table, name, columns, options, splits)
        elif table is not None:
            raise ValueError(f"table {table.name!r} exists, with bytes; CREATE VIEW gives it types")
        else:
            families: list[str] = []
            definition = _definition(
                schema.table_name(name), columns, options, families, view=False
            )
            points = [_split_point(definition, values) for values in splits]
            create_table(db, definition, options.of(families), points, options.table)
    except TableExistsError:
        if not exist_ok:
            raise words.error(f"table {name!r} already exists", start) from None
    except (ValueError, TypeError) as error:
        raise words.error(error, start) from None


def _definition(
    name: str, columns: Columns, options: Options, families: list[str], view: bool
) -> Definition:
    if options.phoenix.get("column_encoded_bytes", 0) not in (0, "NONE"):
        raise ValueError("COLUMN_ENCODED_BYTES must be 0: a column's name is its qualifier")
    buckets = schema.whole_number("SALT_BUCKETS", options.phoenix.get("salt_buckets", 0), 0, 256)
    default = schema.family_name(str(options.phoenix.get("default_column_family", DEFAULT_FAMILY)))
    specs = placed(columns.specs, [column for column, _ in columns.key], default, families)
    families += [default] * (not families)
    marker = None if view else families[0]  # where Phoenix looks for it
    return catalog.checked(
        name, TableSpec(1, tuple(specs), tuple(columns.key), marker, default, buckets)
    )


def _create_view(
    db: Database,
    table: Table | None,
    name: str,
    columns: Columns,
    options: Options,
    splits: list[Any],
) -> None:
    if table is None:
        raise ValueError(
            f"a view gives types to the table of its own name, and there is no table {name!r}; "
            f"{near(name, db.tables())}"
        )
    if options.table or options.families or splits:
        raise ValueError("a view leaves its table's options and regions as they are")
    families = list(table.families())
    definition = _definition(table.name, columns, options, families, view=True)
    require_families(table, families)
    table._set_attributes({ATTRIBUTE: definition.text})


def require_families(table: Table, families: Sequence[str]) -> None:
    known = list(table.families())
    for family in families:
        if family not in known:
            raise ValueError(
                f"table {table.name!r} has no family {family!r}; write each column as family.name, "
                f"and choose from {', '.join(known)}"
            )


def _split_point(definition: Definition, values: list[Any]) -> bytes:
    if definition.spec.buckets:
        raise ValueError("a salted table is split by its buckets, so it takes no SPLIT ON")
    if len(values) > len(definition.key):
        raise ValueError("a split point has more values than the key has columns")
    datas = map(Encoder(definition, definition.key).value, definition.key, values)
    point = b"".join(part.stored(data or b"") for part, data in zip(definition.format.parts, datas))
    return point.removesuffix(definition.format.parts[len(values) - 1].end.strip(b"\xff"))


def create_table(
    db: Database,
    definition: Definition,
    families: Mapping[str, Any],
    splits: Sequence[bytes] = (),
    options: Mapping[str, Any] | None = None,
) -> Table:
    """The table and its types come into being together."""
    wanted = schema.family_options(families)
    schemas = schema.altered({}, wanted)
    schema.warn_of_idle_options(wanted, schemas)
    points = [*splits, *(bytes([bucket]) for bucket in range(1, definition.spec.buckets))]
    checked = schema.with_options(TableOptions(), options or {})
    return db._create_table(
        definition.name, schemas, split_points(points), checked, {ATTRIBUTE: definition.text}
    )


def create_statement(table: Table, definition: Definition) -> str:
    """What makes Phoenix read a copy of the table. It takes the key's order from the columns'."""
    spec = definition.spec
    cells = [column for column in definition.columns if column.cell]
    # Phoenix looks for the marker in the family of the first column that has one.
    first = [column for column in cells if column.spec.family == spec.marker_family][:1]
    order = iter([*first, *(column for column in cells if column not in first)])
    key = iter(definition.key)
    lines = []
    for column in [next(order if each.cell else key) for each in definition.columns]:
        if column.spec.family is None:
            lines.append(f"{quoted(column.name)} {column.type} NOT NULL")
        else:  # Phoenix refuses NOT NULL outside the key
            name = f"{quoted(column.spec.family)}.{quoted(column.name)}"
            lines.append(f"{name} {column.type}{' /* NOT NULL */' * column.spec.required}")
    parts = ", ".join(quoted(name) + " DESC" * descending for name, descending in spec.key)
    lines.append(f'CONSTRAINT "pk" PRIMARY KEY ({parts})')
    options = [] if definition.is_view else ["COLUMN_ENCODED_BYTES=0"]
    options += [f"SALT_BUCKETS={spec.buckets}"] * bool(spec.buckets)
    default = spec.default_family if cells or spec.marker_family is None else spec.marker_family
    options += [f"DEFAULT_COLUMN_FAMILY={_literal(default)}"] * (default != DEFAULT_FAMILY)
    if not definition.is_view:
        used = {column.spec.family for column in cells} or {spec.marker_family}
        options += _options({name: each for name, each in table.families().items() if name in used})
        options += [f"{n.upper()}={_literal(v)}" for n, v in _changed(table.options()).items()]
    name = ".".join(map(quoted, definition.name.split(":")))
    head = f"CREATE {'VIEW' if definition.is_view else 'TABLE'} {name} (\n  "
    return (head + ",\n  ".join(lines) + "\n) " + ", ".join(options)).rstrip()


def _changed(options: FamilySchema | TableOptions) -> dict[str, Any]:
    default = structs.asdict(type(options)())
    return {
        name: value for name, value in structs.asdict(options).items() if value != default[name]
    }


def _options(families: Mapping[str, FamilySchema]) -> list[str]:
    """One that all the families share is given once, which for TTL is all that Phoenix allows."""
    found: dict[str, None] = {}
    for family, options in families.items():
        for name, value in _changed(options).items():
            shared = all(getattr(each, name) == value for each in families.values())
            shown = value.upper() if isinstance(value, str) else value
            if name not in _NOT_HBASES:
                found[
                    f"{'' if shared else quoted(family) + '.'}{name.upper()}={_literal(shown)}"
                ] = None
    return list(found)


def _literal(value: object) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value).lower()
