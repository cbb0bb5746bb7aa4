"""What the cold storage tests share."""

from tests.engine.helpers import noise

URL = "fake://bucket/prefix"
HOUR = 3600 * 1000


def create(db, url=URL, name="t", *, flushsize=1 << 20, **options):
    mob = {"is_mob": True, "mob_threshold": 100, "cold_storage": url, **options}
    return db.create_table(name, {"a": {}, "o": mob}, memstore_flushsize=flushsize)


def fill(table, count=20, size=1000, seed=0):
    """Returns what it has put, as `scan` should give it."""
    rows = {
        b"%03d" % n: {b"a:parity": b"%d" % (n % 2), b"o:data": noise(seed * 1000 + n, size)}
        for n in range(count)
    }
    table.put_many(rows.items())
    return rows


def local_files(db):
    folder = db.engine.folder
    return sorted(name for name in folder.fs.list(folder.path) if name.endswith(".mob"))


def settle(db):
    """Do now whatever cold storage has due."""
    db.scheduler.changed()
