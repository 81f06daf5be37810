"""Plain keyed events from Kafka: speed, failures, memory and latency."""
import functools
import random
import statistics
import sys
import time
import uuid
from collections.abc import Callable, Iterator

import connect
import peers
from confluent_kafka import Producer
from harness import (MIB, Bench, Target, Usage, mebibytes, note, table, targets_table,
                     throughput_table)
from support.kafka import Kafka
from support.relay import Request, Response

EVENT_BYTES = 400
FIELDS = {"id": "long", "user": "keyword", "lang": "keyword", "retweets": "integer",
          "created_at": "date", "text": "text", "score": "float", "sent": "double"}
RULE = """
rule("empty retweets", { class = "mapping", field = "retweets" }, function(failure)
  failure.doc:set("retweets", 0)
  return resend()
end)
"""


def tweets(count: int, bad_every: int = 0) -> Iterator[tuple[bytes, bytes]]:
    """Events of EVENT_BYTES, each with a key of its own. `retweets` is a number in a string."""
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlu", k=dice.randint(2, 9))) for _ in range(5000)]
    texts = [" ".join(dice.choices(words, k=100)).encode() for _ in range(997)]
    for n in range(count):
        retweets = b"" if bad_every and n % bad_every == 0 else b"%d" % (n % 1000)
        head = (b'{"id":%d,"user":"user%d","lang":"en","retweets":"%s","score":%d.25,'
                b'"created_at":"2026-01-02T03:04:05Z","text":"' % (n, n % 9973, retweets, n % 100))
        yield b"tweet-%09d" % n, head + texts[n % len(texts)][:EVENT_BYTES - len(head) - 2] + b'"}'


def memory_target(what: str, peak_bytes: int, ids: int) -> Target:
    budget = 64 * MIB + 32 * ids
    return (f"memory {what}, {ids:,} IDs", mebibytes(peak_bytes),
            f"at most {mebibytes(budget)}", peak_bytes <= budget)


def connect_targets(escrow: Usage, peer: Usage) -> list[Target]:
    speed, memory = peer.cpu_s / escrow.cpu_s, escrow.peak_bytes / peer.peak_bytes
    return [
        (f"events per CPU-second, to {connect.NAME}'s", f"{speed:.1f}x", "at least 10x",
         speed >= 10),
        (f"peak memory, to {connect.NAME}'s", f"{memory:.0%}", "at most 10%", memory <= 0.1),
    ]


def against_standin(bench: Bench) -> list[Target]:
    events = bench.size(2_000_000, 100_000)
    clean, faulty = bench.topic(tweets(events)), bench.topic(tweets(events, bad_every=100))

    def mended() -> Usage:
        escrow = bench.escrow(bench.standin.url, faulty)
        escrow.rules(RULE)
        before = bench.standin.count("failed")
        usage = bench.run_once(escrow, events)
        assert bench.standin.count("failed") - before == events // 100
        return usage

    contenders: dict[str, Callable[[], Usage]] = {"kcat, consuming only": lambda: peers.kcat(clean)}
    if worker := connect.start(bench):
        contenders[connect.NAME] = functools.partial(worker.ship, clean, events, bench.standin.url,
                                                     bench.standin.count)
        note(f"warming {connect.NAME} up")
        contenders[connect.NAME]()
    usages = bench.compare({
        **contenders,
        "rsyslog": lambda: peers.rsyslog(bench, clean, events),
        "escrow": lambda: bench.run_once(bench.escrow(bench.standin.url, clean), events),
        "escrow, 1% mended by a Lua rule": mended,
    })
    throughput_table(f"{events:,} events of {EVENT_BYTES} bytes into the stand-in", events, usages)
    _, rsyslog, escrow, failing = (usage.cpu_s for name, usage in usages.items()
                                   if name != connect.NAME)
    return [
        *(connect_targets(usages["escrow"], usages[connect.NAME]) if worker else []),
        ("events per CPU-second, to rsyslog's", f"{rsyslog / escrow:.1f}x", "at least 4x",
         rsyslog / escrow >= 4),
        ("with 1% failing, to none failing", f"{escrow / failing:.0%}", "at least 70%",
         escrow / failing >= 0.7),
        memory_target("at full speed", usages["escrow"].peak_bytes, events),
    ]


