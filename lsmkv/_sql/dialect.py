"""A statement as sqlglot's tokens, and the means to parse some of them or to write them out again.

Queries and expressions are parsed by sqlglot, as DuckDB's SQL. The frame of the other statements is
Phoenix's, which `Words` steps through. DuckDB is given the user's own tokens with a few replaced,
and not SQL that was generated from the tree, so that nothing changes its meaning on the way.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import ClassVar, Final, NoReturn, TypeAlias

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from lsmkv._errors import SqlError
from lsmkv._sql.catalog import RESERVED, near

MAX_LENGTH: Final = 1 << 20
MAX_DEPTH: Final = 30

Tokens: TypeAlias = list[Token]

_OPENERS: Final = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSERS: Final = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_BEFORE_A_VALUE: Final = ("SELECT", "(", ",", "=", "<", ">", "<=", ">=", "<>", "!=")
# sqlglot also reads other databases' SQL, in which `list < 3` would begin the type `LIST<...>`.
_GENERIC_TYPES: Final = frozenset(["LIST", "NULLABLE", "OBJECT", "RANGE", "ROW", "STRUCT"])
_OTHER_KEYWORDS: Final = frozenset([
    "ALTER", "CUBE", "DROP", "FORCE", "GRANT", "IF", "INSTALL", "LOCK", "MAP", "PARTITIONED_BY",
    "REGEXP", "REVOKE", "RLIKE", "ROLLBACK", "ROLLUP", "UNCACHE", "XOR",
])  # fmt: skip
_WORD: Final = re.compile(r"[^\W\d]\w*")


class _Tokenizer(DuckDB.Tokenizer):
    COMMANDS: ClassVar[set[TokenType]] = set()  # or what follows one would be a single token


_DIALECT: Final = DuckDB()


class Statement:
    """Each `?` is numbered: the third is the parameter `$p2` to sqlglot and to DuckDB."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise SqlError(
                f"a statement of {len(text):,} characters is over the limit of {MAX_LENGTH:,}; "
                "pass values as parameters, or use load()"
            )
        self.text = self._source = text
        self.parameters = 0
        if odd := re.search("[\0\ud800-\udfff]", text):
            raise self.error(
                f"a statement cannot hold {odd[0]!r}; pass it as a parameter", odd.start()
            )
        try:
            tokens = tokenize(text)
        except SqlglotError:
            raise SqlError("syntax error: a quote or a comment is never closed") from None
        while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
            tokens.pop()
        if not tokens:
            raise SqlError("the statement is empty")
        self.hints = " ".join(c[1:] for t in tokens for c in t.comments if c.startswith("+"))
        self.tokens = list(self._checked(tokens))

    def _checked(self, tokens: Tokens) -> Iterator[Token]:
        depth, before = 0, tokens[0]
        for token in tokens:
            kind = token.token_type
            depth += (kind in _OPENERS) - (kind in _CLOSERS)
            if depth > MAX_DEPTH:
                raise self.error(f"brackets are nested over the limit of {MAX_DEPTH} deep", token)
            if depth < 0:
                raise self.error(f"syntax error: {token.text!r} closes nothing", token)
            if kind is TokenType.SEMICOLON:
                raise self.error("give one statement at a time", token)
            named = kind is TokenType.COLON and self.raw(before).upper() in _BEFORE_A_VALUE
            if named or (kind is TokenType.PARAMETER and token.text == "$"):
                raise self.error("write each parameter as ?", token)
            before = token
            if kind is not TokenType.STRING and token.text.lower().startswith(RESERVED):
                raise self.error(f"the name {token.text!r} is reserved", token)
            if kind is TokenType.PLACEHOLDER:
                place = token.line, token.col, token.start, token.end
                yield Token(TokenType.PARAMETER, "$", *place)
                yield Token(TokenType.VAR, f"p{self.parameters}", *place)
                self.parameters += 1
            else:
                yield token

    def error(self, cause: object, at: Token | exp.Expr | int | None) -> SqlError:
        """An error that says where in the statement its cause lies."""
        if isinstance(at, exp.Expr):
            at = next((node.meta["start"] for node in at.walk() if "start" in node.meta), None)
        start = at.start if isinstance(at, Token) else at
        if start is None or start > len(self.text):
            return SqlError(str(cause))
        line, column = self.text.count("\n", 0, start) + 1, start - self.text.rfind("\n", 0, start)
        return SqlError(f"line {line}, column {column}: {cause}")

    def made(self, text: str) -> Tokens:
        """Tokens for SQL that the user did not write, with positions past the statement's end."""
        tokens, shift = tokenize(text), len(self._source) + 1
        self._source += f" {text} "
        for token in tokens:
            token.start += shift
            token.end += shift
        return tokens

    def raw(self, token: Token) -> str:
        return self._source[token.start : token.end + 1]

    def _with_names(self, tokens: Tokens) -> Iterator[Token]:
        """Marks as names the words that are names to DuckDB, and that sqlglot would not take so."""
        for token, following in zip_longest(tokens, tokens[1:]):
            word, after = self.raw(token).upper(), following and following.token_type
            if (word in _GENERIC_TYPES and after is TokenType.LT) or (
                word in _OTHER_KEYWORDS and after not in (TokenType.L_PAREN, TokenType.L_BRACE)
            ):
                place = token.line, token.col, token.start, token.end
                token = Token(TokenType.IDENTIFIER, self.raw(token), *place)
            yield token

    def parse(self, tokens: Tokens) -> exp.Expr:
        try:
            (tree,) = _DIALECT.parser().parse(list(self._with_names(tokens)), self._source)
        except ParseError as error:
            if isinstance(error.__context__, RecursionError) or "recursion" in str(error).lower():
                raise too_deep() from None
            first = error.errors[0] if error.errors else {}
            place = first.get("line"), first.get("col")
            token = next((t for t in tokens if (t.line, t.col) == place), tokens[-1])
            cause = str(first.get("description"))
            detail = f": {cause[0].lower()}{cause[1:]}" * bool(re.fullmatch(r"Expecting .", cause))
            raise self.error(f"syntax error near {self.raw(token)[:40]!r}{detail}", token) from None
        except RecursionError:
            raise too_deep() from None
        except Exception:  # sqlglot trips over some calls with the wrong arguments
            raise self.error("syntax error in an expression", tokens[0]) from None
        assert tree is not None
        return tree

    def render(self, tokens: Tokens, edits: Mapping[int, str]) -> str:
        """The tokens as SQL, with those that start at the positions in `edits` replaced."""
        pieces, last = [], None
        for token in tokens:
            if last is not None and token.start == last.start:  # one token that was made two
                if last.token_type is TokenType.PARAMETER:
                    pieces[-1] = f"${token.text} "
                continue
            if last is not None and token.start != last.end + 1:
                pieces.append(" ")
            pieces.append(edits.get(token.start, self.raw(token)))
            last = token
        return "".join(pieces)


