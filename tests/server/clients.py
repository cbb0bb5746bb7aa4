"""thriftpy2's own clients, in each of the four wire formats."""

from contextlib import closing, contextmanager

from thriftpy2.protocol import TBinaryProtocol, TCompactProtocol
from thriftpy2.thrift import TClient
from thriftpy2.transport import TBufferedTransport, TFramedTransport, TSocket

from lsmkv._thrift import wire1, wire2

SERVICES = {1: wire1.Hbase, 2: wire2.THBaseService}
TRANSPORTS = {"buffered": TBufferedTransport, "framed": TFramedTransport}
PROTOCOLS = {"binary": TBinaryProtocol, "compact": TCompactProtocol}
FORMATS = [(transport, protocol) for transport in TRANSPORTS for protocol in PROTOCOLS]


def addresses(server):
    """A `lsmkv.testing.Server`'s address for each version of Thrift."""
    return {1: (server.host, server.port), 2: (server.host, server.thrift2_port)}


@contextmanager
def connect(version, address, transport="buffered", protocol="binary"):
    with closing(TRANSPORTS[transport](TSocket(*address, socket_timeout=60_000))) as stream:
        stream.open()
        yield TClient(SERVICES[version], PROTOCOLS[protocol](stream))
