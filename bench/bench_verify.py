"""The ledger's proof and the SQL comparison, against a single scroll of the same index.

ESCROW_BENCH_DOCUMENTS sets the size. With ESCROW_BENCH_KEEP=DIR, and servers that ESCROW_TEST_*
name, the ledger stays in DIR and the index and table on the servers, for the next run. Quote only
a first run: the deletes that tampering leaves make later scrolls take up to twice as long.
"""
import contextlib
import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from harness import ROOT, Bench, Usage, measure, mebibytes, note, table, verdict
from support.elastic import Elastic
from support.escrow import Escrow
from support.verifying import bulk

VERSION = 1_700_000_000_000
SCROLL = [sys.executable, str(ROOT / "bench/single_scroll.py")]
BY_HAND = """set -e; export LC_ALL=C; db=$1 sql=$2; cd "$3"; shift 3
"$@" --print >index; psql -XAtq "$db" -c "copy ($sql) to stdout" >table
sort -S256M -T. -o index index; sort -S256M -T. -o table table; join -t '' -v1 -v2 table index
"""


def id_of(number: int) -> str:
    return str(uuid.UUID(bytes=hashlib.md5(b"%d" % number).digest()))


def psql(url: str, statement: str) -> None:
    subprocess.run(["psql", "-Xq", url, "-c", statement], check=True)


def load(bench: Bench, escrow: Escrow, elastic: Elastic, database: str, count: int) -> None:
    note(f"loading {count:,} documents")
    shutil.rmtree(escrow.ledger, ignore_errors=True)
    elastic.exchange("DELETE", f"/{elastic.index}")
    elastic.create(mappings={"dynamic": False}, settings={
        "number_of_shards": 3, "refresh_interval": -1, "translog.durability": "async"})
    psql(database, f"drop table if exists {elastic.index}; "
         f"create unlogged table {elastic.index} as "
         f"select md5(n::text)::uuid id, {VERSION} + n v from generate_series(0, {count - 1}) n")
    psql(database, f"vacuum freeze {elastic.index}")
    with (escrow.folder / "documents").open("wb") as file:
        subprocess.run(["psql", "-Xq", database, "-c", "copy (select row_to_json(t) "
                        f"from {elastic.index} t) to stdout"], stdout=file, check=True)
    escrow.write_config()
    measure([bench.binary, "run", "--once", "-c", escrow.config_file], timeout_s=7200)
    elastic.call("POST", f"/{elastic.index}/_flush")
    if elastic.count() != count:
        raise RuntimeError("the index is not whole")


def tamper(elastic: Elastic, count: int) -> None:
    """40 deletes, 30 edits and 30 strangers. Versions stay, so the table fits after repair."""
    places = [{"_id": id_of(n), "version": VERSION + n, "version_type": "external_gte"}
              for n in random.sample(range(count), 70)]
    bulk(elastic, [*((place, None) for place in places[:40]),
                   *((place, {}) for place in places[40:]),
                   *(({"_id": str(uuid.uuid4())}, {}) for _ in range(30))])


def measure_all(bench: Bench, escrow: Escrow, elastic: Elastic, database: str, count: int) -> None:
    output = bench.folder / "output"
    scroll = [*SCROLL, elastic.cluster_url, elastic.index]
    sql = f"select id, v from {elastic.index}"

    def verify(wrong: int, method: str, *flags: str | Path) -> Usage:
        # No marks: each proof is a first one.
        shutil.rmtree(escrow.ledger / "verify", ignore_errors=True)
        usage = measure([bench.binary, "verify", "--json", *flags], expect=wrong > 0, stdout=output)
        report = json.loads(output.read_text())
        if (len(report["findings"]), report["method"], report["checked"] >= count) != \
                (wrong, method, True):
            raise RuntimeError(f"verify says {report}")
        return usage

    def from_disk() -> Usage:
        """Leaves the ledger in the page cache, where the next proof finds it."""
        for path in escrow.ledger.glob("*.seg"):
            with path.open("rb") as segment:
                os.posix_fadvise(segment.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return verify(0, "proof", "-c", escrow.config_file)

    measure(scroll)  # The cluster's JIT compiler and caches serve whoever comes second.
    usages = bench.compare({
        "single scroll of IDs and versions": lambda: measure(scroll),
        "ledger proof, clean, the ledger read from disk": from_disk,
        "ledger proof, clean": lambda: verify(0, "proof", "-c", escrow.config_file),
        "scroll, psql, sort and join": lambda: measure(
            ["sh", "-c", BY_HAND, "sh", database, sql, bench.folder, *scroll]),
        "SQL against index": lambda: verify(0, "scan", "--url", elastic.cluster_url, "--index",
                                            elastic.index, "--db", database, "--sql", sql)})
    tamper(elastic, count)
    usages |= bench.compare({
        "ledger proof, 100 tampered": lambda: verify(100, "proof", "-c", escrow.config_file)})
    measure([bench.binary, "verify", "--repair", "-c", escrow.config_file])

    note("writing every ID again")
    with (escrow.folder / "documents").open("ab") as file:
        subprocess.run(["psql", "-Xq", database, "-c", "copy (select row_to_json(t) "
                        f"from {elastic.index} t order by id) to stdout"], stdout=file, check=True)
    measure([bench.binary, "run", "--once", "-c", escrow.config_file], timeout_s=7200)
    elastic.call("POST", f"/{elastic.index}/_flush")
    elastic.count()
    usages |= bench.compare({"ledger proof, after every ID was overwritten":
                             lambda: verify(0, "proof", "-c", escrow.config_file)})

    scrolled, cold, clean, by_hand, by_sql, tampered, overwritten = usages.values()
    targets = {cold: (scrolled, 20), clean: (scrolled, 20), tampered: (scrolled, 10),
               by_sql: (by_hand, 2), overwritten: (scrolled, 20)}

    def standing(usage: Usage) -> str:
        if usage not in targets:
            return ""
        ratio, target = targets[usage][0].wall_s / usage.wall_s, targets[usage][1]
        return f"{ratio:.1f}x; {target}x {verdict(ratio >= target)}"
    table(f"Verifying {count:,} UUID-keyed documents in 3 shards",
          ["", "wall", "client's CPU", "peak memory", "target"],
          [[name, f"{usage.wall_s:.2f} s", f"{usage.cpu_s:.2f} s", mebibytes(usage.peak_bytes),
            standing(usage)] for name, usage in usages.items()])


def run(bench: Bench) -> None:
    count = int(os.environ.get("ESCROW_BENCH_DOCUMENTS") or bench.size(10_000_000, 200_000))
    keep = os.environ.get("ESCROW_BENCH_KEEP")
    elastic = bench.elastic()
    database = bench.address("postgres") if keep else bench.postgres().url
    folder = Path(keep).absolute() if keep else bench.folder / "escrow"
    with contextlib.ExitStack() as stack:
        if keep:
            stack.callback(setattr, elastic, "index", elastic.index)
            elastic.index = f"escrow_bench_{count}"
        escrow = Escrow(folder, {"elastic": {"urls": [elastic.cluster_url]}, "flows": [{
            "name": "main", "file": "documents", "id": {"field": "id"}, "version": {"field": "v"},
            "index": elastic.index}]})
        ready = folder / "ready"
        if not (ready.exists() and ready.read_text() == elastic.index and
                elastic.exchange("HEAD", f"/{elastic.index}")[0] == 200):
            load(bench, escrow, elastic, database, count)
        ready.unlink(missing_ok=True)
        escrow.write_config()
        measure_all(bench, escrow, elastic, database, count)
        ready.write_text(elastic.index)
