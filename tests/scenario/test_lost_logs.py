"""A broker that loses records or damages them, and commits that come from elsewhere."""
import contextlib
import random
import shutil
import signal
import time

import pytest

from support.broker import Broker
from support.kafka import Kafka
from support.verifying import doubts, report, verify

KAFKA = "--against", "kafka"
own_broker = pytest.mark.xdist_group("own_broker")


@pytest.fixture(scope="module")
def broker():
    with Broker() as own:
        yield own


@pytest.fixture
def kafka(request, name):
    address = request.getfixturevalue("broker").address if "broker" in request.fixturenames \
        else request.getfixturevalue("kafka_server")
    with contextlib.closing(Kafka(address, name)) as topic:
        yield topic


def now_ms():
    return time.time_ns() // 1_000_000


@own_broker
@pytest.mark.parametrize("running", [False, True], ids=["stopped", "running"])
def test_a_log_that_is_cut_and_filled_again_loses_no_new_record(running, broker, kafka, elastic,
                                                                escrow):
    kafka.produce(*(f"kept{n}" for n in range(30)))
    kafka.produce(*(f"lost{n}" for n in range(20)))
    escrow.start()
    escrow.wait_until(lambda: kafka.committed() == 50)
    if not running:
        escrow.stop()
    assert broker.cut(kafka, 30) == 30
    new = [f"new{n}" for n in range(100)]
    kafka.produce(*new)
    if not running:
        escrow.start()

    escrow.wait_until(lambda: set(new) <= set(elastic.ids()), 90)
    escrow.wait_for(pending=0)
    assert doubts(escrow) == report(escrow, expect=2)["doubts"] == ["cut"]
    found = verify(escrow, *KAFKA, "--repair", "--allow-mass-delete", expect=0)
    assert found == sorted(("extra", f"lost{n}") for n in range(20))
    assert doubts(escrow) == verify(escrow) == []


@own_broker
def test_reading_a_cut_log_again_sends_only_each_ids_newest(broker, kafka, elastic, escrow):
    kafka.send_all((f"k{n % 50}", {"n": n}) for n in range(60_000))
    kafka.send("k0", None)
    kafka.send("last", {"n": -1})
    escrow.run_once()
    before = len(elastic.sent())
    broker.cut(kafka, 60_001)
    escrow.run_once()
    assert doubts(escrow) == ["cut"]
    assert all(item.doc["n"] > 59_950 for item in elastic.sent()[before:] if item.source)


@own_broker
def test_a_flipped_bit_is_never_indexed(broker, kafka, elastic, escrow):
    escrow.config["elastic"]["give_up"] = "3s"
    kafka.send("a", {"price": 1000})
    broker.replace(kafka, b": 1000}", b": 9000}")
    assert "damaged" in escrow.run_once(expect=2).stderr
    assert elastic.ids() == []


@pytest.mark.parametrize("ahead_s", [60, 7200])
def test_a_fast_clock_lifts_no_other_id_when_partitions_are_added(ahead_s, kafka, elastic, escrow):
    keys = [f"k{n}" for n in range(100)]
    kafka.send("fast", {}, timestamp=now_ms() + ahead_s * 1000)
    kafka.produce(*keys)
    escrow.run_once()
    kafka.set_partitions(4)
    kafka.send_all([(key, {"n": 2}) for key in keys[:50]] + [(key, None) for key in keys[50:]])
    escrow.run_once()
    assert elastic.docs() == {"fast": {}, **{key: {"n": 2} for key in keys[:50]}}
    assert verify(escrow, *KAFKA) == []


def test_a_fast_producer_disorders_no_other_id_that_spans_partitions(kafka, elastic, escrow):
    escrow.flow["id"] = {"field": "id"}
    kafka.set_partitions(4)
    chance, model, began = random.Random(1), {}, now_ms()
    escrow.start()
    for n in range(600):
        id, ahead = ("fast", 2000) if n % 10 == 0 else (f"k{chance.randrange(100)}", 0)
        model[id] = {"id": id, "n": n}
        kafka.send(None, model[id], partition=chance.randrange(4), timestamp=began + n + ahead)
    escrow.wait_for(read=600, pending=0)
    assert elastic.docs() == model
    assert verify(escrow, *KAFKA) == []


def test_a_mirrors_translated_commit_is_followed(kafka, elastic, escrow):
    escrow.config["elastic"]["timeout"] = "2s"
    escrow.flow["id"] = "position"
    kafka.produce(*map(str, range(10)))
    escrow.run_once()
    _, metadata = kafka.commit()
    kafka.rebuild()
    kafka.produce(*map(str, range(6, 12)))
    kafka.set_commit(4, metadata.decode())
    escrow.run_once()
    assert sorted(int(doc["key"]) for doc in elastic.docs().values()) == list(range(12))


