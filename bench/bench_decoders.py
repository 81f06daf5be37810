"""Debezium envelopes from Kafka: without a schema, wrapped in one, and in Avro."""
import functools
import json
import random
from collections.abc import Iterator
from typing import Any

import peers
from harness import Bench, Usage, table, throughput_table, verdict
from support.cdc import DECIMAL, b64, logical, struct, unscaled, wrapped
from support.kafka import Kafka
from support.registry import Registry, record

ENVELOPE_BYTES = 1061
VARIANTS = 997
TIMESTAMP = "io.debezium.time.MicroTimestamp"
SOURCE = {"version": "3.3.1.Final", "connector": "postgresql", "name": "shop",
          "ts_ms": 1767323045000, "snapshot": "false", "db": "shop",
          "sequence": '["35899184","35899240"]', "ts_us": 1767323045000123,
          "ts_ns": 1767323045000123000, "schema": "public", "table": "posts", "txId": 751,
          "lsn": 35899240, "xmin": None}

Event = dict[str, Any]


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), default=b64).encode()


def updates() -> Iterator[Event]:
    """Each takes ENVELOPE_BYTES as JSON without a schema."""
    dice = random.Random(1)
    for n in range(VARIANTS):
        row = {"id": n, "user": f"user{n}", "title": f"post number {n}", "lang": "en",
               "views": n * 7, "price": unscaled(n * 101), "published": True, "parent": None,
               "created_at": 1767323045000123 + n, "body": ""}
        event = {"before": None, "after": row, "source": SOURCE, "transaction": None, "op": "u",
                 "ts_ms": 1767323045123, "ts_us": 1767323045123456, "ts_ns": 1767323045123456789}
        row["body"] = "".join(dice.choices("etaoinshrdlu  ",
                                           k=ENVELOPE_BYTES - len(compact(event))))
        yield event


def connect_schema(value: object, name: str = "") -> Any:
    if isinstance(value, dict):
        shapes = {**value, "before": value["after"]} if "after" in value else value
        return struct(**{key: connect_schema(part, key) for key, part in shapes.items()})
    if isinstance(value, bytes):
        return logical(DECIMAL, "bytes", scale="2")
    if name == "created_at":
        return logical(TIMESTAMP)
    return {"type": {str: "string", bool: "boolean"}.get(type(value), "int64"), "optional": True}


def avro_schema(value: object, name: str = "Envelope") -> Any:
    if isinstance(value, dict):
        return record(name, **{key: ["null", avro_schema(part, key)]
                               for key, part in value.items()})
    if isinstance(value, bytes):
        return {"type": "bytes", "logicalType": "decimal", "scale": 2}
    if name == "created_at":
        return {"type": "long", "connect.name": TIMESTAMP}
    return {str: "string", bool: "boolean"}.get(type(value), "long")


def run(bench: Bench) -> None:
    events = bench.size(1_000_000, 100_000)
    registry = Registry()
    bench.cleanup.callback(registry.close)
    samples = list(updates())
    schema, key_schema = connect_schema(samples[0]), struct(id="int64")
    avro_key = registry.add(record("Key", id="long"))
    avro_value = registry.add(avro_schema(samples[0]))

    def topic(key: Any, value: Any) -> Kafka:
        values = [value(sample) for sample in samples]
        return bench.topic((key({"id": n}), values[n % VARIANTS]) for n in range(events))

    def escrow(kafka: Kafka, **flow: Any) -> Usage:
        return bench.run_once(bench.escrow(bench.standin.url, kafka, format="debezium", **flow),
                              events)

    plain = topic(compact, compact)
    with_schema = topic(functools.partial(wrapped, key_schema),
                        lambda event: wrapped(schema, json.loads(compact(event))))
    avro = topic(avro_key, avro_value)
    wrapped_bytes = len(compact(schema)) + ENVELOPE_BYTES
    usages = bench.compare({
        "kcat, consuming only": lambda: peers.kcat(plain),
        "rsyslog with mmjsonparse": lambda: peers.rsyslog(bench, plain, events, parse="$!after"),
        "escrow": lambda: escrow(plain),
        f"escrow, wrapped in a schema ({wrapped_bytes / 1000:.1f} KB)": lambda: escrow(with_schema),
        "escrow, Avro": lambda: escrow(avro, avro={"url": registry.url}),
    })
    throughput_table(f"{events:,} Debezium envelopes of {ENVELOPE_BYTES:,} bytes into the stand-in",
                     events, usages)
    ratio = usages["rsyslog with mmjsonparse"].cpu_s / usages["escrow"].cpu_s
    table("Decoding against its target", ["measure", "result", "target", ""],
          [["envelopes per CPU-second, to rsyslog's with mmjsonparse", f"{ratio:.1f}x",
            "at least 7x", verdict(ratio >= 7)]])
