"""The SQL source on tables of unusual shapes, each at a usual size and at ten times that."""
import functools
from collections.abc import Callable
from typing import Any

from growth import Case, daemon_usage, growth_table
from harness import Bench, Usage, measure, unique_name
from support.sql import MariaDB

Run = Callable[[], Usage]
USUAL = "concat('Item number ', n) AS title, repeat(md5(concat(n)), 3) AS body"


def database(bench: Bench, server: str) -> Any:
    if server == "postgres":
        return bench.postgres()
    mariadb = MariaDB(bench.address("mariadb"), unique_name())
    bench.cleanup.callback(mariadb.close)
    return mariadb


def create(db: Any, rows: int, columns: str = USUAL, name: str = "items", key: str = "id") -> None:
    """Every row has the same cursor."""
    numbers = (f"(SELECT seq AS n FROM seq_1_to_{rows}) numbers" if isinstance(db, MariaDB)
               else f"generate_series(1, {rows}) n")
    db.execute(f"CREATE TABLE {name} AS SELECT n AS id, n % 7 AS part, 0 AS rev, {columns} "
               f"FROM {numbers}")
    db.execute(f"ALTER TABLE {name} ADD PRIMARY KEY ({key})")
    db.execute(f"CREATE INDEX by_rev_{name} ON {name} (rev, {key})")
    db.execute(f"ANALYZE {'TABLE' * isinstance(db, MariaDB)} {name}")


def follower(bench: Bench, db: Any, **sql: Any) -> Any:
    sql = {"url": db.url, "key": "id", "cursor": "rev", **sql}
    return bench.escrow(bench.standin.url, index="{topic}",
                        sql=sql if "tables" in sql else {"table": "items", **sql})


def loading(bench: Bench, rows: int, columns: str = USUAL, server: str = "postgres") -> Run:
    create(db := database(bench, server), rows, columns)
    return lambda: bench.run_once(follower(bench, db), rows)


def wide(bench: Bench, count: int, server: str = "postgres") -> Run:
    return loading(bench, 5000, ", ".join(f"n + {n} AS column_{n}" for n in range(count)), server)


def many_tables(bench: Bench, count: int) -> Run:
    db, names = bench.postgres(), [f"items_{n}" for n in range(count)]
    for name in names:
        create(db, 500, name=name)
    return lambda: bench.run_once(follower(bench, db, tables=names), 500 * count)


def deleting(bench: Bench, count: int, key: str = "id", server: str = "postgres") -> Run:
    db = database(bench, server)

    def run() -> Usage:
        db.execute("DROP TABLE IF EXISTS items")
        create(db, 2 * count, key=key)
        escrow = follower(bench, db, key=key.split(", "), allow_mass_delete=True)
        bench.run_once(escrow, 2 * count)
        db.execute("DELETE FROM items WHERE id % 2 = 0")
        usage = measure([bench.binary, "run", "--once", "-c", escrow.config_file])
        if escrow.counts()["acked"] != 3 * count:
            raise RuntimeError(f"{count} rows were to be deleted: {escrow.counts()}")
        return usage
    return run


def polling(bench: Bench, count: int, server: str = "postgres") -> Run:
    create(db := database(bench, server), count)

    def run() -> Usage:
        escrow = follower(bench, db, interval="20ms", reconcile="1h")
        escrow.start()
        escrow.wait_for(acked=count, timeout=600)
        db.execute("UPDATE items SET rev = rev + 1")
        usage = daemon_usage(escrow, lambda: escrow.wait_for(acked=2 * count, timeout=600))
        escrow.stop()
        return usage
    return run


CASES = [
    Case("5,000 rows of N columns", 90, wide),
    Case("N texts of 1 MB", 20, functools.partial(loading, columns="repeat('word ', 200000) t")),
    Case("N binaries of 1 MB", 10,
         functools.partial(loading, columns="repeat('word ', 200000)::bytea b")),
    Case("N tables of 500 rows", 20, many_tables),
    Case("N deletes, half of the table", 10_000, deleting),
    Case("the same, with a key of two columns", 10_000,
         functools.partial(deleting, key="part, id")),
    Case("N updates with one cursor value", 20_000, polling),
    Case("MariaDB: N rows", 30_000, functools.partial(loading, server="mariadb")),
    Case("MariaDB: 5,000 rows of N columns", 50, functools.partial(wide, server="mariadb")),
    Case("MariaDB: N texts of 1 MB", 10,
         functools.partial(loading, columns="repeat('word ', 200000) t", server="mariadb")),
    Case("MariaDB: N deletes, with a key of two columns", 5000,
         functools.partial(deleting, key="part, id", server="mariadb")),
    Case("MariaDB: N updates with one cursor value", 10_000,
         functools.partial(polling, server="mariadb")),
]


def run(bench: Bench) -> None:
    growth_table(bench, "PostgreSQL, and MariaDB through ODBC, to the stand-in", CASES)
