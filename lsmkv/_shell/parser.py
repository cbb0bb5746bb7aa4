"""The part of Ruby that HBase's scripts are written in.

    statement  = import | "for" name "in" expression ["do"] body "end"
               | [name ("=" | "+=" | "-=")] expression
    expression = operand {operator operand}                .. ... + - * / % ** as Ruby ranks them
    operand    = ["-"] primary {("." | "::") call | "[" expression "]"}
    primary    = string {string} | number | call | "(" expression ")" | "[" items "]"
               | "{" items "}"
    call       = name ["(" items ")" | items] [block]      bare items only at a statement's head
    items      = [item {"," item}]                         pairs in a row make one hash
    item       = expression ["=>" expression]
    block      = "do" ["|" names "|"] body "end" | "{" ["|" names "|"] body "}"

A statement ends at ";" or with its line, unless a bracket or block is open, or the line ends in a
comma, "=>" or an operator.
"""

import re
from collections.abc import Iterable
from typing import Final

from lsmkv._shell.syntax import Array, Assignment, Call, Literal, Loop, Name, Node, Pairs, Text
from lsmkv._shell.tokens import NOT_RUBY, ParseError, Place, Token, Tokens, UnfinishedError
from lsmkv._shell.values import Value

MAX_DEPTH: Final = 20
KEYWORDS: Final[dict[str, Value]] = {"true": True, "false": False, "nil": None}

_IMPORTS: Final = ("import", "java_import", "include", "include_class", "require")
_LIBRARIES: Final = (b"java", b"time", b"date")  # `require` of any other would skip its code
_LOOPS: Final = ("each", "each_with_index", "times", "upto", "downto", "step", "map")
_RUBY: Final = ("load", "while", "until", "if", "unless", "case", "def", "begin", "class", "module")
_RANKS: Final = {"..": 1, "...": 1, "+": 2, "-": 2, "*": 3, "/": 3, "%": 3, "**": 4}
_CLOSERS: Final = {"[": "]", "{": "}", "(": ")"}

_INERT: Final = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|#.*""")
_OPENS: Final = re.compile(
    r"\b(?:for|while|until)\b[^;]*?\bdo\b|\b(?:do|for)\b"
    r"|(?:^|[;=|])\s*(?:while|until|if|unless|case|def|begin|class|module)\b"
)
_OPENS_BRACES: Final = re.compile(rf"\{{\s*\||\.(?:{'|'.join(_LOOPS)})\b[^{{]*\{{")


