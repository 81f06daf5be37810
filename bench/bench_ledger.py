"""Big ledgers: every command on them, restart, and delivery while they grow or compact."""
import dataclasses
import json
import random
import shutil
import time
from collections.abc import Callable, Iterator, Sequence

from bench_delivery import memory_target, tweets
from harness import (Bench, Target, Usage, measure, mebibytes, note, table, targets_table,
                     thousands, unique_name)
from support.escrow import Escrow
from support.kafka import Kafka
from support.monitor import Monitor
from watchers import Waits, duration, milliseconds, waits_table, watching

QUESTIONS = {"`status`": "status", "`show`": "show bench doc-0"}
ANSWER_S, RESTART_S = 0.05, 5


@dataclasses.dataclass
class Drain:
    """A backlog, delivered."""
    rate: float
    peak_bytes: int
    disk_bytes: int
    waits: Waits


def command(bench: Bench, escrow: Escrow, line: str) -> Usage:
    escrow.write_config()
    return measure([bench.binary, *line.split(), "-c", escrow.config_file])


def fill(bench: Bench, escrow: Escrow, ids: int,
         updates: int = 0) -> tuple[Usage, dict[str, float]]:
    note(f"filling a ledger up to {ids:,} IDs, with {updates:,} updates")
    said = escrow.folder / "fill.json"
    usage = measure([bench.program("bench/ledger_fill"), escrow.ledger, str(ids), str(updates)],
                    stdout=said)
    return usage, json.loads(said.read_text())


