"""Serves the app on loopback, and nowhere else."""

import logging
import socket

from werkzeug.serving import BaseWSGIServer, make_server

from lsmkv._inspector.app import create_app
from lsmkv._inspector.source import Source

HOST = "127.0.0.1"


def listen(source: Source, port: int) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # the page asks every second
    # Bound here, since Werkzeug would answer a port in use by exiting.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise OSError(f"cannot listen on port {port}: {error.strerror}; try --port 0") from error
    with listener:
        port = listener.getsockname()[1]
        return make_server(HOST, port, create_app(source), threaded=True, fd=listener.fileno())
