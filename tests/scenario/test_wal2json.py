"""wal2json's format 2, from a real PostgreSQL."""
import pytest

from support.cdc import assert_failures, exact
from support.posts import Posts
from support.servers import Servers

BODY = "x" * 3000


@pytest.fixture(scope="module")
def postgres_server():
    """A server of its own, as these tests change a setting of the whole server."""
    with Servers() as servers:
        yield servers.start("postgres")


@pytest.fixture
def ship(postgres, kafka, escrow):
    """A function that sends to Kafka what has changed since it was last called."""
    setting = "output_plugin_libraries"
    if postgres.execute("SELECT 1 FROM pg_settings WHERE name = %s", setting):
        postgres.execute(f"SET {setting} = wal2json")
    postgres.execute("SELECT pg_create_logical_replication_slot(%s, 'wal2json', true)",
                     postgres.name)
    escrow.flow.update(format="wal2json", decoder={"table": "public.posts"})
    del escrow.flow["id"]

    def send(include_pk="1"):
        kafka.send_all((None, line) for line, in postgres.execute(
            "SELECT data FROM pg_logical_slot_get_changes(%s, NULL, NULL, 'format-version', '2', "
            "'include-pk', %s)", postgres.name, include_pk))

    yield send
    postgres.execute("SELECT pg_drop_replication_slot(%s)", postgres.name)


@pytest.fixture
def posts(ship, postgres):
    """The table, with one row whose body is stored out of line."""
    Posts(postgres, 0, ("title", "body"))
    postgres.execute("INSERT INTO posts VALUES (1, 'old', %s)", BODY)


def test_the_index_equals_the_table(ship, postgres, elastic, escrow):
    posts = Posts(postgres, 4, ("title", "price", "born", "seen", "body", "extra"))
    elastic.create({"price": "double", "born": "date", "seen": "date"})
    for _ in range(2):
        posts.churn(150, key_changes=False)
        ship()
        escrow.run_once()
    postgres.execute("ALTER TABLE posts REPLICA IDENTITY FULL")
    posts.insert()
    posts.churn(150)
    ship()
    escrow.run_once()
    assert {id: exact(elastic, id) for id in elastic.ids()} == posts.documents()


def test_a_title_only_update_keeps_the_body(posts, ship, postgres, elastic, escrow):
    # First with the columns known from the insert, then after a restart, with them unknown.
    for title in ("new", "newer"):
        postgres.execute("UPDATE posts SET title = %s", title)
        ship()
        escrow.run_once()
        assert elastic.get("1") == {"id": 1, "title": title, "body": BODY}


def test_a_removed_column_is_not_taken_from_the_stored_document(
        posts, ship, postgres, elastic, escrow):
    escrow.flow["filters"] = [("remove", {"field": ["body", "id"], "if": "ctx.title == 'new'"})]
    ship()
    escrow.run_once()
    postgres.execute("UPDATE posts SET title = 'new'")
    ship()
    escrow.run_once()
    assert elastic.get("1") == {"title": "new"}
    escrow.run("verify", "main", "--against", "kafka", "--content")


def test_a_column_added_after_the_last_insert_is_kept_too(posts, ship, postgres, elastic, escrow):
    postgres.execute("ALTER TABLE posts ADD note text, ALTER note SET STORAGE EXTERNAL")
    postgres.execute("UPDATE posts SET note = %s", BODY)
    postgres.execute("UPDATE posts SET title = NULL")
    ship()
    escrow.run_once()
    assert elastic.get("1") == {"id": 1, "title": None, "body": BODY, "note": BODY}


def test_a_changed_key_deletes_the_old_id_and_writes_the_new(ship, postgres, elastic, escrow):
    del escrow.flow["decoder"]
    postgres.execute("SET timezone = 'Europe/Berlin'")
    for table in ("a", "b"):
        postgres.execute(f"CREATE TABLE {table} (x int, y text, at timestamptz, PRIMARY KEY(x, y))")
        postgres.execute(f"INSERT INTO {table} VALUES (1, 'y', '2024-01-01 01:02:03')")
    postgres.execute("UPDATE a SET x = 2")
    ship()
    escrow.run_once()
    assert elastic.docs() == {f"public:{table}:{x}:y": {
        "x": x, "y": "y", "at": "2024-01-01T00:02:03Z"} for table, x in (("a", 2), ("b", 1))}


def test_a_changed_key_without_the_body_keeps_the_old_document(
        posts, ship, postgres, elastic, escrow):
    postgres.execute("UPDATE posts SET id = 2")
    ship()
    escrow.run_once(expect=1)
    assert_failures(escrow, '["body"]; the old document is kept. Set REPLICA IDENTITY FULL')
    assert elastic.docs() == {"1": {"id": 1, "title": "old", "body": BODY}}


def test_a_changed_key_with_unknown_columns_replays_once_they_are_named(
        posts, ship, postgres, elastic, escrow):
    ship()
    escrow.run_once()
    postgres.execute("UPDATE posts SET id = 2, body = 'short'")
    ship()
    escrow.run_once(expect=1)
    assert_failures(escrow, "the decoder's `columns`")
    escrow.flow["decoder"]["columns"] = ["id", "title", "body"]
    escrow.run("replay", "--held")
    assert elastic.docs() == {"2": {"id": 2, "title": "old", "body": "short"}}


def test_events_without_a_primary_key_replay_once_it_is_named(posts, ship, elastic, escrow):
    ship(include_pk="0")
    escrow.run_once(expect=1)
    assert_failures(escrow, "include-pk")
    escrow.flow["decoder"]["key"] = "id"
    escrow.run("replay", "--held")
    assert elastic.ids() == ["1"]


def test_a_truncate_and_other_formats_are_held_and_markers_dropped(
        posts, ship, postgres, kafka, escrow):
    postgres.execute("SELECT pg_logical_emit_message(true, 'note', 'hello')")
    postgres.execute("TRUNCATE posts")
    ship()
    kafka.send_all([(None, {"change": []}), (None, "{")])
    escrow.run_once(expect=1)
    assert_failures(escrow, "truncated", "format-version=2", "not a wal2json event")
    assert escrow.status()["acked"] == 1
