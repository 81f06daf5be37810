"""Documents that are made of several tables."""
import contextlib
import random
import re
import threading
import time

import psycopg2
import pytest

from support import wait_until
from support.cdc import change
from support.servers import Servers
from support.shop import documents, open_shop
from support.sql import Postgres
from support.verifying import verify

EDITS = [
    "UPDATE brands SET name = 'brand {n}' WHERE id = {small}",
    "DELETE FROM brands WHERE id = {small}",
    "INSERT INTO brands VALUES ({small}, 'new {n}') ON CONFLICT DO NOTHING",
    "UPDATE products SET title = 'title {n}', brand_id = {small} WHERE id = {a}",
    "UPDATE products SET id = {b} WHERE id = {a} "
    "AND NOT EXISTS (SELECT FROM products WHERE id = {b})",
    "DELETE FROM products WHERE id = {a}",
    "INSERT INTO products VALUES ({a}, 'new {n}', {small}) ON CONFLICT DO NOTHING",
    "UPDATE variants SET product_id = {b}, price = {small}.25 WHERE id = {a}",
    "DELETE FROM variants WHERE id = {a}",
    "INSERT INTO variants VALUES ({a}, {b}, 1) ON CONFLICT DO NOTHING",
    "UPDATE stock SET quantity = {n} % 2 WHERE variant_id = {a}",
    "DELETE FROM stock WHERE variant_id = {a}",
    "UPDATE tags SET name = 'tag {n}' WHERE id = {small}",
    "DELETE FROM product_tags WHERE product_id = {a}",
    "INSERT INTO product_tags VALUES ({a}, {small}) ON CONFLICT DO NOTHING",
]


@pytest.fixture
def shop(postgres, escrow):
    escrow.flow["sql"] = open_shop(postgres, 200)
    return escrow.flow["sql"]


def catch_up(postgres, elastic, escrow, timeout=30):
    wanted = documents(postgres)
    with contextlib.suppress(AssertionError):
        escrow.wait_until(lambda: elastic.docs() == wanted, timeout)
    assert elastic.docs() == wanted


def edit(postgres, dice, count):
    for _ in range(count):
        postgres.execute(";".join(dice.choice(EDITS).format(
            n=dice.randrange(10**6), small=dice.randint(1, 12), a=dice.randint(1, 220),
            b=dice.randint(1, 220)) for _ in range(dice.randint(1, 3))))


def slot_has_all(postgres):
    [(lsn,)] = postgres.execute("SELECT pg_current_wal_lsn()")
    return lambda: postgres.execute("SELECT 1 FROM pg_replication_slots WHERE slot_name = %s "
                                    "AND confirmed_flush_lsn >= %s", postgres.name, lsn)


def test_each_change_to_any_table_reaches_just_its_documents(shop, postgres, elastic, escrow):
    dice = random.Random(1)
    escrow.start()
    catch_up(postgres, elastic, escrow)
    for _ in range(60):
        edit(postgres, dice, 2)
        catch_up(postgres, elastic, escrow, 5)
    escrow.wait_until(slot_has_all(postgres))
    assert verify(escrow, "--against", "sql", "--settle", "0") == []


@pytest.mark.slow
def test_the_index_equals_the_statement_after_kills_and_a_restart(name, elastic, escrow):
    dice = random.Random(2)
    with Servers() as servers:
        postgres = Postgres(servers.start("postgres"), name)
        escrow.flow["sql"] = open_shop(postgres, 200) | {"allow_mass_delete": True}
        for round in range(8):
            escrow.start()
            edit(postgres, dice, 150)
            if round == 4:
                servers.kill("postgres")
                time.sleep(1)
                servers.start("postgres")
                postgres.reconnect()
                edit(postgres, dice, 50)
                catch_up(postgres, elastic, escrow, 60)
            time.sleep(dice.random() / 2)
            escrow.kill()
            edit(postgres, dice, 20)
        escrow.start()
        edit(postgres, dice, 100)
        catch_up(postgres, elastic, escrow)
        escrow.stop()


def test_the_slot_is_confirmed_only_after_the_outcomes(shop, postgres, elastic, escrow):
    escrow.start()
    catch_up(postgres, elastic, escrow)
    elastic.go_down()
    postgres.execute("UPDATE brands SET name = 'new' WHERE id = 1")
    has_all = slot_has_all(postgres)
    escrow.wait_until(lambda: escrow.status()["flows"][0]["slot_bytes"] > 0)
    time.sleep(2)
    assert not has_all()
    elastic.come_back()
    escrow.wait_until(has_all)
    assert elastic.docs() == documents(postgres)


@pytest.mark.slow
def test_a_commit_that_queries_do_not_see_yet_is_waited_for(name, elastic, escrow):
    """A commit that waits for an absent standby is in the WAL, and in no snapshot."""
    with Servers() as servers:
        postgres = Postgres(servers.start("postgres"), name)
        escrow.flow["sql"] = open_shop(postgres, 20)
        escrow.start()
        catch_up(postgres, elastic, escrow)
        postgres.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
        postgres.execute("SELECT pg_reload_conf()")
        time.sleep(0.5)
        cursor = postgres.connect(autocommit=True).cursor()
        writer = threading.Thread(target=cursor.execute, args=["UPDATE brands SET name = 'late'"])
        writer.start()
        time.sleep(2)
        assert writer.is_alive()
        postgres.execute("SELECT pg_cancel_backend(pid) FROM pg_stat_activity "
                         "WHERE wait_event = 'SyncRep'")
        writer.join()
        catch_up(postgres, elastic, escrow, 5)
        escrow.stop()


