"""Where the ledger's acks may not be the whole truth, no verify says clean until it is settled."""
import time

import pytest

from support import wait_until
from support.cdc import change
from support.kafka import COMPACTED
from support.verifying import doubts, report, verify

KAFKA = "--against", "kafka"
TRUNCATE = None, change("t")


def row(id, **more):
    return {"id": id}, change("c", {"id": id, **more})


@pytest.mark.parametrize("anchor", ["kept", "gone"])
def test_tombstones_that_expired_unread_leave_extras_which_repair_deletes(anchor, kafka, elastic,
                                                                          escrow):
    kafka.rebuild(config=COMPACTED)
    kafka.produce(*sorted(["gone", "kept"], key=anchor.__eq__))
    escrow.run_once()
    assert verify(escrow, *KAFKA, "--incremental") == []
    kafka.send("gone", None)
    kafka.compact(["gone"])
    escrow.run_once()

    # An anchor that has left no trace may as well have been cut off.
    assert doubts(escrow) == ["cut"] * (anchor == "gone") + ["tombstones"]
    assert "escrow verify main --against kafka --repair" in report(escrow, expect=2)["error"]
    assert verify(escrow, *KAFKA, "--incremental") == [("extra", "gone")]
    assert verify(escrow, *KAFKA, "--repair", expect=0) == [("extra", "gone")]
    assert elastic.ids() == ["filler", "kept"]
    assert doubts(escrow) == verify(escrow) == []


def test_a_large_value_that_was_compacted_unread_is_a_gap(kafka, elastic, escrow):
    def update(title, body):
        kafka.send({"id": 1}, change("u", {"id": 1, "title": title, "body": body}))

    def is_compacted():
        kafka.send(*row(2))
        return 3 not in dict(kafka.records())

    unchanged = "__debezium_unavailable_value"
    kafka.rebuild(config={**COMPACTED, "delete.retention.ms": 86400000})
    escrow.flow["format"] = "debezium"
    kafka.send_all([row(1, title="first", body="old"), ({"id": 1}, change("u", {
        "id": 1, "title": "second", "body": unchanged}))])
    escrow.run_once()
    assert doubts(escrow) == []
    update("third", "new")
    update("fourth", "newer")
    update("fifth", unchanged)
    wait_until(is_compacted, 60)
    assert "REPLICA IDENTITY FULL" in escrow.run_once().stderr
    assert report(escrow, *KAFKA, expect=2)["doubts"] == ["gap"]


@pytest.mark.parametrize("has_run", [False, True], ids=["stopped", "run since"])
def test_a_gap_is_never_clean_until_an_operator_accepts_it(kafka, elastic, escrow, has_run):
    kafka.produce("updated", "deleted")
    escrow.run_once()
    kafka.send_all([("updated", {"n": 2}), ("deleted", None), ("later", {})])
    kafka.delete_records(4)
    if not has_run:
        assert report(escrow, *KAFKA, "--idle", expect=2)["doubts"] == ["gap"]
    escrow.run_once(expect=1)

    for flags in (), KAFKA, (*KAFKA, "--repair"):
        assert report(escrow, *flags, expect=2)["doubts"] == ["gap"]
    assert verify(escrow, "--since", "1h") == []
    kafka.send_all([("updated", {"n": 2}), ("deleted", None)])
    if has_run:
        escrow.start()
        escrow.wait_for(read=5, pending=0)
    else:
        escrow.run_once()
    escrow.run("accept", "--why", "produced again")

    assert doubts(escrow) == verify(escrow) == verify(escrow, *KAFKA) == []
    assert escrow.status()["flows"][0]["settled"]["why"] == "produced again"