def disk_bytes(escrow: Escrow) -> int:
    total = 0
    for path in escrow.ledger.glob("*.seg"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:  # compacted meanwhile
            continue
    return total


def oldest_address(escrow: Escrow) -> int:
    return min(int(path.stem, 16) for path in escrow.ledger.glob("*.seg"))


def events(keys: Sequence[int]) -> Iterator[tuple[bytes, bytes]]:
    return ((b"doc-%d" % key, value) for key, (_, value) in zip(keys, tweets(len(keys))))


def drain(bench: Bench, escrow: Escrow, backlog: Kafka, count: int,
          meanwhile: Callable[[], None] = lambda: None, singles: Kafka | None = None) -> Drain:
    """The rate is that from the first delivery on."""
    name = unique_name()  # a flow that has read nothing yet
    escrow.flow.update(name=name, kafka=backlog.source(group=name))
    before, disk = bench.standin.count(), [disk_bytes(escrow)]
    monitor = Monitor(escrow)
    with watching(monitor, singles, "singles") as waits:
        first = escrow.wait_until(lambda: bench.standin.count() - before, timeout=300)
        began = time.monotonic()
        while True:
            meanwhile()
            disk.append(disk_bytes(escrow))
            time.sleep(0.05)
            if (delivered := bench.standin.count() - before) >= count:
                break
        rate = (delivered - first) / (time.monotonic() - began)
    result = Drain(rate, escrow.daemon.memory("VmHWM"), max(disk), waits)
    escrow.stop()
    return result


def restart(bench: Bench, escrow: Escrow) -> Usage:
    """To the first delivery. It leaves the daemon running."""
    kafka = bench.topic([("new", {})])
    escrow.flow["kafka"] = kafka.source()
    before, began = bench.standin.count(), time.monotonic()
    daemon = escrow.start()
    escrow.wait_until(lambda: bench.standin.count() > before, timeout=300)
    return Usage(time.monotonic() - began, 0, daemon.memory("VmHWM"))


def questions(bench: Bench, escrow: Escrow, backlog: Kafka, count: int) -> dict[str, Usage]:
    def typical(line: str) -> Usage:
        return sorted((command(bench, escrow, line) for _ in range(5)), key=lambda u: u.wall_s)[2]

    usages = {"restart to first delivery": restart(bench, escrow)}
    usages |= {f"{name}, daemon idle": typical(line) for name, line in QUESTIONS.items()}
    escrow.stop()
    asked: dict[str, list[Usage]] = {name: [] for name in QUESTIONS}

    def ask() -> None:
        for name, line in QUESTIONS.items():
            asked[name].append(command(bench, escrow, line))

    drain(bench, escrow, backlog, count, ask)
    for name, runs in asked.items():
        runs.sort(key=lambda usage: usage.wall_s)
        usages[f"{name}, daemon at full speed"] = runs[len(runs) // 2]
        usages[f"{name}, daemon at full speed, slowest"] = runs[-1]
    return usages | {f"{name}, no daemon": typical(line) for name, line in QUESTIONS.items()}


def jobs(bench: Bench, escrow: Escrow) -> dict[str, Usage]:
    return {f"`ledger {job}`": command(bench, escrow, f"ledger {job}")
            for job in ("check", "dump", "compact")}


def commands(bench: Bench) -> list[Target]:
    small, count = bench.size(6_000_000, 100_000), bench.size(1_000_000, 100_000)
    backlog = bench.topic(events(range(count)))
    escrow = bench.escrow(bench.standin.url, backlog)
    fills, usages = [], []
    for ids in small, 10 * small:
        usage, figures = fill(bench, escrow, ids)
        fills.append([f"{ids:,}", f"{figures['change_s'] * 1e6:.2f} µs",
                      milliseconds(figures["longest_round_s"]), mebibytes(disk_bytes(escrow)),
                      mebibytes(usage.peak_bytes), f"{usage.peak_bytes / ids:.0f} bytes"])
        usages.append(questions(bench, escrow, backlog, count) | jobs(bench, escrow))
    shutil.rmtree(escrow.ledger)
    table("The ledger alone, while it grows",
          ["to IDs", "CPU for an ack", "most CPU for 2,000 acks", "disk", "peak memory", "an ID"],
          fills)
    table("Commands on a big ledger",
          ["", f"{small:,} IDs", "memory", f"{10 * small:,} IDs", "memory", "growth of the time"],
          [[name, duration(usual.wall_s), mebibytes(usual.peak_bytes), duration(tenfold.wall_s),
            mebibytes(tenfold.peak_bytes), f"{tenfold.wall_s / usual.wall_s:.1f}x"]
           for (name, usual), tenfold in zip(usages[0].items(), usages[1].values())])
    limits = {"restart to first delivery": RESTART_S} | {
        f"{name}, daemon {state}": ANSWER_S for name in QUESTIONS
        for state in ("idle", "at full speed")}
    return [*((f"{name}, {10 * small:,} IDs", duration(usages[1][name].wall_s),
               f"at most {duration(limit)}", usages[1][name].wall_s <= limit)
              for name, limit in limits.items()),
            memory_target("after that restart", usages[1]["restart to first delivery"].peak_bytes,
                          10 * small)]


def compaction(bench: Bench, ids: int) -> Iterator[tuple[str, Drain, int]]:
    """A backlog of updates, before the ledger has garbage and then with all that it tolerates.

    A second flow gets single changes meanwhile. Also gives the bytes of log that were compacted.
    """
    count = bench.size(1_500_000, 300_000)
    backlog = bench.topic(events(random.Random(1).sample(range(ids), count)))
    escrow = bench.escrow(bench.standin.url, backlog)
    for name, updates in ("without garbage", 0), ("compacting", ids + 500_000):
        singles = bench.topic()
        escrow.config["flows"][1:] = [
            {"name": "singles", "index": "singles", "id": "key", "kafka": singles.source()}]
        fill(bench, escrow, ids, updates)
        oldest = oldest_address(escrow)
        drained = drain(bench, escrow, backlog, count, singles=singles)
        yield f"{ids:,} IDs, {name}", drained, oldest_address(escrow) - oldest
    shutil.rmtree(escrow.ledger)
    backlog.delete_topic()


def under_load(bench: Bench) -> None:
    ids = bench.size(2_000_000, 300_000)
    rows = [*compaction(bench, ids), *compaction(bench, 10 * ids)]
    table("Compaction under a backlog of updates",
          ["ledger", "events per second", "log compacted", "peak disk", "peak memory"],
          [[name, thousands(drained.rate), mebibytes(compacted), mebibytes(drained.disk_bytes),
            mebibytes(drained.peak_bytes)] for name, drained, compacted in rows])
    waits_table("The daemon meanwhile", [(name, drained.waits) for name, drained, _ in rows])


def run(bench: Bench) -> None:
    print("One round, with a warm page cache.\n")
    targets = commands(bench)
    under_load(bench)
    targets_table("The ledger against its targets", targets)
