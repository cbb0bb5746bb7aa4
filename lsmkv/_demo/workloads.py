"""The four workloads. Their tables have small size limits, so that the engine has work to show."""

import hashlib
import random
from collections.abc import Callable
from typing import Final, TypeAlias

from rich.filesize import decimal

from lsmkv import Database, Table, UnsupportedError, col, keys
from lsmkv._arguments import counted
from lsmkv._demo.narrator import Narrator
from lsmkv._model import Row

# How to store an object, the query as it is shown, and how to run that.
_Objects: TypeAlias = tuple[Callable[..., object], str, Callable[[str, str, str], list[bytes]]]

_EPOCH: Final = 1_700_000_000_000
_WORDS: Final = (
    "the a my our new old great quiet morning evening coffee train garden photo weekend music rain "
    "friends city walk dinner book finally today again with after before from loved missed found"
)


def objects(db: Database, tell: Narrator) -> None:
    tell.chapter(
        "1. Objects",
        "Find objects where S1 = x, S2 > y and S3 < z. An object store needs a listing and a read "
        "for each; this is one scan.",
    )
    rng = random.Random(1)
    groups = [rng.randbytes(25).hex() for _ in range(4)]
    sizes = [10_000_000, *(int(100_000 * 30 ** rng.random() ** 2) for _ in range(79))]
    source = {
        (groups[number % 4], rng.randbytes(25).hex(), rng.randbytes(25).hex()): rng.randbytes(size)
        for number, size in enumerate(sizes)
    }
    try:
        put, code, select = _typed_objects(db)
    except UnsupportedError as error:
        tell.line("note", f"this chapter can be in SQL, but {error}")
        put, code, select = _untyped_objects(db)
    table = db.table("objects")
    with tell.writing(f"{len(source)} objects of 100 kB to 10 MB ({decimal(sum(sizes))})"):
        for attributes, value in source.items():
            put(*attributes, value)
        table.flush()
    _tell_mob(table, tell)

    x, y, z = groups[1], "4" * 50, "8" * 50
    expected = [v for (s1, s2, s3), v in sorted(source.items()) if s1 == x and s2 > y and s3 < z]
    answer = f"{len(expected)} objects ({decimal(sum(map(len, expected)))})"
    tell.query(code, lambda: select(x, y, z), expected, answer)
    tell.line(
        "MOB", f"{table.stats()['mob_reads']} of the {len(source)} objects were read from disk"
    )


def _typed_objects(db: Database) -> _Objects:
    db.sql(
        "CREATE TABLE objects (s1 VARCHAR, s2 VARCHAR, a.s3 VARCHAR, o.object VARBINARY, "
        "PRIMARY KEY (s1, s2)) o.IS_MOB=true, o.MOB_THRESHOLD=50000"
    )
    query = "SELECT object FROM objects WHERE s1 = ? AND s2 > ? AND s3 < ?"
    return (
        lambda *row: db.sql("UPSERT INTO objects VALUES (?, ?, ?, ?)", row),
        query,
        lambda *bounds: [value for (value,) in db.sql(query, bounds)],
    )


def _untyped_objects(db: Database) -> _Objects:
    """The demo also runs where the `[sql]` extra is not installed."""
    table = db.create_table("objects", {"a": {}, "o": {"is_mob": True, "mob_threshold": 50_000}})

    def select(x: str, y: str, z: str) -> list[bytes]:
        rows = table.scan(prefix=x, after=x + y, filter=col("a:s3") < z)
        return [data[b"o:object"] for _, data in rows]

    return (
        lambda s1, s2, s3, value: table.put(s1 + s2, {"a:s3": s3, "o:object": value}),
        'objects.scan(prefix=x, after=x + y, filter=col("a:s3") < z)',
        select,
    )


def faces(db: Database, tell: Narrator) -> None:
    tell.chapter(
        "2. Faces",
        "A row for each group and a column for each 2.4 kB face, so a whole group is one get.",
    )
    rng = random.Random(2)
    sizes = [1] * 90 + [rng.randint(2, 9) for _ in range(90)]
    sizes += [1000, *(int(10 * 100 ** rng.random()) for _ in range(19))]
    rng.shuffle(sizes)
    source = {
        f"{number:08x}": {b"f:%08x" % face: rng.randbytes(2400) for face in range(size)}
        for number, size in enumerate(sizes)
    }
    table = db.create_table("faces", ["f"], memstore_flushsize=1 << 20, max_filesize=6 << 20)
    with tell.writing(f"{sum(sizes):,} faces in {len(source)} groups"):
        for group, members in source.items():
            table.put(group, members)
        table.flush()
    starts = ", ".join(region.start.decode() for region in table.regions()[1:])
    tell.line("regions", f"1 has become {len(table.regions())}, divided at {starts}")

    group, face = f"{sizes.index(1000):08x}", b"f:%08x" % 777
    tell.query("faces.get(group)", lambda: table.get(group), source[group], "all 1,000 faces")
    tell.query(
        "faces.get(group, columns=[face])",
        lambda: table.get(group, columns=[face]),
        {face: source[group][face]},
        "one face of the 1,000",
    )