def many_partitions(bench: Bench) -> list[Target]:
    events, dice = bench.size(2_000_000, 100_000), random.Random(2)
    topic = bench.topic(((str(uuid.UUID(int=dice.getrandbits(128))).encode(), body)
                         for _, body in tweets(events)), partitions=96)
    usages = bench.compare({
        "kcat, consuming only": lambda: peers.kcat(topic),
        "escrow": lambda: bench.run_once(bench.escrow(bench.standin.url, topic), events)})
    throughput_table("The same on 96 partitions, with UUIDs as keys", events, usages)
    kcat, escrow = (usage.cpu_s for usage in usages.values())
    return [("on 96 partitions, events per CPU-second to kcat's", f"{kcat / escrow:.0%}",
             "at least 50%", kcat / escrow >= 0.5)]


def produce_steadily(kafka: Kafka, events: int, per_second: int) -> list[float]:
    """Each event carries the monotonic time of its making. Gives the broker's time for each."""
    waits: list[float] = []
    producer = Producer({"bootstrap.servers": kafka.brokers, "linger.ms": 2,
                         "socket.nagle.disable": True,
                         "on_delivery": lambda _, message: waits.append(message.latency())})
    producer.list_topics(kafka.topic)
    records = list(tweets(events))
    began = time.monotonic()
    for n, (key, value) in enumerate(records):
        time.sleep(max(0, began + n / per_second - time.monotonic()))
        producer.produce(kafka.topic, b'{"sent":%.6f,%s' % (time.monotonic(), value[1:]), key)
        producer.poll(0)
    producer.flush()
    return waits


def latency(bench: Bench) -> list[Target]:
    """A relay in front of OpenSearch sees when each event's request comes and is answered."""
    events, warm_up = bench.size(20_000, 3_000), 1000
    kafka, elastic = bench.topic(), bench.elastic()
    answered: list[tuple[Request, float]] = []

    def timed(request: Request, forward: Callable[[Request], Response]) -> Response:
        response = forward(request)
        answered.append((request, time.monotonic()))
        return response

    elastic.intercept(timed)
    escrow = bench.escrow(elastic.url, kafka, index=elastic.create(FIELDS))
    escrow.start()
    escrow.wait_until(lambda: kafka.members(escrow.flow["kafka"]["group"]))
    sys.setswitchinterval(0.0002)  # the producer must not keep the relay's threads waiting
    stored = produce_steadily(kafka, warm_up + events, per_second=1000)
    escrow.wait_for(acked=warm_up + events)
    escrow.stop()

    times = sorted((item.doc["sent"], request.at, done)
                   for request, done in answered for item in request.items)[warm_up:]
    spans = {"produced to acknowledged": [done - sent for sent, _, done in times],
             "of which in the cluster": [done - came for _, came, done in times],
             "of which in Kafka and escrow": [came - sent for sent, came, _ in times],
             "of that, until the broker had it": stored[warm_up:]}
    cuts = {name: [cut * 1000 for cut in statistics.quantiles(span, n=100)]
            for name, span in spans.items()}
    table(f"Latency of {events:,} events at 1,000 a second, into OpenSearch", ["", "p50", "p99"],
          [[name, f"{cut[49]:.1f} ms", f"{cut[98]:.1f} ms"] for name, cut in cuts.items()])
    above = cuts["of which in Kafka and escrow"][98]
    return [("p99 latency above the cluster's own", f"{above:.1f} ms", "at most 15 ms",
             above <= 15)]


def run(bench: Bench) -> None:
    targets_table("Delivery against its targets",
                  against_standin(bench) + many_partitions(bench) + latency(bench))
