"""The sql source keeps an index equal to a table."""
import time

import pytest

from support.sql import run
from support.tables import both, database, items  # noqa: F401

# flake8 takes a fixture that is imported and then asked for to be a mistake.
# flake8: noqa: F811
on_postgres = pytest.mark.parametrize("engine", ["postgres"])


@both
def test_a_single_run_loads_the_table_and_the_next_sends_only_what_changed(items, elastic, escrow):
    items.add(1, 2, 3)
    escrow.run_once()
    items.retitle(1, "edited")
    items.execute("DELETE FROM items WHERE id = 2")
    items.add(4)
    escrow.run_once()
    escrow.run_once()
    assert items.indexed() == {"1": "edited", "3": "new", "4": "new"}
    assert escrow.counts() == {"read": 6, "acked": 6}


@both
def test_the_daemon_follows_inserts_updates_and_deletes(items, escrow):
    items.sql["reconcile"] = "200ms"
    items.add(1, 2)
    escrow.start()
    items.wait_until_equal()
    items.add(3)
    items.retitle(1, "edited")
    items.execute("DELETE FROM items WHERE id = 2")
    items.wait_until_equal()
    escrow.wait_for(read=5, acked=5)


@both
def test_a_row_that_commits_behind_the_cursor_is_indexed(items, elastic, escrow):
    items.start_with_polls_only(overlap="0ms")
    slow = items.database.connect()
    run(slow, "INSERT INTO items (id, title) VALUES (1, 'late')", None)
    # Long after the overlap, only the open transaction holds the cursor back.
    deadline = time.monotonic() + 1.5
    for id in range(2, 1000):
        items.add(id)
        elastic.wait_for(str(id))
        if time.monotonic() > deadline:
            break
    slow.commit()
    elastic.wait_for("1")
    items.wait_until_equal()
    assert len(elastic.sent()) == len(items.stored())


@on_postgres
def test_any_role_sees_a_transaction_that_took_its_time_but_has_not_written(items, elastic, name):
    items.execute(f"CREATE ROLE {name} LOGIN")
    try:
        items.execute(f"GRANT SELECT ON items TO {name}")
        items.start_with_polls_only(overlap="0ms", user=name)
        slow = items.database.connect()
        run(slow, "SELECT now()", None)
        deadline, id = time.monotonic() + 1, 1
        while time.monotonic() < deadline:
            items.add(id := id + 1)
            elastic.wait_for(str(id))
        run(slow, "INSERT INTO items (id, title) VALUES (1, 'late')", None)
        slow.commit()
        elastic.wait_for("1")
    finally:
        items.execute(f"DROP OWNED BY {name}; DROP ROLE {name}")


@both
def test_under_the_defaults_a_row_stamped_before_the_last_poll_is_indexed(items, elastic, escrow):
    del items.sql["interval"]
    items.add(1, at="'2024-01-01 00:00:06'")
    escrow.start()
    elastic.wait_for("1")
    items.add(2, at="'2024-01-01 00:00:01'")
    elastic.wait_for("2", timeout=8)
    assert len(elastic.sent("1")) == 1


@on_postgres
def test_the_overlap_finds_a_row_that_an_application_stamped_early(items, elastic):
    items.start_with_polls_only(overlap="2s")
    items.add(1, at="'2024-01-01 00:00:06'")
    elastic.wait_for("1")
    items.add(2, at="'2024-01-01 00:00:01'")
    elastic.wait_for("2")


@both
def test_more_rows_than_a_page_share_one_timestamp(items, elastic):
    items.start_with_polls_only(page_rows=7)
    items.add(*range(1, 51), at="'2024-01-01 00:00:00'")
    items.wait_until_equal()
    items.wait_for_floor("2024-01-01T00:00:00")
    items.add(51)
    elastic.wait_for("51")
    assert len(elastic.sent()) == 52


@both
def test_a_row_from_the_future_hides_no_later_change(items, elastic):
    items.start_with_polls_only()
    items.add(1, at="'2037-01-01 00:00:00'")
    items.add(2, at="'2024-01-01 00:00:00'")
    items.wait_for_floor("2024-01-01T00:00:00")
    items.add(3)
    elastic.wait_for("1", "3")


@both
def test_a_reconcile_finds_null_cursors_and_edits_that_left_the_cursor_alone(items, escrow):
    items.start_with_polls_only(reconcile="300ms")
    items.add(1, at="NULL")
    items.execute("UPDATE items SET title = 'quiet' WHERE id = 1000")
    items.wait_until_equal()


@both
def test_the_cursor_moves_only_past_rows_with_outcomes(items, elastic, escrow):
    items.start_with_polls_only()
    elastic.refuse(503)
    items.add(1, at="'2024-01-01 00:00:00'")
    escrow.wait_until(lambda: len(elastic.sent("1")) >= 3)
    escrow.kill()
    elastic.mend()
    escrow.run_once()
    assert items.indexed() == items.stored()


