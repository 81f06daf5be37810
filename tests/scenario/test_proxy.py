"""What the proxy's clients are told, and what the ledger learns."""
import gzip
import json
import random
import zlib

import pytest
from support.proxy import LOGSTASH_FILTER, Proxy, action, items_of, ndjson, statuses
from support.relay import Response

MEND = """
rule("no number", { class = "mapping", field = "n" }, function(failure)
  failure.doc:set("n", 0)
  return resend()
end)
"""


@pytest.fixture
def proxy(escrow, elastic):
    return Proxy(escrow, elastic.create({"n": "integer"}))


def test_all_four_actions_are_answered_and_recorded(proxy, escrow, elastic):
    answer = proxy.bulk(action("index", "a"), {"n": 1}, action("create", "b"), {"n": 2},
                        action("update", "a"), {"doc": {"m": 3}}, action("delete", "b"),
                        action("index"), {"n": 4}, action("delete", "never"))
    assert statuses(answer) == [201, 201, 200, 200, 201, 404]
    generated = items_of(answer)[4]["_id"]
    assert elastic.docs() == {"a": {"n": 1, "m": 3}, generated: {"n": 4}}
    assert escrow.counts() == {"read": 6, "acked": 6}
    assert (proxy.show("a")["state"], proxy.show("a")["version"]) == ("acked", 2)
    assert proxy.show("b")["op"] == "delete"
    assert proxy.show(generated)["state"] == "acked"


@pytest.mark.parametrize("form", ["plain", "gzip", "deflate", "chunked", "crlf"])
def test_a_bulk_reaches_the_cluster_byte_for_byte(proxy, escrow, elastic, form):
    body = ndjson(action("index", 'q"é', _index=elastic.index), '{"big": 98765432109876543.21}')
    body = b"\r\n" + body.replace(b"\n", b"\r\n") if form == "crlf" else body
    sent = {"gzip": gzip.compress(body), "deflate": zlib.compress(body),
            "chunked": iter([body[:9], body[9:]])}.get(form, body)
    if form == "deflate":
        elastic.intercept(lambda request, forward: forward(
            type(request)(**{**vars(request), "body": zlib.decompress(request.body)})))
    headers = {"Content-Encoding": form} if form in ("gzip", "deflate") else {}
    assert statuses(proxy.send("PUT", "/_bulk", sent, headers)) == [201]
    assert [bulk.body for bulk in elastic.bulks] == [sent if form == "deflate" else body]
    assert proxy.show('q"é')["state"] == "acked"


@pytest.mark.parametrize("paths", [
    "errors,items.*.error,items.*.status", "items.*.error.type", "**._id", "items.**.type",
    "-took,-items.*._shards,-**._seq_no", "items.*._sh*,-items.*._shards.total", "nothing",
    "items.index.res*lt,errors", "items.*._shards.**"])
def test_filter_path_gives_what_the_cluster_would(proxy, escrow, elastic, paths):
    lines = action("index", "a"), {"n": 1}, action("index", "b"), {"n": "x"}, action("delete", "c")
    twin = elastic.create({"n": "integer"}, suffix="-twin")
    direct = elastic.exchange("POST", f"/{twin}/_bulk?filter_path={paths}", ndjson(*lines))[1]
    assert proxy.bulk(*lines, query=f"filter_path={paths}").body == direct.replace(b"-twin", b"")
    assert escrow.counts() == {"read": 3, "acked": 2, "held": 1}


def test_single_document_writes_are_recorded_and_mended(proxy, escrow, elastic):
    escrow.rules(MEND)
    base = f"/{elastic.index}"
    assert proxy.send("PUT", f"{base}/_doc/a%2Fb+c", '{\n "n": "x"\n}').status == 201
    assert proxy.send("POST", f"{base}/_update/a%2Fb+c", {"doc": {"n": "y", "m": 1}}).status == 200
    assert proxy.send("PUT", f"{base}/_create/gone?filter_path=result", {"n": 1}).json() == {
        "result": "created"}
    assert proxy.send("DELETE", f"{base}/_doc/gone").status == 200
    generated = proxy.send("POST", f"{base}/_doc", {"n": 2}).json()["_id"]
    missing = proxy.send("POST", f"{base}/_update/none?filter_path=result", {"doc": {"n": 1}})
    assert (missing.status, missing.json()["error"]["type"]) == (404, "document_missing_exception")
    assert elastic.docs() == {"a/b+c": {"n": 0, "m": 1}, generated: {"n": 2}}
    assert escrow.counts() == {"read": 6, "acked": 5, "held": 1}
    assert proxy.show("a/b+c")["version"] == 2