@own_broker
def test_a_mirror_with_the_same_record_at_the_anchor_is_noticed(broker, kafka_server, name, kafka,
                                                                elastic, escrow):
    escrow.config["elastic"]["timeout"] = "2s"
    began = now_ms()
    kafka.send_all([("a", {"n": 1}), ("b", {"n": 1}), ("last", {})], timestamp=began)
    elastic.answer_once("b", status=400)
    escrow.run_once(expect=1)
    offset, metadata = kafka.commit()
    with contextlib.closing(Kafka(kafka_server, name)) as mirror:
        mirror.send_all([("b", {"n": 1}), ("c", {"n": 1}), ("last", {})], timestamp=began)
        mirror.set_commit(offset, metadata.decode())
        escrow.flow["kafka"] = mirror.source()
        escrow.run_once(expect=1)
        assert doubts(escrow) == ["cut"]
        escrow.run("replay", "--held")
        assert elastic.ids() == ["a", "b", "c", "last"]
        assert verify(escrow, *KAFKA) == [("extra", "a")]


def test_a_commit_past_an_open_transaction_is_followed(kafka, elastic, escrow):
    kafka.produce("before")
    producer = kafka.open_transaction("open")
    kafka.produce("behind")
    kafka.set_commit(3)
    escrow.config["elastic"]["timeout"] = "2s"
    escrow.start()
    escrow.wait_until(kafka.members)
    producer.commit_transaction(30)
    kafka.produce("after")
    elastic.wait_for("after")
    assert elastic.ids() == ["after"]


def test_without_commit_or_ledger_nothing_is_revived_even_for_a_moment(kafka, elastic, escrow):
    elastic.create(settings={"gc_deletes": "0s"})
    kafka.send_all([(f"k{n}", {"n": n}) for n in range(3000)] +
                   [(f"k{n}", None) for n in range(0, 3000, 2)])
    escrow.run_once()
    elastic.forget_deletes()
    before = len(elastic.sent())
    shutil.rmtree(escrow.ledger)
    escrow.flow.update(memory="64KiB", kafka=kafka.source(group=kafka.group + "-new"))
    escrow.run_once()
    assert all(item.doc["n"] % 2 for item in elastic.sent()[before:] if item.source)


def test_a_host_that_is_far_behind_revives_nothing_from_its_old_partition(kafka, elastic, escrow):
    """The new partition's deletes were another host's, and the cluster has forgotten them."""
    elastic.create(settings={"gc_deletes": "0s"})
    kafka.produce("first")
    escrow.run_once()
    keys = [f"k{n}" for n in range(2000)]
    kafka.produce(*keys, timestamp=now_ms() - 120_000)
    kafka.set_partitions(2)
    kafka.send_all(((key, None) for key in keys), partition=1, timestamp=now_ms() - 100_000)
    kafka.set_commit(2000, partition=1)
    escrow.config["elastic"]["timeout"] = "2s"
    escrow.run_once()
    assert elastic.ids() == ["first"]


def test_a_tombstone_after_a_takeover_finds_its_version(kafka, elastic, new_escrow):
    for value in {"rev": 7}, None:
        kafka.send("a", value)
        host = new_escrow()
        host.flow["version"] = {"field": "rev"}
        host.run_once()
    assert elastic.ids() == []


def test_a_held_version_outlives_a_stale_one_and_the_ledger(kafka, elastic, new_escrow):
    first, second = new_escrow(), new_escrow()
    for host in first, second:
        host.flow["version"] = {"field": "rev"}
    elastic.answer(lambda item: item.doc["rev"] == 7, 400, times=1)
    for rev in 7, 5:
        kafka.send("a", {"rev": rev})
        first.run_once(expect=1)
    second.run_once()
    assert elastic.get("a") == {"rev": 7}


def test_a_topic_that_is_made_anew_and_filled_within_a_second_is_noticed(kafka, elastic, escrow):
    kafka.produce(*(f"old {n}" for n in range(20)))
    escrow.start()
    escrow.wait_for(acked=20)
    escrow.signal(signal.SIGSTOP)
    kafka.rebuild()
    kafka.produce(*(f"new {n}" for n in range(30)))
    escrow.signal(signal.SIGCONT)
    elastic.wait_for(*(f"new {n}" for n in range(30)), timeout=60)
    assert "cut" in escrow.run("status", expect=1).stdout