@pytest.mark.parametrize("upheaval", [
    "TRUNCATE product_tags",
    "SELECT pg_terminate_backend(active_pid, 5000) FROM pg_replication_slots "
    "WHERE slot_name = '{0}';"
    "SELECT pg_drop_replication_slot('{0}'); DELETE FROM product_tags"])
def test_a_truncate_or_a_lost_slot_has_every_document_read(
        upheaval, shop, postgres, elastic, escrow):
    escrow.start()
    catch_up(postgres, elastic, escrow)
    with contextlib.suppress(psycopg2.errors.ObjectInUse):
        postgres.execute(upheaval.format(postgres.name))
    catch_up(postgres, elastic, escrow)


def test_check_gives_the_statements_that_the_database_needs(shop, postgres, elastic, escrow):
    postgres.execute("DROP PUBLICATION escrow_products; "
                     "ALTER TABLE variants REPLICA IDENTITY DEFAULT")
    escrow.start()
    escrow.wait_for_log("ALTER TABLE variants REPLICA IDENTITY FULL")
    assert not elastic.sent()
    statements = re.search("run: (.*)", escrow.run("check", "--connect", expect=2).stderr)[1]
    postgres.execute(statements)
    escrow.run("check", "--connect")
    catch_up(postgres, elastic, escrow)


def test_check_gives_whole_statements_when_many_tables_need_them(shop, postgres, escrow):
    for table in (f"translations_of_region_{n}" for n in range(12)):
        postgres.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, product_id int)")
        shop["depends"].append({"table": table, "key": "product_id"})
    statements = "check again"
    while "check again" in statements:
        statements = re.search("run: (.*)", escrow.run("check", "--connect", expect=2).stderr)[1]
        postgres.execute(statements)
    escrow.run("check", "--connect")


@pytest.mark.parametrize("depend, said", [
    ({"table": "tags", "key": "nothing"}, "tags has no column nothing"),
    ({"table": "absent", "key": "id"}, '"absent" does not exist'),
    ({"table": "tags", "keys": "SELECT 1, 2 WHERE 1 = :id"}, "it gives 2 columns"),
    ({"table": "tags", "keys": "SELECT ':id'"}, "names no column"),
    ({"table": "tags"}, 'must be { table = "...", key'),
])
def test_check_names_a_mistake_in_depends(depend, said, shop, escrow):
    shop["depends"].append(depend)
    assert said in escrow.run("check", "--connect", expect=2).stderr


def test_verify_of_one_id_reads_one_document(shop, postgres, elastic, escrow):
    postgres.execute("CREATE SEQUENCE reads")
    del shop["statement_file"]
    postgres.execute("CREATE FUNCTION counted(id int) RETURNS int STABLE LANGUAGE plpgsql "
                     "AS 'BEGIN PERFORM nextval(''reads''); RETURN id; END'")
    shop["statement"] = "SELECT id, counted(id) FROM products"
    escrow.run_once()
    elastic.delete("7")
    postgres.execute("SELECT setval('reads', 1)")
    ids = escrow.write("ids", "7\n")
    assert verify(escrow, "--against", "sql", "--ids", ids) == [("missing", "7")]
    assert postgres.execute("SELECT last_value FROM reads") == [(3,)]


@pytest.mark.parametrize("database", ["postgres", "mariadb"])
def test_changes_may_come_from_cdc_topics(database, postgres, mariadb, kafka, elastic, escrow):
    db = postgres if database == "postgres" else mariadb
    db.execute("CREATE TABLE posts (id int PRIMARY KEY, author_id int)")
    db.execute("CREATE TABLE authors (id int PRIMARY KEY, name varchar(20))")
    db.execute("CREATE TABLE likes (id int PRIMARY KEY, post_id int)")
    if database == "postgres":
        db.execute("ALTER TABLE likes REPLICA IDENTITY FULL")
    for row in "posts VALUES (1, 1), (2, 1)", "authors VALUES (1, 'old')", "likes VALUES (1, 1)":
        db.execute("INSERT INTO " + row)
    source = escrow.flow.pop("kafka")
    del escrow.flow["id"]
    escrow.flow["sql"] = {
        "url": db.url, "key": "id", "changes": {"kafka": source}, "overlap": "2s",
        "statement": "SELECT p.id, a.name, (SELECT count(*) FROM likes l WHERE l.post_id = p.id) "
                     "AS likes FROM posts p JOIN authors a ON a.id = p.author_id",
        "depends": [{"table": "posts", "key": "id"}, {"table": "likes", "key": "post_id"},
                    {"table": "authors", "keys": "SELECT id FROM posts WHERE author_id = :id"}]}

    def send(table, op, after=None, before=None):
        event = change(op, after, before)
        event["source"].update(db="shop", table=table)
        kafka.send({"id": (after or before)["id"]}, event)

    def wait_for(*docs):
        wait_until(lambda: [(doc["name"], doc["likes"]) for _, doc in
                            sorted(elastic.docs().items())] == list(docs), 10, docs)
    escrow.run("check", "--connect")
    escrow.start()
    wait_for(("old", 1), ("old", 0))
    time.sleep(2.5)
    db.execute("UPDATE likes SET post_id = 2")
    send("likes", "u", {"id": 1, "post_id": 2}, {"id": 1, "post_id": 1})
    wait_for(("old", 0), ("old", 1))
    send("authors", "u", {"id": 1, "name": "new"})
    time.sleep(1)
    db.execute("UPDATE authors SET name = 'new'")  # queries see it only after its event has come
    wait_for(("new", 0), ("new", 1))
    db.execute("DELETE FROM posts WHERE id = 1")
    send("posts", "d", before={"id": 1})
    wait_for(("new", 1))
    assert "every document is read again" not in escrow.log
