"""`escrow replay` from the source: what is missing, listed IDs, a range, or everything."""
import time

import pytest

from support.verifying import findings, verify

T0 = 1_700_000_000_000


def lose_everything(elastic):
    elastic.call("DELETE", f"/{elastic.index}")
    elastic.log.clear()


def test_missing_sends_only_what_is_missing(kafka, elastic, escrow):
    kafka.produce("a", "b", "c")
    escrow.run_once()
    elastic.delete("a")
    elastic.put("b", {"key": "by hand"})
    elastic.put("foreign", {})

    assert findings(escrow.run("replay", "--missing", "--dry-run")) == [("missing", "a")]
    assert elastic.get("a") is None
    escrow.run("replay", "--missing")
    assert elastic.docs() == {"a": {"key": "a"}, "b": {"key": "by hand"}, "c": {"key": "c"},
                              "foreign": {}}


@pytest.mark.parametrize("host", ["same", "other"])
def test_ids_get_their_newest_change(host, kafka, elastic, escrow, new_escrow):
    kafka.produce("a", "b", "c", "gone")
    kafka.send_all([("a", {"n": 2}), ("gone", None)])
    escrow.run_once()
    elastic.put("a", {"n": 3}, version=1 << 62, version_type="external")
    elastic.log.clear()
    escrow = escrow if host == "same" else new_escrow()

    escrow.run("replay", "--ids", "-", input="a\nb\ngone\n")

    assert sorted(item.id for item in elastic.sent()) == ["a", "b"]
    assert elastic.docs() == {"a": {"n": 2}, "b": {"key": "b"}, "c": {"key": "c"}}
    assert "no record" in escrow.run("replay", "--ids", "-", input="unheard-of", expect=2).stderr


def test_findings_can_be_piped_into_replay(kafka, elastic, escrow):
    kafka.produce("tab\tbed", "back\\slash")
    escrow.run_once()
    lose_everything(elastic)

    escrow.run("replay", "--ids", "-", input=escrow.run("verify", expect=1).stdout)
    assert verify(escrow) == []


def test_a_range_sends_the_newest_change_of_each_id_in_it(kafka, elastic, escrow):
    kafka.produce("before", timestamp=T0)
    kafka.produce("plain", "updated", "deleted", timestamp=T0 + 60_000)
    kafka.send_all([("updated", {"n": 2}), ("deleted", None), ("after", {})],
                   timestamp=T0 + 120_000)
    escrow.run_once()
    lose_everything(elastic)
    minute = "--since", "2023-11-14T22:14:00Z", "--until", "2023-11-14T22:15:00Z"

    planned = escrow.run("replay", *minute, "--dry-run").stdout.splitlines()
    assert [line.split("\t")[1] for line in planned[:-1]] == ["plain", "updated", "deleted"]
    assert planned[-1] == "would send 3" and elastic.sent() == []

    escrow.run("replay", *minute)
    assert elastic.docs() == {"plain": {"key": "plain"}, "updated": {"n": 2}}


def test_a_range_brings_back_what_was_just_deleted_by_hand(kafka, elastic, escrow):
    kafka.produce("outside", "deleted", "edited")
    escrow.run_once()
    elastic.delete("outside")
    elastic.delete("deleted", version=1 << 62, version_type="external")
    elastic.put("edited", {"key": "by hand"})

    totals = escrow.run("replay", "--from-offset", 1, "--json").json()

    assert (totals["acked"], totals["superseded"]) == (2, 0)
    assert elastic.docs() == {"deleted": {"key": "deleted"}, "edited": {"key": "edited"}}


def test_from_an_offset_through_the_running_daemon_at_a_rate(kafka, elastic, escrow):
    kafka.set_partitions(2)
    kafka.produce(*map(str, range(30)), partition=1)
    escrow.start()
    escrow.wait_for(acked=30)
    lose_everything(elastic)
    assert "--partition" in escrow.run("replay", "--from-offset", 10, expect=2).stderr

    began = time.monotonic()
    escrow.run("replay", "--from-offset", 10, "--partition", 1, "--rate", 20)
    assert time.monotonic() - began > 0.9
    assert elastic.ids() == sorted(map(str, range(10, 30)))


def test_a_range_that_retention_has_cut_ends_with_2(kafka, elastic, escrow):
    kafka.produce("a", "b", "c")
    escrow.run_once()
    kafka.delete_records(before=1)
    lose_everything(elastic)

    assert "retention" in escrow.run("replay", "--all", expect=2).stderr
    assert elastic.ids() == ["b", "c"]
    escrow.run("replay", "--from-offset", 1)


def test_rebuilds_into_a_new_index_that_an_alias_then_moves_to(kafka, elastic, escrow):
    old, new = elastic.create(suffix="-1", aliases={elastic.index: {}}), elastic.index + "-2"
    escrow.flow["filters"] = [("uppercase", {"field": "key"})]
    kafka.set_partitions(3)
    kafka.produce(*map(str, range(500)))
    kafka.send_all([("1", None), ("2", {"key": "again"})])
    escrow.run_once()
    elastic.log.clear()

    assert escrow.run("replay", "--all", "--index", new, "--json").json()["acked"] == 500
    assert {item.meta.get("_index", new) for item in elastic.sent()} == {new}
    assert elastic.docs(new) == elastic.docs(old)
    assert verify(escrow, "--index", new, "--content") == verify(escrow, "--index", new) == []

    elastic.call("POST", "/_aliases", {"actions": [
        {"remove_index": {"index": old}}, {"add": {"index": new, "alias": elastic.index}}]})
    kafka.produce("3", "later")
    escrow.run_once()
    assert verify(escrow) == []
    elastic.delete("4")
    assert verify(escrow, "--repair", expect=0) == [("missing", "4")]


def test_a_rebuild_keeps_unchanged_columns(kafka, elastic, escrow):
    escrow.flow.update(format="debezium")
    for op, title, body in (("c", "first", "short"), ("u", "second", "long"),
                            ("u", "third", "__debezium_unavailable_value")):
        kafka.send({"id": 1}, {"op": op, "before": None, "source": {},
                               "after": {"id": 1, "title": title, "body": body}})

    escrow.run("replay", "--all", "--index", elastic.index + "-new")
    assert elastic.docs(elastic.index + "-new") == {
        "1": {"id": 1, "title": "third", "body": "long"}}


def test_replayed_events_are_not_doubled(kafka, elastic, escrow):
    escrow.flow["id"] = "position"
    kafka.produce("a", "a", "b")
    escrow.run_once()
    elastic.delete(elastic.ids()[0])

    escrow.run("replay", "--since", "1h")
    assert elastic.count() == 3 and verify(escrow) == []


@pytest.mark.parametrize("flags, complaint", [
    ((), "say what to replay"), (("--all", "--missing"), "does not go with"),
    (("--all", "--class", "mapping"), "does not go with"), (("--since", "yesterday"), "a time"),
    (("--since", "1h", "--until", "2h"), "must be after"), (("--from-offset", 9), "ends at")])
def test_says_what_is_wrong_with_the_flags(flags, complaint, kafka, escrow):
    assert complaint in escrow.run("replay", *flags, expect=2).stderr
