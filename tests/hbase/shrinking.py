"""Cuts a failing script down to one in which every step and argument matters."""

import ast
import copy


def shrink(steps, fails):
    """`steps` begins with `create` and ends with the step that goes wrong; both stay."""
    while True:
        smaller = _simplify_steps(drop_steps(steps, fails), fails)
        if smaller == steps:
            return steps
        steps = smaller


def drop_steps(steps, fails):
    size = len(steps) - 2
    while size > 0:
        size = (size + 1) // 2
        at = 1
        while at < len(steps) - 1:
            candidate = steps[:at] + steps[min(at + size, len(steps) - 1) :]
            if fails(candidate):
                steps = candidate
            else:
                at += size
        size -= size == 1
    return steps


def _simplify_steps(steps, fails):
    for at in reversed(range(len(steps))):
        while True:
            candidates = ([*steps[:at], step, *steps[at + 1 :]] for step in _simpler(steps[at]))
            if (found := next(filter(fails, candidates), None)) is None:
                break
            steps = found
    return steps


def _simpler(step):
    return map(ast.unparse, _variants(ast.parse(step, mode="eval").body))


def _variants(node):
    """Copies of an expression, each with one part left out."""
    match node:
        case ast.Call(func=ast.Name(id="FilterList")):
            yield from node.args[1].elts
        case ast.Call(func=ast.Name(id="SkipFilter" | "WhileMatchFilter")):
            yield node.args[0]
    match node:
        case ast.Call(func=ast.Name(id=name)) if name != "check_and_mutate":
            for at, keyword in enumerate(node.keywords):
                if keyword.arg not in ("timestamp", "major", "column"):
                    yield _without(node, at, "keywords")
        case ast.List() if len(node.elts) > 1:
            yield from (_without(node, at, "elts") for at in range(len(node.elts)))
        case ast.Dict() if len(node.keys) > 1:
            yield from (_without(node, at, "keys", "values") for at in range(len(node.keys)))
        case ast.keyword():
            yield from (ast.keyword(node.arg, value) for value in _variants(node.value))
    for field in "args", "keywords", "elts", "values":
        for at, part in enumerate(getattr(node, field, [])):
            for variant in _variants(part):
                changed = _without(node, at, field)
                getattr(changed, field).insert(at, variant)
                yield changed


def _without(node, at, *fields):
    changed = copy.copy(node)
    for field in fields:
        parts = getattr(node, field)
        setattr(changed, field, parts[:at] + parts[at + 1 :])
    return changed
