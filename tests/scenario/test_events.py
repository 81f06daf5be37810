"""Events in a data stream that rolls over, expires, and is shared with other shippers."""
import shutil
import time

import pytest

from support.relay import Response
from support.verifying import report, verify

pytestmark = pytest.mark.full_cluster
KAFKA = "--against", "kafka"
both = pytest.mark.parametrize("against", [(), KAFKA], ids=["ledger", "kafka"])


@pytest.fixture(autouse=True)
def stream(kafka, elastic, escrow):
    elastic.call("PUT", f"/_index_template/{elastic.index}", {
        "index_patterns": [elastic.index], "data_stream": {},
        "template": {"settings": {"number_of_replicas": 0}}})
    escrow.flow["id"] = "position"


def roll_over(elastic):
    """Returns the index that is written to no more."""
    return elastic.call("POST", f"/{elastic.index}/_rollover")["old_index"]


def fill(kafka, elastic, escrow, indices=2):
    """Three events in each."""
    old = []
    for _ in range(indices):
        kafka.send_all((None, {"@timestamp": n}) for n in range(3))
        escrow.run_once()
        old.append(roll_over(elastic))
    return old


@both
def test_a_lost_event_is_written_again(against, kafka, elastic, escrow):
    fill(kafka, elastic, escrow)
    assert verify(escrow, *against) == []
    hit = next(elastic.hits())
    elastic.delete(hit["_id"], index=hit["_index"])

    assert verify(escrow, *against, "--repair", expect=0) == [("missing", hit["_id"])]
    assert elastic.count() == 6 and verify(escrow, *against) == []


@both
def test_another_shippers_events_are_left_alone(against, kafka, elastic, escrow):
    fill(kafka, elastic, escrow, 1)
    elastic.call("POST", f"/{elastic.index}/_doc", {"@timestamp": 1})
    roll_over(elastic)
    assert verify(escrow, *against, "--repair", expect=0) == []
    assert elastic.count() == 4


def test_an_event_of_another_escrow_is_never_deleted(kafka, elastic, escrow):
    fill(kafka, elastic, escrow, 1)
    elastic.put("0-1-0123456789abcdef", {"@timestamp": 1}, op_type="create")
    assert verify(escrow, *KAFKA, "--repair", expect=0) == []
    escrow.run("verify", "--repair", expect=2)
    assert elastic.count() == 4


@pytest.mark.parametrize("has_ledger", [True, False], ids=["own ledger", "no ledger"])
@pytest.mark.parametrize("how", [["--all"], ["--since", "1h"]], ids=["all", "since"])
def test_a_replay_after_a_rollover_doubles_nothing(how, has_ledger, kafka, elastic, escrow):
    fill(kafka, elastic, escrow)
    if not has_ledger:
        shutil.rmtree(escrow.ledger)
    assert escrow.run("replay", *how, "--json").json()["acked"] == 6
    assert elastic.count() == 6


def test_an_answer_that_is_lost_across_a_rollover_doubles_nothing(kafka, elastic, escrow):
    def lose(request, forward):
        forward(request)
        roll_over(elastic)
    elastic.intercept(lose, times=1)
    kafka.send_all((None, {"@timestamp": n}) for n in range(3))
    escrow.run_once()
    assert elastic.count() == 3 and escrow.counts() == {"read": 3, "acked": 3}
    assert verify(escrow) == []


def test_a_crash_across_a_rollover_doubles_nothing(kafka, elastic, escrow):
    slow = elastic.delay_answer()
    kafka.send_all((None, {"@timestamp": n}) for n in range(3))
    escrow.start()
    slow.wait()
    escrow.kill()
    slow.release()
    roll_over(elastic)
    escrow.run_once()
    assert elastic.count() == 3


@both
def test_what_the_stream_has_retired_is_not_missing_nor_written_back(against, kafka, elastic,
                                                                     escrow):
    first, _ = fill(kafka, elastic, escrow)
    elastic.call("DELETE", f"/{first}")

    assert report(escrow, *against, "--repair", expect=0)["retired"] == 3
    assert escrow.run("replay", "--all", "--json").json()["retired"] == 3
    shutil.rmtree(escrow.ledger)
    assert report(escrow, *KAFKA, "--repair", expect=0)["retired"] == 3
    assert elastic.count() == 3


def test_a_user_who_may_not_look_replays_nothing(kafka, elastic, escrow):
    fill(kafka, elastic, escrow, 1)
    elastic.intercept(lambda request, forward: Response.of({"error": "forbidden"}, 403),
                      when=lambda request: not request.is_bulk)
    assert "privileges" in escrow.run("replay", "--all", expect=2).stderr
    assert elastic.count() == 3


def test_since_checks_only_the_records_from_then(kafka, elastic, escrow):
    now = time.time_ns() // 1_000_000
    for age_s in 7200, 60, 30:
        kafka.send(None, {"@timestamp": age_s}, timestamp=now - age_s * 1000)
    escrow.run_once()
    hits = {hit["_source"]["@timestamp"]: hit for hit in elastic.hits()}
    for age_s in 7200, 60:
        elastic.delete(hits[age_s]["_id"], index=hits[age_s]["_index"])

    found = report(escrow, "--since", "1h")
    assert [finding["id"] for finding in found["findings"]] == [hits[60]["_id"]]
    assert found["checked"] == 2
