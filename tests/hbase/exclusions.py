"""Where HBase is known to answer differently, as rules about a step and the steps before it.

A write that a rule matches is withheld, since every later answer could differ. So is a read that
HBase would never finish. Any other read is sent, and `explanation` is asked only if the answers
differ. Each rule has the name of a case in tests/conformance/scripts/ that shows both answers.
"""

from collections import Counter

_REMEMBERS_CELLS = {
    "ColumnPaginationFilter",
    "ColumnCountGetFilter",
    "SingleColumnValueFilter",
    "SingleColumnValueExcludeFilter",
    "DependentColumnFilter",
    "SKIP",
    "WHILE",
}
_SEEKS_COLUMNS = {"ColumnPrefixFilter", "MultipleColumnPrefixFilter", "ColumnRangeFilter"}
_READS_VALUES = {
    "SingleColumnValueFilter",
    "SingleColumnValueExcludeFilter",
    "ColumnValueFilter",
    "ValueFilter",
    "DependentColumnFilter",
}
_TELLS_VERSIONS_APART = _READS_VALUES | _REMEMBERS_CELLS | {"TimestampsFilter"}
_ENDS_SCAN = {"PageFilter", "WHILE", "ColumnCountGetFilter"}
_WRITES = ("put", "delete", "increment", "append", "check")
_SCANS = ("scan", "scan_cells", "count")
READS = ("get", "get_many", "cells", "exists", *_SCANS)


def _nodes(step):
    return step["filter"].nodes() if step["filter"] else []


def _uses(step, names):
    return any(node.name in names for node in _nodes(step))


def _nested(step, outer, names):
    return any(node.name == outer and node.names() & names for node in _nodes(step))


def _spares_a_family(node):
    """Whether a filter tells HBase that only one family is essential."""
    if node.name.startswith("SingleColumnValue"):
        return node.arguments[4:5] == [True]
    return node.name == "ColumnValueFilter"


def _stamped(step):
    return step.name.startswith(_WRITES) and step["timestamp"] is None


def _deletes(step):
    return "delete" in step.name or step["delete"]


def _deleted_columns(step):
    named = step["columns"] or step["delete"] or [step["column"]]
    return [name for name in named if name and ":" in name] if isinstance(named, list) else []


def _family_marker(step):
    """The kind of marker that a step writes for a whole family, if any."""
    if not _deletes(step):
        return None
    named = step["columns"] or step["delete"] or [step["column"] or ""]
    if named is not True and all(":" in name for name in named):
        return None
    return "DeleteFamilyVersion" if step.name == "delete_version" else "DeleteFamily"


def _rows(step):
    first = step.arguments[0]
    return {row for row, _ in first} if step.name == "put_many" else {first}


def _places(step):
    """Where a put with a timestamp lands."""
    if not step.name.startswith("put") or _stamped(step):
        return set()
    items = step.arguments[0] if step.name == "put_many" else [step.arguments]
    return {(row, column, step["timestamp"]) for row, data in items for column in data}


class Exclusions:
    """Watches one history go by."""

    def __init__(self, families, splits, empty_qualifier):
        self.families, self.splits, self.empty_qualifier = families, splits, empty_qualifier
        self.counts = Counter()
        self.several_families = len(families) > 1
        self.mob = self.any_family("is_mob")
        self.replays = self.any_family("new_version_behavior")
        self.writes = []
        self.unflushed = []
        self.places = set()
        self.family_markers = set()
        self.flushed = self.overwrote = False

    def any_family(self, *options):
        return any(all(map(family.get, options)) for family in self.families.values())

    def matching(self, step):
        return [name for name, rule in RULES.items() if rule(self, step)]

    def admit(self, step):
        for name in self.matching(step):
            if step.name not in READS or name == "raw-scan-never-returns":
                self.counts[name] += 1
                return False
        self.follow(step)
        return True

    def follow(self, step):
        if step.name in ("flush", "alter"):
            self.flushed, self.unflushed = True, []
        elif step.name.startswith(_WRITES):
            self.writes.append(step)
            self.unflushed.append(step)
            self.overwrote |= bool(_places(step) & self.places)
            self.places |= _places(step)
            self.family_markers |= {_family_marker(step)} - {None}


def explanation(steps):
    """The known difference that the last of these steps could meet, or None.

    Only what the steps do counts. A family's options explain nothing if no step writes to it.
    """
    create, *before, last = steps
    written = "".join(repr(step) for step in before if step.name.startswith(_WRITES))
    families = {
        name: options if f"'{name}:" in written else {}
        for name, options in create.arguments[0].items()
    }
    past = Exclusions(families, create["splits"], empty_qualifier=":'" in written)
    for step in before:
        past.follow(step)
    return next(iter(past.matching(last)), None)


RULES = {}


def rule(excludes):
    RULES[excludes.__name__.replace("_", "-")] = excludes
    return excludes


# Deliberate differences


@rule
def stamped_marker_survives_flush(past, step):
    def can_be_lost(write):
        return _stamped(write) and _deletes(write) and _deleted_columns(write)

    at_risk = filter(can_be_lost, past.unflushed)
    return _stamped(step) and any(_rows(write) & _rows(step) for write in at_risk)


