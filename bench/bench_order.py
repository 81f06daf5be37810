"""What order costs: a restart after kill -9, a takeover, and hot IDs that span partitions."""
import random
import shutil
import time

from bench_delivery import tweets
from harness import PARTITIONS, Bench, Usage, table, thousands, verdict
from support.kafka import Kafka

HOT_IDS = 1000


def restart(bench: Bench, events: int) -> list[object]:
    """It is killed in the middle of a backlog, with requests in flight."""
    kafka = bench.topic(tweets(events))
    escrow = bench.escrow(bench.standin.url, kafka)
    start = bench.standin.count()
    escrow.start()
    escrow.wait_until(lambda: bench.standin.count() > start + events // 3, 120)
    escrow.kill()
    time.sleep(0.1)
    began, before = time.monotonic(), bench.standin.count()
    escrow.start()
    escrow.wait_until(lambda: bench.standin.count() > before, 120)
    first_s = time.monotonic() - began
    escrow.wait_for(timeout=300, read=events, pending=0)
    return [f"after kill -9 in a backlog of {events:,}", f"{first_s:.1f} s",
            f"{time.monotonic() - began:.1f} s", f"5 s, {verdict(first_s <= 5)}"]


def hot_topic(bench: Bench, events: int, spans: bool) -> Kafka:
    """With `spans`, an ID's changes go to any partition, as from a producer that sets no key."""
    dice, kafka = random.Random(1), bench.topic()
    for _ in range(100):
        parts: list[list[tuple[None, bytes]]] = [[] for _ in range(PARTITIONS)]
        for _, value in tweets(events // 100):
            id = dice.randrange(HOT_IDS)
            parts[dice.randrange(PARTITIONS) if spans else id % PARTITIONS].append(
                (None, b'{"key":%d,%s' % (id, value[1:])))
        for partition, records in enumerate(parts):
            kafka.send_all(records, partition=partition)
    return kafka


def hot_ids(bench: Bench, events: int) -> None:
    """Into OpenSearch, since the stand-in refuses no version."""
    rows = []
    for name, spans in ("each in one partition", False), ("in all three", True):
        kafka, sent = hot_topic(bench, events, spans), []

        def deliver() -> Usage:
            elastic = bench.elastic()
            escrow = bench.escrow(elastic.cluster_url, kafka, id={"field": "key"},
                                  index=elastic.create(mappings={"dynamic": False}))
            usage = bench.run_once(escrow, events, collapsing=True)
            stats = elastic.call("GET", f"/{elastic.index}/_stats/indexing")["_all"]["primaries"]
            sent.append(stats["indexing"]["index_total"] + stats["indexing"]["index_failed"])
            shutil.rmtree(escrow.ledger)
            return usage
        usage = bench.compare({name: deliver})[name]
        rows.append([name, f"{usage.wall_s:.1f} s", thousands(events / usage.cpu_s),
                     f"{sorted(sent)[len(sent) // 2]:,}"])
    table(f"{events:,} changes of {HOT_IDS:,} IDs into OpenSearch",
          ["the IDs are", "time to drain", "events per CPU-second", "items sent"], rows)


def run(bench: Bench) -> None:
    events = bench.size(1_000_000, 200_000)
    table("A restart on its own ledger", ["", "first delivery", "all delivered", "target"],
          [restart(bench, events)])
    hot_ids(bench, events // 2)
