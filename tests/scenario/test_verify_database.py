"""A CDC flow against the table behind its topic."""
import pytest

from support.cdc import change
from support.verifying import doubts, report, verify

KAFKA = "--against", "kafka"


@pytest.fixture
def against(postgres, kafka, elastic, escrow):
    """Rows 1 to 4, delivered."""
    postgres.execute("CREATE TABLE items (id int PRIMARY KEY, title text)")
    postgres.execute("INSERT INTO items SELECT n, 'old' FROM generate_series(1, 4) n")
    escrow.flow.update(format="debezium", filters=[{"uppercase": {"field": "title"}}])
    kafka.send_all(({"id": n}, change("c", {"id": n, "title": "old"})) for n in range(1, 5))
    escrow.run_once()
    return "--against", "sql", "--db", postgres.url, "--table", "public.items", "--settle", "0"


def change_rows(postgres):
    postgres.execute("UPDATE items SET title = 'new' WHERE id = 1; DELETE FROM items WHERE id = 2;"
                     "INSERT INTO items VALUES (5, 'new')")
    return [("differs", "1"), ("extra", "2"), ("missing", "5")]


def titles(elastic):
    return {id: doc["title"] for id, doc in elastic.docs().items()}


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_the_table_mends_a_gap_and_settles_it(against, postgres, kafka, elastic, escrow, running):
    assert verify(escrow, *against) == []
    wrong = change_rows(postgres)
    kafka.send_all([({"id": 1}, change("u", {"id": 1, "title": "new"})), ({"id": 2}, None),
                    ({"id": 5}, change("c", {"id": 5, "title": "new"}))])
    kafka.delete_records(7)
    escrow.run_once(expect=1)
    assert "--against sql --db URL" in report(escrow, expect=2)["error"]
    if running:
        escrow.start()
        escrow.wait_until(kafka.members)

    assert verify(escrow, *against, "--repair", expect=0) == wrong
    assert titles(elastic) == {"1": "NEW", "3": "OLD", "4": "OLD", "5": "NEW"}
    assert doubts(escrow) == verify(escrow) == verify(escrow, *KAFKA) == []


def test_the_topics_older_records_do_not_undo_it_and_later_ones_land(against, postgres, kafka,
                                                                     elastic, escrow):
    change_rows(postgres)
    verify(escrow, *against, "--repair", expect=0)
    mended = titles(elastic)

    assert verify(escrow, *KAFKA, "--content", "--repair", expect=0) == []
    escrow.run("replay", "--all")
    assert titles(elastic) == mended

    kafka.send_all(({"id": n}, change("u", {"id": n, "title": "later"})) for n in (1, 2))
    escrow.run_once()
    assert titles(elastic) == {**mended, "1": "LATER", "2": "LATER"}


def test_changes_that_the_flow_has_yet_to_deliver_are_no_findings(against, postgres, kafka, escrow):
    postgres.execute("UPDATE items SET title = 'new' WHERE id = 1")
    kafka.send({"id": 1}, change("u", {"id": 1, "title": "new"}))
    found = report(escrow, *against, "--repair", expect=2)
    assert (found["findings"], found["unchecked"]) == ([], {"unsettled": 1})


def test_one_table_of_a_topic_leaves_the_others_alone(mariadb, kafka, elastic, escrow):
    def event(table, a, b):
        return ({"database": mariadb.name, "table": table, "pk.b": b, "pk.a": a},
                {"database": mariadb.name, "table": table, "type": "insert",
                 "data": {"a": a, "b": b}})
    mariadb.execute("CREATE TABLE t (a int, b varchar(9), PRIMARY KEY (b, a))")
    mariadb.execute("INSERT INTO t VALUES (1, 'x:y'), (2, 'z')")
    escrow.flow["format"] = "maxwell"
    kafka.send_all([event("t", 1, "x:y"), event("t", 3, "gone"), event("other", 1, "x")])
    escrow.run_once()

    found = verify(escrow, "--db", mariadb.mysql_url, "--table", f"{mariadb.name}.t", "--idle",
                   "--repair", expect=0)
    assert found == [("extra", f"{mariadb.name}:t:gone:3"), ("missing", f"{mariadb.name}:t:z:2")]
    assert len(elastic.ids()) == 3 and elastic.get(f"{mariadb.name}:other:x:1")


@pytest.mark.parametrize("table, words", [([], "--table SCHEMA.TABLE"),
                                          (["--table", "public.none"], "found no table")])
def test_a_table_that_cannot_be_found_is_named(against, postgres, escrow, table, words):
    assert words in escrow.run("verify", "--db", postgres.url, *table, expect=2).stderr
