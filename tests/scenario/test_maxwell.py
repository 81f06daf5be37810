"""Maxwell's events."""
import pytest

from support.cdc import assert_failures


@pytest.fixture(autouse=True)
def maxwell_flow(kafka, escrow):
    escrow.flow["format"] = "maxwell"
    del escrow.flow["id"]


def event(type, data, table="posts", **more):
    """The record, whose key names the primary key in lower case."""
    key = {"database": "shop", "table": table, "pk.id": data.get("ID")}
    return key, {"database": "shop", "table": table, "type": type, "ts": 1, "data": data, **more}


def test_tables_that_share_a_topic_do_not_share_ids(kafka, elastic, escrow):
    kafka.send_all([
        event("bootstrap-start", {}), event("bootstrap-insert", {"ID": 1, "n": 1}),
        event("bootstrap-complete", {}), event("insert", {"ID": 1, "n": 2}, "users"),
        event("update", {"ID": 1, "n": 3}, old={"n": 1}), event("table-alter", {}),
        event("insert", {"ID": 2}), event("delete", {"ID": 2}),
        event("insert", {"ID": 3}), (event("delete", {"ID": 3})[0], None),
    ])
    escrow.run_once()
    assert elastic.docs() == {"shop:posts:1": {"ID": 1, "n": 3}, "shop:users:1": {"ID": 1, "n": 2}}
    assert escrow.status()["dropped"] == 3


def test_a_flow_that_takes_one_table_has_bare_ids(kafka, elastic, escrow):
    escrow.flow["decoder"] = {"table": "shop.posts"}
    kafka.send_all([event("insert", {"ID": 1}), event("delete", {"ID": 1}, "users")])
    escrow.run_once()
    assert elastic.docs() == {"1": {"ID": 1}}
    assert escrow.status()["dropped"] == 1


def test_a_changed_key_deletes_the_old_id_and_writes_the_new(kafka, elastic, escrow):
    kafka.send(*event("insert", {"ID": 1, "n": 1}))
    escrow.run_once()
    kafka.send(*event("update", {"ID": 2, "n": 1}, old={"ID": 1}))
    escrow.run_once()
    assert elastic.docs() == {"shop:posts:2": {"ID": 2, "n": 1}}


def test_a_composite_key_is_the_same_wherever_it_is_named(kafka, elastic, escrow):
    row = {"a": "x", "b": 2}
    _, value = event("insert", row)
    kafka.send_all([
        ({"database": "shop", "table": "posts", "pk.a": "x", "pk.b": 2}, value),
        (["shop", "posts", [{"a": "x"}, {"b": 2}]], value),
        (None, {**value, "primary_key_columns": ["a", "b"]}), (None, value),
    ])
    escrow.run_once(expect=1)
    assert_failures(escrow, "the decoder's `key`")
    escrow.flow["decoder"] = {"key": ["a", "b"]}
    escrow.run("replay", "--held")
    assert elastic.docs() == {"shop:posts:x:2": row}


def test_other_values_are_held(kafka, elastic, escrow):
    key, value = event("insert", {"ID": 1})
    kafka.send_all([(key, "{"), (key, {"op": "c"}), (key, {**value, "data": None}),
                    (key, {**value, "table": None}), ("1", None)])
    escrow.run_once(expect=1)
    assert_failures(escrow, "not a Maxwell event", "`format`", "`data`", "its table", "tombstone")
    assert elastic.sent() == []
