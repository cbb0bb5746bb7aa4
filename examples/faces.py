"""Face vectors in groups: a row for each group, and a column for each face.

Columns need no declaring and a row can have thousands, so a whole group is one get. The data is
synthetic.

Usage: python faces.py [FOLDER | hbase://HOST:PORT]
"""

import random
import sys

import lsmkv

rng = random.Random(2)
sizes = [1] * 45 + [rng.randint(2, 9) for _ in range(45)] + [10, 30, 100, 300, 1000]
groups = {
    f"{number:08x}": {b"f:%08x" % face: rng.randbytes(2400) for face in range(size)}
    for number, size in enumerate(sizes)
}

with lsmkv.open(sys.argv[1] if len(sys.argv) > 1 else "example-db") as db:
    table = db.create_table("example_faces", {"f": {"compression": "none"}}, exist_ok=True)
    table.put_many(groups.items())

    # A face that arrives later is one more column. The rest of its row is not written again.
    group = max(groups, key=lambda name: len(groups[name]))
    groups[group][b"f:ffffffff"] = face = rng.randbytes(2400)
    table.put(group, {"f:ffffffff": face})

    whole = table.get(group)
    one = table.get(group, "f:ffffffff")

assert whole == groups[group]
assert one == {b"f:ffffffff": face}
print(f"One get returned all {len(whole):,} faces of group {group}; another returned just one.")
