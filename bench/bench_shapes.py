"""Delivery of inputs unlike the usual one, each at a usual size and at ten times that."""
import contextlib
import dataclasses
import itertools
import json
import random
import subprocess
from collections.abc import Callable, Iterator
from typing import Any

import peers
from bench_delivery import RULE, tweets
from bench_filters import BUNDLED
from harness import (PARTITIONS, Bench, Command, StandIn, Usage, measure, mebibytes, note, table,
                     unique_name)
from support.escrow import Escrow
from support.kafka import Kafka

Records = Iterator[tuple[bytes, bytes]]

RSYSLOG_MOST_BYTES = 60_000


@dataclasses.dataclass
class Shape:
    """`events` is the usual size. `held` is the share of them that is to end up held."""
    name: str
    events: int
    records: Callable[[int], Records] = tweets
    flow: dict[str, Any] = dataclasses.field(default_factory=dict)
    topic: dict[str, str] = dataclasses.field(default_factory=dict)
    partitions: int = PARTITIONS
    source: str = "kafka"
    rules: str = ""
    held: float = 0
    tls: bool = False
    gzip: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether rsyslog, as peers.py sets it up, does the same job."""
        return self.source == "kafka" and not (
            self.flow or self.rules or self.held or self.tls or self.gzip)


def documents(make: Callable[[random.Random], dict[str, Any]],
              escape: bool = False) -> Callable[[int], Records]:
    """Each event has a key of its own, and one of 53 bodies."""
    def records(count: int) -> Records:
        dice = random.Random(2)
        bodies = [json.dumps(make(dice), ensure_ascii=escape, separators=(",", ":")).encode()
                  for _ in range(53)]
        return ((b"k%d" % n, body) for n, body in zip(range(count), itertools.cycle(bodies)))
    return records


def text(dice: random.Random, length: int, letters: str = "etaoinshrdlu  ") -> str:
    return "".join(dice.choices(letters, k=length))


def sized(size: int) -> Callable[[int], Records]:
    return documents(lambda dice: {"text": (text(dice, min(size, 9973)) * 101)[:size - 11]})


def deep(dice: random.Random) -> dict[str, Any]:
    inner: Any = dice.random()
    for level in range(100):
        inner = {text(dice, 3): inner, "n": level} if level % 2 else [inner]
    return dict(inner)


def wide(dice: random.Random) -> dict[str, Any]:
    def value() -> object:
        return dice.choice([dice.randrange(10 ** 6), dice.random(), text(dice, 8), None])

    return {**{f"field_{n}": value() for n in range(1000)},
            "lang": "en", "retweets": "7"}


def escaped(dice: random.Random) -> dict[str, Any]:
    return {"text": text(dice, 600, 'etaoin "\\\n\t/é中😀')}


def foreign(dice: random.Random) -> dict[str, Any]:
    return {"text": text(dice, 400, "的一是不了人我在有他。"), "title": text(dice, 400, "оеаинтср ")}


def half_bad(count: int) -> Records:
    return tweets(count, bad_every=2)


def one_bad_key(count: int) -> Records:
    return ((b"hot", value) for _, value in tweets(count, bad_every=1))


def spread(count: int) -> Records:
    return ((key, b'{"shop":"s%d",%s' % (n * 7 % 500, value[1:]))
            for n, (key, value) in enumerate(tweets(count)))


SHAPES = [
    Shape("400 bytes, 3 partitions", 100_000),
    Shape("100 bytes", 100_000, sized(100)),
    Shape("10 KB", 6_000, sized(10_000)),
    Shape("1 MB", 60, sized(999_000)),
    Shape("100 deep, 1 KB", 40_000, documents(deep)),
    Shape("1,000 fields, 22 KB", 2_000, documents(wide)),
    Shape("the same, its last two edited", 2_000, documents(wide), flow={"filters": BUNDLED}),
    Shape("half escapes, 1.5 KB", 30_000, documents(escaped, escape=True)),
    Shape("Chinese and Russian, 2 KB", 20_000, documents(foreign)),
    Shape("1 partition", 100_000, partitions=1),
    Shape("200 partitions", 100_000, partitions=200),
    Shape("500 indices", 100_000, spread, flow={"id": "position", "index": "b-{field:shop}"}),
    *(Shape(f"{codec} topic", 100_000, topic={"compression.type": codec})
      for codec in ("lz4", "zstd", "gzip")),
    Shape("TLS", 100_000, tls=True),
    Shape("TLS and gzip", 100_000, tls=True, gzip=True),
    Shape("half fail and are mended", 40_000, half_bad, rules=RULE),
    Shape("half fail and are held", 40_000, half_bad, held=0.5),
    Shape("one key, all held", 4_000, one_bad_key, held=1),
    Shape("a file", 100_000, source="file"),
    Shape("standard input", 100_000, source="stdin"),
]


def tls_standin(bench: Bench) -> StandIn:
    pem = bench.folder / "standin.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=s",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", pem],
                   check=True, capture_output=True)
    standin = StandIn(bench.program("bench/standin"), pem)
    bench.cleanup.callback(standin.close)
    return standin


@contextlib.contextmanager
def topic_of(bench: Bench, shape: Shape, events: int) -> Iterator[Kafka | None]:
    """For the other sources, writes the file `events` instead."""
    if shape.source != "kafka":
        (bench.folder / "events").write_bytes(
            b"".join(value + b"\n" for _, value in shape.records(events)))
        yield None
        return
    with contextlib.closing(Kafka(bench.address("kafka"), unique_name())) as kafka:
        kafka.topic = kafka.create_topic("-shaped", shape.partitions, shape.topic)
        kafka.send_all(shape.records(events))
        yield kafka


def configure(bench: Bench, shape: Shape, kafka: Kafka | None, url: str) -> Escrow:
    lines = {"file": bench.folder / "events" if shape.source == "file" else "-",
             "id": {"field": "id"}}
    escrow = bench.escrow(url, kafka, **shape.flow, **({} if kafka else lines))
    escrow.config["elastic"]["gzip"] = shape.gzip
    if shape.tls:
        escrow.config["elastic"]["ca_file"] = bench.folder / "standin.pem"
    if shape.rules:
        escrow.rules(shape.rules)
    escrow.write_config()
    return escrow


def deliver(bench: Bench, shape: Shape, escrow: Escrow, events: int) -> Usage:
    command: Command = [bench.binary, "run", "--once", "-c", escrow.config_file]
    if shape.source == "stdin":
        command = ["sh", "-c", 'cat "$0" | "$@"', bench.folder / "events", *command]
    usage = measure(command, expect=1 if shape.held else 0)
    held = int(events * shape.held)
    counts = escrow.counts()
    passed = counts.get("superseded", 0) if held == events else 0
    expected = {"read": events, "acked": events - held, "held": held - passed, "superseded": passed}
    if counts != {name: count for name, count in expected.items() if count}:
        raise RuntimeError(f"{shape.name}: expected {expected}, but status says {counts}")
    return usage


def time_shape(bench: Bench, shape: Shape, url: str) -> list[str]:
    note(shape.name)
    usual = shape.events // bench.size(1, 10) // 2 * 2
    usages = []
    for events in usual, 10 * usual:
        with topic_of(bench, shape, events) as kafka:
            size = sum(len(value) for _, value in shape.records(2)) / 2
            contenders = {"escrow": lambda: deliver(
                bench, shape, configure(bench, shape, kafka, url), events)}
            if kafka and events > usual and shape.is_plain and size < RSYSLOG_MOST_BYTES:
                contenders["rsyslog"] = lambda: peers.rsyslog(bench, kafka, events)
            usages.append(bench.compare(contenders))
    small, large, peer = usages[0]["escrow"], usages[1]["escrow"], usages[1].get("rsyslog")
    return [shape.name, f"{events:,}", f"{events / large.cpu_s:,.0f}",
            f"{events * size / large.cpu_s / 1e6:,.0f}",
            f"{peer.cpu_s / large.cpu_s:.1f}x" if peer else "",
            f"{large.cpu_s / small.cpu_s:.1f}x", f"{large.wall_s / small.wall_s:.1f}x",
            f"{mebibytes(small.peak_bytes)}, {mebibytes(large.peak_bytes)}"]


def run(bench: Bench) -> None:
    secure = tls_standin(bench)
    table("Other inputs into the stand-in; growth is from a tenth of the events",
          ["input", "events", "per CPU-second", "MB per CPU-second", "to rsyslog's",
           "growth of CPU", "growth of wall time", "peak memory: a tenth, all"],
          [time_shape(bench, shape, (secure if shape.tls else bench.standin).url)
           for shape in SHAPES])