def test_a_mended_item_is_sent_again_within_the_request(proxy, escrow, elastic):
    escrow.rules(MEND)
    answer = proxy.bulk(action("index", "a"), {"n": 1}, action("index", "b", routing="r"),
                        '{"n":"?","d":19.990}', action("index"), {"n": "x"})
    assert (answer.json()["errors"], statuses(answer)) == (False, [201, 201, 201])
    assert elastic.requests == [["a", "b", None], ["b", None]]
    assert (elastic.sent("b")[1].source, elastic.sent("b")[1].meta["routing"]) == (
        b'{"n":0,"d":19.990}', "r")
    assert escrow.counts() == {"read": 3, "acked": 3}


@pytest.mark.parametrize("later, left", [
    ((action("index", "a"), {"n": 2}), {"a": {"n": 2}}), ((action("delete", "a"),), {})])
def test_a_mended_item_never_overtakes_a_later_one(proxy, escrow, elastic, later, left):
    escrow.rules(MEND)
    assert statuses(proxy.bulk(action("index", "a"), {"n": "x"}, *later))[0] == 400
    assert elastic.docs() == left
    assert escrow.counts() == {"read": 2, "acked": 1, "superseded": 1}


def test_a_rule_that_drops_or_keeps_resending_fakes_no_success(proxy, escrow, elastic):
    escrow.rules("""rule("r", { class = "mapping" }, function(failure)
                      return failure.id == "a" and drop("unwanted") or resend() end)""")
    answer = proxy.bulk(action("index", "a"), {"n": "x"}, action("index", "b"), {"n": "x"})
    assert statuses(answer) == [400, 400]
    assert (proxy.show("a")["why"], proxy.show("b")["state"]) == ("unwanted", "held")
    assert len(elastic.sent("b")) == 6


def test_a_rule_may_send_an_item_to_another_index(proxy, escrow, elastic):
    escrow.rules('rule("r", { class = "mapping" }, function(failure)'
                 ' return resend{ index = failure.index .. "-odd" } end)')
    assert items_of(proxy.bulk(action("index", "a"), {"n": "x"}))[0]["_index"].endswith("-odd")
    assert proxy.send("PUT", f"/{elastic.index}/_doc/b", {"n": "y"}).status == 201
    assert elastic.ids(elastic.index + "-odd") == ["a", "b"]
    assert proxy.show("a")["why"] == f"a rule sent it to index {elastic.index}-odd"


@pytest.mark.parametrize("bad", [
    (action("index", "x" * 513), {"n": 1}), (action("delete"),), (action("update", "u"), "{"),
    (action("index", "t", _type="doc"), {"n": 1}), ('{"index":{"_id":"a"b"}}', {"n": 1})])
def test_an_item_that_spoils_the_whole_request_fails_alone(proxy, escrow, elastic, bad):
    answer = proxy.bulk(action("index", "a"), {"n": 1}, *bad, action("index", "a"), {"n": 2},
                        action("index", "b"), {"n": 3})
    assert statuses(answer) == [201, 400, 200, 201]
    assert elastic.docs() == {"a": {"n": 2}, "b": {"n": 3}}
    assert escrow.counts() == {"read": 4, "acked": 3, "held": 1}


def test_an_item_over_the_clusters_limit_fails_alone(proxy, escrow, elastic):
    elastic.limit_bytes(2000)
    answer = proxy.bulk(action("index", "a"), {"n": 1}, action("index", "b"), {"s": "x" * 3000})
    assert statuses(answer) == [201, 413]
    assert escrow.held_classes() == {"b": "too_large"}


def test_a_last_action_without_its_document_is_answered_too(proxy):
    assert statuses(proxy.bulk(action("index", "a"), {"n": 1}, action("index", "b"))) == [201, 400]


@pytest.mark.parametrize("query, first", [("colour=red", action("index", "a")),
                                          ("", action("upsert", "a"))])
def test_a_fault_of_the_request_gets_the_clusters_answer(proxy, escrow, elastic, query, first):
    lines = first, {"n": 1}, action("index", "b"), {"n": 2}
    answer = proxy.bulk(*lines, query=query)
    assert (answer.status, answer.body) == elastic.exchange(
        "POST", f"/{elastic.index}/_bulk?{query}", ndjson(*lines))
    assert answer.status == 400 and len(elastic.bulks) <= 2
    assert escrow.counts() == {}


@pytest.mark.full_cluster
@pytest.mark.parametrize("with_ids", [True, False])
def test_answers_that_a_pipeline_swaps_are_put_back(proxy, escrow, elastic, with_ids):
    pipeline = elastic.pipeline({"drop": {"if": "ctx.n == 2"}},
                                {"fail": {"if": "ctx.n % 2 == 1", "message": "odd {{n}}"}})
    lines = [line for n in range(5)
             for line in (action("index", str(n) if with_ids else None), {"n": n})]
    items = items_of(proxy.bulk(*lines, query=f"pipeline={pipeline}"))
    assert [item.get("result") or item["error"]["reason"] for item in items] == [
        "created", "odd 1", "noop", "odd 3", "created"]
    assert [(held["doc"], held["error"]["reason"]) for held in escrow.held()] == [
        ({"n": 1}, "odd 1"), ({"n": 3}, "odd 3")]
    assert elastic.count() == 2