class Words:
    """A place among a statement's tokens. Keywords are given in upper case, and match in any."""

    def __init__(self, statement: Statement, tokens: Tokens | None = None) -> None:
        self.statement = statement
        self._tokens = statement.tokens if tokens is None else tokens
        self._at = 0

    @property
    def token(self) -> Token | None:
        return self._tokens[self._at] if self._at < len(self._tokens) else None

    def _word(self, at: int) -> str:
        if at >= len(self._tokens):
            return ""
        return " ".join(self.statement.raw(self._tokens[at]).upper().split())

    def sees(self, *keywords: str) -> bool:
        return self._word(self._at) in keywords

    def sees_next(self, *keywords: str) -> bool:
        return self._word(self._at + 1) in keywords

    def take(self, *keywords: str) -> bool:
        """Step over these, if they all come next."""
        if any(self._word(self._at + n) != keyword for n, keyword in enumerate(keywords)):
            return False
        self._at += len(keywords)
        return True

    def choose(self, *keywords: str) -> str:
        word = self._word(self._at)
        if word not in keywords:
            if len(keywords) <= 5:
                self.fail(" or ".join(keywords))
            self.fail("a keyword", near(word, keywords))
        self._at += 1
        return word

    def name(self) -> str:
        token = self.token
        if token is None or not (
            token.token_type is TokenType.IDENTIFIER or _WORD.fullmatch(self.statement.raw(token))
        ):
            self.fail("a name")
        self._at += 1
        return token.text if token.token_type is TokenType.IDENTIFIER else self.statement.raw(token)

    def qualified(self) -> tuple[str | None, str]:
        """`a.b`, or `b` alone."""
        first = self.name()
        return (first, self.name()) if self.take(".") else (None, first)

    def table(self) -> str:
        namespace, name = self.qualified()
        return name if namespace is None else f"{namespace}:{name}"

    def tokens(self, count: int) -> Tokens:
        self._at += count
        return self._tokens[self._at - count : self._at]

    def back(self, count: int) -> None:
        self._at -= count

    def table_tokens(self) -> Tokens:
        """Steps over a table's name, and returns its tokens."""
        start = self._at
        self.table()
        return self._tokens[start : self._at]

    def until(self, *keywords: str) -> Tokens:
        """The tokens up to one of these outside brackets, an unmatched bracket, or the end."""
        start, depth = self._at, 0
        while (token := self.token) is not None:
            depth += (token.token_type in _OPENERS) - (token.token_type in _CLOSERS)
            if depth < 0 or (keywords and not depth and self.sees(*keywords)):
                break
            self._at += 1
        return self._tokens[start : self._at]

    def expression(self, *ends: str) -> Tokens:
        return self.until(",", *ends) or self.fail("a value")

    def listed(self) -> Iterator[None]:
        """Yields at each item of a list in parentheses, for the caller to step over it."""
        self.choose("(")
        yield
        while self.choose(",", ")") == ",":
            yield

    def end(self) -> None:
        if self.token is not None:
            self.fail("the end of the statement")

    def error(self, cause: object, at: Token | None = None) -> SqlError:
        return self.statement.error(cause, at or self.token or len(self.statement.text.rstrip()))

    def fail(self, wanted: str, hint: str = "") -> NoReturn:
        where = f"near {self.statement.raw(self.token)[:40]!r}" if self.token else "at the end"
        raise self.error(f"syntax error {where}: expected {wanted}{'; ' * bool(hint)}{hint}")


def tokenize(text: str) -> Tokens:
    return _Tokenizer(dialect=_DIALECT).tokenize(text)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def too_deep() -> SqlError:
    return SqlError(f"expressions are nested too deep; {MAX_DEPTH} levels is the limit")
