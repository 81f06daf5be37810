"""The decoders on wide rows and many tables, each at a usual size and at ten times that."""
import functools
from collections.abc import Callable, Iterable
from typing import Any

from bench_decoders import avro_schema, compact, connect_schema
from growth import Case, growth_table
from harness import Bench, Usage
from support.cdc import change, wrapped
from support.registry import Registry

Row = dict[str, Any]
Encoder = Callable[[Bench, str, Row, bool], bytes]
# Stands for the row's key, so that an event is encoded once for each table.
ID = "#" * 9


def debezium(bench: Bench, table: str, row: Row, is_first: bool) -> bytes:
    event = {**change("u", row), "source": {"connector": "postgresql", "table": table}}
    return str(wrapped({**connect_schema(event), "name": table}, event)).encode()


@functools.lru_cache(1)
def registry_of(bench: Bench) -> Any:
    registry = Registry()
    bench.cleanup.callback(registry.close)
    return registry


def avro(bench: Bench, table: str, row: Row, is_first: bool) -> bytes:
    event = {**change("u", row), "source": {"connector": "postgresql", "table": table}}
    return bytes(registry_of(bench).add(avro_schema(event))(event))


def maxwell(bench: Bench, table: str, row: Row, is_first: bool) -> bytes:
    return compact({"database": "shop", "table": table, "type": "update", "ts": 1767323045,
                    "primary_key_columns": ["id"], "data": row, "old": {"created_at": 1}})


def wal2json(bench: Bench, table: str, row: Row, is_first: bool) -> bytes:
    """An insert shows the table's columns, and each update is checked against them."""
    def columns(names: Iterable[str]) -> object:
        return [{"name": name, "type": "text", "value": row[name]} for name in names]
    return compact({"action": "I" if is_first else "U", "schema": "public", "table": table,
                    "columns": columns(row), "identity": [] if is_first else columns(["id"]),
                    "pk": [{"name": "id", "type": "text"}]})


def decoding(bench: Bench, encode: Encoder, events: int, columns: int,
             tables: int) -> Callable[[], Usage]:
    """The tables take turns, record by record."""
    row = {"id": ID, "created_at": 1767323045000123, **{
        f"column_{n}": (f"some text of value {n}", n * 1001)[n % 2] for n in range(columns - 2)}}
    first, later = ([encode(bench, f"table_{n}", row, is_first) for n in range(tables)]
                    for is_first in (True, False))
    # One partition, so that wal2json's inserts come before its updates.
    kafka = bench.topic()
    kafka.send_all(((compact({"id": n}), (first if n < tables else later)[n % tables].replace(
        ID.encode(), b"%09d" % n)) for n in range(events)), partition=0)
    flow: dict[str, Any] = {"format": "debezium" if encode is avro else encode.__name__}
    if encode is avro:
        flow["avro"] = {"url": registry_of(bench).url}
    return lambda: bench.run_once(bench.escrow(bench.standin.url, kafka, **flow), events)


def cases(name: str, encode: Encoder) -> list[Case]:
    return [
        Case(f"{name}: N rows of 12 columns", 20_000,
             lambda bench, n: decoding(bench, encode, n, 12, 1)),
        Case(f"{name}: 2,000 rows of N columns", 100,
             lambda bench, n: decoding(bench, encode, 2000, n, 1)),
        Case(f"{name}: N tables in turn, 200 rows each", 50,
             lambda bench, n: decoding(bench, encode, 200 * n, 12, n))]


CASES = [*cases("Debezium with schemas", debezium), *cases("Debezium in Avro", avro),
         *cases("Maxwell", maxwell), *cases("wal2json", wal2json)]


def run(bench: Bench) -> None:
    growth_table(bench, "The decoders, from Kafka to the stand-in", CASES)
