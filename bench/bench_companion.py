"""Watch mode and `escrow import`, each at a usual size and at ten times that."""
import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

from bench_delivery import tweets
from bench_proxy_shapes import bulks, send_all
from confluent_kafka import Consumer, TopicPartition
from growth import Case, daemon_usage, expect_counts, growth_table
from harness import PARTITIONS, Bench, Usage, measure, unique_name
from support import dead_letters
from support.kafka import Kafka
from support.proxy import Proxy

Run = Callable[[], Usage]


def commit_all(kafka: Kafka, group: str) -> None:
    with contextlib.closing(Consumer({"bootstrap.servers": kafka.brokers,
                                      "group.id": group})) as consumer:
        consumer.commit(offsets=[TopicPartition(kafka.topic, each, kafka.end_offset(each))
                                 for each in range(PARTITIONS)], asynchronous=False)


def watch(bench: Bench, count: int, first: str, ids: int = 0, ships: bool = True) -> Run:
    """`first` is "topic" when escrow reads a record before the shipper writes it."""
    events = [(b"%d" % (n % (ids or count)), value) for n, (_, value) in enumerate(tweets(count))]
    kafka, bodies = bench.topic(events), bulks(events) if ships else []

    def run() -> Usage:
        group = unique_name()
        escrow = bench.escrow(bench.standin.url, kafka, index="bench-0", mode="watch",
                              watch={"group": group, "deadline": "200ms"})
        flows, proxy = escrow.config["flows"], Proxy(escrow, "bench-0")
        if first == "shipper":
            send_all(proxy, bodies, 1)
            escrow.stop()
        escrow.config["flows"] = flows

        def pending() -> tuple[int, int]:
            flow = escrow.status()["flows"][0]
            return flow["read"], flow["pending"]

        def work() -> None:
            if first == "topic":
                escrow.wait_until(lambda: pending()[0])
                send_all(proxy, bodies, 1)
            commit_all(kafka, group)
            escrow.wait_until(lambda: pending() == (count, 0), 600)

        proxy.connect().close()
        usage = daemon_usage(escrow, work)
        if (held := escrow.status()["held"]) != (0 if ships else count):
            raise RuntimeError(f"{held} of {count} changes count as missed")
        escrow.stop()
        return usage
    return run


def importing(bench: Bench, path: Path, **counts: int) -> Run:
    def run() -> Usage:
        escrow = bench.escrow(bench.standin.url)
        Proxy(escrow, "bench")
        escrow.write_config()
        usage = measure([bench.binary, "import", "-c", escrow.config_file, path],
                        expect=int("held" in counts))
        expect_counts(escrow, **counts)
        return usage
    return run


def exchanges(bench: Bench, count: int, each: int) -> Run:
    item = (b'{"index":{"_index":"bench-0","_id":"tweet-%09d","_version":1,"result":"created",'
            b'"_seq_no":%d,"_primary_term":1,"status":201}}')
    with open(path := bench.folder / "exchanges.ndjson", "wb") as file:
        for at, body in enumerate(bulks(tweets(count), each)):
            items = (item % (n, n) for n in range(at * each, min(at * each + each, count)))
            file.write(body + b'{"errors":false,"items":[%s]}\n' % b",".join(items))
    return importing(bench, path, acked=count)


def queue(bench: Bench, count: int) -> Run:
    fields = {"n": "x", "message": "word " * 60, "host": {"name": "web1"}, "tags": ["a", "b"]}
    entry = dead_letters.entry(fields, dead_letters.reason("bench", fields, "#" * 9))
    (folder := bench.folder / "queue").mkdir()
    for first in range(0, count, 10_000):
        (folder / f"{first}.log").write_bytes(dead_letters.segment(
            entry.replace(b"#" * 9, b"%09d" % n) for n in range(first, min(first + 10_000, count))))
    return importing(bench, folder, held=count)


CASES = [
    Case("watch: N records, read before they are shipped", 30_000,
         functools.partial(watch, first="topic")),
    Case("watch: N records, shipped before they are read", 30_000,
         functools.partial(watch, first="shipper")),
    Case("watch: the same, of 10 IDs", 10_000, functools.partial(watch, first="shipper", ids=10)),
    Case("watch: N records, all missed", 10_000,
         functools.partial(watch, first="topic", ships=False)),
    Case("watch: the same, of 10 IDs", 5000,
         functools.partial(watch, first="topic", ids=10, ships=False)),
    Case("import: N items in bulks of 1,000", 50_000, functools.partial(exchanges, each=1000)),
    Case("import: N bulks of one item", 20_000, functools.partial(exchanges, each=1)),
    Case("import: N dead letters", 10_000, queue),
]


def run(bench: Bench) -> None:
    growth_table(bench, "Watch mode and import", CASES)
