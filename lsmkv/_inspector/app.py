"""The routes, and the checks that keep other sites' pages out."""

import json
import re
from typing import Final

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from lsmkv._errors import Error
from lsmkv._inspector import reads
from lsmkv._inspector.playground import Form, Playground
from lsmkv._inspector.source import Source
from lsmkv._inspector.text import shown, typed

# Any port, so that a tunnel works. A name that an attacker points at 127.0.0.1 does not match.
_LOOPBACK: Final = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
_HEADERS: Final = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"  # so no string can become markup, even by mistake
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(source: Source) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = 1 << 20
    app.before_request(_refuse_other_sites)
    app.after_request(_with_headers)
    for kind in (Error, ValueError, msgspec.DecodeError):
        app.register_error_handler(kind, lambda error: _json({"error": str(error)}, 400))
    app.register_error_handler(HTTPException, lambda e: _json({"error": e.description}, e.code))

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/state")
    def state() -> Response:
        with source.lock:
            observer = source.observer()
            if request.args.get("seen") == source.version:
                return Response(status=204)
            return _json(source.frame(observer.picture(_table())))

    @app.get("/api/get")
    def get() -> Response:
        with source.lock:
            return _json(reads.get(source.observer(), _table(), _key("row")))

    @app.get("/api/scan")
    def scan() -> Response:
        with source.lock:
            wanted = request.args.get("filter", "")
            return _json(reads.scan(source.observer(), _table(), _key("row"), _key("stop"), wanted))

    @app.get("/api/files/<name>")
    def file(name: str) -> Response:
        given = request.args
        position = (int(given["part"]), int(given["block"])) if "block" in given else None
        with source.lock:
            if name.endswith(".mob"):
                return _json(source.observer().mob_file(_table(), name))
            inside = source.observer().store_file(_table(), name, _key("row"), position)
        for cell in inside["cells"]:  # as text, since JavaScript rounds numbers over 2**53
            cell["timestamp"] = str(cell["timestamp"])
        return _json(inside)

    @app.post("/api/actions/<action>")
    def act(action: str) -> Response:
        if not isinstance(source, Playground):
            abort(403, "the inspector never writes to a folder")
        if not request.is_json:  # which no form can send, and no other site without asking first
            abort(415, "an action takes JSON")
        form = msgspec.json.decode(request.get_data(), type=Form)
        with source.lock:
            return _json(source.act(action, form))

    return app


def _refuse_other_sites() -> None:
    host = request.headers.get("Host", "")
    if not _LOOPBACK.fullmatch(host):
        abort(403, "the inspector answers only to 127.0.0.1 and localhost")
    foreign = request.headers.get("Origin", f"http://{host}") != f"http://{host}"
    # An image or a script tag sends no Origin. A link to the page itself is harmless.
    site = request.headers.get("Sec-Fetch-Site", "none")
    if foreign or (site not in ("none", "same-origin") and request.path != "/"):
        abort(403, "the inspector answers only its own page")


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _table() -> str:
    return request.args.get("table", "")


def _key(name: str) -> bytes:
    return typed(request.args.get(name, ""))


def _json(data: object, status: int = 200) -> Response:
    return Response(json.dumps(data, default=shown), status, mimetype="application/json")
