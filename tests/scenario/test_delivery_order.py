"""Nothing goes backwards."""
import random
import time

import pytest

from support import wait_until


def now_ms():
    return time.time_ns() // 1_000_000


def test_waiting_changes_of_one_id_collapse_into_the_newest(kafka, elastic, escrow):
    slow = elastic.delay_answer()
    kafka.send("a", {"n": 0})
    escrow.start()
    slow.wait()
    kafka.send_all(("a", {"n": n}) for n in range(1, 100))
    escrow.wait_for(pending=100)
    assert len(elastic.sent()) == 1
    slow.release()
    escrow.wait_for(acked=2, superseded=98)
    assert [item.doc for item in elastic.sent()] == [{"n": 0}, {"n": 99}]


def test_when_the_newest_change_is_held_the_next_newest_is_sent(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    kafka.send_all(("a", {"n": n}) for n in (1, 2, "bad"))
    escrow.run_once(expect=1)
    assert elastic.get("a") == {"n": 2}
    assert escrow.held_classes() == {"a": "mapping"}


def test_a_delete_stands_when_the_re_insert_after_it_is_held(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    kafka.send("a", {"n": 1})
    escrow.run_once()
    kafka.send_all([("a", None), ("a", {"n": "bad"})])
    escrow.run_once(expect=1)
    assert elastic.get("a") is None
    assert escrow.held_classes() == {"a": "mapping"}


def test_a_retry_does_not_overwrite_a_newer_change(kafka, elastic, escrow):
    elastic.answer(lambda item: item.doc == {"n": 1}, status=429)
    kafka.send("a", {"n": 1})
    escrow.start()
    escrow.wait_until(elastic.sent)
    kafka.send("a", {"n": 2})
    escrow.wait_for(acked=1, superseded=1)
    assert elastic.get("a") == {"n": 2}


def test_a_write_applied_late_does_not_overwrite_a_newer_change(kafka, elastic, escrow):
    late = elastic.apply_late()
    kafka.send("a", {"n": 1})
    escrow.start()
    late.wait()
    kafka.send("a", {"n": 2})
    escrow.wait_for(read=2, pending=0)
    late.release()
    assert elastic.get("a") == {"n": 2}


def test_a_write_applied_late_does_not_outlive_its_delete(kafka, elastic, escrow):
    escrow.config["elastic"]["timeout"] = "3s"
    late = elastic.apply_late()
    kafka.send("a", {"n": 1})
    escrow.start()
    late.wait()
    kafka.send("a", None)
    escrow.wait_for(read=2, pending=0)
    late.release()
    assert elastic.get("a") is None
    assert [item.action for item in elastic.sent()].count("delete") == 1


def test_replay_does_not_revive_a_document_whose_delete_the_cluster_forgot(kafka, elastic, escrow):
    elastic.create(settings={"gc_deletes": "0s"}, mappings={"dynamic": "strict"})
    kafka.send("a", {"n": 5})
    escrow.run_once(expect=1)
    kafka.send("a", None)
    escrow.run_once()
    elastic.forget_deletes()
    elastic.call("PUT", f"/{elastic.index}/_mapping", {"dynamic": True})
    escrow.run("replay", "--held")
    assert elastic.get("a") is None
    assert escrow.counts() == {"read": 2, "acked": 1, "superseded": 1}


def test_reading_the_topic_again_does_not_revive_a_deleted_document(kafka, elastic, escrow):
    elastic.create(settings={"gc_deletes": "0s"})
    kafka.send_all([("a", {"n": 1}), ("a", None)])
    escrow.run_once()
    elastic.forget_deletes()
    before = len(elastic.sent())
    escrow.flow["kafka"]["group"] += "-again"
    escrow.run_once()
    assert elastic.get("a") is None
    assert "index" not in [item.action for item in elastic.sent()[before:]]


@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_a_change_in_a_rebuilt_topic_wins_despite_its_lower_offset(kafka, elastic, escrow, running):
    kafka.produce(*map(str, range(900)))
    kafka.send("a", {"topic": "old"})
    escrow.start()
    escrow.wait_for(acked=901)
    if not running:
        escrow.stop()
    kafka.rebuild()
    kafka.produce("x", "y")
    kafka.send("a", {"topic": "new"})
    if not running:
        escrow.start()
    escrow.wait_for(read=904, acked=904, timeout=60)
    assert elastic.get("a") == {"topic": "new"}


def test_a_rebuilt_topic_that_has_outgrown_the_old_is_read_from_its_start(kafka, elastic, escrow):
    kafka.produce("old 0", "old 1")
    escrow.run_once()
    kafka.rebuild()
    kafka.produce("new 0", "new 1", "new 2")
    escrow.run_once()
    assert len(elastic.ids()) == 5


def test_position_ids_of_a_rebuilt_topic_overwrite_no_old_event(kafka, elastic, escrow):
    escrow.flow["id"] = "position"
    kafka.produce("old 0", "old 1", "old 2")
    escrow.run_once()
    kafka.rebuild()
    kafka.produce("new 0", "new 1")
    escrow.run_once()
    assert sorted(doc["key"] for doc in elastic.docs().values()) == [
        "new 0", "new 1", "old 0", "old 1", "old 2"]


def test_a_key_that_moves_to_a_new_partition_keeps_going_forwards(kafka, elastic, escrow):
    kafka.send_all((("a", {"n": n}) for n in range(50)), timestamp=now_ms() - 1000)
    escrow.run_once()
    kafka.set_partitions(2)
    kafka.send("a", {"n": 50}, partition=1)
    escrow.run_once()
    assert elastic.get("a") == {"n": 50}


@pytest.mark.parametrize("times", [
    lambda now: [now + 500, now - 500, now + 400, now - 400],
    lambda now: [now, -1, -1, now - 1],
    lambda now: [now, now * 1000, now, now + 1],
], ids=["skewed", "absent", "microseconds"])
def test_the_later_offset_wins_whatever_the_records_times(kafka, elastic, new_escrow, times):
    # Each change goes through another host, whose ledger knows nothing of the last.
    for n, timestamp in enumerate(times(now_ms())):
        kafka.send("a", {"n": n}, timestamp=timestamp)
        new_escrow().run_once()
        assert elastic.get("a") == {"n": n}


def test_the_newest_change_goes_above_whatever_version_is_stored(kafka, elastic, escrow):
    elastic.put("a", {"by": "someone else"}, version=2**63 - 10, version_type="external")
    kafka.send("a", {"n": 1})
    escrow.run_once()
    assert elastic.get("a") == {"n": 1}
    assert elastic.hit("a")["_version"] == 2**63 - 9


def test_a_version_that_none_can_exceed_is_a_conflict(kafka, elastic, escrow):
    elastic.put("a", {"by": "someone else"}, version=2**63 - 1, version_type="external")
    kafka.produce("a")
    escrow.run_once(expect=1)
    assert escrow.held_classes() == {"a": "conflict"}
    assert elastic.get("a") == {"by": "someone else"}


def test_the_sources_own_version_can_be_sent(kafka, elastic, escrow):
    escrow.flow["version"] = {"field": "rev"}
    kafka.send("a", {"rev": 7})
    escrow.run_once()
    assert elastic.hit("a")["_version"] == 7
    kafka.send("a", {"rev": 5})
    escrow.run_once(expect=(0, 1))
    assert elastic.get("a") == {"rev": 7}


def test_a_re_insert_whose_own_version_restarts_is_a_conflict(kafka, elastic, escrow):
    escrow.flow["version"] = {"field": "rev"}
    kafka.send("a", {"rev": 7})
    escrow.run_once()
    kafka.send("a", None)
    escrow.run_once()
    assert (elastic.sent()[-1].version, elastic.get("a")) == (8, None)
    kafka.send("a", {"rev": 1})
    escrow.run_once(expect=1)
    assert escrow.held_classes() == {"a": "conflict"}


@pytest.mark.parametrize("seed", [1, 2])
def test_the_index_ends_as_the_topic_says_under_random_faults(kafka, elastic, escrow, seed):
    dice = random.Random(seed)
    changes = [(f"k{dice.randrange(40)}", None if dice.random() < 0.2 else {"n": n})
               for n in range(2000)]
    elastic.answer(lambda item: dice.random() < 0.1, status=429)
    elastic.intercept(lambda request, forward: forward(request) and None,
                      when=lambda request: request.is_bulk and dice.random() < 0.1)
    kafka.set_partitions(3)
    escrow.start()
    for at in range(0, len(changes), 100):
        kafka.send_all(changes[at:at + 100])
        wait_until(lambda: escrow.status()["read"] >= at)
    escrow.wait_for(read=2000, held=0, pending=0, timeout=90)
    assert elastic.docs() == {key: doc for key, doc in dict(changes).items() if doc}


def test_a_backlog_of_hot_keys_sends_little_but_their_last_changes(kafka, elastic, escrow):
    dice, model = random.Random(1), {}
    records = [(str(dice.randrange(dice.choice([10, 3000]))), None if n % 7 == 0 else {"n": n})
               for n in range(60000)]
    model.update(records)
    kafka.send_all(records)
    escrow.flow["memory"] = "256KiB"
    escrow.run_once()
    assert elastic.docs() == {key: value for key, value in model.items() if value}
    assert escrow.counts()["read"] == len(records) and len(elastic.sent()) < 1.5 * len(model)


def test_nothing_is_sent_when_the_ledger_cannot_tell_whether_the_id_was_deleted(kafka, elastic,
                                                                                escrow):
    escrow.flow["version"] = {"field": "rev"}
    kafka.send_all([("a", {"rev": 5}), ("a", None)])
    escrow.run_once()
    daemon = escrow.start()
    kafka.send("b", {"rev": 1})
    escrow.wait_until(lambda: kafka.committed() == 3)
    sent = len(elastic.sent())

    for segment in escrow.ledger.glob("*.seg"):
        with segment.open("r+b") as file:
            file.truncate(0)
    kafka.send_all([("c", {"rev": 1}), ("a", {"rev": 3})])
    assert daemon.wait() == 2
    assert "ledger" in escrow.log
    assert "a" not in [item.id for item in elastic.sent()[sent:]]
