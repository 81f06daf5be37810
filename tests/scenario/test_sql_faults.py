"""The sql source when its database, its config or escrow itself goes wrong."""
import contextlib
import random
import socket
import threading

import psycopg2
import pymysql
import pytest

from support.sql import run
from support.tables import both, database, items  # noqa: F401

# flake8 takes a fixture that is imported and then asked for to be a mistake.
# flake8: noqa: F811


def cut_escrows_connections(items):
    """Ends the sessions on the test's database, other than the test's own."""
    if items.is_postgres:
        return items.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name = 'escrow'")
    sessions = items.execute("SELECT id FROM information_schema.processlist "
                             "WHERE db = DATABASE() AND id <> CONNECTION_ID()")
    for id, in sessions:
        items.execute(f"KILL {id}")
    return sessions


def lock(items):
    connection = items.database.connect()
    run(connection, "LOCK TABLE items" if items.is_postgres else "LOCK TABLES items WRITE", None)
    return connection


@both
def test_a_lost_connection_is_made_again(items, elastic):
    items.start_with_polls_only()
    assert cut_escrows_connections(items)
    items.add(1)
    elastic.wait_for("1")


@both
def test_a_query_that_hangs_times_out_and_stalls_no_other_flow(items, elastic, escrow):
    items.execute("CREATE TABLE free (id int PRIMARY KEY)")
    escrow.config["flows"].append({"name": "other", "index": elastic.index + "-other",
                                   "sql": {**items.sql, "table": "free", "cursor": "id"}})
    items.start_with_polls_only(timeout="1s")
    with contextlib.closing(lock(items)):
        items.execute("INSERT INTO free VALUES (1)")
        elastic.wait_for("1", index=elastic.index + "-other")
        escrow.wait_for_log("table items: .*(did not answer|Lost connection)")
    items.add(2)
    elastic.wait_for("2")


@both
def test_escrow_stops_while_a_query_hangs(items, escrow):
    items.start_with_polls_only()
    waiting = ("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND "
               "wait_event_type = 'Lock'" if items.is_postgres else
               "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND "
               "state LIKE 'Waiting for table%'")
    with contextlib.closing(lock(items)):
        escrow.wait_until(lambda: items.execute(waiting))
        escrow.stop()


def test_a_query_lets_go_of_its_snapshot_while_the_cluster_is_down(postgres, elastic, escrow):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t "
                     "SELECT n, repeat(md5(n::text), 1000) FROM generate_series(1, 1000) n")
    elastic.create(mappings={"enabled": False})
    elastic.refuse(503)
    escrow.flow.update(memory="1MiB", sql={"url": postgres.url, "table": "t", "key": "id"})
    escrow.start()

    def reading():
        return postgres.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'ClientWrite' "
                                "AND datname = current_database()")
    escrow.wait_until(reading)
    escrow.wait_until(lambda: not reading())
    elastic.mend()
    escrow.wait_for(read=1000, acked=1000, timeout=60)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize("url", [
    "postgresql://me:hunter2@127.0.0.1:{port}/db",
    "postgresql://me:hunter2@hunter2@127.0.0.1:{port}/db",
    "postgresql://me:hunter2/hunter2@127.0.0.1:{port}/db",
    "postgresql://me:%zzhunter2@127.0.0.1:{port}/db",
    "jdbc:postgresql://127.0.0.1:{port}/db?user=me&password=hunter2",
    "jdbc:mysql://127.0.0.1:{port}/db?user=me&password=hunter2",
    "odbc:Driver=MariaDB Unicode;Server=127.0.0.1;Port={port};PWD=hunter2;hunter2",
    "odbc:Driver=no such driver;PWD=hunter2",
])
def test_a_database_that_cannot_be_reached_ends_a_single_run_without_its_password(
        escrow, closed_port, url):
    escrow.config["elastic"]["give_up"] = "300ms"
    escrow.flow["sql"] = {"url": url.format(port=closed_port), "table": "t", "key": "id"}
    for result in (escrow.run_once(expect=2), escrow.run("check", "--connect", expect=2)):
        said = result.stdout + result.stderr
        assert "hunter2" not in said and ("database" in said or "connection string" in said)