@on_postgres
def test_a_write_whose_answer_a_crash_lost_is_still_undone(items, elastic, escrow):
    items.add(1, 2, title="first")
    escrow.run_once()
    elastic.delay_answer()
    items.execute("UPDATE items SET title = 'second' WHERE id = 1")
    items.add(3)
    escrow.start()
    items.wait_until_equal()
    escrow.kill()
    elastic.mend()
    items.execute("UPDATE items SET title = 'first' WHERE id = 1; DELETE FROM items WHERE id = 3")
    escrow.run_once()
    assert items.indexed() == {"1": "first", "2": "first"}


@on_postgres
def test_the_first_load_resumes_after_a_crash(items, elastic, escrow):
    items.execute("INSERT INTO items SELECT n, 'new' FROM generate_series(1, 4000) n")
    items.sql["page_rows"] = 200
    escrow.flow["memory"] = "64KiB"
    elastic.answer("3001", 429)
    escrow.start()
    escrow.wait_for(acked=3999)
    escrow.kill()
    elastic.mend()
    before = len(elastic.sent())
    escrow.run_once()
    assert elastic.count() == 4000
    assert len(elastic.sent()) - before <= 1200


@both
def test_deleting_a_mass_of_documents_needs_the_operators_word(items, escrow):
    items.add(*range(100))
    escrow.run_once()
    items.execute("DELETE FROM items WHERE id >= 50")
    items.add(200)
    assert "escrow approve main" in escrow.run_once(expect=2).stderr
    assert len(items.indexed()) == 101
    items.sql["allow_mass_delete"] = True
    escrow.run_once()
    assert items.indexed() == items.stored()


@on_postgres
def test_an_emptied_table_deletes_nothing_and_the_daemon_goes_on(items, elastic, escrow):
    items.start_with_polls_only(reconcile="100ms")
    items.execute("TRUNCATE items")
    escrow.wait_for_log("refuses to delete")
    flow, = escrow.status()["flows"]
    assert (flow["state"], "escrow approve main 1" in flow["trouble"]) == ("running", True)
    assert elastic.ids() == ["1000"]
    elastic.delete("1000")
    items.add(1000, at="'2020-01-01 00:00:00'")
    elastic.wait_for("1000")


@on_postgres
def test_a_query_that_dies_half_way_deletes_nothing(items, elastic, escrow):
    items.add(*range(1, 9))
    items.execute("CREATE TABLE fault (at_id int); CREATE VIEW brittle AS SELECT id, title, at, "
                  "1 / (id - (SELECT coalesce(max(at_id), 0) FROM fault)) * 0 AS zero FROM items")
    items.sql["table"] = "brittle"
    escrow.run_once()
    items.execute("INSERT INTO fault VALUES (6)")
    assert "division by zero" in escrow.run_once(expect=2).stderr
    assert elastic.count() == 8


@on_postgres
def test_with_deletes_off_documents_outlive_their_rows(items, elastic, escrow):
    items.sql["deletes"] = False
    items.add(1, 2)
    escrow.run_once()
    items.execute("DELETE FROM items")
    escrow.run_once()
    assert elastic.ids() == ["1", "2"]


@both
def test_a_soft_delete_column_deletes_and_revives(items, elastic, escrow):
    items.execute("ALTER TABLE items ADD gone boolean")
    items.sql["deleted"] = "gone"
    items.execute("INSERT INTO items (id, title, gone) VALUES "
                  "(1, 'a', NULL), (2, 'b', false), (3, 'c', true)")
    escrow.run_once()
    assert elastic.ids() == ["1", "2"]
    items.execute("UPDATE items SET gone = (id < 3)")
    escrow.run_once()
    assert elastic.ids() == ["3"]
    items.execute("DELETE FROM items WHERE gone")
    escrow.run_once()
    assert escrow.counts() == {"read": 6, "acked": 6}


@both
def test_composite_keys_never_collide(database, elastic, escrow):
    database.execute("CREATE TABLE pairs (a varchar(9), b varchar(9), n int, UNIQUE (a, b))")
    keys = [("x:y", "z"), ("x", "y:z"), ("x", "\\N"), ("x", None), ("it's", ""), ("é", "?")]
    for n, key in enumerate(keys):
        database.execute("INSERT INTO pairs VALUES (%s, %s, %s)", *key, n)
    escrow.flow["sql"] = {"url": database.url, "table": "pairs", "key": ["a", "b"], "cursor": "n",
                          "page_rows": 1}
    escrow.run_once()
    assert elastic.count() == len(keys)
    database.execute("DELETE FROM pairs WHERE n IN (0, 3, 4)")
    escrow.run_once()
    assert {id: doc["n"] for id, doc in elastic.docs().items()} == {
        "x:y\\:z": 1, "x:\\\\N": 2, "é:?": 5}


