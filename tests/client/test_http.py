"""Thrift over HTTP and HTTPS: through a gateway in front of lsmkv's server, and on HBase's own."""

import pickle
import socket
import ssl
import threading
import traceback
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from click.testing import CliRunner

import lsmkv
from lsmkv._cli import main
from lsmkv._hbase.address import Address
from tests.conftest import unique
from tests.hbase import certificate, cluster

SECRET = "s3cr+t/&=#key"
HEADER = urlencode({"header": f"X-Key: {SECRET}"})


class Gateway(ThreadingHTTPServer):
    """Wants the header, and answers each entry of `statuses` in place of one call."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"hbase://127.0.0.1:{self.server_port}/gate/way"
        self.statuses = deque()
        self.ports = []  # the client's, for each call
        self.closes = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        call = self.rfile.read(int(self.headers["Content-Length"]))
        gateway, key = self.server, self.headers["X-Key"]
        gateway.ports.append(self.client_address[1])
        status = 200 if (self.path, key) == ("/gate/way", SECRET) else 401
        if gateway.statuses:
            status = gateway.statuses.popleft()
        reply = f"I got {key}".encode()
        if status == 200:
            with socket.create_connection(gateway.upstream) as server:
                server.sendall(call)
                server.shutdown(socket.SHUT_WR)
                reply = b"".join(iter(lambda: server.recv(1 << 20), b""))
        self.send_response(status, f"I got {key}")
        self.send_header("Content-Length", str(len(reply)))
        self.send_header("Location", "/elsewhere")
        self.send_header("Connection", "close" if gateway.closes else "keep-alive")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def ca_file(tmp_path_factory):
    return certificate.make(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def gateway(server, request, ca_file):
    with Gateway((server.host, server.thrift2_port)) as gateway:
        if getattr(request, "param", None) == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(ca_file, ca_file.with_name("key.pem"))
            gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
        threading.Thread(target=gateway.serve_forever, args=(0.01,), daemon=True).start()
        yield gateway
        gateway.shutdown()


def works(url):
    data = {b"a:\xff": bytes(range(256)) * 4000}
    with lsmkv.open(url) as db:
        table = db.create_table(name := unique(), {"a": {"is_mob": True}}, splits=["m"])
        table.put_many((row, data) for row in "az")
        assert list(pickle.loads(pickle.dumps(table)).scan()) == [(b"a", data), (b"z", data)]
        assert [region.start for region in table.regions()] == [b"", b"m"]
        assert table.increment("n", "a:n", 2) == 2
        db.drop_table(name)
        with pytest.raises(lsmkv.NoSuchTableError):
            table.get("a")


def shown(raised):
    return "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("protocol", ["binary", "compact"])
@pytest.mark.parametrize("closes", [False, True])
def test_http(gateway, protocol, closes):
    gateway.closes = closes
    works(f"{gateway.url}?transport=http&protocol={protocol}&{HEADER}")
    assert closes or len(set(gateway.ports)) == 2  # one connection, and the pickled handle's


@pytest.mark.parametrize("gateway", ["https"], indirect=True)
def test_https_checks_the_certificate_and_the_name(gateway, ca_file):
    url = f"{gateway.url}?transport=https&{HEADER}"
    with pytest.raises(lsmkv.StorageError, match="certificate verify failed"):
        lsmkv.open(url)
    with pytest.raises(lsmkv.StorageError, match="not valid for 'localhost'"):
        lsmkv.open(f"{url}&ca_file={ca_file}".replace("127.0.0.1", "localhost"))
    with pytest.raises(lsmkv.StorageError, match=r"cannot read the certificates in .*absent"):
        lsmkv.open(f"{url}&ca_file=absent")
    assert gateway.ports == []
    works(f"{url}&ca_file={ca_file}")


@pytest.mark.hbase
def test_hbases_own_servers():
    cluster.require()
    http, https = ("hbase://{}:{}".format(*place) for place in (cluster.HTTP, cluster.HTTPS))
    works(f"{http}?transport=http&{HEADER}")
    works(f"{https}?transport=https&ca_file={cluster.CERTIFICATE}")
    with pytest.raises(lsmkv.StorageError, match="certificate verify failed"):
        lsmkv.open(f"{https}?transport=https")
    for url in http, https, f"{https}?transport=http", f"{cluster.URL}?transport=http&timeout=1":
        with pytest.raises(lsmkv.StorageError, match=r"\?transport=http \(or https\)"):
            lsmkv.open(url)


def test_headers_come_from_a_file(gateway, tmp_path):
    (tmp_path / "headers").write_bytes(f"\ufeffOther:1\r\n\r\nx-key:  {SECRET} \r\n".encode())
    lsmkv.open(f"{gateway.url}?transport=http&header=@{tmp_path}/headers").close()


def test_what_is_sent_again(gateway, server):
    stored = server.db.create_table(unique(), ["a"])
    with lsmkv.open(f"{gateway.url}?transport=http&{HEADER}") as db:
        table = db.table(stored.name)
        gateway.statuses += 503, 429
        assert table.get("r") == {}
        gateway.statuses += 502, 307, 403
        for words in "502 Bad Gateway; it may or may not", "307 Temporary Redirect$", "options$":
            with pytest.raises(lsmkv.StorageError, match=words) as raised:
                table.increment("r", "a:n")
            assert SECRET not in shown(raised)
        assert table.increment("r", "a:n") == 1
        assert SECRET not in repr((db, table, db.stats(), db._cluster.address))
    server.db.drop_table(stored.name)


def test_a_wrong_header_is_refused_and_not_shown(gateway, tmp_path):
    url = f"{gateway.url}?transport=http&header=X-Key:{'swordfish'[::-1]}"
    with pytest.raises(lsmkv.StorageError, match="401 Unauthorized; check the URL's") as raised:
        lsmkv.open(url)
    printed = CliRunner().invoke(main, ["copy", url, str(tmp_path)]).stderr
    assert "401" in printed and "hsifdrows" not in printed + shown(raised)


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("h?header=K:secret", "needs transport=http"),
        ("h/path?header=K:secret", "hbase://host:port"),
        ("?transport=http&header=K:secret", "hbase://host:port"),
        ("h?transport=http&header=secret", "Name: value"),
        ("h?transport=http&header=K:secret%0D%0AOther:1", "one line"),
        ("h?transport=http&header=K:secret%C3%A9", "ASCII"),
        ("h?transport=http&header=K:a&secret", "%26"),
        ("h?transport=http&header=K:a#secret", "%23"),
        ("h:9090&transport=http&header=K:secret", "bad HBase URL"),
        ("h:9090/&transport=http&header=K:secret", "hbase://host:port"),
        ("h?transport=http&header=@/absent", "cannot read the headers in '/absent'"),
        ("h?transport=http&ca_file=f", "needs transport=https"),
    ],
)
def test_a_bad_url_shows_no_header(rest, words):
    with pytest.raises(ValueError, match=words) as raised:
        Address.parse(f"hbase://{rest}")
    assert "secret" not in shown(raised)
