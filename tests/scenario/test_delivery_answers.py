"""Each item gets the outcome that its own answer gave it."""
import pytest

from support import wait_until
from support.relay import Response


def test_retries_only_the_rejected_item_after_a_pause(kafka, elastic, escrow):
    kafka.produce("a", "b", "c")
    elastic.answer_once("b", status=429)
    escrow.run_once()
    assert elastic.requests == [["a", "b", "c"], ["b"]]
    first, second = elastic.bulks
    assert second.at - first.at >= 0.02
    assert elastic.ids() == ["a", "b", "c"]
    assert kafka.committed() == 3


def test_pauses_grow_while_the_cluster_is_overloaded(kafka, elastic, escrow):
    kafka.produce("a")
    elastic.refuse(429, times=5)
    escrow.run_once()
    times = [bulk.at for bulk in elastic.bulks]
    assert len(times) == 6
    assert times[5] - times[4] > 0.3
    assert escrow.counts() == {"read": 1, "acked": 1}


def test_fewer_requests_overlap_after_429_and_more_again_later(kafka, elastic, escrow):
    open_requests, overlaps = [], []

    def slowly(request, forward):
        open_requests.append(request)
        overlaps.append(len(open_requests))
        elastic.exchange("GET", "/_cluster/health?wait_for_nodes=2&timeout=50ms")
        response = forward(request)
        open_requests.pop()
        return response

    elastic.create()
    elastic.refuse(429, times=6)
    elastic.intercept(slowly)
    escrow.config["elastic"]["bulk_bytes"] = "1KiB"
    kafka.send_all((f"k{n}", {"text": "x" * 1000}) for n in range(80))
    escrow.run_once()
    assert max(overlaps[:3]) < max(overlaps) == 4


def test_an_item_refused_with_401_lands_after_a_restart(kafka, elastic, escrow):
    kafka.produce(*"0123456789", "ten", "eleven", "twelve")
    elastic.answer("eleven", status=401)
    escrow.start()
    escrow.wait_for(acked=12)
    escrow.kill()
    elastic.mend()
    escrow.start()
    escrow.wait_for(read=13, acked=13, timeout=60)
    assert {"ten", "eleven", "twelve"} < set(elastic.ids())
    wait_until(lambda: kafka.committed() == 13)


@pytest.mark.parametrize("block", ["closed", "blocks.write", "blocks.read_only_allow_delete"])
def test_changes_for_a_blocked_index_land_once_it_opens(kafka, elastic, escrow, block):
    def set_blocked(blocked):
        if block == "closed":
            elastic.call("POST", f"/{elastic.index}/{'_close' if blocked else '_open'}")
        else:
            elastic.set({f"index.{block}": blocked or None})

    elastic.create()
    set_blocked(True)
    kafka.produce("a", "b", "c")
    escrow.start()
    escrow.wait_until(lambda: len(elastic.sent()) >= 4, what="a second try")
    set_blocked(False)
    escrow.wait_for(read=3, acked=3, timeout=60)
    assert elastic.ids() == ["a", "b", "c"]


def test_a_blocked_index_holds_up_no_other_in_its_flow(kafka, elastic, escrow):
    free = kafka.create_topic("-free")
    elastic.create(settings={"blocks.write": True})
    escrow.flow["kafka"]["topics"].append(free)
    del escrow.flow["index"]
    kafka.produce("blocked")
    escrow.start()
    escrow.wait_until(lambda: elastic.sent("blocked"))
    kafka.produce(*map(str, range(100)), topic=free)
    escrow.wait_for(read=101, acked=100)
    assert len(elastic.ids(free)) == 100
    assert len(elastic.sent()) - len(elastic.sent("blocked")) == 100


def test_a_blocked_index_cannot_fill_the_flows_memory(kafka, elastic, escrow):
    elastic.create(suffix="-blocked", settings={"blocks.write": True})
    escrow.flow.update(id="position", index=elastic.index + "-{field:to}", memory="256KiB")
    kafka.send_all((None, {"to": "blocked", "text": "x" * 1000}) for _ in range(1000))
    kafka.send(None, {"to": "free"})
    escrow.start()
    escrow.wait_for(read=1001, acked=1)


