"""What the proxy holds, what clears it, and the guards that a replay goes under."""
import concurrent.futures

import pytest
from support.monitor import Monitor
from support.proxy import LOGSTASH_FILTER, Proxy, action, ndjson, statuses
from support.relay import Response, error


@pytest.fixture
def proxy(escrow, elastic):
    return Proxy(escrow, elastic.create({"n": "integer"}))


@pytest.fixture
def refused(proxy, elastic):
    """Sends a bulk while the index is blocked for writes."""
    def send(*lines):
        elastic.set({"index.blocks.write": True})
        assert set(statuses(proxy.bulk(*lines, query=LOGSTASH_FILTER))) == {403}
        elastic.set({"index.blocks.write": False})
    return send


@pytest.mark.parametrize("daemon", ["running", "killed"])
def test_what_a_beats_like_client_gives_up_on_is_replayed(proxy, escrow, elastic, refused, daemon):
    escrow.config["ledger"]["sync_interval"] = "1m"
    refused(action("create"), {"n": 1}, action("create"), {"n": 1}, action("index", "a"), {"n": 2})
    if daemon == "killed":
        escrow.kill()
    assert [held["error"]["class"] for held in escrow.held("--flow", "proxy")] == ["blocked"] * 3
    assert proxy.show("a")["state"] == "held"
    assert proxy.replay("--dry-run") == {"would_send": 3}
    assert proxy.replay() == {"acked": 3}
    assert [item.action for item in elastic.bulks[-1].items] == ["create"] * 3
    assert sorted(doc["n"] for doc in elastic.docs().values()) == [1, 1, 2]
    assert escrow.counts() == {"read": 3, "acked": 3}


@pytest.mark.parametrize("id", ["a", None])
def test_the_clients_own_retries_are_held_once_and_its_success_clears_them(
        proxy, escrow, elastic, refused, id):
    lines = action("index", id), {"n": 1}
    refused(*lines)
    refused(*lines)
    assert [held["attempts"] for held in escrow.held()] == [2]
    escrow.stop()
    escrow.config["ledger"]["sync_interval"] = "1m"
    assert statuses(proxy.bulk(*lines)) == [201]
    escrow.kill()
    assert escrow.counts() == {"read": 3, "acked": 1, "superseded": 2}


def test_like_events_that_no_client_retries_are_each_held(proxy, escrow):
    for _ in range(2):
        assert statuses(proxy.bulk(action("index"), {"n": "x"})) == [400]
    assert len(escrow.held()) == 2


def test_a_replay_writes_only_over_what_was_to_be_replaced(proxy, escrow, elastic, refused):
    proxy.bulk(action("index", "same"), {"n": 1}, action("index", "edited"), {"n": 1})
    refused(*(line for id in ("same", "edited", "new") for line in (action("index", id), {"n": 2})))
    elastic.put("edited", {"n": 3})
    elastic.put("new", {"n": 3})
    assert proxy.replay(expect=1) == {"acked": 1, "held": 2}
    assert elastic.docs() == {"same": {"n": 2}, "edited": {"n": 3}, "new": {"n": 3}}
    assert escrow.held_classes() == {"edited": "conflict", "new": "conflict"}
    escrow.run("held", "--drop", "--class", "conflict", "--why", "stale")
    assert (proxy.show("new")["why"], escrow.status()["held"]) == ("stale", 0)


def test_an_ids_held_changes_are_replayed_in_order(proxy, elastic, refused):
    proxy.bulk(action("index", "a"), {"n": 0}, action("index", "b"), {"n": 0})
    refused(action("index", "a"), {"n": 1}, action("delete", "b"), action("index", "b"), {"n": 5})
    refused(action("index", "a"), {"n": 2})
    refused(action("index", "a"), {"n": 1}, action("update", "a", retry_on_conflict=3),
            {"doc": {"m": 1}, "doc_as_upsert": True})
    assert proxy.replay() == {"acked": 5}
    assert elastic.docs() == {"a": {"n": 1, "m": 1}, "b": {"n": 5}}


