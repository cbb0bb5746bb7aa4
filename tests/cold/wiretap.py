"""Stands between an S3 client and its server on loopback, and lists the requests that pass."""

import re
import socket
import threading
from contextlib import suppress

from tests.cold.seaweed import HOST

_REQUEST = re.compile(rb"([A-Z]+) (/\S*) HTTP/1\.1\r\n")
_RANGE = re.compile(rb"\r\nRange: bytes=(\d+)-(\d+)\r\n", re.IGNORECASE)


class Wiretap:
    def __init__(self, port):
        self.requests = []  # (method, path, bytes asked for or None)
        self.sent = 0  # by the client
        self.on_send = lambda: None
        self._port = port
        self._listener = socket.create_server((HOST, 0))
        self.endpoint = f"http://{HOST}:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection((HOST, self._port)) as server:
            back = threading.Thread(target=_pump, args=(server, client, len), daemon=True)
            back.start()
            _pump(client, server, self._note)
            back.join()

    def _note(self, data):
        if request := _REQUEST.match(data):
            span = _RANGE.search(data)
            size = span and int(span[2]) - int(span[1]) + 1
            self.requests.append((request[1].decode(), request[2].decode(), size))
        self.sent += len(data)
        self.on_send()


def _pump(source, target, note):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            note(data)
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
