"""How soon each shipper drains a backlog into real OpenSearch, and whether the index is right."""
import functools
import itertools
import json
import random
import statistics
import time
from collections.abc import Callable, Sequence

import connect
import peers
from bench_delivery import FIELDS, tweets
from harness import Bench, Usage, mebibytes, note, table, targets_table

# With one request in flight, rsyslog would leave the cluster idle while it builds the next.
RSYSLOG_WORKERS = 2

Records = Sequence[tuple[bytes, bytes]]
Shipper = Callable[["Backlog"], Usage]


def zipf_changes(changes: int, keys: int) -> Records:
    """Each change draws its key by itself; the key of rank r is drawn in proportion to 1/r."""
    weights = list(itertools.accumulate(1 / rank for rank in range(1, keys + 1)))
    ranks = random.Random(1).choices(range(keys), cum_weights=weights, k=changes)
    return [(b"tweet-%09d" % rank, body) for rank, (_, body) in zip(ranks, tweets(changes))]


class Backlog:
    """A topic, and what each run that drained it left in a new index of the same name."""

    def __init__(self, bench: Bench, records: Records) -> None:
        self.bench = bench
        self.changes = len(records)
        self.newest = {key.decode(): json.loads(body) for key, body in dict(records).items()}
        self.kafka = bench.topic(records)
        self.elastic = bench.elastic(self.kafka.topic)
        self.sent: dict[str, list[int]] = {}
        self.wrong: dict[str, list[int]] = {}

    def received(self) -> int:
        """A write that lost to a newer version counts as failed."""
        time.sleep(0.05)  # asking is work for the cluster too
        stats = self.elastic.call("GET", f"/{self.elastic.index}/_stats/indexing")
        indexing = stats["_all"]["primaries"]["indexing"]
        return int(indexing["index_total"] + indexing["index_failed"])

    def escrow(self) -> Usage:
        escrow = self.bench.escrow(self.elastic.cluster_url, self.kafka, index=self.elastic.index)
        return self.bench.run_once(escrow, self.changes, collapsing=self.changes > len(self.newest))

    def rsyslog(self) -> Usage:
        return peers.rsyslog(self.bench, self.kafka, self.changes, url=self.elastic.cluster_url,
                             index=self.elastic.index, delivered=self.received,
                             workers=RSYSLOG_WORKERS)

    def connect(self, worker: connect.Connect) -> Usage:
        return worker.ship(self.kafka, self.changes, self.elastic.cluster_url, self.received)

    def drain(self, name: str, ship: Shipper) -> Usage:
        self.elastic.create(FIELDS)
        usage = ship(self)
        self.sent.setdefault(name, []).append(self.received())
        docs = self.elastic.docs()
        wrong = sum(docs.get(key) != self.newest.get(key) for key in docs.keys() | self.newest)
        self.wrong.setdefault(name, []).append(wrong)
        if wrong and name == "escrow":
            raise RuntimeError(f"escrow left {wrong} documents that are not their key's newest")
        self.elastic.call("DELETE", f"/{self.elastic.index}")
        return usage


def race(title: str, backlog: Backlog, shippers: dict[str, Shipper]) -> float:
    """Prints a table, and gives how many times sooner than the fastest peer escrow was done."""
    usages = backlog.bench.compare({name: functools.partial(backlog.drain, name, ship)
                                    for name, ship in shippers.items()})
    table(title, ["shipper", "time to drain", "items sent", "wrong documents", "peak memory"],
          [[name, f"{usage.wall_s:.1f} s", f"{statistics.median_high(backlog.sent[name]):,}",
            f"{max(backlog.wrong[name]):,}", mebibytes(usage.peak_bytes)]
           for name, usage in usages.items()])
    escrow = usages.pop("escrow")
    return min(usage.wall_s for usage in usages.values()) / escrow.wall_s


def run(bench: Bench) -> None:
    unique = Backlog(bench, list(tweets(bench.size(200_000, 10_000))))
    keys = bench.size(100_000, 4_000)
    hot = Backlog(bench, zipf_changes(5 * keys, keys))
    shippers: dict[str, Shipper] = {}
    if worker := connect.start(bench):
        shippers[connect.NAME] = functools.partial(Backlog.connect, worker=worker)
    shippers["rsyslog"] = Backlog.rsyslog
    shippers["escrow"] = Backlog.escrow

    note("warming the JVMs up")
    hot.drain("warming up", shippers.get(connect.NAME, shippers["rsyslog"]))
    level = race(f"Unique keys into OpenSearch: {unique.changes:,} changes", unique, shippers)
    sooner = race(f"Zipf-distributed keys into OpenSearch: {hot.changes:,} changes of "
                  f"{len(hot.newest):,} keys", hot, shippers)
    writes = statistics.median(hot.sent["escrow"]) / len(hot.newest)
    targets_table("Draining against its targets", [
        ("unique keys, speed to the fastest peer's", f"{level:.2f}x", "at least 1x", level >= 1),
        ("Zipf-distributed keys, speed to the fastest peer's", f"{sooner:.2f}x", "at least 6x",
         sooner >= 6),
        ("the same, writes for each key", f"{writes:.2f}", "at most 1.2", writes <= 1.2)])