def test_only_the_document_over_the_request_limit_is_held(kafka, elastic, escrow):
    elastic.limit_bytes(10_000)
    kafka.send_all([("a", {}), ("big", {"text": "x" * 20_000}), ("c", {})])
    escrow.run_once(expect=1)
    assert elastic.ids() == ["a", "c"]
    assert escrow.held_classes() == {"big": "too_large"}
    assert kafka.committed() == 3


def test_a_batch_over_the_request_limit_is_split(kafka, elastic, escrow):
    elastic.limit_bytes(10_000)
    kafka.send_all((f"k{n}", {"text": "x" * 900}) for n in range(60))
    escrow.run_once()
    assert len(elastic.ids()) == 60


def test_a_request_refused_whole_is_bisected_down_to_its_bad_item(kafka, elastic, escrow):
    refusal = Response.of({"status": 400, "error": {
        "type": "action_request_validation_exception", "reason": "Validation Failed"}}, 400)
    elastic.intercept(lambda request, forward: refusal,
                      when=lambda request: "k37" in (item.id for item in request.items))
    kafka.produce(*(f"k{n}" for n in range(64)))
    escrow.run_once(expect=1)
    assert escrow.counts() == {"read": 64, "acked": 63, "held": 1}
    assert escrow.held_classes() == {"k37": "invalid"}
    assert len(elastic.bulks) < 20


@pytest.mark.parametrize("piped", [False, pytest.param(True, marks=pytest.mark.full_cluster)])
def test_bad_ids_and_bodies_alone_are_held_each_with_its_cause(kafka, elastic, escrow, piped):
    if piped:
        escrow.flow["pipeline"] = elastic.pipeline({"set": {"field": "piped", "value": True}})
    kafka.send_all([("a", {}), ("x" * 513, {}), ("", {}), ("b", {}), ("text", "not json"),
                    (None, {}), ("list", [1]), ("bytes", b'{"a":"\xff"}'), ("c", {})])
    escrow.run_once(expect=1)
    assert elastic.ids() == ["a", "b", "c"]
    errors = [change["error"] for change in escrow.held()]
    assert [cause["class"] for cause in errors] == [
        "invalid", "invalid", "decode", "invalid", "decode", "decode"]
    assert "512" in errors[0]["reason"]
    assert "empty" in errors[1]["reason"]
    assert "JSON" in errors[2]["reason"]
    assert kafka.committed() == 9


@pytest.mark.full_cluster
def test_a_body_that_the_pipeline_cannot_parse_fails_no_neighbour(kafka, elastic, escrow):
    escrow.flow["pipeline"] = elastic.pipeline({"set": {"field": "piped", "value": True}})
    kafka.send_all([("a", {}), ("twice", '{"n":1,"n":2}'), ("c", {})])
    escrow.run_once(expect=1)
    assert elastic.ids() == ["a", "c"]
    assert list(escrow.held_classes()) == ["twice"]


@pytest.mark.full_cluster
def test_a_drop_and_a_failure_in_one_request_get_their_own_outcomes(kafka, elastic, escrow):
    escrow.flow["pipeline"] = elastic.pipeline(
        {"drop": {"if": "ctx.key == 'drop'"}},
        {"fail": {"if": "ctx.key == 'fail'", "message": "refused on purpose"}})
    kafka.produce("a", "fail", "drop", "b")
    escrow.run_once(expect=1)
    assert {id: escrow.show(id)["state"] for id in ("a", "fail", "drop", "b")} == {
        "a": "acked", "fail": "held", "drop": "dropped", "b": "acked"}
    assert escrow.held_classes() == {"fail": "pipeline"}
    assert elastic.ids() == ["a", "b"]


