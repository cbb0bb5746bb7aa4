"""HBase's two Thrift interfaces: their definitions, and a server for them.

    server       sockets and threads          decoding     a call, within bounds
    service      a call's method and reply    service1, service2, admin2     the methods
    catalog, reads, writes, scanners          HBase's rules, shared by both interfaces

Nothing is imported here, so that a client can load `wire2` and `descriptors` without the server,
and `limits` without thriftpy2.
"""
