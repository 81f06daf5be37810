"""Kafka Connect with Aiven's OpenSearch sink, as a peer.

The sink comes only as a release archive, so ESCROW_BENCH_SINK names the folder where that is
unpacked. One worker serves all the runs of a benchmark, after one that is not counted: no figure
includes the JVM's start or its warming up.
"""
import json
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from harness import ROOT, TIMEOUT_S, Bench, Usage, cpu_seconds, note, unique_name
from support.escrow import Daemon
from support.kafka import Kafka

NAME = "Kafka Connect"
VARIABLE = "ESCROW_BENCH_SINK"
PROJECT = "https://github.com/Aiven-Open/opensearch-connector-for-apache-kafka"
HOW = f"unpack release 4.0.1 of {PROJECT} and set {VARIABLE} to the folder of its jars"

# The heap is that of Kafka's own start script. Its collector, G1, takes more CPU and memory.
JVM = ["-Xms256M", "-Xmx2G", "-XX:+UseParallelGC",
       "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
       "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.connect.runtime.rest.RestServer=info"]
# The sink writes its documents from parsed values, so no converter can hand it the bytes.
WORKER = """
bootstrap.servers={brokers}
listeners=http://127.0.0.1:0
plugin.path=plugins
plugin.discovery=service_load
offset.storage.file.filename=offsets
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
consumer.max.poll.records=2000
consumer.receive.buffer.bytes=-1
"""
SINK = {
    "connector.class": "io.aiven.kafka.connect.opensearch.OpenSearchSinkConnector",
    "tasks.max": 1, "schema.ignore": True, "key.ignore": False,
    "behavior.on.version.conflict": "ignore",
    "batch.size": 2000, "max.in.flight.requests": 5, "max.buffered.records": 20000,
    "linger.ms": 100, "read.timeout.ms": 60000, "flush.timeout.ms": 60000,
}


def fetched(name: str) -> Path:
    return Path(subprocess.run([ROOT / "scripts/servers", "fetch", name], check=True,
                               stdout=subprocess.PIPE, text=True).stdout.strip())


class Connect:
    """A running worker."""

    def __init__(self, bench: Bench, sink: Path) -> None:
        folder = bench.folder / unique_name()
        (folder / "plugins").mkdir(parents=True)
        (folder / "plugins/sink").symlink_to(sink.resolve())
        (folder / "worker.properties").write_text(WORKER.format(brokers=bench.address("kafka")))
        # The sink needs Java 21, which Debian 12 lacks and OpenSearch brings.
        self._worker = Daemon(
            [fetched("opensearch") / "lib/jvm/bin/java", *JVM,
             "-cp", fetched("debezium_postgres") / "libs/*",
             "org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties"], cwd=folder)
        bench.cleanup.callback(self._close)
        self._wait_until(lambda: "REST resources initialized" in self._worker.log)
        self._url: str = re.findall(r"Advertised URI: (\S+)/", self._worker.log)[-1]

    def ship(self, kafka: Kafka, events: int, url: str, delivered: Callable[[], int]) -> Usage:
        """Runs a new connector until `events` have arrived in the index named as the topic."""
        name = unique_name()
        goal = delivered() + events
        began, cpu_s = time.monotonic(), cpu_seconds(self._worker.pid)
        self._ask("PUT", f"/connectors/{name}/config",
                  {**SINK, "topics": kafka.topic, "connection.url": url})
        self._wait_until(lambda: delivered() >= goal)
        usage = Usage(time.monotonic() - began, cpu_seconds(self._worker.pid) - cpu_s,
                      self._worker.memory("VmHWM"))
        self._ask("DELETE", f"/connectors/{name}")
        return usage

    def _ask(self, method: str, path: str, body: object = None) -> None:
        urllib.request.urlopen(urllib.request.Request(
            self._url + path, json.dumps(body).encode() if body else None,
            {"Content-Type": "application/json"}, method=method)).close()

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            log = self._worker.log
            if not self._worker.alive or " ERROR " in log or time.monotonic() > deadline:
                raise RuntimeError(f"{NAME} failed or ran for over {TIMEOUT_S} s:\n{log[-4000:]}")
            time.sleep(0.02)

    def _close(self) -> None:
        self._worker.process.kill()
        self._worker.process.wait()


def start(bench: Bench) -> Connect | None:
    """None, after saying how to get it, when the sink is not at hand."""
    if not (folder := os.environ.get(VARIABLE)):
        note(f"{NAME} is left out. To measure it, {HOW}")
        return None
    if not any(Path(folder).glob("opensearch-connector-*.jar")):
        raise SystemExit(f"bench: {folder} holds no opensearch-connector-*.jar; {HOW}")
    return Connect(bench, Path(folder))