def test_keys_that_mariadb_compares_in_its_own_way(mariadb, elastic, escrow):
    mariadb.execute("CREATE TABLE t (kind enum('z', 'm', 'a'), name varchar(9), "
                    "big bigint unsigned, raw binary(2), PRIMARY KEY (kind, name, big, raw))")
    for kind in "zma":
        for big in (2**64 - 2, 2**64 - 1):
            mariadb.execute("INSERT INTO t VALUES (%s, 'bob', %s, x'ff00')", kind, big)
    escrow.flow["sql"] = {"url": mariadb.url, "table": "t", "columns": ["kind"], "page_rows": 1,
                          "key": ["kind", "name", "big", "raw"]}
    escrow.run_once()
    mariadb.execute("UPDATE t SET name = 'Bob' WHERE kind = 'a'")
    escrow.run_once()
    assert elastic.ids() == [f"{kind}:{big}:/wA=" for kind in ("a:Bob", "m:bob", "z:bob")
                             for big in (2**64 - 2, 2**64 - 1)]


def test_a_row_without_a_key_is_held_once_and_a_repeated_key_is_named(postgres, elastic, escrow):
    postgres.execute("CREATE TABLE t (id text, n int); "
                     "INSERT INTO t VALUES ('a', 1), (NULL, 2), (NULL, 3), ('', 4)")
    escrow.flow["sql"] = {"url": postgres.url, "table": "t", "key": "id"}
    escrow.run_once(expect=1)
    escrow.run_once(expect=1)
    assert escrow.counts() == {"read": 4, "acked": 1, "held": 3}
    postgres.execute("INSERT INTO t VALUES ('a', 5)")
    assert "several rows have the key a" in escrow.run_once(expect=2).stderr


@both
@pytest.mark.parametrize("page_rows", [2, 3])
def test_a_repeated_key_is_named_at_the_edge_of_a_page_too(items, elastic, escrow, page_rows):
    items.execute("CREATE TABLE twins (id int, n int)")
    items.execute("INSERT INTO twins VALUES (1, 1), (2, 2), (2, 3), (3, 4)")
    escrow.flow["sql"] = {"url": items.sql["url"], "table": "twins", "key": "id",
                          "page_rows": page_rows}
    assert "several rows have the key 2" in escrow.run_once(expect=2).stderr
    assert elastic.ids() == ["1", "2", "3"]
    verified = escrow.run("verify", "main", "--against", "sql", expect=2)
    assert "several rows have the key 2" in verified.stdout + verified.stderr


@both
def test_a_logstash_statement_is_followed_with_its_value_bound(items, elastic, escrow):
    escrow.write("query.sql", "\ufeff-- what's new\r\nSELECT id, upper(title) AS title, at\r\n\r\n"
                              "FROM items WHERE at > :sql_last_value AND title <> ':sql_last_value'"
                              "\r\nORDER BY at ASC;\r\n")
    del items.sql["table"]
    items.add(1, at="NULL")
    items.start_with_polls_only(statement_file="query.sql", page_rows=2)
    items.add(2, 3, 4)
    elastic.wait_for("4")
    escrow.stop()
    items.execute("DELETE FROM items WHERE id = 3")
    escrow.run_once()
    assert items.indexed() == {"1": "NEW", "2": "NEW", "4": "NEW", "1000": "NEW"}


@both
def test_a_numeric_cursor_is_followed_even_after_it_starts_over(items, elastic, escrow):
    items.sql.update(cursor="id", overlap="0ms", reconcile="1h", deletes=False)
    items.add(987654321)
    escrow.start()
    items.wait_for_floor("\x09\0\0\0" "987654321")
    items.add(987654322)
    elastic.wait_for("987654322")
    escrow.stop()
    items.execute("DELETE FROM items")
    items.add(123456)
    escrow.start()
    items.wait_for_floor("\x06\0\0\0" "123456")
    items.add(123457)
    elastic.wait_for("123456", "123457")


@on_postgres
def test_a_local_timestamp_is_followed_after_the_clock_goes_back(items, elastic, escrow):
    def add_at_local_time(id, zone):
        items.add(id, at=f"date_trunc('second', now() AT TIME ZONE '{zone}')")
        return items.execute("SELECT at FROM items WHERE id = %s", id)[0][0].isoformat()

    items.execute("ALTER TABLE items ALTER at TYPE timestamp")
    items.sql.update(timezone="Etc/GMT-2", overlap="0ms", reconcile="1h")
    escrow.start()
    items.wait_for_floor(add_at_local_time(1, "Etc/GMT-2"))
    escrow.stop()
    items.sql["timezone"] = "Etc/GMT-1"
    escrow.start()
    items.wait_for_floor(add_at_local_time(2, "Etc/GMT-1"))
    elastic.wait_for("2")


