"""What the benchmarks share: servers, the stand-in, measuring and tables.

A benchmark is a module bench/bench_NAME.py with a function `run(bench: Bench) -> None`.
One that sets ON_REQUEST is too long for a run of all, and runs only when it is named.
Servers are those that ESCROW_TEST_* name, or else are started on first use. Topics, indices and
databases are the objects of tests/support.
"""
import argparse
import contextlib
import dataclasses
import functools
import importlib
import json
import os
import re
import secrets
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from support.elastic import Elastic
from support.escrow import BINARY, Escrow
from support.kafka import Kafka
from support.servers import Servers
from support.sql import Postgres

ROOT = Path(__file__).resolve().parents[1]
MIB = 1 << 20
PARTITIONS = 3
TIMEOUT_S = 900

Command = Sequence[str | Path]
# What was measured, its result, the target, and whether that was met.
Target = tuple[str, str, str, bool]


@dataclasses.dataclass(frozen=True)
class Usage:
    """What a command and its children took."""
    wall_s: float
    cpu_s: float
    peak_bytes: int


def note(text: str) -> None:
    print(f"bench: {text}", file=sys.stderr, flush=True)


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [columns, ["---"] * len(columns), *rows]
    print(f"### {title}\n")
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines), flush=True)


def thousands(rate: float) -> str:
    return f"{rate / 1000:,.0f}k"


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.0f} MiB"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def targets_table(title: str, targets: Iterable[Target]) -> None:
    table(title, ["measure", "result", "target", ""],
          [[*target[:3], verdict(target[3])] for target in targets])


