"""An incremental verify against Kafka, of a few changes to a small and to a large index."""
from bench_delivery import tweets
from harness import Bench, measure, table

CHANGED = 1000


def row(bench: Bench, count: int) -> list[object]:
    kafka, elastic = bench.topic((key, {}) for key, _ in tweets(count)), bench.elastic()
    escrow = bench.escrow(elastic.cluster_url, kafka, index=elastic.create())
    bench.run_once(escrow, count)
    verify = [str(bench.binary), "verify", "--against", "kafka", "--incremental",
              "-c", str(escrow.config_file)]
    first = measure(verify)
    kafka.send_all((key, {"n": 1}) for key, _ in tweets(CHANGED))
    escrow.run_once()
    later = measure(verify)
    return [f"{count:,}", f"{first.wall_s:.2f} s", f"{later.wall_s:.2f} s", f"{later.cpu_s:.2f} s"]


def run(bench: Bench) -> None:
    large = bench.size(2_000_000, 100_000)
    table("`verify --against kafka --incremental`",
          ["documents", "the first run", f"after {CHANGED:,} changes", "its CPU"],
          [row(bench, count) for count in (large // 10, large)])
