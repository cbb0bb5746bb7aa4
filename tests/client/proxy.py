"""A loopback proxy in front of a test's own server, which spoils replies on request."""

import select
import socket
import socketserver
import threading
from collections import deque
from contextlib import suppress

_CALL = b"\x80\x01\x00\x01"  # how a message of Thrift's binary protocol starts


class Proxy(socketserver.ThreadingTCPServer):
    """Each entry of `faults` spoils one reply, after the server has done the work.

    "cut" hangs up in its place, "half" hangs up within it, "garble" sends nonsense, and "stall"
    sends nothing. `methods` lists the calls that passed.
    """

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream = upstream
        self.url = f"hbase://127.0.0.1:{self.server_address[1]}"
        self.faults = deque()
        self.methods = []
        self.clients = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def hang_up(self):
        """As a server does with idle connections."""
        for client in self.clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def stop(self):
        self.shutdown()
        self.server_close()
        self.hang_up()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        proxy, client = self.server, self.request
        proxy.clients.append(client)
        with socket.create_connection(proxy.upstream) as server, suppress(OSError):
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                if source is client:
                    if data.startswith(_CALL):
                        proxy.methods.append(data[8 : 8 + data[7]].decode())
                    server.sendall(data)
                    continue
                fault = proxy.faults.popleft() if proxy.faults else None
                spoiled = {"cut": b"", "stall": b"", "half": data[:-3], "garble": b"\x01" * 64}
                client.sendall(spoiled.get(fault, data))
                if fault in ("cut", "half"):
                    return
