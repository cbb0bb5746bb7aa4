"""A social feed: each post is pushed to its followers, who read their newest 20.

row = | user: 8 hex digits | "_" | 2^63 - 1 - time: 8 bytes | post: 8 hex digits |
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from random import Random

from bench.harness import Call, Job, Read, Run, jobs_of, pieces, shares
from bench.peers.base import Item, Memory, Spec, Store
from bench.workloads.data import EPOCH_MS, hex_id, prose, reverse_time, scatter

SPEC = Spec({"p": {}}, key_size=25, prefix_size=9, splits=tuple(b"%x" % n for n in range(1, 16)))
ROW_BYTES = 170  # key and values, on average
ROWS_PER_USER = 100
FOLLOWERS = 10
PAGE = 20
KINDS = (b"text", b"photo", b"video", b"share")


@dataclass(frozen=True)
class Feed:
    """Rows are numbered in the order of writing, and dealt to the users in turn."""

    users: int

    @classmethod
    def of(cls, rows: int) -> "Feed":
        return cls(max(FOLLOWERS, rows // ROWS_PER_USER))

    def prefix(self, number: int) -> bytes:
        return hex_id(number % self.users) + b"_"

    def row(self, number: int) -> Item:
        post = number // FOLLOWERS
        post_id, dice, words = hex_id(post), scatter(post), prose()
        start = dice % (len(words) - 200)
        return self.prefix(number) + reverse_time(EPOCH_MS + 7 * post) + post_id, {
            b"p:author": hex_id(dice % self.users),
            b"p:kind": KINDS[dice >> 30],
            b"p:link": b"https://example.com/p/" + post_id,
            b"p:text": words[start : start + 42 + dice % 121],
        }

    def newest(self, user: int, rows: int) -> range:
        """The numbers of a user's rows, newest first, once `rows` have been written."""
        return range(user, rows, self.users)[::-1]


def reads(feed: Feed, count: int, row: Callable[[int], Item], operations: int) -> list[Read]:
    """`get`, `newest 20` and `next page`, on a table of `count` rows."""

    def gets(rng: Random) -> list[Job]:
        return jobs_of([row(rng.randrange(count)) for _ in range(operations)], 200)

    def pages(skip: int, rng: Random) -> list[Job]:
        cases = []
        for user in rng.choices(range(feed.users), k=operations // 10):
            numbers = feed.newest(user, count)
            after = row(numbers[skip - 1])[0] if skip else None
            cases.append(((feed.prefix(user), after), list(map(row, numbers[skip : skip + PAGE]))))
        return jobs_of(cases, 10)

    def paging(store: Store) -> Call:
        return partial(store.pages, limit=PAGE)

    return [
        Read("get", lambda store: store.get_each, gets),
        Read("newest 20", paging, partial(pages, 0)),
        Read("next page", paging, partial(pages, PAGE)),
    ]


def full_scan(
    rows: Sequence[Item],
    name: str = "full scan",
    scan: Callable[[Store, int], Iterator[list[Item]]] = lambda store, chunk: store.scan(chunk),
) -> Read:
    def scanning(store: Store) -> Call:
        chunks = scan(store, 200)
        return lambda _: next(chunks, [])

    jobs = [Job(None, piece, len(piece)) for piece in pieces(sorted(rows), 200)]
    return Read(name, scanning, lambda _: [*jobs, Job(None, [], 0)], patience=inf)


def batches(rows: Sequence[object]) -> list[Job]:
    return [Job(piece, None, len(piece)) for piece in pieces(rows, 1000)]


def measure(run: Run, default_rows: int = 500_000, single_share: float = 0.4) -> None:
    """Load the first rows one at a time and the rest in batches, then read them."""
    run.peers = [peer for peer in run.peers if peer != "sqlite-files"]  # no objects here
    count = run.scaled(default_rows, least=1000)
    feed = Feed.of(count)
    rows = list(map(feed.row, range(count)))
    singles = int(count * single_share)

    with run.stores(SPEC, Memory.holding(count * ROW_BYTES)) as stores:
        run.write(
            "put",
            stores,
            lambda store: store.put_each if run.wants("put") else store.put_batch,
            map(batches, shares(rows[:singles], run.rounds)),
        )
        run.write(
            "put_many",
            stores,
            lambda store: store.put_batch,
            map(batches, shares(rows[singles:], run.rounds)),
        )
        lookups = reads(feed, count, rows.__getitem__, run.scaled(20_000, least=100))
        run.read(stores, count * ROW_BYTES, *lookups, full_scan(rows))
        run.compacted_size("disk per row", stores, "bytes", per=count)
