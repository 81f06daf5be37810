"""The monitor's cost: counting many held changes, and answering for many partitions."""
import statistics
import time
from collections.abc import Callable

from growth import Case, daemon_usage, growth_table
from harness import Bench, Usage, table
from support.monitor import Monitor


def scraping(bench: Bench, partitions: int) -> Callable[[], Usage]:
    kafka, events = bench.topic(), 50 * partitions
    kafka.set_partitions(max(partitions, 4))
    kafka.send_all((str(n), {"tenant": n % (partitions * 5 // 2)}) for n in range(events))

    def run() -> Usage:
        escrow = bench.escrow(bench.standin.url, kafka, id="position", index="bench-{field:tenant}")
        monitor = Monitor(escrow)
        escrow.wait_for(acked=events, timeout=120)

        def scrape() -> None:
            for _ in range(10):
                # Each is to get a snapshot of its own.
                time.sleep(0.2)
                monitor.metrics()
                monitor.api("overview")
        usage = daemon_usage(escrow, scrape)
        escrow.stop()
        return usage
    return run


CASES = [Case("N partitions into 2.5 N indices", 20, scraping)]


def counting(bench: Bench) -> None:
    held = bench.size(1_000_000, 20_000)
    escrow = bench.escrow(bench.elastic().url, file="in.ndjson", id={"field": "id"},
                          filters=[("fail", {"message": "held for the benchmark"})])
    escrow.write("in.ndjson", "".join(f'{{"id": {id}}}\n' for id in range(held)))
    escrow.run_once(expect=1, timeout=600)
    # The proxy keeps the daemon running after the file's end.
    escrow.config["proxy"] = {"listen": "127.0.0.1:0"}
    monitor = Monitor(escrow)

    # The loop itself answers /healthz, so the slowest answer bounds its longest stall.
    def wait_ms(path: str = "/healthz") -> float:
        asked = time.monotonic()
        if monitor.get(path, monitor.token).status != 200:
            raise RuntimeError(f"{path} failed")
        return (time.monotonic() - asked) * 1000

    idle = [wait_ms() for _ in range(200)]
    during = []
    began = time.monotonic()
    while not (counted := monitor.api("overview")["held"]):
        during.append(wait_ms())
    took_s = time.monotonic() - began
    if (found := sum(cause["count"] for cause in counted["causes"])) != held:
        raise RuntimeError(f"{held} changes are held, but the page counted {found}")
    waits = {"`/healthz`, idle": idle, "`/healthz`, during the count": during,
             "`/metrics`": [wait_ms("/metrics") for _ in range(100)],
             "a look-up": [wait_ms(f"/api/show?index=bench&id={id}") for id in range(100)]}
    table(f"The status page counts {held:,} held changes in {took_s:.2f} s",
          ["request", "median", "slowest"],
          [[name, f"{statistics.median(times):.1f} ms", f"{max(times):.1f} ms"]
           for name, times in waits.items()])


def run(bench: Bench) -> None:
    counting(bench)
    growth_table(bench, "An idle daemon that answers /metrics and the status page 10 times in 2 s",
                 CASES)