class Parser:
    """Reads one statement at a time, and no line past its end."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._tokens = Tokens(lines)
        self._token = Token("newline", Place(0, 0, ""))
        self._open: list[Token] = []  # brackets, within which a line's end means nothing
        self._depth = 0
        self.line = 0  # on which the last statement began

    def answer(self) -> str | None:
        """The next line as it is, for a command that asks a question."""
        return self._tokens.answer()

    def recover(self) -> None:
        """After an error, forget the rest of the line, and of any block that is open.

        The body of a loop or an `if` that was not understood must not run as plain statements.
        """
        self._token, self._open, self._depth = Token("newline", self._token.place), [], 0
        blocks = braces = 0
        in_braces = False
        lines = self._tokens.recent.copy()
        while lines:
            code = _INERT.sub("", lines.pop(0))
            blocks += len(_OPENS.findall(code)) - len(re.findall(r"\bend\b", code))
            braces += code.count("{") - code.count("}")
            in_braces = in_braces or bool(_OPENS_BRACES.search(code))
            inside = blocks > 0 or (in_braces and braces > 0)
            if inside and not lines and (more := self.answer()) is not None:
                lines.append(more)

    def statement(self) -> Node | None:
        """The next statement, or None at the end of the input."""
        while self._token.kind in ("newline", ";"):
            if self._token.kind == "newline":
                self._tokens.recent.clear()
                if not self._tokens.next_line():
                    return None
            self._token = self._tokens.next()
        self.line = self._token.place.line
        return self._statement(closer=None)

    def _statement(self, closer: str | None) -> Node:
        first = self._token
        if first.kind not in ("name", "string", "number", "(", "[", "-"):
            raise self._expected("a command")
        if first.text in _IMPORTS:
            node: Node = self._import()
        elif first.text == "for":
            node = self._for()
        else:
            node = self._expression(head=True)
            if isinstance(node, Name) and self._token.kind in ("=", "+=", "-="):
                sign = self._take(more=True)
                value = self._expression(head=True)
                if sign.kind != "=":
                    value = Call(sign.place, node, sign.kind[0], [value])
                node = Assignment(node.name, value)
        if self._token.kind not in ("newline", ";", closer):
            raise self._expected("a comma or the end of the line")
        return node

    def _import(self) -> Node:
        """Skip an `import`, which does nothing: the shell knows its classes without one."""
        word = self._take()
        if word.text == "require" and self._token.value not in _LIBRARIES:
            raise ParseError(NOT_RUBY, word.place)
        while self._token.kind in ("name", "string", ".", "::", "*", "(", ")"):
            self._take()
        return Literal(None)

    def _for(self) -> Node:
        word = self._take()
        variable = self._expect("name", "a variable").text
        self._expect("in", "'in'")
        over = Call(word.place, self._expression(), "each", [])
        if self._token.kind not in ("do", "newline", ";"):
            raise self._expected("'do' or the end of the line")
        return Loop(over, [variable], self._body(word, "end", [], skip="do"), scoped=False)

    def _body(self, opener: Token, closer: str, variables: list[str], skip: str) -> list[Node]:
        """Reads a block from its first token on. Its `|variables|` are added to the list."""
        self._deeper()
        around, self._open = self._open, []
        if self._token.kind == skip:
            self._take()
        if self._token.kind == "|":
            self._take()
            variables.append(self._expect("name", "a variable").text)
            while self._token.kind == ",":
                self._take()
                variables.append(self._expect("name", "a variable").text)
            self._expect("|", "'|'")
        body = []
        while self._token.kind != closer:
            if self._token.kind == "newline" and not self._tokens.next_line():
                raise UnfinishedError(f"this '{opener.text}' has no '{closer}'", opener.place)
            if self._token.kind in ("newline", ";"):
                self._take()
            else:
                body.append(self._statement(closer))
        self._open, self._depth = around, self._depth - 1
        self._take()
        return body

    def _expression(self, head: bool = False, above: int = 0) -> Node:
        """`head` says that it starts a statement, where arguments need no parentheses."""
        if self._token.kind == "-":
            sign = self._take()
            node: Node = Call(sign.place, self._expression(above=_RANKS["*"]), "-@", [])
        else:
            node = self._operand(head)
        while (rank := _RANKS.get(self._token.kind, 0)) > above:
            operator = self._take(more=True)
            right = self._expression(above=rank - (operator.kind == "**"))
            node = Call(operator.place, node, operator.kind, [right])
        return node

    def _operand(self, head: bool) -> Node:
        node = self._primary(head)
        while True:
            if self._token.kind in (".", "::"):
                self._take(more=True)
                node = self._call(node, self._expect("name", "a command"), head)
            elif self._token.kind == "[" and not self._token.spaced:
                node = Call(self._token.place, node, "[]", self._bracketed())
            else:
                return node

    def _primary(self, head: bool) -> Node:
        token = self._token
        match token.kind:
            case "number":
                return Literal(self._take().value)
            case "string":
                parts: list[Node] = []
                while self._token.kind == "string":
                    parts += self._string_parts(self._take())
                return parts[0] if len(parts) == 1 else Text(parts)
            case "name" if token.text in _RUBY:
                raise ParseError(NOT_RUBY, token.place)
            case "name":
                return self._call(None, self._take(), head)
            case "[":
                return Array(self._bracketed())
            case "{":
                return next(iter(self._bracketed()), Pairs([]))
            case "(":
                if len(inside := self._bracketed()) == 1:
                    return inside[0]
                raise ParseError("expected one value in these parentheses", token.place)
        raise self._expected("a value")

    def _string_parts(self, token: Token) -> list[Node]:
        """A string's text and embedded expressions, in order.

        The parts begin and end with text, so even `"#{i}"` alone has several.
        """
        parts: list[Node] = []
        for part in token.parts:
            if isinstance(part, bytes):
                parts.append(Literal(part))
                continue
            inner = Parser([])
            inner._tokens.start_within(part)
            inner._token = inner._tokens.next()
            parts.append(inner._expression())
            inner._expect("}", "'}'", peek=True)
        return parts

    def _call(self, receiver: Node | None, name: Token, head: bool) -> Node:
        is_loop = receiver is not None and name.text in _LOOPS
        arguments = None
        if self._token.kind == "(" and not self._token.spaced:
            arguments = self._bracketed()
        elif self._token.kind == "(" and head:
            # In `put ('t'), 'r'` the parentheses hold only the first argument, or a part of it.
            arguments = self._bracketed()
            if len(arguments) == 1 and self._token.kind == ",":
                self._take(more=True)
                arguments += self._items(closer=None)
        elif head and self._starts_an_argument() and not (is_loop and self._token.kind == "{"):
            arguments = self._items(closer=None)
        if arguments is None and receiver is None:
            return Name(name.place, name.text, self._token.kind, head)
        call = Call(name.place, receiver, name.text, arguments or [])
        if not (is_loop and (opener := self._token).kind in ("do", "{")):
            return call
        variables: list[str] = []
        body = self._body(opener, "end" if opener.kind == "do" else "}", variables, opener.kind)
        return Loop(call, variables, body, scoped=True)

    def _starts_an_argument(self) -> bool:
        """As in Ruby, `f -1` and `f [1]` are calls, while `f - 1` and `f[1]` are operators."""
        kind, place = self._token.kind, self._token.place
        if kind == "-":
            return self._token.spaced and not place.source.startswith("- ", place.offset)
        return kind in ("string", "number", "name", "{") or (kind == "[" and self._token.spaced)

    def _bracketed(self) -> list[Node]:
        self._deeper()
        self._open.append(self._token)
        closer = _CLOSERS[self._take().kind]
        items = self._items(closer)
        self._expect(closer, f"a comma or '{closer}'", peek=True)
        self._open.pop()
        self._depth -= 1
        self._take()
        return items

    def _items(self, closer: str | None) -> list[Node]:
        items: list[Node] = []
        hash_ = Pairs([])
        while self._token.kind != closer:
            start = self._token.place
            value = self._expression()
            if self._token.kind == "=>":
                if not hash_.pairs:
                    items.append(hash_)
                self._take(more=True)
                hash_.pairs.append((start, value, self._expression()))
            elif closer == "}":
                raise self._expected("'=>'")
            else:
                items.append(value)
                hash_ = Pairs([])
            if self._token.kind != ",":
                break
            self._take(more=True)
        return items

    def _deeper(self) -> None:
        if self._depth == MAX_DEPTH:
            raise ParseError(f"brackets and blocks nest over {MAX_DEPTH} deep", self._token.place)
        self._depth += 1

    def _take(self, more: bool = False) -> Token:
        """Move past a token, and past the line's end too if the statement cannot stop here."""
        taken, self._token = self._token, self._tokens.next()
        while self._token.kind == "newline" and (more or self._open):
            if not self._tokens.next_line():
                last = self._open[-1] if self._open else taken
                problem = "is never closed" if self._open else "has nothing after it"
                raise UnfinishedError(f"this '{last.text}' {problem}", last.place)
            self._token = self._tokens.next()
        return taken

    def _expect(self, kind: str, what: str, peek: bool = False) -> Token:
        if self._token.kind != kind:
            raise self._expected(what)
        return self._token if peek else self._take()

    def _expected(self, what: str) -> ParseError:
        if self._token.text in _RUBY or self._token.kind in ("do", "|"):
            return ParseError(NOT_RUBY, self._token.place)
        return ParseError(f"expected {what}", self._token.place)


def is_unfinished(source: str) -> bool:
    """Whether more lines could complete `source`."""
    parser = Parser(source.split("\n"))
    try:
        while parser.statement():
            pass
    except (ParseError, RecursionError) as error:
        return isinstance(error, UnfinishedError)
    return False
