"""Secondary indexes: what the two backends share.

An index never answers a read. It only names the rows that *may* match, and each is then read from
the table and put to the whole filter. So a surplus entry costs time, and only a missing one could
change an answer. `entries` says which must exist, `conditions` and `spans` which of them a filter
needs, and `order` puts their rows in key order.
"""