def test_a_jdbc_url_with_the_user_and_an_awkward_password_apart(mariadb, elastic, escrow, name):
    password = "a;b}c =%d"
    mariadb.execute("CREATE TABLE t AS SELECT 1 AS id")
    mariadb.execute("CREATE USER %s@'127.0.0.1' IDENTIFIED BY %s", name, password)
    try:
        mariadb.execute(f"GRANT SELECT ON t TO {name}@'127.0.0.1'")
        escrow.flow["sql"] = {
            "url": f"jdbc:mysql://{mariadb.host}:{mariadb.port}/{name}?useCursorFetch=true",
            "user": name, "password": "wrong", "table": "t", "key": "id", "cursor": "id",
            "overlap": "0ms"}
        assert "Access denied" in escrow.run_once(expect=2).stderr
        escrow.flow["sql"]["password"] = password
        escrow.start()
        escrow.wait_for_log("cannot list the open transactions")
        elastic.wait_for("1")
    finally:
        mariadb.execute(f"DROP USER {name}@'127.0.0.1'")


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize("options, said", [
    ({"key": None}, "`key` must name"),
    ({"key": "idd"}, 'did you mean "id"'),
    ({"statement": "SELECT 1"}, "give one of"),
    ({"table": "items; DROP TABLE items"}, "does not exist"),
    ({"table": None, "statement": "SELECT * FROM items ORDER BY at LIMIT 100"}, "has LIMIT"),
    ({"table": None, "statement": "SELECT id, at, at FROM items"}, "two columns"),
    ({"table": None, "tables": [{"table": "items", "cursr": "at"}]}, "did you mean `cursor`"),
    ({"schedule": "61 * * * *"}, "is no minute"),
    ({"timezone": "Mars/Olympus"}, "no time zone"),
    ({"cursor": None, "change_tracking": True}, "only SQL Server"),
])
def test_a_mistake_in_the_config_is_named(items, escrow, options, said):
    items.sql.update(options)
    result = escrow.run("check", "--connect", expect=2)
    assert said in result.stdout + result.stderr


def write_at_random(items, seed, stop, commits):
    """Transactions of a few writes each. Some stay open for much longer than the overlap."""
    chance, connection = random.Random(seed), items.database.connect()
    upsert = ("ON CONFLICT (id) DO UPDATE SET" if items.is_postgres else "ON DUPLICATE KEY UPDATE")
    while not stop.is_set():
        try:
            for _ in range(chance.randint(1, 5)):
                id, title = chance.randrange(600), f"t{chance.randrange(3)}"
                run(connection, f"DELETE FROM items WHERE id = {id}" if chance.random() < 0.3 else
                    f"INSERT INTO items (id, title) VALUES ({id}, '{title}') "
                    f"{upsert} title = '{title}', at = {items.now}", None)
            stop.wait(chance.choice([0.6] + [0.003] * 60))
            if chance.random() < 0.9:
                connection.commit()
                commits.append(seed)
        except (psycopg2.extensions.TransactionRollbackError, pymysql.OperationalError):
            pass  # a deadlock
        connection.rollback()


@both
def test_random_transactions_and_crashes_leave_the_index_equal_to_the_table(items, elastic, escrow):
    items.sql.update(overlap="100ms", reconcile="300ms", page_rows=50, allow_mass_delete=True)
    chance, stop, commits = random.Random(6), threading.Event(), []
    writers = [threading.Thread(target=write_at_random, args=(items, seed, stop, commits))
               for seed in range(4)]
    for writer in writers:
        writer.start()
    try:
        for _ in range(10):
            bulks = len(elastic.bulks) + chance.randint(1, 12)
            escrow.start()
            escrow.wait_until(lambda: len(elastic.bulks) >= bulks)
            escrow.kill()
        escrow.start()
    finally:
        stop.set()
        for writer in writers:
            writer.join()
    assert len(commits) > 50
    items.wait_until_equal()
    escrow.stop()
    escrow.run_once()
    assert items.indexed() == items.stored()
    escrow.run("verify", "main", "--against", "sql", "--content")
