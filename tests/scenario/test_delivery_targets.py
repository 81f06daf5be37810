"""Where documents go: index names, aliases, data streams, routing and pipelines."""
import pytest

JAN_2_2026_MS = 1767323045000


def test_the_index_can_be_named_after_topic_and_key(kafka, elastic, escrow):
    escrow.flow["index"] = "{topic}-{key}"
    kafka.produce("a", "b")
    kafka.send("b", None)
    escrow.run_once()
    assert (elastic.ids(kafka.topic + "-a"), elastic.ids(kafka.topic + "-b")) == (["a"], [])


def test_an_unkeyed_flow_can_name_the_index_after_date_and_field(kafka, elastic, escrow):
    escrow.flow.update(id="position", index=elastic.index + "-{field:app}-{date:%Y.%m.%d}")
    kafka.send(None, {"app": "shop"}, timestamp=JAN_2_2026_MS)
    escrow.run_once()
    assert list(elastic.docs(elastic.index + "-shop-2026.01.02").values()) == [{"app": "shop"}]


@pytest.mark.parametrize("option", ["index", "id_prefix"])
@pytest.mark.parametrize("part", ["{field:app}", "{date:%Y}"])
def test_a_keyed_flow_may_not_choose_where_a_tombstone_cannot_follow(kafka, escrow, option, part):
    escrow.flow[option] = "x-" + part
    assert option in escrow.run("check", expect=2).stderr


def test_a_field_that_makes_no_index_name_holds_only_its_change(kafka, elastic, escrow):
    escrow.flow.update(id="position", index=elastic.index + "-{field:app}")
    kafka.send_all((None, doc) for doc in ({"app": "ok"}, {"app": 'A "/*'}, {}))
    escrow.run_once(expect=1)
    assert escrow.counts() == {"read": 3, "acked": 1, "held": 2}


def test_writes_and_deletes_through_an_alias(kafka, elastic, escrow):
    concrete = elastic.create(suffix="-1", aliases={elastic.index: {}})
    kafka.produce("a", "b")
    escrow.run_once()
    kafka.send("a", None)
    escrow.run_once()
    assert elastic.ids(concrete) == ["b"]


def rolled_over_alias(elastic):
    elastic.create(suffix="-1", aliases={elastic.index: {}})
    return elastic.create(suffix="-2", aliases={elastic.index: {"is_write_index": True}})


def test_a_keyed_flow_into_an_alias_of_several_indices_is_refused(kafka, elastic, escrow):
    rolled_over_alias(elastic)
    kafka.produce("a")
    assert "alias" in escrow.run_once(expect=2).stderr
    assert elastic.sent() == []
    assert not kafka.committed()


@pytest.mark.full_cluster
def test_check_finds_such_an_alias_beforehand(kafka, elastic, escrow):
    rolled_over_alias(elastic)
    assert "alias" in escrow.run("check", "--connect", expect=2).stderr


def test_an_unkeyed_flow_may_write_to_such_an_alias(kafka, elastic, escrow):
    newest = rolled_over_alias(elastic)
    escrow.flow["id"] = "position"
    kafka.produce("a")
    escrow.run_once()
    assert len(elastic.ids(newest)) == 1


@pytest.fixture(params=["made", "only its template"])
def data_stream(request, elastic):
    elastic.call("PUT", f"/_index_template/{elastic.index}",
                 {"index_patterns": [elastic.index], "data_stream": {}})
    if request.param == "made":
        elastic.call("PUT", f"/_data_stream/{elastic.index}")


@pytest.mark.full_cluster
def test_a_create_sent_again_after_a_lost_answer_counts_once(kafka, elastic, escrow, data_stream):
    escrow.flow["id"] = "position"
    elastic.lose_answer()
    kafka.send_all((None, {"@timestamp": "2026-01-02T03:04:05Z", "n": n}) for n in range(2))
    escrow.run_once()
    assert [item.action for item in elastic.sent()] == ["create"] * 4
    assert len(elastic.ids()) == 2
    assert escrow.counts() == {"read": 2, "acked": 2}


