"""`escrow verify` of a flow that follows an SQL table."""
import random
import threading

import pytest

from support.verifying import report, verify

SQL = "--against", "sql"


def follow(escrow, database, rows=3, **more):
    database.execute("create table posts (id int primary key, title varchar(50), rev bigint)")
    database.execute("insert into posts values " +
                     ",".join(f"({n}, 'post {n}', {n})" for n in range(1, rows + 1)))
    escrow.flow["sql"] = {"url": database.url, "table": "posts", "key": "id", "cursor": "rev",
                          **more}
    escrow.flow["filters"] = [("uppercase", {"field": "title"})]


@pytest.mark.parametrize("server, against", [
    ("postgres", SQL), ("mariadb", SQL), ("postgres", ())], ids=["postgres", "mariadb", "ledger"])
def test_a_table_is_compared_through_the_filters_and_mended(server, against, postgres, mariadb,
                                                            elastic, escrow):
    database = {"postgres": postgres, "mariadb": mariadb}[server]
    follow(escrow, database)
    escrow.run_once()
    before = elastic.docs()
    assert verify(escrow, *against) == []
    elastic.delete("1")
    elastic.put("2", {**before["2"], "title": "by hand"})
    elastic.put("9", {})

    found = report(escrow, *against, "--repair", expect=0)["findings"]

    assert [(one["kind"], one["id"], one.get("fields")) for one in found] == [
        ("missing", "1", None), ("differs", "2", ["title"]), ("extra", "9", None)]
    assert elastic.docs() == before
    assert verify(escrow) == verify(escrow, "--content") == []
    database.execute("update posts set title = 'later', rev = 10 where id = 2")
    escrow.run_once()
    assert elastic.get("2")["title"] == "LATER"


def test_a_change_behind_the_cursor_is_found(postgres, elastic, escrow):
    follow(escrow, postgres)
    escrow.run_once()
    postgres.execute("update posts set title = 'quietly' where id = 1; "
                     "delete from posts where id = 2")

    assert verify(escrow, *SQL, "--repair", expect=0) == [("differs", "1"), ("extra", "2")]
    assert {id: doc["title"] for id, doc in elastic.docs().items()} == {
        "1": "QUIETLY", "3": "POST 3"}
    postgres.execute("insert into posts values (2, 'back', 20)")
    escrow.run_once()
    assert verify(escrow, *SQL) == verify(escrow) == []


def test_a_table_without_rows_does_not_empty_the_index(postgres, elastic, escrow):
    follow(escrow, postgres)
    escrow.run_once()
    postgres.execute("delete from posts")

    assert "refusing to delete 3" in escrow.run("verify", *SQL, "--repair", expect=2).stderr
    assert elastic.count() == 3


def test_a_table_that_dies_half_way_deletes_nothing(postgres, elastic, escrow):
    follow(escrow, postgres, rows=300, table="shown", page_rows=100)
    postgres.execute("create view shown as select * from posts")
    escrow.run_once()
    postgres.execute("create or replace view shown as "
                     "select * from posts where 9 / (250 - id) < 99")

    assert verify(escrow, *SQL, "--repair", "--allow-mass-delete", expect=2) == []
    assert elastic.count() == 300


def test_steady_transactions_are_no_findings(postgres, elastic, escrow):
    follow(escrow, postgres, rows=300, interval="50ms")
    postgres.execute("create sequence revs start 1000")
    dice, stop = random.Random(4), threading.Event()

    def write():
        while not stop.wait(0.01):
            postgres.execute("insert into posts values (%s, 'new', nextval('revs')) "
                             "on conflict (id) do update set rev = excluded.rev",
                             dice.randrange(1, 600))
    writer = threading.Thread(target=write)
    escrow.start()
    elastic.wait_for("300")
    writer.start()
    try:
        assert verify(escrow, *SQL, expect=0) == verify(escrow, expect=0) == []
    finally:
        stop.set()
        writer.join()


def test_a_table_is_replayed_into_a_new_index(postgres, elastic, escrow):
    follow(escrow, postgres)
    escrow.run_once()

    escrow.run("replay", "--all", "--index", elastic.index + "-new")
    assert elastic.docs(elastic.index + "-new") == elastic.docs()
