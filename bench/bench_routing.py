"""The cluster's CPU for each document, with and without sending to the primary shard's node."""
import contextlib
import itertools
import os
import statistics
import time
from pathlib import Path

from bench_delivery import EVENT_BYTES, FIELDS, tweets
from harness import Bench, note, table, unique_name, verdict
from support.cluster import Cluster
from support.elastic import Elastic

SHARDS = 12
WAYS = {"in turn to `urls`": False, "with `discover`": True}
# A compiler thread that ended would leave its time in the process's total.
JAVA_OPTIONS = "-XX:-UseDynamicNumberOfCompilerThreads"


def compiling_us(pid: int) -> float:
    """Young JVMs spend much of their CPU on compiling, which is no cost of a document."""
    ticks = 0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            name, _, rest = (thread / "stat").read_text().rpartition(")")
            ticks += sum(map(int, rest.split()[11:13])) if "CompilerThre" in name else 0
    return ticks * 1e6 / os.sysconf("SC_CLK_TCK")


def spent(cluster: Cluster) -> tuple[float, float]:
    """The microseconds of CPU that all nodes have used, and the bytes that they sent each other."""
    nodes = cluster.call("GET", "/_nodes/stats/process,transport")["nodes"].values()
    compiling = sum(compiling_us(node["process"]["id"])
                    for node in cluster.call("GET", "/_nodes/process")["nodes"].values())
    return (sum(node["process"]["cpu"]["total_in_millis"] * 1000 for node in nodes) - compiling,
            sum(node["transport"]["tx_size_in_bytes"] for node in nodes))


def deliver(bench: Bench, cluster: Cluster, index: str, discover: bool,
            records: list[tuple[bytes, bytes]]) -> tuple[float, float]:
    """What the cluster spent on each record. The daemon is up, and knows the nodes, beforehand."""
    kafka = bench.topic([(b"first", b"{}")])
    escrow = bench.escrow(cluster.url, kafka, index=index)
    escrow.config["elastic"]["urls"] = list(cluster.urls.values())
    if discover:
        escrow.config["elastic"]["discover"] = ["127.0.0.1"]
    escrow.start()
    escrow.wait_for(acked=1)
    if discover:
        escrow.wait_for_log("sending to 3 nodes")
    time.sleep(1)  # a node keeps its process figures for that long
    before = spent(cluster)
    kafka.send_all(records)
    escrow.wait_for(acked=1 + len(records), timeout=600)
    cluster.call("POST", f"/{index}/_refresh")
    time.sleep(1)
    after = spent(cluster)
    escrow.stop()
    return (after[0] - before[0]) / len(records), (after[1] - before[1]) / len(records)


def run(bench: Bench) -> None:
    records = list(tweets(bench.size(100_000, 10_000)))
    runs: dict[str, list[tuple[float, float]]] = {way: [] for way in WAYS}
    suffixes = (f"-{n}" for n in itertools.count())
    with Cluster(ESCROW_SERVERS_NODE_HEAP="1g", OPENSEARCH_JAVA_OPTS=JAVA_OPTIONS) as cluster, \
            contextlib.closing(Elastic(cluster.url, unique_name())) as elastic:
        # The first round warms the nodes up. They go on getting faster, so the order alternates.
        for turn in range(1 + bench.size(4, 1)):
            for way in reversed(WAYS) if turn % 2 else WAYS:
                index = elastic.create(FIELDS, next(suffixes), {"number_of_shards": SHARDS})
                cluster.wait_for(index)
                cpu, sent = deliver(bench, cluster, index, WAYS[way], records)
                elastic.call("DELETE", f"/{index}")
                note(f"{way}: {cpu:.1f} µs a document{'' if turn else ' (warming up)'}")
                runs[way] += [(cpu, sent)] if turn else []
    cpus = {way: [cpu for cpu, _ in runs[way]] for way in WAYS}
    table(f"{len(records):,} documents of {EVENT_BYTES} bytes into 3 nodes, {SHARDS} shards, no "
          "replicas; the JVMs' compilers are left out",
          ["sending", "cluster's CPU a document", "range", "bytes between nodes"],
          [[way, f"{statistics.median(cpus[way]):.1f} µs",
            f"{min(cpus[way]):.1f} to {max(cpus[way]):.1f}",
            f"{statistics.median(sent for _, sent in runs[way]):.0f}"] for way in WAYS])
    plain, routed = (statistics.median(cpus[way]) for way in WAYS)
    saved = 1 - routed / plain
    table("Shard-aware sending against its target", ["measure", "result", "target", ""],
          [["cluster's CPU saved", f"{saved:.0%}", "at least 15%", verdict(saved >= 0.15)]])
