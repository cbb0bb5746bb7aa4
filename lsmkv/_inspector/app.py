"""The routes. A read takes its arguments as JSON, where keys of any length fit, or in its URL."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Final, TypeVar

import msgspec
from flask import Flask, Response, abort, request
from msgspec import Struct
from werkzeug.exceptions import HTTPException

from lsmkv._engine.internals import Observer
from lsmkv._errors import Error
from lsmkv._inspector import guards, reads, rows, sql, values
from lsmkv._inspector.cancel import Cancelled, while_connected
from lsmkv._inspector.playground import Form, Playground
from lsmkv._inspector.query import Read
from lsmkv._inspector.source import Source
from lsmkv._inspector.text import Json, shown, typed

_T = TypeVar("_T")
_CHUNK: Final = 256 << 10  # bytes of a download


class _Place(Struct):
    """A place in a row, or in a file."""

    table: str = ""
    row: str = ""
    offset: int = 0
    part: int = 0
    block: int | None = None


def create_app(source: Source) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    app.before_request(guards.refuse_other_sites)
    app.after_request(guards.with_headers)
    for kind in (Error, ValueError, msgspec.DecodeError, Cancelled):
        app.register_error_handler(kind, lambda error: _json({"error": str(error)}, 400))
    app.register_error_handler(HTTPException, lambda e: _json({"error": e.description}, e.code))

    def add_read(name: str, form: type[_T], read: Callable[[Observer, _T], Json]) -> None:
        def answer() -> Response:
            given = _given(form)
            with source.reading() as observer:
                # Taken first, so that a write during the read leaves it marked as outdated.
                table = getattr(given, "table", None)
                version = observer.version(table) if table else observer.contents()
                connection = request.environ.get("werkzeug.socket")
                found = while_connected(connection, partial(read, observer, given))
            return _json(found | {"version": version})

        app.add_url_rule(f"/api/{name}", name, answer, methods=["GET", "POST"])

    add_read("tables", Read, lambda observer, _: rows.tables(observer))
    add_read("rows", Read, rows.page)
    add_read("count", Read, rows.count)
    add_read("row", _Place, lambda observer, at: rows.row(observer, at.table, at.row, at.offset))
    add_read("value", values.Address, lambda o, at: values.described(o.table(at.table), at))
    add_read("sql", sql.Statement, lambda observer, given: sql.answer(observer.db, given.sql))
    add_read("get", Read, reads.get)
    add_read("scan", Read, reads.scan)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/state")
    def state() -> Response:
        with source.lock:
            observer = source.observer()
            if request.args.get("seen") == source.version:
                return Response(status=204)
            return _json(source.frame(observer.picture(request.args.get("table", ""))))

    @app.route("/api/files/<name>", methods=["GET", "POST"])
    def file(name: str) -> Response:
        at = _given(_Place)
        with source.lock:
            observer = source.observer()
            if name.endswith(".mob"):
                return _json(reads.mob_file(observer, at.table, name))
            position = None if at.block is None else (at.part, at.block)
            inside = observer.store_file(at.table, name, typed(at.row), position)
        for cell in inside["cells"]:  # as text, since JavaScript rounds numbers over 2**53
            cell["timestamp"] = str(cell["timestamp"])
        return _json(inside)

    @app.get("/api/download")
    def download() -> Response:
        address = _given(values.Address)
        with ExitStack() as stack:
            observer = stack.enter_context(source.reading())
            file, size, picture, name = values.download(observer.table(address.table), address)
            stack.enter_context(file)
            response = Response(
                iter(partial(file.read, _CHUNK), b""),
                headers=guards.INERT | {"Content-Length": str(size)},
                mimetype=f"image/{picture}" if picture else "application/octet-stream",
            )
            response.headers.set("Content-Disposition", "attachment", filename=name)
            response.call_on_close(stack.pop_all().close)
        return response

    @app.post("/api/actions/<action>")
    def act(action: str) -> Response:
        if not isinstance(source, Playground):
            abort(403, "the inspector never writes to a folder")
        form = msgspec.json.decode(request.get_data(), type=Form)
        with source.lock:
            return _json(source.act(action, form))

    return app


def _given(form: type[_T]) -> _T:
    if request.method == "POST":
        return msgspec.json.decode(request.get_data(), type=form, strict=False)
    return msgspec.convert(request.args.to_dict(), form, strict=False)


def _json(data: object, status: int = 200) -> Response:
    return Response(json.dumps(data, default=shown), status, mimetype="application/json")