def test_the_clients_own_version_is_the_guard(proxy, escrow, elastic, refused):
    def at(version, id):
        return action("index", id, version=version, version_type="external"), {"n": version}
    refused(*at(5, "a"), *at(5, "b"))
    assert statuses(proxy.bulk(*at(4, "a"), *at(6, "b"), *at(3, "b"))) == [201, 201, 409]
    assert escrow.held_classes() == {"a": "blocked"}
    assert proxy.replay() == {"acked": 1}
    assert (elastic.docs(), proxy.show("a")["version"]) == ({"a": {"n": 5}, "b": {"n": 6}}, 5)


def test_a_change_that_nothing_can_guard_is_not_sent(proxy, escrow, elastic, refused):
    elastic.put("a", {"n": 1})
    refused(action("delete", "a"), action("update", "b"), {"doc": {"n": 2}, "doc_as_upsert": True})
    result = escrow.run("replay", "--held", expect=1)
    assert "1 of the proxy's held changes were not sent" in result.stderr
    assert elastic.docs() == {"a": {"n": 1}, "b": {"n": 2}}


def test_a_later_update_does_not_clear_a_held_document(proxy, escrow, refused):
    proxy.bulk(action("index", "a"), {"n": 0})
    refused(action("index", "a"), {"n": 1})
    proxy.bulk(action("update", "a"), {"doc": {"m": 1}})
    assert proxy.replay(expect=1) == {"held": 1}


def test_a_replay_waits_for_the_clients_delete_that_is_under_way(proxy, escrow, elastic, refused):
    refused(action("index", "a"), {"n": 1}, action("index", "b"), {"n": 1})
    gate = elastic.delay_answer()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        deleting = pool.submit(proxy.bulk, action("delete", "b"))
        gate.wait()
        replaying = pool.submit(proxy.replay)
        escrow.wait_until(lambda: "a" in elastic.docs())
        gate.release()
        assert statuses(deleting.result()) == [404]
        assert replaying.result() == {"acked": 1, "superseded": 1}
    assert elastic.ids() == ["a"]


def test_an_answer_that_comes_late_does_not_hide_a_newer_one(proxy, elastic):
    gate = elastic.delay_answer()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        first = pool.submit(proxy.bulk, action("index", "a"), {"n": 1})
        gate.wait()
        proxy.bulk(action("index", "a"), {"n": 2})
        gate.release()
        assert statuses(first.result()) == [201]
    assert proxy.show("a")["version"] == 2


def test_a_replay_whose_answer_is_lost_makes_no_second_copy(proxy, escrow, elastic, refused):
    refused(action("index"), {"n": 1})
    elastic.lose_answer()
    assert "stay held" in escrow.run("replay", "--held", expect=2).stderr
    assert proxy.replay() == {"superseded": 1}
    assert elastic.count() == 1


def test_rules_are_tried_on_held_changes_and_then_mend_them(proxy, escrow, elastic):
    escrow.rules("")
    proxy.bulk(action("index", "a"), {"n": "x"})
    escrow.rules("""rule("r", { flow = "proxy", field = "n" }, function(failure)
                      failure.doc:set("n", 0) return resend() end)""")
    cases = escrow.run("held", "--json", expect=1).stdout
    tried, = escrow.run("test", "--json", input=cases).json()["results"][0]["changes"]
    assert (tried["outcome"], tried["doc"]) == ("resend", {"n": 0})
    escrow.reload()
    escrow.wait_for_log("reloaded")
    assert proxy.replay() == {"acked": 1}
    assert elastic.docs() == {"a": {"n": 0}}


def test_clients_use_their_own_credentials_and_replays_use_escrows(proxy, escrow, elastic, refused):
    escrow.config["elastic"].update(api_key="escrows")
    proxy.send("GET", "/")
    proxy.headers["Authorization"] = "ApiKey clients"
    refused(action("index", "a"), {"n": 1})
    proxy.replay()
    assert [request.headers["Authorization"] for request in elastic.log] == [
        None, "ApiKey clients", "ApiKey escrows"]