@pytest.mark.full_cluster
def test_a_body_that_is_not_json_does_not_fail_its_pipelines_other_items(proxy, escrow, elastic):
    pipeline = elastic.pipeline({"set": {"field": "m", "value": 1}})
    answer = proxy.bulk(action("index"), {"n": 1}, action("index"), "{oops", action("index"),
                        {"n": 3}, query=f"pipeline={pipeline}&{LOGSTASH_FILTER}")
    assert statuses(answer) == [201, 400, 201]
    assert ([held["value"] for held in escrow.held()], elastic.count()) == (["{oops"], 2)


def test_an_item_that_the_answer_leaves_out_is_not_called_a_success(proxy, escrow, elastic):
    elastic.edit_answer(lambda answer: answer["items"].pop(0))
    answer = proxy.bulk(action("index", "a"), {"n": 1}, action("index", "b"), {"n": 2})
    assert (statuses(answer), elastic.requests) == ([503, 201], [["a", "b"]])
    assert escrow.held_classes() == {"a": "unavailable"}


def test_a_lost_answer_is_the_clients_to_retry(proxy, escrow, elastic):
    assert statuses(proxy.bulk(action("index"), {"n": 1})) == [201]
    elastic.lose_answer()
    assert proxy.bulk(action("index"), {"n": 2}).status == 502
    elastic.refuse(429, times=1)
    assert proxy.bulk(action("index"), {"n": 3}).status == 429
    elastic.go_down()
    assert proxy.bulk(action("index"), {"n": 4}).status == 503
    assert (elastic.count(), escrow.counts()) == (2, {"read": 1, "acked": 1})


def test_a_cluster_that_fails_between_rounds_costs_no_success(proxy, escrow, elastic):
    escrow.rules(MEND)
    elastic.intercept(lambda request, forward: Response(503), when=lambda r: len(r.items) == 1)
    answer = proxy.bulk(action("index", "a"), {"n": 1}, action("index", "b"), {"n": "x"})
    assert statuses(answer) == [201, 503]
    assert [held["value"] for held in escrow.held()] == ['{"n": "x"}']


def test_filters_run_first(proxy, escrow, elastic):
    proxy.options["filters"] = [("drop", {"if": "ctx.noise == true"}),
                                ("convert", {"field": "n", "type": "integer"})]
    answer = proxy.bulk(action("index", "a"), {"n": "7"}, action("index", "b"), {"noise": True},
                        action("index", "c"), {"n": "x"})
    assert [item.get("result") or item["status"] for item in items_of(answer)] == [
        "created", "noop", 400]
    assert proxy.send("PUT", f"/{elastic.index}/_doc/d", {"n": "y"}).status == 400
    assert (elastic.docs(), escrow.held_classes()) == (
        {"a": {"n": 7}}, {"c": "filter", "d": "filter"})
    escrow.stop()
    escrow.rules(MEND.replace("mapping", "filter"))
    assert proxy.replay() == {"acked": 2}
    assert elastic.docs() == {"a": {"n": 7}, "c": {"n": 0}, "d": {"n": 0}}


def test_observing_records_and_changes_nothing(proxy, escrow, elastic):
    escrow.rules(MEND)
    proxy.options["observe"] = True
    elastic.edit_answer(lambda answer: answer["items"].reverse(), times=1)
    answer = proxy.bulk(action("index", "a"), {"n": 1}, action("index", "b"), {"n": "x"})
    assert statuses(answer) == [400, 201]
    assert proxy.bulk(action("index", "c"), {"n": 1}, action("delete")).status == 400
    assert elastic.requests == [["a", "b"], ["c", None]]
    assert escrow.held_classes() == {"b": "mapping", "c": "invalid", None: "invalid"}


@pytest.mark.parametrize("seed", range(3))
def test_the_index_is_what_the_answers_say_in_request_order(proxy, escrow, elastic, seed):
    escrow.rules(MEND)
    dice = random.Random(seed)
    elastic.answer(lambda item: dice.random() < 0.1, 429)
    model, total = {}, 0
    for _ in range(6):
        writes = [(dice.choice(["index", "index", "create", "update", "delete"]),
                   dice.choice(["a", "b", "c", "d", "e", "f", "g", "x" * 513]),
                   {"n": dice.choice([1, 2, "bad"]), "at": total + n}) for n in range(20)]
        total += len(writes)
        lines = [line for op, id, doc in writes for line in (
            action(op, id), {"update": {"doc": doc}, "delete": None}.get(op, doc)) if line]
        for (op, id, doc), item in zip(writes, items_of(proxy.bulk(*lines)), strict=True):
            assert item["_id"] == id
            if "error" not in item:
                model[id] = None if op == "delete" else json.loads(
                    json.dumps(doc).replace('"bad"', "0"))
        assert elastic.docs() == {id: doc for id, doc in model.items() if doc}
    assert escrow.status()["read"] == total
