"""An object store on loopback, with the habits of Alibaba OSS that SeaweedFS lacks.

It refuses `aws-chunked` uploads, and answers a range that passes an object's end with the whole
object unless asked for standard behaviour. It has one bucket, and checks no signature.
"""

import re
import ssl
import threading
from base64 import b64encode
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

BUCKET = "bucket"


class StrictStore(ThreadingHTTPServer):
    def __init__(self, certificate):
        super().__init__(("127.0.0.1", 0), _Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_name("key.pem"))
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.endpoint = f"https://127.0.0.1:{self.server_port}"
        self.objects = {}
        self.has_bucket = True
        self.listed = []  # the prefix of each listing
        self.sent = 0  # bytes of objects
        self.before_get = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """A client may hang up on a request that it no longer needs."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_PUT(self):
        if "aws-chunked" in self.headers.get("Content-Encoding", ""):
            self.close_connection = True
            return self._fail(400, "InvalidArgument")
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "Transfer-Encoding" in self.headers:  # which is how oss2 sends an empty object
            assert self.rfile.read(5) == b"0\r\n\r\n"
        digest = b64encode(md5(data).digest()).decode()
        if self.headers.get("Content-MD5", digest) != digest:
            return self._fail(400, "InvalidDigest")
        self.server.objects[self._key()] = data
        self._reply(200)

    def do_DELETE(self):
        if not self.server.has_bucket:
            return self._fail(404, "NoSuchBucket")
        self.server.objects.pop(self._key(), None)
        self._reply(204)

    def do_GET(self):
        store = self.server
        if not store.has_bucket:
            return self._fail(404, "NoSuchBucket")
        if not self._key():
            return self._list(dict(parse_qsl(urlsplit(self.path).query)).get("prefix", ""))
        store.before_get()
        if (data := store.objects.get(self._key())) is None:
            return self._fail(404, "NoSuchKey")
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if last >= len(data) and self.headers["x-oss-range-behavior"] != "standard":
            store.sent += len(data)
            return self._reply(200, data)
        if first >= len(data):
            return self._fail(416, "InvalidRange")
        store.sent += len(part := data[first : last + 1])
        self._reply(206, part)

    def do_HEAD(self):
        self._reply(404)

    def _key(self):
        return unquote(urlsplit(self.path).path).removeprefix(f"/{BUCKET}").removeprefix("/")

    def _list(self, prefix):
        self.server.listed.append(prefix)
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(data)}</Size><ETag>e</ETag><Type>Normal</Type>"
            "<LastModified>2020-01-01T00:00:00.000Z</LastModified>"
            "<StorageClass>Standard</StorageClass></Contents>"
            for key, data in sorted(self.server.objects.items())
            if key.startswith(prefix)
        )
        text = f"<ListBucketResult><IsTruncated>false</IsTruncated>{entries}</ListBucketResult>"
        self._reply(200, text.encode())

    def _fail(self, status, code):
        self._reply(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def _reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"e"')
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