def cpu_seconds(pid: int) -> float:
    """What a running process has taken so far, with its threads that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def unique_name() -> str:
    return "b" + secrets.token_hex(6)


def measure(command: Command, until: Callable[[], bool] | None = None, expect: int = 0,
            stdout: str | Path = os.devnull, timeout_s: float = TIMEOUT_S) -> Usage:
    """Runs a command to its end; or, for a daemon, until `until()` holds and SIGTERM ends it."""
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as log, \
            open(stdout, "wb") as output:
        # GNU time stands between, as a child of ours would inherit our own peak memory.
        began = time.monotonic()
        process = subprocess.Popen(["/usr/bin/time", "-q", "-f", "%M", "-o", peak.name, *command],
                                   stdin=subprocess.DEVNULL, stdout=output, stderr=log,
                                   start_new_session=True)
        reached = None
        try:
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                if time.monotonic() - began > timeout_s:
                    raise TimeoutError(f"{command} ran for over {timeout_s} s")
                if until and not reached and until():
                    reached = time.monotonic()
                    child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                    os.kill(int(child), signal.SIGTERM)
                time.sleep(0.02 if until else 0.002)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        wall_s = (reached or time.monotonic()) - began
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != expect or (until and not reached):
            log.seek(0)
            raise RuntimeError(f"{command} exited {process.returncode}:\n{log.read()[-4000:]}")
        return Usage(wall_s, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024)


class StandIn:
    """A running bench/standin; with a certificate and key in one PEM file, over TLS."""

    def __init__(self, program: Path, *pem: Path) -> None:
        self._process = subprocess.Popen([program, *pem], stdin=subprocess.PIPE,
                                         stdout=subprocess.PIPE, text=True)
        assert self._process.stdout
        self.url = self._process.stdout.readline().strip()

    def close(self) -> None:
        self._process.communicate()

    def count(self, outcome: str = "applied") -> int:
        """The items so far that were "applied", or that "failed"."""
        with urllib.request.urlopen(self.url + "/_standin") as answer:
            return int(json.load(answer)[outcome])


class Bench:
    """Whatever a benchmark takes from here is removed when it ends."""

    def __init__(self, quick: bool, rounds: int, address: Callable[[str], str]) -> None:
        self.quick = quick
        self.rounds = rounds
        self.address = address
        self.binary = Path(BINARY)
        self.cleanup = contextlib.ExitStack()
        # Not in /tmp, which may be memory: a ledger's fsync has to reach a disk.
        self.folder = Path(self.cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "build")))

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    @staticmethod
    @functools.cache
    def program(target: str) -> Path:
        """Builds a target of the Makefile, such as "bench/standin", and gives its path."""
        subprocess.run([ROOT / "scripts/build", "plain", target], check=True, stdout=sys.stderr)
        return ROOT / "build/plain" / target

    @functools.cached_property
    def standin(self) -> StandIn:
        standin = StandIn(self.program("bench/standin"))
        self.cleanup.callback(standin.close)
        return standin

    def topic(self, records: Iterable[tuple[Any, Any]] = (),
              partitions: int = PARTITIONS) -> Kafka:
        """A new topic that holds these (key, value) pairs."""
        kafka = self._keep(Kafka(self.address("kafka"), unique_name()))
        kafka.set_partitions(partitions)
        kafka.send_all(records)
        return kafka

    def elastic(self, index: str | None = None) -> Elastic:
        """An index name on OpenSearch, new unless given. Its `cluster_url` goes past the relay."""
        return self._keep(Elastic(self.address("opensearch"), index or unique_name()))

    def postgres(self) -> Postgres:
        return self._keep(Postgres(self.address("postgres"), unique_name()))

    def escrow(self, url: str, kafka: Kafka | None = None, **flow: Any) -> Escrow:
        """An escrow with a new ledger and one flow, which reads `kafka` in a new group."""
        name = unique_name()
        if kafka:
            flow = {"kafka": kafka.source(group=name), "id": "key", **flow}
        return self._keep(Escrow(self.folder / name, {
            "elastic": {"urls": [url]}, "flows": [{"name": "main", "index": "bench", **flow}]}))

    def run_once(self, escrow: Escrow, events: int, collapsing: bool = False) -> Usage:
        """Measures `escrow run --once`, and checks that the cluster acknowledged every event, or
        with `collapsing` a newer one of its key."""
        escrow.write_config()
        usage = measure([self.binary, "run", "--once", "-c", escrow.config_file])
        counts = escrow.counts()
        superseded = counts.pop("superseded", 0) if collapsing else 0
        if counts != {"read": events, "acked": events - superseded}:
            raise RuntimeError(f"{events} events were to be acked, but status says {counts}")
        return usage

    def compare(self, contenders: Mapping[str, Callable[[], Usage]]) -> dict[str, Usage]:
        """The medians of each. They take turns, so that a drift in the machine touches all."""
        runs: dict[str, list[Usage]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, contender in contenders.items():
                runs[name].append(usage := contender())
                note(f"{name}: {usage.wall_s:.2f} s, {usage.cpu_s:.2f} s of CPU, "
                     f"{mebibytes(usage.peak_bytes)}")
        return {name: Usage(statistics.median(usage.wall_s for usage in usages),
                            statistics.median(usage.cpu_s for usage in usages),
                            statistics.median_high(usage.peak_bytes for usage in usages))
                for name, usages in runs.items()}

    def _keep(self, thing: Any) -> Any:
        self.cleanup.callback(thing.close)
        return thing


def throughput_table(title: str, events: int, usages: Mapping[str, Usage]) -> None:
    table(title, ["shipper", "events per CPU-second", "events per second", "peak memory"],
          [[name, thousands(events / usage.cpu_s), thousands(events / usage.wall_s),
            mebibytes(usage.peak_bytes)] for name, usage in usages.items()])


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else os.uname().machine}), "
            f"{memory / (1 << 30):.0f} GiB")


def main() -> None:
    names = sorted(path.stem.removeprefix("bench_") for path in ROOT.glob("bench/bench_*.py"))
    parser = argparse.ArgumentParser(prog="bench/run", description="Prints Markdown tables.")
    parser.add_argument("--quick", action="store_true",
                        help="small sizes and one round: shows only that a benchmark works")
    parser.add_argument("--rounds", type=int, default=3, help="take medians of so many (3)")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"among {', '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no benchmark is named {', '.join(unknown)}; there are {', '.join(names)}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(2))
    os.environ["no_proxy"] = "*"
    os.environ.setdefault("ESCROW_SERVERS_HEAP", "2g")
    (ROOT / "build").mkdir(exist_ok=True)

    with Servers() as servers:
        @functools.cache
        def address(server: str) -> str:
            variable = "ELASTIC" if server == "opensearch" else server.upper()
            return os.environ.get(f"ESCROW_TEST_{variable}") or str(servers.start(server))

        rounds = 1 if arguments.quick else arguments.rounds
        print(f"{describe_machine()}; {'small sizes, ' * arguments.quick}medians of {rounds}.\n")
        for name in arguments.names or names:
            module = importlib.import_module(f"bench_{name}")
            if arguments.names or not getattr(module, "ON_REQUEST", False):
                bench = Bench(arguments.quick, rounds, address)
                with bench.cleanup:
                    module.run(bench)