@pytest.mark.full_cluster
def test_a_keyed_flow_into_a_data_stream_is_refused(kafka, elastic, escrow, data_stream):
    kafka.send("a", {"@timestamp": "2026-01-02T03:04:05Z"})
    assert "data stream" in escrow.run_once(expect=2).stderr
    assert elastic.ids() == []
    assert escrow.held() == []
    assert not kafka.committed()


def test_an_index_template_applies_to_an_index_that_escrow_causes(kafka, elastic, escrow):
    elastic.call("PUT", f"/_index_template/{elastic.index}", {
        "index_patterns": [elastic.index], "template": {"mappings": {"dynamic": "strict"}}})
    kafka.send_all([("a", {}), ("b", {"unknown": 1})])
    escrow.run_once(expect=1)
    assert elastic.ids() == ["a"]
    assert escrow.held_classes() == {"b": "mapping"}


def test_two_keyed_topics_share_an_index_only_when_that_is_meant(kafka, elastic, escrow):
    other = kafka.create_topic("-other")
    escrow.flow["kafka"]["topics"].append(other)
    assert "id_prefix" in escrow.run("check", expect=2).stderr
    escrow.flow["id_prefix"] = "{topic}:"
    kafka.produce("a")
    kafka.produce("a", topic=other)
    escrow.run_once()
    assert elastic.ids() == sorted([f"{kafka.topic}:a", f"{other}:a"])


def test_a_delete_is_routed_like_its_write(kafka, elastic, escrow):
    elastic.create(settings={"number_of_shards": 3}, mappings={"_routing": {"required": True}})
    escrow.flow["routing"] = "tenant-{key}"
    kafka.produce("a", "b")
    escrow.run_once()
    kafka.send("b", None)
    escrow.run_once()
    assert [(hit["_id"], hit["_routing"]) for hit in elastic.hits()] == [("a", "tenant-a")]


@pytest.mark.full_cluster
def test_the_flows_pipeline_runs_in_the_cluster(kafka, elastic, escrow):
    escrow.flow["pipeline"] = elastic.pipeline({"uppercase": {"field": "key"}})
    kafka.produce("a")
    escrow.run_once()
    assert elastic.get("a") == {"key": "A"}


@pytest.mark.full_cluster
def test_each_change_can_choose_its_pipeline(kafka, elastic, escrow):
    elastic.pipeline({"uppercase": {"field": "text"}}, suffix="-up")
    elastic.pipeline({"lowercase": {"field": "text"}}, suffix="-down")
    escrow.flow["pipeline"] = elastic.index + "-{field:case}"
    kafka.send_all((case, {"case": case, "text": "Ab"}) for case in ("up", "down"))
    escrow.run_once()
    assert {id: doc["text"] for id, doc in elastic.docs().items()} == {"up": "AB", "down": "ab"}


@pytest.mark.full_cluster
def test_changes_wait_for_a_pipeline_that_does_not_exist_yet(kafka, elastic, escrow):
    escrow.flow["pipeline"] = elastic.index
    kafka.produce("a")
    escrow.start()
    escrow.wait_until(lambda: len(elastic.sent()) >= 2, what="a second try")
    elastic.pipeline({"uppercase": {"field": "key"}})
    escrow.wait_for(acked=1, held=0, timeout=60)
    assert elastic.get("a") == {"key": "A"}


@pytest.mark.full_cluster
@pytest.mark.parametrize("value", [None, {"n": 2}], ids=["delete", "write"])
def test_a_keyed_change_is_not_acked_into_the_index_that_a_rollover_made(kafka, elastic, escrow,
                                                                         value):
    old = elastic.create(suffix="-000001", aliases={elastic.index: {"is_write_index": True}})
    kafka.send("a", {"n": 1})
    escrow.start()
    escrow.wait_for(acked=1)
    elastic.call("POST", f"/{elastic.index}/_rollover")
    kafka.send("a", value)
    escrow.wait_for(acked=1, held=1)
    assert "alias" in escrow.held()[0]["error"]["reason"]
    assert elastic.get("a", old) == {"n": 1}

    # Once the alias has its one index again, the change goes where the document is.
    elastic.call("DELETE", f"/{elastic.index}-000002")
    elastic.call("PUT", f"/{old}/_alias/{elastic.index}", {"is_write_index": True})
    escrow.wait_for(acked=2, held=0, timeout=80)
    assert elastic.get("a", old) == value
