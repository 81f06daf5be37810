"""The CPU that an ingest pipeline takes for each document, in escrow and in OpenSearch.

ESCROW_BENCH_PIPELINES may name a folder of Elastic's integrations, of which ten are then measured
too. ESCROW_BENCH_ONLY is a regular expression that chooses among the pipelines.
"""
import contextlib
import dataclasses
import json
import os
import re
import statistics
from pathlib import Path
from typing import Any

import corpus
import peers
from harness import (ROOT, Bench, Target, note, table, targets_table, throughput_table,
                     unique_name)
from support.elastic import Elastic
from support.logs import PIPELINES, Logs, geoip_dir
from support.servers import Servers

PUBLIC = {"nginx/access": "nginx", "aws/vpcflow": "vpcflow", "zeek/connection": "zeek",
          "system/auth": "auth", "haproxy/log": "haproxy", "okta/system": "okta",
          "suricata/eve": "suricata", "aws/cloudtrail": "cloudtrail",
          "fortinet_fortigate/log": "fortigate", "cisco_asa/log": "asa"}
FLOW: dict[str, Any] = {"id": "position", "index": "logs-bench-default"}
BULK, COMPARED = 1000, 500
NGINX_FIELDS = ('^%{NOTSPACE:client} - %{NOTSPACE:user} \\[%{DATA:time}\\] "%{WORD:method} '
                '%{NOTSPACE:path} HTTP/%{NUMBER:version}" %{INT:status} %{INT:bytes} '
                '"%{DATA:referrer}" "%{DATA:agent}"$')
NGINX_RULE = ('version=2\nrule=:%client:word% - %user:word% [%time:char-to:]%] "%method:word% '
              '%path:word% HTTP/%version:char-to:"%" %status:number% %bytes:number% '
              '"%referrer:char-to:"%" "%agent:char-to:"%"\n')


@dataclasses.dataclass
class Row:
    """CPU in microseconds a document."""
    name: str
    cluster: float
    escrow: float
    unchanged: float  # escrow, with what OpenSearch lacks
    alike: int  # of COMPARED documents, apart from user agents

    @property
    def ratio(self) -> float:
        return self.cluster / self.escrow


def threads_ns(pid: int) -> dict[str, int]:
    """The CPU of each thread but a JIT's, whose work a warm cluster has behind it."""
    spent = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            if "Compiler" not in (task / "comm").read_text():
                spent[task.name] = int((task / "schedstat").read_text().split()[0])
        except OSError:
            continue  # it has just ended
    return spent


def cpu_us(side: "Cluster | Shipper", events: list[str]) -> float:
    before = threads_ns(side.pid)
    side.take(events)
    spent = sum(ns - before.get(task, 0) for task, ns in threads_ns(side.pid).items())
    return spent / 1000 / len(events)


def start_opensearch(cleanup: contextlib.ExitStack) -> Elastic:
    """One of our own, so that all its CPU is ours."""
    elastic = Elastic(cleanup.enter_context(Servers()).start("opensearch"), "bench")
    cleanup.callback(elastic.close)
    return elastic


class Cluster:
    def __init__(self, bench: Bench) -> None:
        self.elastic = start_opensearch(bench.cleanup)
        [node] = self.elastic.call("GET", "/_nodes/process")["nodes"].values()
        self.pid = node["process"]["id"]
        self.geoip = geoip_dir(self.elastic)

    def install(self, main: Path) -> None:
        """The last step drops the document, so that indexing is not counted."""
        for path in main.parent.glob("*.json"):
            self.elastic.call("PUT", f"/_ingest/pipeline/{path.stem}", path.read_bytes())
        self.elastic.call("PUT", "/_ingest/pipeline/bench", {
            "processors": [{"pipeline": {"name": main.stem}}, {"drop": {}}]})

    def take(self, events: list[str]) -> None:
        for first in range(0, len(events), BULK):
            body = "".join(f'{{"create":{{}}}}\n{event}\n' for event in events[first:first + BULK])
            answer = self.elastic.call("POST", "/logs-bench-default/_bulk?pipeline=bench",
                                       body.encode())
            if answer["errors"]:
                raise RuntimeError(f"the cluster failed documents: {str(answer)[:1000]}")


class Shipper:
    """A running escrow that follows a file, filters it, and delivers it to the stand-in."""

    def __init__(self, bench: Bench, geoip: str, filters: Path) -> None:
        self.standin = bench.standin
        self.file = bench.folder / f"{unique_name()}.ndjson"
        self.file.touch()
        self.escrow = bench.escrow(self.standin.url, **FLOW, file=self.file, filters=filters)
        self.escrow.config["geoip_dirs"] = [geoip]
        self.pid = self.escrow.start().pid

    def take(self, events: list[str]) -> None:
        goal = self.standin.count() + len(events)
        with self.file.open("a") as file:
            file.write("\n".join(events) + "\n")
        self.escrow.wait_until(lambda: self.standin.count() >= goal, timeout=600)


def shipped(line: str) -> str:
    return json.dumps({"@timestamp": "2026-03-14T09:00:00.000Z", "message": line,
                       "event": {"timezone": "+00:00"}}, separators=(",", ":"))