def test_records_behind_an_open_transaction_are_not_passed_over(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    producer = kafka.open_transaction("hanging")
    kafka.send("a", None)

    for flags in (), KAFKA:
        assert report(escrow, "--idle", *flags, expect=2)["doubts"] == ["open_transaction"]
    assert "transaction" in escrow.run_once(expect=2).stderr
    assert doubts(escrow) == ["open_transaction"]

    producer.abort_transaction(30)
    escrow.run_once()
    assert elastic.ids() == doubts(escrow) == verify(escrow, "--idle") == []


@pytest.mark.parametrize("partitions", [1, 3])
def test_nothing_from_before_a_truncate_is_wanted(kafka, elastic, escrow, partitions):
    escrow.flow["format"] = "debezium"
    elastic.create({"n": "integer"})
    kafka.rebuild(partitions)
    kafka.send_all([*(row(id) for id in range(30)), row(99, n="bad")])
    escrow.run_once(expect=1)
    assert len(verify(escrow, *KAFKA, "--incremental")) == 1
    time.sleep(0.01)
    kafka.send(*TRUNCATE, partition=0)
    time.sleep(0.01)
    kafka.send_all([row(1, n=1), row(2, n=2)])
    escrow.run_once(expect=1)
    elastic.delete("7")

    assert report(escrow, expect=2)["doubts"] == ["truncate"]
    for replay in ["--all"], ["--held"], ["--ids", "-"]:
        escrow.run("replay", *replay, input="7\n", expect=(0, 1))
    escrow.run("verify", "--repair", expect=2)
    assert elastic.get("7") is None
    ghosts = sorted(("extra", str(id)) for id in range(30) if id not in (1, 2, 7))
    assert verify(escrow, *KAFKA) == verify(escrow, *KAFKA, "--incremental") == ghosts
    assert "--allow-mass-delete" in escrow.run("verify", *KAFKA, "--repair", expect=2).stderr

    verify(escrow, *KAFKA, "--repair", "--allow-mass-delete", expect=0)
    assert elastic.ids() == ["1", "2"]
    assert doubts(escrow) == escrow.held() == verify(escrow) == []
    assert verify(escrow, *KAFKA, "--incremental") == []


def test_a_truncate_ends_only_its_own_tables_rows(kafka, elastic, escrow):
    def event(action, table, id=None):
        columns = [{"name": "id", "type": "integer", "value": id}]
        return None, {"action": action, "schema": "s", "table": table, "columns": columns,
                      "pk": [{"name": "id", "type": "integer"}]}
    escrow.flow["format"] = "wal2json"
    kafka.send_all([event("I", "a", 1), event("I", "b", 1), event("T", "a")])
    escrow.run_once(expect=1)
    assert verify(escrow, *KAFKA, "--repair", expect=0) == [("extra", "s:a:1")]
    assert elastic.ids() == ["s:b:1"]


def test_a_held_write_stays_ended_when_retention_has_taken_its_truncate(kafka, elastic, escrow):
    escrow.flow["format"] = "debezium"
    elastic.create(mappings={"dynamic": "strict"})
    kafka.send_all([row(1), TRUNCATE])
    escrow.run_once(expect=1)
    kafka.delete_records(2)
    elastic.call("PUT", f"/{elastic.index}/_mapping", {"dynamic": True})
    escrow.run("replay", "--held", expect=1)
    assert elastic.ids() == [] and escrow.counts()["superseded"] == 1


def test_a_version_field_may_start_again_after_a_truncate(kafka, elastic, escrow):
    escrow.flow.update(format="debezium", version={"field": "rev"})
    for records in [row(1, rev=7)], [TRUNCATE], [row(1, rev=1)]:
        kafka.send_all(records)
        escrow.run_once(expect=(0, 1))
    assert escrow.held_classes()["1"] == "conflict"
    assert verify(escrow, *KAFKA, "--repair", expect=0) == [("differs", "1")]
    assert elastic.get("1") == {"id": 1, "rev": 1}


def test_a_new_index_from_a_trimmed_topic_lacks_what_retention_took(kafka, elastic, escrow):
    kafka.produce(*map(str, range(100)))
    escrow.run_once()
    kafka.delete_records(80)
    new = elastic.create(suffix="-new")
    escrow.run("replay", "--all", "--index", new, expect=2)
    found = report(escrow, "--index", new, "--content", "--repair", expect=2)
    assert (found["missing"], found["repair"]["unmended"]) == (80, {"no_record": 80})


def test_a_host_that_never_saw_the_trimmed_records_cannot_say_clean(kafka, elastic, new_escrow):
    kafka.produce("a", "b")
    new_escrow().run_once()
    kafka.delete_records(1)
    elastic.delete("a")
    assert "retention has removed" in report(new_escrow(), *KAFKA, expect=2)["error"]


def test_a_repaired_ledgers_doubt_is_settled_by_the_running_daemon(kafka, elastic, escrow):
    for keys in "ab", "cd", "ef":
        kafka.produce(*keys)
        escrow.run_once()
    segment = next(escrow.ledger.glob("*.seg"))
    data = bytearray(segment.read_bytes())
    data[len(data) // 2] ^= 1
    segment.write_bytes(data)
    escrow.run("ledger repair", expect=(0, 1))
    escrow.start()
    escrow.wait_until(kafka.members)
    assert "repaired_ledger" in doubts(escrow)
    assert verify(escrow, *KAFKA) == [] and "repaired_ledger" not in doubts(escrow)


def test_the_ledger_claims_only_agreement_and_says_when_the_source_was_checked(kafka, escrow):
    kafka.produce("a")
    escrow.run_once()
    summary = report(escrow)["summary"]
    assert summary.startswith("agrees with the ledger") and "never been checked" in summary
    finished = report(escrow, *KAFKA)["finished"]
    assert report(escrow)["source_checked"] == report(escrow)["source_checked"] == finished


def test_repair_is_refused_when_the_daemon_runs_other_filters(kafka, elastic, escrow):
    script = "return function(doc) doc:set('tag', '%s') end"
    escrow.write("tag.lua", script % "old")
    escrow.flow["filters"] = [{"lua": {"file": "tag.lua"}}]
    kafka.produce("a")
    escrow.start()
    escrow.wait_for(acked=1)
    assert verify(escrow, "--content", "--incremental") == []
    escrow.write("tag.lua", script % "new")

    assert verify(escrow, "--content", "--incremental") == [("differs", "a")]
    assert "restart it" in escrow.run("verify", "--content", "--repair", expect=2).stderr
    assert len(elastic.sent()) == 1
    escrow.stop()
    verify(escrow, "--content", "--repair", expect=0)
    assert elastic.get("a")["tag"] == "new"


@pytest.mark.parametrize("text, cause", [("a1 \n", "white space"), ('"a1"\n', "quotes"),
                                         ('["a1"]\n', "JSON"), ("\n", "no IDs")])
def test_a_list_of_ids_that_could_mean_two_things_is_refused(kafka, escrow, text, cause):
    kafka.produce("a1")
    escrow.run_once()
    assert cause in escrow.run("verify", "--ids", "-", input=text, expect=2).stderr


@pytest.mark.parametrize("stored", [50, 70])
def test_where_no_lanes_change_is_newer_either_is_right(kafka, elastic, escrow, stored):
    now = time.time_ns() // 1_000_000 - 1000
    kafka.set_partitions(2)
    for partition, at in (0, 100), (0, 50), (1, 70):
        kafka.send("a", {"at": at}, partition=partition, timestamp=now + at)
    escrow.run_once()
    elastic.put("a", {"at": stored})
    assert verify(escrow, *KAFKA) == verify(escrow, "--content") == []
    elastic.put("a", {"at": 100})
    assert verify(escrow, *KAFKA) == [("differs", "a")]
