"""Which nodes get requests. What needs several real nodes is in test_cluster.py."""
import pytest

from support.publishing import address_of, publish
from support.relay import Response, error


@pytest.fixture
def node(elastic):
    """A second door to the cluster, which is not among `urls`."""
    elastic.create()
    return elastic.add_node()


@pytest.mark.parametrize("host, allowed", [("", "127.0.0.0/8"), ("localhost/", "LOCALHOST")])
def test_an_allowed_node_gets_the_changes_with_the_credentials(host, allowed, kafka, elastic,
                                                               escrow, node):
    publish(elastic, lambda _: host + address_of(node))
    node.demand("shipper", "secret")
    escrow.config["elastic"].update(discover=[allowed], user="shipper", password="secret")
    kafka.produce("first")
    escrow.start()
    escrow.wait_for_log("sending to 1 nodes")

    kafka.produce("second")

    escrow.wait_for(acked=2)
    assert node.sent("second") and not elastic.sent("second")
    assert node.bulks[0].headers["Host"].startswith(host.rstrip("/") or "127.0.0.1")


def test_a_node_outside_the_list_gets_no_request(kafka, elastic, escrow, node):
    publish(elastic, lambda _: "localhost/" + address_of(node))
    escrow.config["elastic"]["discover"] = ["127.0.0.2/31", "*.localhost"]
    kafka.produce("first")
    escrow.start()
    escrow.wait_for_log("sending to 0 nodes; 1 more are outside elastic.discover")

    kafka.produce("second")

    escrow.wait_for(acked=2)
    assert node.log == []


def test_an_index_that_the_first_change_makes_is_found(kafka, elastic, escrow):
    node = elastic.add_node()
    publish(elastic, lambda _: address_of(node))
    escrow.config["elastic"]["discover"] = ["127.0.0.1"]
    gate = elastic.apply_late()
    kafka.produce("first")
    escrow.start()
    escrow.wait_for_log("sending to 1 nodes")
    gate.release()

    escrow.wait_until(lambda: kafka.produce("more") or node.bulks, timeout=20)


def test_changes_go_to_the_urls_when_discovery_is_forbidden(kafka, elastic, escrow):
    elastic.intercept(lambda request, forward: Response.of({"error": error(403)}, 403),
                      when=lambda request: request.path == "/_nodes/http")
    escrow.config["elastic"]["discover"] = ["127.0.0.1"]
    kafka.produce("first")
    escrow.start()
    escrow.wait_for_log("discovery: .*403.*sending to elastic.urls")

    kafka.produce("second")

    escrow.wait_for(acked=2)


def test_one_index_that_may_not_be_described_does_not_hide_the_others(kafka, elastic, escrow, node):
    publish(elastic, lambda _: address_of(node))
    elastic.intercept(lambda request, forward: Response.of({"error": error(403)}, 403),
                      when=lambda request: request.path.startswith(f"/{elastic.index}-closed"))
    escrow.config["elastic"]["discover"] = ["127.0.0.1"]
    escrow.flow["index"] = elastic.index + "-{key}"
    keys = [f"{kind}{n}" for n in range(3) for kind in ("open", "closed")]
    for key in keys:
        elastic.create(suffix=f"-{key}")
    kafka.produce(*keys)
    escrow.start()
    escrow.wait_for_log("discovery: .*403")

    escrow.wait_until(lambda: kafka.produce(*keys) or
                      {item.id for item in node.sent()} == set(keys[::2]), timeout=20)


def test_changes_with_a_pipeline_go_to_the_ingest_urls_while_those_answer(kafka, elastic, escrow,
                                                                          node):
    escrow.config["elastic"]["ingest_urls"] = [node.url]
    escrow.flow["pipeline"] = elastic.pipeline({"set": {"field": "seen", "value": True}})
    kafka.produce("a")
    escrow.run_once()
    node.go_down()
    kafka.produce("b")

    escrow.run_once()

    assert (node.requests, elastic.requests) == ([["a"]], [["b"]])
    assert elastic.get("a")["seen"] and elastic.get("b")["seen"]


def test_a_wrong_entry_in_the_list_is_refused(kafka, escrow):
    escrow.config["elastic"]["discover"] = ["10.0.0.0/33"]

    for command in ["run", "--once"], ["check"]:
        assert '"10.0.0.0/33" is no host name' in escrow.run(*command, expect=2).stderr


def test_an_ack_whose_replica_failed_is_counted(kafka, elastic, escrow):
    def fail_a_replica(answer):
        for item in answer["items"]:
            if item["index"]["_id"] == "b":
                item["index"]["_shards"]["failed"] += 1
    elastic.edit_answer(fail_a_replica)
    kafka.produce("a", "b", "c")
    escrow.start()

    escrow.wait_for(acked=3)

    assert escrow.status()["flows"][0]["replica_failures"] == 1
    assert "a replica failed for 1 acks" in escrow.run("status", expect=(0, 1)).stdout
    assert "a replica failed" in escrow.log