def test_credentials_in_the_clusters_url_are_not_lent(proxy, escrow, elastic):
    escrow.config["elastic"]["urls"] = [elastic.url.replace("//", "//escrow:secret@")]
    proxy.bulk(action("index", "a"), {"n": 1})
    assert [request.headers["Authorization"] for request in elastic.log] == [None]


def test_what_is_refused_for_lack_of_permission_is_not_kept(proxy, escrow, elastic):
    elastic.answer("a", 403)
    assert statuses(proxy.bulk(action("index", "a"), {"n": 1})) == [403]
    assert escrow.counts() == {"read": 1, "dropped": 1}
    assert "permission" in proxy.show("a")["why"]


def test_nothing_is_kept_for_a_client_that_the_cluster_does_not_know(proxy, escrow, elastic):
    proxy.options["filters"] = [("convert", {"field": "n", "type": "integer"})]
    elastic.limit_bytes(2000)
    elastic.demand(api_key="good")
    for doc in {"n": 1}, {"n": "fails the filter"}, {"n": 1, "s": "x" * 3000}:
        assert proxy.bulk(action("index", "a"), doc).status == 401
        assert proxy.send("PUT", f"/{elastic.index}/_doc/a", doc).status == 401
    assert escrow.counts() == {}


def test_a_single_write_that_the_cluster_is_too_busy_for_is_held(proxy, escrow, elastic):
    elastic.intercept(lambda request, forward: Response.of({"error": error(429)}, 429),
                      when=lambda request: not request.is_bulk)
    assert proxy.send("PUT", f"/{elastic.index}/_doc/a?routing=r", {"n": 1}).status == 429
    assert proxy.replay() == {"acked": 1}
    assert elastic.sent("a")[0].meta["routing"] == "r"


def test_outlandish_names_leave_the_ledger_sound(proxy, escrow):
    long = "x" * 300_000
    answer = proxy.bulk(action("create", long), {}, action("index", "a", _index=long), {},
                        action("index", "b\0", _index=proxy.index + "\0\x1b*"), {},
                        b'{"index":{"_id":"\xff"}}', b'{"\xff":1}',
                        action("index", "c", routing=long), {"n": "x"})
    assert statuses(answer) == [400] * 5
    escrow.stop()
    assert len(escrow.held()) == 5
    escrow.run("ledger check")
    assert proxy.replay(expect=1) == {"held": 5}
    escrow.run("held", "--drop", "--all")
    assert escrow.held() == []


def test_a_dry_run_counts_only_what_can_be_guarded(proxy, escrow, elastic, refused):
    elastic.put("theirs", {"n": 1})
    refused(action("delete", "theirs"), action("index", "a"), {"n": 1},
            action("update", "a"), {"doc": {"n": 2}})
    dry = escrow.run("replay", "--held", "--dry-run", "--json")
    assert dry.json()["would_send"] == 2
    assert "1 of the proxy's held changes would not be sent" in dry.stderr
    assert proxy.replay(expect=1) == {"acked": 2, "held": 1}


def test_escrows_rights_are_not_lent_to_a_client_whose_own_were_never_checked(
        proxy, escrow, elastic):
    other = elastic.create(suffix="-other")
    escrow.config["elastic"].update(api_key="escrows")
    proxy.options["filters"] = [("convert", {"field": "n", "type": "integer"})]
    answer = proxy.bulk(action("index", "good"), {"n": 1}, action("index", "own"), {"n": "x"},
                        action("index", "stray", _index=other), {"n": "x"})
    assert statuses(answer) == [201, 400, 400]
    escrow.stop()
    del proxy.options["filters"]
    escrow.rules("""rule("r", { class = "mapping" }, function(failure)
                      failure.doc:set("n", 0) return resend() end)""")
    assert proxy.replay("--dry-run") == {"would_send": 1}
    assert "name that index with --index" in escrow.run("replay", "--held", expect=1).stderr
    assert (sorted(elastic.ids()), elastic.sent("stray")) == (["good", "own"], [])
    assert proxy.replay("--index", other) == {"acked": 1}