@on_postgres
def test_documents_follow_a_change_of_the_keys_type(items, elastic, escrow):
    items.execute("ALTER TABLE items ALTER id TYPE text")
    items.add(1, 2, "'three'")
    escrow.run_once()
    items.execute("DELETE FROM items WHERE id <> '1'; "
                  "ALTER TABLE items ALTER id TYPE int USING id::int")
    escrow.run_once()
    assert elastic.ids() == ["1"]


@on_postgres
def test_several_tables_and_one_that_is_broken_stops_no_other(items, elastic, escrow):
    items.execute('CREATE SCHEMA s; CREATE TABLE s."Odd ""One""" ("Key" int PRIMARY KEY)')
    items.execute('INSERT INTO s."Odd ""One""" VALUES (1)')
    items.add(1)
    escrow.flow.update(id_prefix="{topic}:", sql={
        "url": items.database.url, "key": "id", "interval": "50ms", "lowercase_names": True,
        "tables": ["later", {"table": "items", "cursor": "at", "columns": ["title"]},
                   {"table": 's.Odd "One"', "name": "odd", "key": "Key"}]})
    escrow.start()
    escrow.wait_for_log('table later: relation "later" does not exist')
    elastic.wait_for("items:1", "odd:1")
    items.execute("CREATE TABLE later AS SELECT 7 AS id")
    elastic.wait_for("later:7")
    assert elastic.docs() == {"items:1": {"title": "new"}, "odd:1": {"key": 1},
                              "later:7": {"id": 7}}


@on_postgres
def test_a_cron_schedule_times_the_polls(items, elastic, escrow, new_escrow):
    items.add(1)
    yearly = new_escrow()
    yearly.flow.update(id_prefix="yearly:", sql={**items.sql, "schedule": "0 0 29 feb *"})
    items.sql["schedule"] = "* * * * * * Europe/Berlin"
    escrow.start()
    yearly.start()
    elastic.wait_for("1", "yearly:1")
    for id in (2, 3):
        items.add(id)
        elastic.wait_for(str(id))
    assert elastic.ids() == ["1", "2", "3", "yearly:1"]


@on_postgres
def test_a_lost_file_of_row_hashes_sends_everything_again(items, elastic, escrow):
    items.add(1, 2)
    escrow.run_once()
    for file in (escrow.ledger / "sql").iterdir():
        file.unlink()
    assert "is missing or damaged" in escrow.run_once().stderr
    assert "damaged" not in escrow.run_once().stderr
    assert escrow.counts() == {"read": 4, "acked": 4}


@both
def test_repair_clears_what_others_wrote_and_the_source_goes_on(items, elastic, escrow):
    items.add(1, 2)
    escrow.run_once()
    elastic.put("left by logstash", {"title": "old"})
    elastic.delete("2")
    escrow.run("verify", "main", "--against", "sql", "--repair", expect=(0, 1))
    assert items.indexed() == items.stored()
    items.retitle(2, "edited")
    escrow.run_once()
    assert items.indexed() == items.stored()


@on_postgres
def test_replay_fills_an_index_that_was_made_anew(items, elastic, escrow):
    escrow.write("index.json", '{"mappings": {"properties": {"title": {"type": "keyword"}}}}')
    escrow.flow["index_file"] = "index.json"
    items.add(1, 2)
    escrow.run_once()
    elastic.call("DELETE", f"/{elastic.index}")
    escrow.run("replay", "--all")
    assert items.indexed() == items.stored()
    mapping = elastic.call("GET", f"/{elastic.index}/_mapping")[elastic.index]["mappings"]
    assert mapping["properties"]["title"] == {"type": "keyword"}


@both
def test_keys_that_share_their_first_column_are_each_looked_up(database, elastic, escrow):
    database.execute("CREATE TABLE pairs (a varchar(9), b varchar(9), n int, UNIQUE (a, b))")
    keys = [(a, b) for b in ("1", "2:", None, "\\") for a in ("x", "x:", "x\\", None)]
    for n, key in enumerate(keys):
        database.execute("INSERT INTO pairs VALUES (%s, %s, %s)", *key, n)
    escrow.flow["sql"] = {"url": database.url, "table": "pairs", "key": ["a", "b"], "cursor": "n"}
    escrow.run_once()
    ids = escrow.write("ids", "\n".join(elastic.ids()))
    for id in elastic.ids():
        elastic.delete(id)
    escrow.run("replay", "--ids", ids, "--against", "sql")
    assert sorted(doc["n"] for doc in elastic.docs().values()) == list(range(16))
    database.execute("DELETE FROM pairs WHERE n >= 8")
    escrow.run_once()
    assert sorted(doc["n"] for doc in elastic.docs().values()) == list(range(8))