def count_alike(bench: Bench, cluster: Cluster, filters: Path, events: list[str]) -> int:
    """Also makes sure that the lines pass the pipeline's processors, and not its on_failure."""
    escrow = bench.escrow(cluster.elastic.cluster_url, **FLOW, file="unread", filters=filters)
    escrow.config["geoip_dirs"] = [cluster.geoip]
    results = escrow.run("test", "--simulate", "--pipeline", filters.stem, "--events",
                         "--json", expect=(0, 1),
                         input="\n".join(events[:COMPARED])).json()["results"]
    for result in results:
        if "error" in result["changes"][0].get("doc", {"error": "not indexed"}):
            raise RuntimeError(f"the pipeline does not take its input: {result}")
    differences = [[each for each in result["differences"]
                    if not each["what"].startswith("user_agent.")] for result in results]
    if any(differences):
        note(f"differs from the cluster: {next(filter(None, differences))[0]}")
    return differences.count([])


def compare(bench: Bench, cluster: Cluster, name: str, kind: str, path: Path) -> Row:
    """All sides get the same lines: first to warm up, and then new ones in each round."""
    logs = Logs(name)
    reduced = corpus.for_opensearch(path, bench.folder / name)
    cluster.install(reduced)
    shippers = [Shipper(bench, cluster.geoip, filters) for filters in (reduced, path)]
    sides: list[Cluster | Shipper] = [cluster, *shippers]
    rounds = []
    for count in [bench.size(40_000, 2000)] + [bench.size(20_000, 2000)] * bench.rounds:
        events = list(map(shipped, logs.lines(kind, count)))
        rounds.append([cpu_us(side, events) for side in sides])
    for shipper in shippers:
        shipper.escrow.stop()
    theirs, ours, unchanged = (statistics.median(each[side] for each in rounds[1:])
                               for side in range(3))
    note(f"{name}: {theirs:.1f} µs in the cluster, {ours:.1f} in escrow")
    return Row(name, theirs, ours, unchanged, count_alike(bench, cluster, reduced, events))


def targets(what: str, rows: list[Row]) -> list[Target]:
    """Where the documents differ, the two sides have not done the same work."""
    rows = [row for row in rows if row.alike == COMPARED]
    if not rows:
        return []
    mean = statistics.geometric_mean(row.ratio for row in rows)
    least = min(rows, key=lambda row: row.ratio)
    return [(f"{what}: geometric mean of {len(rows)}", f"{mean:.1f}x", "at least 10x", mean >= 10),
            (f"{what}: the least, {least.name}", f"{least.ratio:.1f}x", "at least 4x",
             least.ratio >= 4)]


def beside_rsyslog(bench: Bench, elastic: Elastic) -> None:
    events = bench.size(500_000, 20_000)
    kafka = bench.topic(enumerate(Logs("rsyslog").lines("nginx", events)))
    rules = bench.folder / "nginx.rules"
    rules.write_text(NGINX_RULE)
    parser = f'type="mmnormalize" rulebase="{rules}"'
    # One line for each address, which rsyslog takes for the document's ID.
    lines = {line.split()[0]: line for line in Logs("rsyslog").lines("nginx", COMPARED)}
    sample = bench.topic(lines.items())
    elastic.create()
    peers.rsyslog(bench, sample, len(lines), parse="$!", parser=parser, url=elastic.cluster_url,
                  index=elastic.index, delivered=elastic.count)
    if {len(doc) for doc in elastic.docs().values()} != {10}:
        raise RuntimeError(f"rsyslog's rule does not take the lines: {elastic.docs().popitem()}")
    filters = [("grok", {"field": "message", "patterns": [NGINX_FIELDS]}),
               ("remove", {"field": "message"})]
    usages = bench.compare({
        "rsyslog with mmnormalize": lambda: peers.rsyslog(bench, kafka, events, parse="$!",
                                                          parser=parser),
        "escrow with grok": lambda: bench.run_once(bench.escrow(
            bench.standin.url, kafka, format="text", id="position", filters=filters), events)})
    throughput_table(f"{events:,} nginx lines from Kafka, cut into ten fields", events, usages)


def run(bench: Bench) -> None:
    folder, only = os.environ.get("ESCROW_BENCH_PIPELINES"), os.environ.get("ESCROW_BENCH_ONLY", "")
    found = {pipeline.name: pipeline.path for pipeline in corpus.integrations(Path(folder))} \
        if folder else {}
    if folder and (missing := PUBLIC.keys() - found.keys()):
        raise RuntimeError(f"{folder} lacks {', '.join(sorted(missing))}")
    groups = {"escrow's own": [(str(path.relative_to(ROOT)), kind, path)
                               for kind, path in PIPELINES.items()],
              "Elastic's": [(name, kind, found[name]) for name, kind in PUBLIC.items() if found]}
    cluster = Cluster(bench)
    if re.search(only, "rsyslog"):
        beside_rsyslog(bench, cluster.elastic)
    rows = {group: [compare(bench, cluster, *each) for each in members if re.search(only, each[0])]
            for group, members in groups.items()}
    table("CPU a document, in µs",
          ["pipeline", "OpenSearch", "escrow", "", "escrow, nothing left out", "same documents"],
          [[row.name, f"{row.cluster:.0f}", f"{row.escrow:.1f}", f"{row.ratio:.1f}x",
            f"{row.unchanged:.1f}", f"{row.alike} of {COMPARED}"]
           for group in rows.values() for row in group])
    targets_table("Pipelines against their targets", [
        target for name, group in rows.items() for target in targets(name, group)])
