"""What a handle can ask of the owner.

A call is a function whose first parameter is a table or the database. Its other parameters, with
their annotations, become the fields of its request, so the owner runs nothing but these functions,
and only on arguments of the right types.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial, reduce, wraps
from operator import or_
from typing import Any, Final, TypeVar, cast, get_type_hints

from msgspec import Struct, defstruct

from lsmkv._arguments import Seconds, seconds_of, to_bytes
from lsmkv._model import Binary, Query
from lsmkv._schema import name_text
from lsmkv._shared.encoding import ReceivedQuery, decoder

F = TypeVar("F", bound=Callable[..., Any])

_CHECKS: Final[dict[object, Callable[[object], object]]] = {  # by a parameter's annotation
    bool: bool,
    str: partial(name_text, "table, namespace or snapshot"),
    Binary: partial(to_bytes, what="a row key"),
    Binary | None: lambda key: None if key is None else to_bytes(key, "a row key"),
    Seconds: partial(seconds_of, "older_than"),
}
_SENT_AS: Final[dict[object, object]] = {
    Query: ReceivedQuery,
    Binary: bytes,
    Binary | None: bytes | None,
    Seconds: float,
}

_calls: dict[type["Request"], "Call"] = {}


class Subject(Struct, array_like=True, frozen=True):
    """A table, perhaps as a transaction sees it. With no `table`, the database."""

    table: str = ""
    transaction: int = 0


class Request(Struct, array_like=True):
    subject: Subject
    fsync: bool


class Call:
    """A function that the owner runs for a handle, and the type of its request.

    With `writes`, the call is refused on a read-only handle, and is never sent twice.
    `changes_names` marks a write after which a name may stand for another table, or for none. If
    the function's second parameter is named `session`, the call may take several turns.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        writes: bool = False,
        changes_names: bool = False,
        run: Callable[..., Any] | None = None,
    ) -> None:
        self.run = run or function
        self.writes = writes or changes_names
        self.changes_names = changes_names
        types = get_type_hints(function)
        _, *parameters = inspect.signature(function).parameters.values()
        self.takes_turns = bool(parameters) and parameters[0].name == "session"
        fields: list[Any] = []
        for each in parameters[self.takes_turns :]:
            kind = _SENT_AS.get(types[each.name], types[each.name])
            field = each.name, kind
            fields.append(field if each.default is each.empty else (*field, each.default))
        request = defstruct(function.__name__, fields, bases=(Request,), tag=function.__qualname__)
        self.request: Callable[..., Request] = cast(type[Request], request)
        self.decode_result = decoder(types["return"])
        _calls[cast(type[Request], request)] = self


def forwarded(method: F, *, writes: bool = False, changes_names: bool = False) -> F:
    """A method for a handle, which has the owner call the engine's method of that name.

    The arguments of a public method have not been checked yet. Their types are checked here, since
    MessagePack would turn some that the engine refuses, such as a UUID, into text.
    """
    name, signature, types = method.__name__, inspect.signature(method), get_type_hints(method)

    def run(subject: object, *arguments: object) -> object:
        return getattr(subject, name)(*arguments)

    call = Call(method, writes=writes, changes_names=changes_names, run=run)

    # `updated=()` keeps the wrapper from inheriting the mark of an abstract method.
    @wraps(method, updated=())
    def forward(self: Any, *arguments: object, **keywords: object) -> object:
        return self._link.call(call, self._subject, *arguments, **keywords)

    @wraps(method, updated=())
    def check_and_forward(*arguments: object, **keywords: object) -> object:
        (_, self), *given = signature.bind(*arguments, **keywords).arguments.items()
        return forward(self, **{key: _CHECKS[types[key]](value) for key, value in given})

    return cast(F, forward if name.startswith("_") else check_and_forward)


call_of: Callable[[type[Request]], Call] = _calls.__getitem__


@cache
def request_decoder() -> Callable[[bytes | bytearray], Request]:
    return cast(Any, decoder(reduce(or_, cast(Any, _calls))))  # type: ignore[no-any-return]
