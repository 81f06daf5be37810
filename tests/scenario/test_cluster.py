"""Three real nodes: sending to primaries, failover, and a short chaos run."""
import contextlib
import itertools
import os

import pytest

from support.chaos import Chaos
from support.cluster import INGEST_NODES, NODES, SHORT_LIVED, Cluster
from support.publishing import address_of, publish
from support.relay import Relay
from support.verifying import report, verify

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster"), pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def cluster():
    with Cluster(**SHORT_LIVED) as nodes:
        yield nodes


@pytest.fixture
def elastic_server(cluster):
    cluster.revive()
    return cluster.url


@pytest.fixture
def doors(cluster, elastic, escrow):
    """A relay in front of each node, by the node's name. Discovery finds these."""
    with contextlib.ExitStack() as stack:
        relays = {node: stack.enter_context(contextlib.closing(Relay(url)))
                  for node, url in cluster.urls.items()}
        publish(elastic, lambda node: address_of(relays[node]))
        escrow.config["elastic"]["discover"] = ["127.0.0.1"]
        yield relays


def start_and_discover(kafka, escrow):
    kafka.produce("first")
    escrow.start()
    escrow.wait_for_log("sending to 3 nodes")
    escrow.wait_for(acked=1)


def received(doors):
    return {item.id: node for node, door in doors.items() for item in door.sent()}


@pytest.mark.parametrize("routing", ["", "r-"], ids=["by_id", "by_routing"])
def test_each_node_gets_only_what_it_has_the_primary_of(routing, cluster, kafka, elastic, escrow,
                                                        doors):
    index = elastic.create(settings={"number_of_shards": 6, "number_of_replicas": 1})
    cluster.wait_for(index)
    if routing:
        escrow.flow["routing"] = routing + "{key}"
    start_and_discover(kafka, escrow)
    keys = [f"k{n}" for n in range(100)]

    kafka.produce(*keys)

    escrow.wait_for(acked=101)
    primaries = cluster.primaries(index)
    assert {key: received(doors).get(key) for key in keys} == \
        {key: primaries[cluster.shard_of(index, routing + key)] for key in keys}
    assert len(set(received(doors).values())) == 3


def test_changes_with_a_pipeline_go_to_ingest_nodes(kafka, elastic, escrow, doors):
    elastic.create(settings={"number_of_shards": 3})
    escrow.flow["pipeline"] = elastic.pipeline({"set": {"field": "seen", "value": True}})
    start_and_discover(kafka, escrow)

    for n in range(6):
        kafka.produce(f"k{n}")
        escrow.wait_for(acked=2 + n)

    assert set(received(doors).values()) == set(INGEST_NODES)
    assert all(doc["seen"] for doc in elastic.docs().values())


def test_a_moved_shard_or_a_closed_door_costs_nothing(cluster, kafka, elastic, escrow, doors):
    index = elastic.create()
    cluster.wait_for(index)
    old = cluster.primaries(index)[0]
    new = next(node for node in NODES if node != old)
    start_and_discover(kafka, escrow)

    cluster.move(index, 0, new)
    kafka.produce("after the move")
    escrow.wait_for(acked=2)
    doors[old].go_down()
    kafka.produce("after the door closed")
    escrow.wait_for(acked=3)

    keys = (f"k{n}" for n in itertools.count())
    escrow.wait_until(lambda: kafka.produce(next(keys)) or doors[new].bulks, timeout=60)
    escrow.wait_for(pending=0, held=0)
    assert {"after the move", "after the door closed"} <= set(elastic.ids())


def test_the_proof_stays_exact_across_a_failover(cluster, kafka, elastic, escrow):
    def write(turn):
        kafka.send_all((f"k{n}", None if n % 10 == turn else {"turn": turn})
                       for n in range(2000 * turn, 2000 * turn + 6000))

    index = elastic.create(settings={"number_of_shards": 3, "number_of_replicas": 1})
    cluster.wait_for(index)
    victim = next(node for node in cluster.primaries(index).values() if node != NODES[0])
    escrow.config["elastic"].update(urls=list(cluster.urls.values()), discover=["127.0.0.1"])
    escrow.start()
    write(0)
    escrow.wait_for(read=6000, pending=0, timeout=120)

    write(1)
    cluster.kill(victim)
    write(2)
    escrow.wait_for(read=18000, pending=0, held=0, timeout=120)
    cluster.wait_for(index, "yellow")

    assert {hit["_primary_term"] for n in range(9900, 9950)
            if (hit := elastic.hit(f"k{n}"))} >= {2}
    clean = report(escrow, "--method", "proof", expect=0)
    assert clean["fetched"] < clean["checked"] / 2
    elastic.delete("k1")
    elastic.delete("k9001")
    elastic.put("k3", {"turn": "0"})
    elastic.put("k9002", {"turn": 2})
    wrong = [("differs", "k3"), ("extra", "k9002"), ("missing", "k1"), ("missing", "k9001")]
    assert verify(escrow, "--method", "proof") == wrong
    cluster.revive()
    cluster.wait_for(index)
    assert verify(escrow, "--method", "proof") == verify(escrow, "--method", "scan") == wrong


def test_three_hosts_keep_the_index_equal_to_the_model_through_chaos(cluster, tmp_path, name,
                                                                     request):
    cluster.revive()
    seed = int(os.environ.get("ESCROW_TEST_SEED", "1"))
    with Chaos(cluster, tmp_path, name, seed, keys=20_000) as chaos:
        request.node.escrows = chaos.hosts
        outcome = chaos.run(changes=150_000, rounds=1)

    assert outcome.bad
    assert {what: ids[:10] for what, ids in outcome.wrong.items() if ids} == {}