def reports(db: Database, tell: Narrator) -> None:
    tell.chapter(
        "3. Reports",
        "The row key is the user and then the time reversed, so the newest report comes first.",
    )
    rng = random.Random(3)
    table = db.create_table("reports", {"o": {"is_mob": True}})
    source = {
        keys.pack(f"user{number % 30}") + keys.reverse_time(_EPOCH + number * 60_000): {
            b"o:report": rng.randbytes(200_000)
        }
        for number in range(150)
    }
    with tell.writing(f"{len(source)} reports of 200 kB for 30 users"):
        table.put_many(source.items())
        table.flush()
    _tell_mob(table, tell)

    tell.query(
        'reports.scan(prefix=keys.pack("user1"), limit=1)',
        lambda: list(table.scan(prefix=keys.pack("user1"), limit=1)),
        list(source.items())[1::30][-1:],
        "user1's newest report",
    )


def feed(db: Database, tell: Narrator) -> None:
    tell.chapter(
        "4. Feed",
        "Each post is pushed to every follower. User ids are hashes, which spreads the load over "
        "16 regions split in advance.",
    )
    users = [hashlib.sha256(b"%d" % number).hexdigest()[:16].encode() for number in range(4000)]
    source = _deliveries(users, posts=5000, followers=30)
    table = db.create_table("feed", ["p"], splits=keys.hex_splits(16), memstore_flushsize=512 << 10)
    with tell.writing(f"5,000 posts to 30 followers each ({len(source):,} rows)"):
        table.put_many(source)
        table.flush()
    stats = table.stats()
    tell.line(
        "compression",
        f"{decimal(stats['uncompressed_size'])} is {decimal(stats['store_file_size'])} on disk "
        f"with Snappy: {stats['compression_ratio']:.1f} to 1",
    )
    _tell_load(table, tell)

    user = users[0] + b"_"
    newest = [(row, post) for row, post in reversed(source) if row.startswith(user)]
    page = tell.query(
        "feed.scan(prefix=user, limit=20)",
        lambda: list(table.scan(prefix=user, limit=20)),
        newest[:20],
        f"the newest 20 of a user's {len(newest)} posts",
    )
    tell.query(
        "feed.scan(prefix=user, after=page[-1][0], limit=20)",
        lambda: list(table.scan(prefix=user, after=page[-1][0], limit=20)),
        newest[20:40],
        "the next page",
    )


def _deliveries(users: list[bytes], posts: int, followers: int) -> list[tuple[bytes, Row]]:
    """A row for each follower of each post, oldest first."""
    rng, words = random.Random(4), _WORDS.split()
    rows = []
    for number in range(posts):
        time = _EPOCH + number * 1000
        post = {
            b"p:author": rng.choice(users),
            b"p:kind": rng.choice([b"text", b"photo", b"link"]),
            b"p:text": " ".join(rng.choices(words, k=22)).encode(),
            b"p:time": b"%d" % time,
        }
        suffix = b"_" + keys.reverse_time(time) + b"%08x" % number
        rows += [(user + suffix, post) for user in rng.sample(users, followers)]
    return rows


def _tell_mob(table: Table, tell: Narrator) -> None:
    stats = table.stats()
    tell.line(
        "MOB",
        f"{decimal(stats['mob_size'])} in {counted(stats['mob_files'], 'MOB file')}; "
        f"store files hold only {decimal(stats['store_file_size'])}",
    )


def _tell_load(table: Table, tell: Narrator) -> None:
    regions = table.regions()
    most = max(region.writes for region in regions)
    block = "#" if tell.console.options.ascii_only else "\N{BLACK SQUARE}"
    bars = [
        f"{region.start[:1].decode() or '0'} {block * round(20 * region.writes / most):20} "
        f"{region.writes:6,}"
        for region in regions
    ]
    pairs = map("    ".join, zip(bars[:8], bars[8:]))
    tell.line("load", "\n".join([f"rows written to each of the {len(regions)} regions", *pairs]))


WORKLOADS: Final = (objects, faces, reports, feed)
