"""A social feed: a post is pushed to every follower, and read back a page at a time.

User ids are hashes, so the load spreads over 16 regions that are split in advance. The data is
synthetic.

Usage: python feed.py [FOLDER | hbase://HOST:PORT]
"""

import hashlib
import random
import sys

import lsmkv
from lsmkv import keys

rng = random.Random(4)
users = [hashlib.sha256(b"%d" % number).hexdigest()[:16].encode() for number in range(100)]
followers = {author: rng.sample(users, 20) for author in users}
words = ["coffee", "morning", "train", "garden", "photo", "weekend", "music", "rain", "friends"]

with lsmkv.open(sys.argv[1] if len(sys.argv) > 1 else "example-db") as db:
    table = db.create_table("example_feed", ["p"], splits=keys.hex_splits(16), exist_ok=True)

    reader, expected = users[0], []
    for number in range(400):
        author, time = rng.choice(users), 1_700_000_000_000 + number * 1000
        post = {
            b"p:author": author,
            b"p:kind": rng.choice([b"text", b"photo", b"link"]),
            b"p:text": " ".join(rng.choices(words, k=20)).encode(),
            b"p:time": b"%d" % time,
        }
        # The post's id ends the key, so that two posts in one millisecond both stay.
        suffix = b"_" + keys.reverse_time(time) + b"%08x" % number
        table.put_many((follower + suffix, post) for follower in followers[author])
        if reader in followers[author]:
            expected.insert(0, post)

    first = list(table.scan(prefix=reader + b"_", limit=20))
    second = list(table.scan(prefix=reader + b"_", after=first[-1][0], limit=20))

assert [post for _, post in first + second] == expected[:40]
print(f"Read pages of {len(first)} and {len(second)} from a feed of {len(expected)} posts.")