def test_a_pipelines_failure_shows_no_right_to_the_index(proxy, escrow, elastic):
    escrow.config["elastic"].update(api_key="escrows")
    assert statuses(proxy.bulk(action("index", "a", pipeline=elastic.index + "-none"), {"n": 1},
                               action("index", "b"), {"n": "x"})) == [400, 400]
    assert proxy.replay("--dry-run", "--id", "a") == {}
    assert proxy.replay("--dry-run", "--id", "b") == {"would_send": 1}


def test_failures_and_filters_have_metrics(proxy, escrow):
    proxy.options["filters"] = [("uppercase", {"field": "s"})]
    monitor = Monitor(escrow)
    proxy.bulk(action("index", "a"), {"n": "x", "s": "a"}, action("index", "b"), {"s": 1},
               action("create", "c"), {"s": "c"}, action("create", "c"), {"s": "c"})
    labels = '{flow="proxy",step="1",filter="uppercase",tag=""}'
    monitor.wait_for({
        f"filter_applied_total{labels}": 4, f"filter_failed_total{labels}": 1,
        **{f'failures_total{{flow="proxy",class="{name}"}}': count for name, count in
           {"mapping": 1, "filter": 1, "conflict": 1, "auth": 0}.items()}})


def test_the_proxys_filters_and_rules_are_tried_offline(proxy, escrow):
    proxy.options["filters"] = [("convert", {"field": "n", "type": "integer"})]
    escrow.rules("""rule("r", { flow = "proxy", class = "filter" }, function(failure)
                      if failure.id == "b" then failure.doc:set("n", "0") return resend() end
                    end)""")
    cases = ndjson(*({"index": "logs", "id": id, "value": value} for id, value in
                     {"a": {"n": "7"}, "b": {"n": "x"}, "c": {"n": "x"}, "d": None}.items()))
    for flags in ("--flow", "proxy"), ():
        results = escrow.run("test", "--json", *flags, input=cases).json()["results"]
        assert [(change["id"], change["outcome"], change.get("doc")) for result in results
                for change in result["changes"]] == [
            ("a", "index", {"n": 7}), ("b", "index", {"n": 0}), ("c", "hold", {"n": "x"}),
            ("d", "delete", None)]


@pytest.mark.parametrize("how", ["by query", "by another name"])
def test_a_replay_does_not_revive_what_a_later_delete_erased(how, proxy, elastic):
    elastic.call("PUT", f"/{elastic.index}/_alias/{elastic.index}-alias")
    elastic.put("a", {"n": 1}, refresh="true")
    elastic.answer("a", 400, times=1)
    proxy.bulk(action("index", "a"), {"n": 2})
    if how == "by query":
        proxy.send("POST", f"/{elastic.index}/_delete_by_query", {"query": {"match_all": {}}})
    else:
        proxy.send("DELETE", f"/{elastic.index}-alias/_doc/a")

    assert proxy.replay(expect=1)["held"] == 1
    assert elastic.get("a") is None
    assert proxy.replay("--unchecked")["acked"] == 1


@pytest.mark.parametrize("count", [1, 900])
def test_a_fault_of_every_action_line_is_the_clients_to_hear_of(count, proxy, elastic):
    answer = proxy.bulk(*[action("index", _type="_doc"), {"n": 1}] * count)
    assert answer.status == 400 and "_type" in answer.json()["error"]["reason"]
    assert proxy.escrow.counts() == {} and len(elastic.bulks) < 30


def test_past_its_budget_the_proxy_asks_its_clients_to_wait(escrow, elastic):
    escrow.config["ledger"]["held_budget"] = "64KiB"
    proxy = Proxy(escrow, elastic.create({"n": "long"}))
    proxy.bulk(*(line for n in range(70) for line in (action("index", str(n)), {"n": "x"})))
    assert proxy.send("PUT", f"/{elastic.index}/_doc/a", {"n": 1}).status == 429
    assert "held_budget" in escrow.run("status", expect=1).stdout
    escrow.run("held", "--drop", "--all")
    assert proxy.send("PUT", f"/{elastic.index}/_doc/a", {"n": 1}).status == 201
