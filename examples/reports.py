"""Each user's reports, newest first.

The row key is the user and then the time reversed, so the newest report is the user's first row.
The data is synthetic.

Usage: python reports.py [FOLDER | hbase://HOST:PORT]
"""

import random
import sys

import lsmkv
from lsmkv import keys

rng = random.Random(3)
reports = {
    (f"user{number}", 1_700_000_000_000 + rng.randrange(10**10)): rng.randbytes(200_000)
    for number in range(12)
    for _ in range(5)
}

with lsmkv.open(sys.argv[1] if len(sys.argv) > 1 else "example-db") as db:
    table = db.create_table("example_reports", {"o": {"is_mob": True}}, exist_ok=True)
    for (user, time), report in reports.items():
        # pack() marks where the name ends. Without it, user1's prefix would match user10 too.
        table.put(keys.pack(user) + keys.reverse_time(time), {"o:report": report})

    def newest(user, count):
        return [data[b"o:report"] for _, data in table.scan(prefix=keys.pack(user), limit=count)]

    expected = [reports[key] for key in sorted(reports, reverse=True) if key[0] == "user1"]
    assert newest("user1", 1) == expected[:1]
    assert newest("user1", 3) == expected[:3]
    assert newest("user1", 100) == expected

print(f"Found user1's newest report, and newest 3 of {len(expected)}, among {len(reports)}.")
