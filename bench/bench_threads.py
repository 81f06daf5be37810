"""A costly pipeline on one thread and on two, from a file into the stand-in."""
import functools

from bench_pipelines import FLOW, shipped
from harness import Bench, Usage, targets_table, throughput_table
from support.logs import PIPELINES, Logs, geoip_dir


def run(bench: Bench) -> None:
    events, file = bench.size(200_000, 10_000), bench.folder / "events"
    kind, path = list(PIPELINES.items())[-1]
    file.write_text("".join(shipped(line) + "\n" for line in Logs(kind).lines(kind, events)))
    geoip = geoip_dir(bench.elastic())

    def deliver(threads: int) -> Usage:
        escrow = bench.escrow(bench.standin.url, **FLOW, file=file, filters=path)
        escrow.config.update(threads=threads, geoip_dirs=[geoip])
        return bench.run_once(escrow, events)
    usages = bench.compare({f"threads = {n}": functools.partial(deliver, n) for n in (1, 2)})
    throughput_table(f"{events:,} events through {path.name}", events, usages)
    one, two = (usage.wall_s for usage in usages.values())
    targets_table("Threads against their target", [
        ("events a second, two threads to one", f"{one / two:.2f}x", "at least 1.7x",
         one / two >= 1.7)])
