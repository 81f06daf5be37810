"""Rows of 1 KB from Kafka: in Protobuf, in Kafka Connect's JSON and in Canal's messages."""
import json
import random
from collections.abc import Callable, Iterator
from typing import Any

from harness import Bench, Usage, table, thousands, throughput_table, verdict
from support.cdc import DECIMAL, b64, logical, struct, unscaled, wrapped
from support.protobuf import compiled
from support.registry import Registry

RECORD_BYTES = 1024
VARIANTS = 997
TARGET = 200_000
PROTO = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
message Post {
  enum Lang { EN = 0; DE = 1; }
  int64 id = 1; string user = 2; string title = 3; Lang lang = 4; int32 views = 5;
  double price = 6; bool published = 7; repeated string tags = 8;
  google.protobuf.Timestamp created_at = 9; string body = 10;
}"""
CONNECT_SCHEMA = struct(
    id="int64", user="string", title="string", lang="string", views="int32",
    price=logical(DECIMAL, "bytes", scale="2"), published="boolean",
    tags={"type": "array", "items": {"type": "string"}},
    created_at=logical("org.apache.kafka.connect.data.Timestamp"), body="string")
MYSQL_TYPES = {"id": "bigint(20)", "user": "varchar(40)", "title": "varchar(200)",
               "lang": "enum('en','de')", "views": "int(11)", "price": "decimal(10,2)",
               "published": "tinyint(1)", "tags": "set('a','b','c')", "created_at": "datetime(3)",
               "body": "text"}

Encoder = Callable[[int, str], bytes]


def common(n: int, body: str) -> dict[str, Any]:
    return {"id": n, "user": f"user{n}", "title": f"post number {n}", "views": n * 7, "body": body}


def connect(n: int, body: str) -> bytes:
    return str(wrapped(CONNECT_SCHEMA, {
        **common(n, body), "lang": "de", "price": b64(unscaled(n * 101)), "published": True,
        "tags": ["a", "c"], "created_at": 1767323045123 + n})).encode()


def canal(n: int, body: str) -> bytes:
    row = {**common(n, body), "lang": 2, "price": f"{n}.01", "published": 1, "tags": 5,
           "created_at": "2026-01-02 03:04:05.123"}
    return json.dumps({
        "data": [{name: str(row[name]) for name in MYSQL_TYPES}], "database": "shop",
        "es": 1767323045000, "id": n, "isDdl": False, "mysqlType": MYSQL_TYPES,
        "old": [{"views": "0"}], "pkNames": ["id"], "sql": "",
        "sqlType": dict.fromkeys(MYSQL_TYPES, 12), "table": "posts", "ts": 1767323045123,
        "type": "UPDATE"}, separators=(",", ":")).encode()


def bodies(encode: Encoder, overhead: int = 0) -> Iterator[str]:
    """Each makes its record, less `overhead`, about RECORD_BYTES long."""
    dice = random.Random(1)
    for n in range(VARIANTS):
        room = RECORD_BYTES + overhead - len(encode(n, ""))
        yield "".join(dice.choices("etaoinshrdlu  ", k=room))


def run(bench: Bench) -> None:
    events = bench.size(1_000_000, 100_000)
    registry = Registry()
    bench.cleanup.callback(registry.close)
    prefix, post = registry.prefix(PROTO, "PROTOBUF") + b"\0", compiled({"p.proto": PROTO})("Post")

    def protobuf(n: int, body: str) -> bytes:
        return bytes(prefix + post(
            **common(n, body), lang=1, price=n + 0.25, published=True, tags=["a", "c"],
            created_at={"seconds": 1767323045 + n, "nanos": 123_000_000}).SerializeToString())

    def contender(encode: Encoder, overhead: int, **flow: Any) -> Callable[[], Usage]:
        texts = list(bodies(encode, overhead))
        kafka = bench.topic((str(n), encode(n, texts[n % VARIANTS])) for n in range(events))
        return lambda: bench.run_once(bench.escrow(bench.standin.url, kafka, **flow), events)

    schema_bytes = len(wrapped(CONNECT_SCHEMA, None))
    usages = bench.compare({
        "Protobuf": contender(protobuf, 0, registry={"url": registry.url}),
        f"Connect JSON, with {schema_bytes} more bytes of schema":
            contender(connect, schema_bytes, format="connect"),
        "Canal, one row to a message": contender(canal, 0, format="canal"),
    })
    throughput_table(f"{events:,} records of {RECORD_BYTES:,} bytes into the stand-in",
                     events, usages)
    table("Decoding against its targets", ["format", "events per CPU-second", "target", ""],
          [[name, thousands(events / usage.cpu_s), f"at least {thousands(TARGET)}",
            verdict(events / usage.cpu_s >= TARGET)] for name, usage in usages.items()])
