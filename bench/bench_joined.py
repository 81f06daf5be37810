"""A shop of six tables: its first load, how soon a change lands, and a brand's new name."""
import random
import time
from typing import Any

from harness import Bench, measure, mebibytes, targets_table, thousands
from support.shop import SHOP, open_shop

EDITS = ["UPDATE products SET title = 'title {n}' WHERE id = {id}",
         "UPDATE variants SET price = 100 + {n} WHERE id = 2 * {id}",
         "UPDATE stock SET quantity = 1 - sign(quantity) WHERE variant_id = {id}",
         "INSERT INTO product_tags VALUES ({id}, ({id} + 5) % 20 + 1)"]


def await_items(bench: Bench, count: int) -> None:
    deadline = time.monotonic() + 600
    while bench.standin.count() < count:
        if time.monotonic() > deadline:
            raise TimeoutError("the changes do not arrive")
        time.sleep(0.002)


def time_of(bench: Bench, postgres: Any, statement: str, documents: int) -> float:
    before = bench.standin.count()
    postgres.execute(statement)
    began = time.monotonic()
    await_items(bench, before + documents)
    return time.monotonic() - began


def scans_while_idle(postgres: Any) -> int:
    counts = []
    for wait_s in 11, 5:  # a backend reports its counts within ten seconds
        time.sleep(wait_s)
        counts += postgres.execute("SELECT sum(seq_scan + idx_scan) FROM pg_stat_user_tables")[0]
    return int(counts[1] - counts[0])


def run(bench: Bench) -> None:
    count, postgres = bench.size(1_000_000, 50_000), bench.postgres()
    escrow = bench.escrow(bench.standin.url, sql=open_shop(postgres, count))
    copy = f"COPY (SELECT row_to_json(q) FROM ({(SHOP / 'product.sql').read_text()}) q) TO STDOUT"
    psql_s = measure(["psql", "-X", postgres.url, "-c", copy]).wall_s
    began, before = time.monotonic(), bench.standin.count()
    escrow.start()
    await_items(bench, before + count)
    load_s = time.monotonic() - began
    scans = scans_while_idle(postgres)
    ids = random.Random(1).sample(range(1, count), 400)
    delays = sorted(time_of(bench, postgres, EDITS[n % len(EDITS)].format(n=n, id=id), 1)
                    for n, id in enumerate(ids))
    p99_ms = delays[len(delays) * 99 // 100] * 1000
    rename_s = time_of(bench, postgres, "UPDATE brands SET name = 'new' WHERE id = 1", count // 10)
    targets_table(f"{count:,} products into the stand-in", [
        ("first load, to psql's rate", f"{psql_s / load_s:.2f} ({load_s:.1f} s)", "at least 0.5",
         psql_s / load_s >= 0.5),
        ("from a commit to its document, p99", f"{p99_ms:.0f} ms", "200 ms", p99_ms <= 200),
        ("table scans while idle", str(scans), "0", scans == 0),
        (f"a rename of {count // 10:,} products",
         f"{thousands(count / 10 / rename_s)} a second, in "
         f"{mebibytes(escrow.daemon.memory('VmHWM'))}", "a cluster's 20k",
         rename_s <= count / 2e5)])
