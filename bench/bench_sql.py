"""The first load of a PostgreSQL table against psql's COPY, and the cost of an idle poll."""
import time
from typing import Any

from harness import MIB, Bench, Usage, measure, mebibytes, table, thousands, verdict

IDLE_S = 3
POLLS_A_SECOND = 20


def allowed_bytes(rows: int) -> int:
    return 64 * MIB + 32 * rows


def fill(bench: Bench, rows: int) -> Any:
    postgres = bench.postgres()
    postgres.execute(f"""
        CREATE TABLE items AS SELECT
            n::bigint AS id, 'Item number ' || n AS title, repeat(md5(n::text) || ' ', 3) AS body,
            (n % 100000 / 100.0)::numeric(9, 2) AS price, n % 7 = 0 AS on_sale,
            timestamptz '2024-01-01 00:00+00' + n * interval '1.001 s' AS updated_at
        FROM generate_series(1, {rows}) n;
        ALTER TABLE items ADD PRIMARY KEY (id);
        CREATE INDEX ON items (updated_at, id)""")
    postgres.execute("VACUUM (ANALYZE, FREEZE) items")
    return postgres


def follower(bench: Bench, postgres: Any, **options: Any) -> Any:
    return bench.escrow(bench.standin.url, sql={
        "url": postgres.url, "table": "items", "key": "id", "cursor": "updated_at", **options})


def first_load(bench: Bench, postgres: Any, rows: int) -> None:
    copy = "COPY (SELECT row_to_json(items) FROM items) TO STDOUT"
    loaded: list[Any] = []

    def load() -> Usage:
        loaded.append(follower(bench, postgres))
        return bench.run_once(loaded[-1], rows)

    usages = bench.compare({
        "psql COPY as JSON": lambda: measure(["psql", "-X", postgres.url, "-c", copy]),
        "escrow, first load": load,
        "escrow, restart and reconcile": lambda: bench.run_once(loaded[-1], rows)})
    table(f"{rows:,} rows of PostgreSQL to the stand-in",
          ["reader", "seconds", "rows per second", "CPU seconds", "peak memory"],
          [[name, f"{usage.wall_s:.1f}", thousands(rows / usage.wall_s), f"{usage.cpu_s:.1f}",
            mebibytes(usage.peak_bytes)] for name, usage in usages.items()])
    psql, first, again = usages.values()
    share, allowed = psql.wall_s / first.wall_s, allowed_bytes(rows)
    table("Targets of the first load", ["measure", "target", "measured", ""],
          [["rate, against psql", "0.5", f"{share:.2f}", verdict(share >= 0.5)],
           *([f"peak memory, {what}", mebibytes(allowed), mebibytes(usage.peak_bytes),
              verdict(usage.peak_bytes <= allowed)]
             for what, usage in (("loading", first), ("reconciling", again)))])


def idle_poll(bench: Bench, postgres: Any, rows: int) -> list[object]:
    """The database's own count of the work that polls cause, once the table has gone quiet."""
    def work() -> tuple[int, int, int]:
        time.sleep(IDLE_S)
        scans, read, blocks = postgres.execute("""
            SELECT seq_scan + idx_scan, seq_tup_read + idx_tup_fetch,
                   heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit
            FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid)""")[0]
        return scans, read, blocks

    escrow = follower(bench, postgres, interval=1 / POLLS_A_SECOND, overlap=0, reconcile="1h")
    # No transaction is open, so the cursor is final at once, and no second pass follows the load.
    escrow.start()
    escrow.wait_for(acked=rows, timeout=600)
    work()
    before, after = work(), work()
    peak, allowed = escrow.daemon.memory("VmHWM"), allowed_bytes(rows)
    escrow.stop()
    scans, read, blocks = (late - early for early, late in zip(before, after))
    return [f"{rows:,}", scans, f"{read / scans:.1f}", f"{blocks / scans:.1f}",
            f"{mebibytes(peak)} of {mebibytes(allowed)}", verdict(peak <= allowed)]


def run(bench: Bench) -> None:
    rows, few = bench.size(5_000_000, 500_000), 10_000
    large = fill(bench, rows)
    first_load(bench, large, rows)
    table(f"Idle polls, {POLLS_A_SECOND} a second for {IDLE_S} s",
          ["rows in the table", "scans", "rows read by each", "pages touched by each",
           "the daemon's peak memory", ""],
          [idle_poll(bench, fill(bench, few), few), idle_poll(bench, large, rows)])
