"""The tree that the parser makes of a statement."""

from typing import NamedTuple, TypeAlias

from lsmkv._shell.tokens import Place
from lsmkv._shell.values import Value


class Literal(NamedTuple):
    value: Value


class Text(NamedTuple):
    """A string with `#{...}` in it, or several strings in a row."""

    parts: list["Node"]


class Array(NamedTuple):
    items: list["Node"]


class Pairs(NamedTuple):
    pairs: list[tuple[Place, "Node", "Node"]]


class Name(NamedTuple):
    """A word alone: a variable, a constant, a Java class or a command with no arguments."""

    place: Place
    name: str
    before: str  # the kind of the next token, which tells what a mistake was meant to be
    head: bool  # whether it starts a statement


class Call(NamedTuple):
    """A command, or a method of `receiver`. As in Ruby, an operator is a method too."""

    place: Place
    receiver: "Node | None"
    name: str
    arguments: list["Node"]


class Assignment(NamedTuple):
    variable: str
    value: "Node"


class Loop(NamedTuple):
    """A loop over the items that the call `over` gives.

    As in Ruby, the loop's own value is that call's receiver, unless the loop is a `map`.
    """

    over: Call
    variables: list[str]
    body: list["Node"]
    scoped: bool  # a block's variables end with it, and those of `for` do not


Node: TypeAlias = Literal | Text | Array | Pairs | Name | Call | Assignment | Loop
