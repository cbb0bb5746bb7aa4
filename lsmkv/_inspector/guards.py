"""The checks that keep other sites' pages out, and stored values from running as this one."""

import re
from typing import Final

from flask import Response, abort, request

# Any port, so that a tunnel works. A name that an attacker points at 127.0.0.1 does not match.
_LOOPBACK: Final = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
_HEADERS: Final = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"  # so no string can become markup, even by mistake
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# A stored value that is opened in a tab has no origin there, and runs nothing.
INERT: Final = {"Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'"}


def refuse_other_sites() -> None:
    host = request.headers.get("Host", "")
    if not _LOOPBACK.fullmatch(host):
        abort(403, "the inspector answers only to 127.0.0.1 and localhost")
    foreign = request.headers.get("Origin", f"http://{host}") != f"http://{host}"
    # An image or a script tag sends no Origin. A link to the page itself is harmless.
    site = request.headers.get("Sec-Fetch-Site", "none")
    if foreign or (site not in ("none", "same-origin") and request.path != "/"):
        abort(403, "the inspector answers only its own page")
    if request.method == "POST" and not request.is_json:
        # No form can send JSON, and another site's script cannot without the browser asking first.
        abort(415, "it takes JSON")


def with_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response