@rule
def major_compaction_flushes_mob(past, step):
    return step.name == "compact" and past.mob and any(map(_stamped, past.unflushed))


@rule
def major_compaction_of_mob_has_two_passes(past, step):
    return step.name == "compact" and past.any_family("is_mob", "keep_deleted_cells")


@rule
def filters_see_mob_values(past, step):
    measures = any(node.name == "KeyOnlyFilter" and node.arguments for node in _nodes(step))
    return past.mob and past.flushed and (measures or _uses(step, _READS_VALUES))


@rule
def filter_state_spans_regions(past, step):
    return past.splits and step.name in _SCANS and _uses(step, _ENDS_SCAN)


# HBase's bugs with the empty qualifier, where family markers also live


@rule
def empty_qualifier_is_not_left(past, step):
    meets_it = past.empty_qualifier or (step["raw"] and past.family_markers)
    return meets_it and _uses(step, _REMEMBERS_CELLS)


@rule
def flush_keeps_marker_of_empty_qualifier(past, step):
    deleted = (name for write in past.unflushed for name in _deleted_columns(write))
    return step.name in ("flush", "alter") and any(name.endswith(":") for name in deleted)


@rule
def compaction_loses_family_marker(past, step):
    return step.name == "compact" and past.empty_qualifier and past.any_family("keep_deleted_cells")


@rule
def raw_scan_never_returns(past, step):
    narrowed = step["versions"] or step["filter"] or step["time_range"]
    return past.empty_qualifier and step["raw"] and narrowed


@rule
def expired_marker_never_returns(past, step):
    of_empty = any(name.endswith(":") for name in _deleted_columns(step))
    return step.name == "delete_version" and of_empty and past.any_family("ttl")


@rule
def seek_passes_family_marker(past, step):
    return past.empty_qualifier and past.family_markers and _uses(step, _SEEKS_COLUMNS)


# HBase's bugs with new_version_behavior


@rule
def new_versions_spare_empty_qualifier(past, step):
    return past.replays and step.name.startswith(_WRITES) and ":'" in repr(step)


@rule
def new_versions_return_in_time_range(past, step):
    return past.replays and past.flushed and step["time_range"]


@rule
def new_versions_count_overwritten_puts(past, step):
    if past.replays and _places(step) & past.places:
        return any(write.name == "delete_version" for write in past.writes)
    return past.replays and past.overwrote and step.name == "delete_version"


@rule
def new_versions_stay_in_named_column(past, step):
    reads = step.name.startswith(("append", "increment", "check"))
    deletes_newest = step.name == "delete_version" and _stamped(step)
    named = reads or deletes_newest or (step["columns"] and step.name != "delete")
    expires = past.any_family("new_version_behavior", "min_versions")
    return past.replays and named and (expires or _uses(step, _REMEMBERS_CELLS))


@rule
def new_versions_count_deleted_puts(past, step):
    kind = _family_marker(step)
    return past.replays and kind and past.family_markers - {kind}


@rule
def new_versions_limit_before_filter(past, step):
    limited = step["versions"] or "cells" not in step.name
    return past.replays and limited and _uses(step, _TELLS_VERSIONS_APART)


@rule
def new_versions_count_kept_markers(past, step):
    return step.name == "compact" and past.any_family("new_version_behavior", "keep_deleted_cells")


@rule
def new_versions_mix_up_mob_values(past, step):
    return _places(step) & past.places and past.any_family("new_version_behavior", "is_mob")


# HBase's bugs with filters


@rule
def check_filters_every_family(past, step):
    nested = step.name == "check_and_mutate" and step["filter"].name.isupper()
    return nested and past.several_families and any(map(_spares_a_family, _nodes(step)))


@rule
def deleted_cell_closes_family(past, step):
    return step.name in _SCANS and past.several_families and _uses(step, {"ColumnCountGetFilter"})


@rule
def reversed_scan_of_one_essential_family(past, step):
    return step["reverse"] and past.several_families and any(map(_spares_a_family, _nodes(step)))


@rule
def reversed_or_loses_columns(past, step):
    return step["reverse"] and _nested(step, "OR", _SEEKS_COLUMNS)


@rule
def reversed_ranges_lose_rows(past, step):
    ranges = [node.arguments[0] for node in _nodes(step) if node.name == "MultiRowRangeFilter"]
    return step["reverse"] and any(not stop for listed in ranges for _, _, stop, _ in listed)


@rule
def skip_of_row_ranges_fails(past, step):
    return _nested(step, "SKIP", {"MultiRowRangeFilter"})


@rule
def fuzzy_and_another_seek_fails(past, step):
    return _uses(step, {"FuzzyRowFilter"}) and _nested(step, "AND", _SEEKS_COLUMNS)


@rule
def reversed_fuzzy_loses_rows(past, step):
    return step["reverse"] and _uses(step, {"FuzzyRowFilter"})


@rule
def filter_is_shown_a_missing_row(past, step):
    named = step.name in _SCANS and any(":" in name for name in step["columns"] or ())
    ends_there = _nested(step, "WHILE", {"RowFilter", "PrefixFilter"})
    return past.flushed and named and (ends_there or _uses(step, {"BinaryComponentComparator"}))
