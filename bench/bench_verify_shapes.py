"""Verify's methods and the replays, on inputs of several shapes, at one size and at ten times that.

ESCROW_BENCH_SHAPES=plain,large picks some of the shapes.
"""
import concurrent.futures
import dataclasses
import functools
import json
import os
import random
from collections.abc import Callable, Iterable
from typing import Any

from harness import Bench, Usage, mebibytes, measure, note, table
from support.elastic import Elastic
from support.escrow import Escrow
from support.kafka import Kafka
from support.verifying import bulk

SETTINGS = {"number_of_shards": 1, "refresh_interval": -1, "translog.durability": "async"}
MAPPINGS = {"dynamic": False, "properties": {"n": {"type": "long"}}}


@dataclasses.dataclass
class Site:
    """A topic that has been delivered, and what the commands took on it."""
    bench: Bench
    kafka: Kafka
    elastic: Elastic
    escrow: Escrow
    ids: list[str]
    usages: dict[str, Usage] = dataclasses.field(default_factory=dict)

    def run(self, *words: str, expect: int = 0) -> tuple[Usage, dict[str, Any]]:
        output = self.escrow.folder / "output"
        words = tuple(str(self.escrow.folder / "ids") if word == "TENTH" else word
                      for word in words)
        place = (("--url", self.elastic.cluster_url, "--index", self.elastic.index)
                 if "--gaps" in words else ("-c", str(self.escrow.config_file)))
        usage = measure([self.bench.binary, *words, "--json", *place], expect=expect, stdout=output)
        return usage, json.loads(output.read_text())

    def time(self, command: str, wrong: int = 0, mends: bool = False, label: str = "") -> None:
        usage, report = self.run(*command.split(), expect=wrong > 0 and not mends)
        if len(report.get("findings", ())) != wrong:
            raise RuntimeError(f"{command} was to find {wrong}, but says {report['summary']}")
        note(f"{command}: {usage.wall_s:.2f} s, {usage.cpu_s:.2f} s of CPU")
        self.usages[label or f"`{command}`"] = usage

    def deliver(self) -> None:
        measure([self.bench.binary, "run", "--once", "-c", self.escrow.config_file])
        self.elastic.call("POST", f"/{self.elastic.index}*/_refresh")

    def delete(self, ids: list[str]) -> None:
        for at in range(0, len(ids), 10_000):
            bulk(self.elastic, (({"_id": id}, None) for id in ids[at:at + 10_000]))


def deliver(bench: Bench, ids: list[str], records: Iterable[tuple[str, Any]], partitions: int = 3,
            indices: int = 0) -> Site:
    elastic, kafka = bench.elastic(), bench.topic()
    flow: dict[str, Any] = {"index": elastic.index}
    if indices:
        flow = {"index": elastic.index + "-{key:part}", "id": {"field": "n"}}
    create = functools.partial(elastic.create, None, settings=SETTINGS, mappings=MAPPINGS)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(create, [f"-{part}" for part in range(indices)] or [""]))
    if partitions > 3:
        kafka.set_partitions(partitions)
    kafka.send_all(records)
    escrow = bench.escrow(elastic.cluster_url, kafka, **flow)
    escrow.write_config()
    escrow.write("ids", "\n".join(ids[::10]))
    site = Site(bench, kafka, elastic, escrow, ids)
    site.deliver()
    return site


def numbered(bench: Bench, count: int, text: str = "lorem ipsum " * 15, **more: Any) -> Site:
    ids = [str(n) for n in range(count)]
    return deliver(bench, ids, ((id, {"n": int(id), "text": text}) for id in ids), **more)


def time_clean(site: Site) -> Site:
    for flags in ("", "--against kafka", "--content", "--ids TENTH"):
        site.time(f"verify {flags}".strip())
    site.run("verify", "--against", "kafka", "--incremental")
    site.time("verify --against kafka --incremental")
    return site


def time_scattered(site: Site) -> Site:
    site.delete(random.Random(1).sample(site.ids, 100))
    site.time("verify", 100, label="`verify`, 100 lost")
    site.time("verify --repair", 100, mends=True)
    return site


def plain(bench: Bench, count: int) -> Site:
    site = time_scattered(time_clean(numbered(bench, count)))
    site.time("replay --since 1h")
    return site


def partitions(bench: Bench, count: int) -> Site:
    return time_scattered(time_clean(numbered(bench, count * 500, partitions=count)))


def indices(bench: Bench, count: int) -> Site:
    numbers = range(count * 100)
    records = ((json.dumps({"part": n % count, "n": n}), {"n": n}) for n in numbers)
    return time_clean(deliver(bench, [str(n) for n in numbers], records, indices=count))


def large(bench: Bench, count: int) -> Site:
    return time_scattered(time_clean(numbered(bench, count, "lorem ipsum " * 8500)))


def overwritten(bench: Bench, count: int) -> Site:
    site = numbered(bench, count)
    chance = random.Random(1)
    for turn in range(6):  # In one backlog they would collapse.
        site.kafka.send_all((id, {"n": turn}) for id in chance.sample(site.ids, count // 2))
        site.deliver()
    site.time("verify")
    site.time("verify", label="`verify` a second time")
    site.time("verify --method scan")
    return time_scattered(site)


def half_lost(bench: Bench, count: int) -> Site:
    site = numbered(bench, count)
    lost = random.Random(1).sample(site.ids[1:-1], count // 2)
    site.delete(lost)
    for command in ("verify", "verify --against kafka", "verify --gaps n --idle"):
        site.time(command, len(lost))
    site.time("verify --repair", len(lost), mends=True)
    site.delete(lost)
    site.time("replay --missing", len(lost), mends=True)
    return site


SHAPES: list[tuple[Callable[[Bench, int], Site], int, str]] = [
    (plain, 20_000, "documents"),
    (partitions, 20, "partitions of 500 documents"),
    (indices, 50, "indices of 100 documents"),
    (large, 200, "documents of 100 KB"),
    (overwritten, 20_000, "documents, written four times on average"),
    (half_lost, 10_000, "documents, half of them lost"),
]


def run(bench: Bench) -> None:
    picked = os.environ.get("ESCROW_BENCH_SHAPES")
    rows, times = [], bench.size(10, 2)
    for shape, count, what in SHAPES:
        if picked and shape.__name__ not in picked.split(","):
            continue
        count = bench.size(count, count // 2)
        usages = []
        for size in (count, count * times):
            note(f"{size:,} {what}")
            with (inner := Bench(bench.quick, bench.rounds, bench.address)).cleanup:
                usages.append(shape(inner, size).usages)
        for command, usual in usages[0].items():
            more = usages[1][command]
            rows.append([f"{count:,} {what}" * (command == "`verify`"), command,
                         f"{usual.wall_s:.2f} s", f"{more.wall_s:.2f} s",
                         f"{more.wall_s / usual.wall_s:.1f}x", f"{more.cpu_s:.2f} s",
                         mebibytes(more.peak_bytes)])
    table(f"Verify and replay of a topic, at a usual size and at {times} times that; one run each",
          ["usual size", "command", "usual", f"{times} times", "growth", "its CPU", "its memory"],
          rows)