def test_answers_out_of_order_are_matched_by_id(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    elastic.edit_answer(lambda answer: answer["items"].reverse(), times=1)
    kafka.send_all([("bad", {"n": "x"}), ("good", {"n": 1})])
    escrow.run_once(expect=1)
    assert escrow.held_classes() == {"bad": "mapping"}
    assert escrow.show("good")["state"] == "acked"


def test_an_item_left_out_of_the_answer_is_not_acked(kafka, elastic, escrow):
    elastic.intercept(lambda request, forward: forward(request.with_items(request.items[1:])),
                      times=1)
    kafka.produce("a", "b", "c")
    escrow.run_once()
    assert elastic.ids() == ["a", "b", "c"]


@pytest.mark.parametrize("body", [b"", b"<html>Welcome</html>", b'{"errors":false}',
                                  b'{"errors":false,"items":[{"index":{"_id":"a","sta'])
def test_a_200_that_is_no_bulk_answer_acks_nothing(kafka, elastic, escrow, body):
    elastic.intercept(lambda request, forward: Response(200, body), times=1)
    kafka.produce("a", "b")
    escrow.run_once()
    assert elastic.ids() == ["a", "b"]


def test_an_item_diverted_to_the_failure_store_is_held(kafka, elastic, escrow):
    elastic.edit_answer(lambda answer: answer["items"][0]["index"].update(failure_store="used"))
    kafka.produce("a")
    escrow.run_once(expect=1)
    assert escrow.counts() == {"read": 1, "held": 1}
    assert "failure_store" in elastic.bulks[0].query.get("filter_path", "failure_store")


@pytest.mark.parametrize("id", ["key", "position"])
def test_a_write_whose_answer_was_lost_is_counted_once(kafka, elastic, escrow, id):
    escrow.flow["id"] = id
    elastic.lose_answer()
    kafka.produce("a", "b")
    escrow.run_once()
    # A keyed write that has landed is refused the second time, and then goes one version higher.
    assert len(elastic.sent()) == {"key": 6, "position": 4}[id]
    assert len(elastic.ids()) == 2
    assert escrow.counts() == {"read": 2, "acked": 2}


def test_an_answer_that_never_comes_times_out(kafka, elastic, escrow):
    escrow.config["elastic"]["timeout"] = "200ms"
    elastic.delay_answer()
    kafka.produce("a")
    escrow.run_once()
    first, second = elastic.bulks[:2]
    assert first.query["timeout"] == "200ms"
    assert second.at - first.at > 0.2
    assert escrow.counts() == {"read": 1, "acked": 1}


def test_a_mapping_update_that_timed_out_is_retried(kafka, elastic, escrow):
    elastic.answer_once("a", status=500, type="mapper_exception",
                        reason="timed out while waiting for a dynamic mapping update")
    kafka.produce("a")
    escrow.run_once()
    assert escrow.counts() == {"read": 1, "acked": 1}


@pytest.mark.parametrize("status", [500, 502, 503, 504])
def test_a_server_error_is_retried(kafka, elastic, escrow, status):
    elastic.intercept(lambda request, forward: Response(status, b"<html>Sorry</html>"), times=2)
    kafka.produce("a", "b")
    escrow.run_once()
    assert escrow.counts() == {"read": 2, "acked": 2}


def test_a_rule_edits_one_field_and_the_digits_beside_it_stay(kafka, elastic, escrow):
    elastic.create({"retweets": {"type": "integer", "coerce": False}})
    escrow.rules("""
        rule("empty retweets", { class = "mapping", field = "retweets" }, function(failure)
          failure.doc:set("retweets", 0)
          return resend()
        end)""")
    kafka.send("a", '{"price":98765432109876543.21,"retweets":"","cents":19.90}')
    escrow.run_once()
    assert elastic.raw("a") == b'{"price":98765432109876543.21,"retweets":0,"cents":19.90}'
    assert escrow.counts() == {"read": 1, "acked": 1}


@pytest.mark.full_cluster
def test_a_keyed_change_that_the_pipeline_drops_takes_the_older_document_away(kafka, elastic,
                                                                              escrow):
    escrow.flow["pipeline"] = elastic.pipeline({"drop": {"if": "ctx.hidden == true"}})
    kafka.send_all([("a", {"hidden": False}), ("b", {"hidden": False})])
    escrow.run_once()
    kafka.send("a", {"hidden": True})
    escrow.run_once()
    assert elastic.ids() == ["b"]
    escrow.run("verify", escrow.flow["name"], "--against", "kafka")


def test_a_409_that_is_no_version_conflict_is_no_ack(kafka, elastic, escrow):
    escrow.flow["id"] = "position"
    elastic.answer(lambda item: True, 409, times=2, type="status_exception",
                   reason="Trained model [m] is not allocated to any nodes")
    kafka.produce("a")
    escrow.run_once()
    assert [item.action for item in elastic.sent()] == ["create"] * 3
    assert elastic.count() == 1
