"""Large objects, found by their attributes in one query.

    select object where s1 = x and s2 > y and s3 < z

An object store needs a listing and then a read for each candidate. Here it is one scan, which
reads no object of a row that it rejects. The data is synthetic.

Usage: python objects.py [FOLDER | hbase://HOST:PORT]
"""

import random
import sys

import lsmkv
from lsmkv import col

rng = random.Random(1)
groups = [rng.randbytes(25).hex() for _ in range(4)]  # fixed width, so no id starts another
objects = {
    (s1, rng.randbytes(25).hex(), rng.randbytes(25).hex()): rng.randbytes(size)
    for s1 in groups
    for size in rng.choices([100_000, 300_000, 2_000_000], weights=[6, 3, 1], k=12)
}

with lsmkv.open(sys.argv[1] if len(sys.argv) > 1 else "example-db") as db:
    # Attributes and objects have a family each, so that a filter reads only the small one.
    families = {"a": {}, "o": {"is_mob": True, "mob_threshold": 50_000}}
    table = db.create_table("example_objects", families, exist_ok=True)
    table.put_many(
        (s1 + s2, {"a:s3": s3, "o:object": value}) for (s1, s2, s3), value in objects.items()
    )

    x, y, z = groups[0], "4" * 50, "a" * 50
    rows = table.scan(prefix=x, after=x + y, filter=col("a:s3") < z, columns="o:object")
    found = [data[b"o:object"] for _, data in rows]

assert found == [v for (s1, s2, s3), v in sorted(objects.items()) if s1 == x and s2 > y and s3 < z]
print(f"One scan found {len(found)} of {len(objects)} objects: {sum(map(len, found)):,} bytes.")
