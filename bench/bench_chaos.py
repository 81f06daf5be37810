"""Five million changes through three hosts, while hosts, the broker and nodes fail."""
import os
import time

from harness import Bench, table, unique_name
from support.chaos import Chaos
from support.cluster import SHORT_LIVED, Cluster

ON_REQUEST = True


def run(bench: Bench) -> None:
    seed = int(os.environ.get("ESCROW_TEST_SEED", "1"))
    changes, keys, rounds = (150_000, 20_000, 1) if bench.quick else (5_000_000, 50_000, 2)
    began = time.monotonic()
    with Cluster(**SHORT_LIVED if bench.quick else {}) as cluster, \
            Chaos(cluster, bench.folder, unique_name(), seed, keys,
                  behind_s=5 if bench.quick else 130) as chaos:
        try:
            outcome = chaos.run(changes, rounds)
        finally:
            for host in chaos.hosts:
                (bench.folder.parent / f"chaos-{host.folder.name}.log").write_text(host.all_logs)
    table(f"Chaos, seed {seed}: {changes:,} changes in {time.monotonic() - began:.0f} s",
          ["fault", "uncommitted changes when it struck", "seconds"],
          [[name, f"{backlog:,}", seconds] for name, backlog, seconds in outcome.faults])
    table(f"At the end: {outcome.documents:,} documents, and {outcome.bad} IDs whose newest change "
          "is bad", ["IDs that are", "count", "such as"],
          [[what, len(ids), " ".join(ids[:5])] for what, ids in outcome.wrong.items()])
    if any(outcome.wrong.values()):
        raise SystemExit("bench: the chaos run failed; the hosts' logs are build/chaos-*.log")
