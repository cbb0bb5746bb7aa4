"""HBase's two Thrift interfaces: their definitions, and servers for them.

Nothing is imported here, so that a client can load `wire2` without any server code.
"""
