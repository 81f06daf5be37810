"""Several hosts in one consumer group, each with a ledger of its own."""
import shutil
import signal
import subprocess

import pytest

from support import wait_until

BAD = {"n": "x"}


@pytest.fixture
def strict_index(elastic):
    """It refuses BAD, and forgets a delete at once."""
    elastic.create({"n": "integer"}, settings={"gc_deletes": "0s"})


def mend(elastic):
    elastic.call("PUT", f"/{elastic.index}/_mapping",
                 {"properties": {"n": {"type": "integer", "ignore_malformed": True}}})


def owned(escrow):
    sources = escrow.status()["flows"][0]["sources"]
    return sorted(source["name"] for source in sources if not source["elsewhere"])


def test_a_write_held_on_one_host_stays_deleted_by_another(kafka, elastic, new_escrow,
                                                           strict_index):
    a, b = new_escrow(), new_escrow()
    kafka.send("x", BAD)
    a.run_once(expect=1)
    kafka.send("x", None)
    b.run_once()
    elastic.forget_deletes()
    mend(elastic)

    assert a.run("replay", "--held", "--json").json()["superseded"] == 1

    assert elastic.get("x") is None
    assert a.held() == b.held() == []


def test_replay_refuses_when_retention_hides_what_came_after(kafka, elastic, new_escrow,
                                                             strict_index):
    a, b = new_escrow(), new_escrow()
    b.config["elastic"]["timeout"] = "1s"
    kafka.send("x", BAD)
    a.run_once(expect=1)
    kafka.send("x", None)
    b.run_once()
    kafka.delete_records(before=2)
    elastic.forget_deletes()
    mend(elastic)

    assert "retention" in a.run("replay", "--held", expect=2).stderr

    assert elastic.get("x") is None
    assert a.held_classes() == {"x": "mapping"}


def test_the_next_owner_holds_what_the_last_one_held(kafka, elastic, new_escrow, strict_index):
    a, b = new_escrow(), new_escrow()
    kafka.send_all([("ok", {"n": 1}), ("bad", BAD), ("old", BAD), ("ok2", {"n": 2})])
    a.run_once(expect=1)
    assert b"held=1+2" in kafka.commit()[1]
    version = a.show("bad")["version"]
    kafka.send("old", {"n": 3})

    b.run_once(expect=1)

    assert b.held_classes() == {"bad": "mapping"}
    assert b.show("bad")["version"] == version
    assert b"held=1+1" in kafka.commit()[1]
    assert elastic.get("old") == {"n": 3}


def test_a_lost_disk_strands_no_held_change(kafka, elastic, escrow, strict_index):
    kafka.send_all((f"k{n}", BAD if n % 7 == 0 else {"n": n}) for n in range(2100))
    escrow.run_once(expect=1)
    assert len(kafka.commit()[1]) < 4096
    shutil.rmtree(escrow.ledger)
    mend(elastic)

    escrow.run_once()

    assert elastic.count() == 2100
    assert b"held=" not in kafka.commit()[1]


def test_an_inherited_write_does_not_undo_a_later_delete(kafka, elastic, new_escrow, strict_index):
    a, b = new_escrow(), new_escrow()
    # So many held changes that the list is coarsened, and takes in the acked write between them.
    records = [(f"bad{n}", BAD) if n % 2 else (f"gone{n}", {"n": n}) for n in range(400)]
    kafka.send_all(records)
    a.run_once(expect=1)
    kafka.send_all((key, None) for key, _ in records[::2])
    a.run_once(expect=1)
    elastic.forget_deletes()

    b.run_once(expect=1)

    assert elastic.ids() == []
    assert len(b.held()) == 200


def test_changes_for_a_blocked_index_move_with_the_partition(kafka, elastic, new_escrow):
    a, b = new_escrow(), new_escrow()
    elastic.create(settings={"blocks.write": True})
    kafka.produce("x", "y")
    a.run_once(expect=1)
    b.start()
    b.wait_for(held=2)

    elastic.set({"blocks.write": False})

    b.wait_for(acked=2, held=0)
    assert elastic.ids() == ["x", "y"]


def test_two_hosts_share_the_partitions_and_say_so(kafka, elastic, new_escrow):
    kafka.set_partitions(4)
    a, b = new_escrow(), new_escrow()
    a.start()
    a.wait_until(lambda: len(owned(a)) == 4)
    b.start()
    b.wait_until(lambda: len(owned(a)) == len(owned(b)) == 2 and len(kafka.members()) == 2)

    for partition in range(4):
        kafka.produce(f"k{partition}", partition=partition)

    a.wait_for(acked=2)
    b.wait_for(acked=2)
    assert "other hosts read 2 partitions" in a.run("status").stdout
    b.stop()
    a.wait_until(lambda: len(owned(a)) == 4, timeout=5)


def test_a_frozen_host_sends_nothing_once_its_partition_has_moved(kafka, elastic, new_escrow,
                                                                  strict_index):
    a, b = new_escrow(), new_escrow()
    side_door = elastic.add_node()
    b.config["elastic"].update(urls=[side_door.url], timeout="1s")
    a.flow["kafka"]["properties"] = {"session.timeout.ms": 3000}
    a.start()
    kafka.produce("first")
    a.wait_for(acked=1)
    elastic.go_down()
    kafka.send("x", {"n": 1})
    a.wait_for(pending=1)
    a.signal(signal.SIGSTOP)
    kafka.send("x", None)
    b.run_once()
    elastic.forget_deletes()
    elastic.come_back()

    a.signal(signal.SIGCONT)

    kafka.produce("last")
    elastic.wait_for("last")
    assert not elastic.sent("x")
    assert elastic.get("x") is None


def test_a_fenced_member_joins_again(kafka, elastic, escrow):
    escrow.flow["kafka"]["properties"] = {"group.instance.id": "one"}
    escrow.start()
    kafka.produce("a")
    escrow.wait_for(acked=1)
    twin = subprocess.Popen(["kcat", "-q", "-b", kafka.brokers, "-X", "group.instance.id=one", "-X",
                             "partition.assignment.strategy=cooperative-sticky",
                             "-G", kafka.group, kafka.topic])
    try:
        escrow.wait_for_log("fenced this member")
    finally:
        twin.kill()
        twin.wait()

    kafka.produce("b")
    escrow.wait_for(acked=2)
    assert elastic.ids() == ["a", "b"]


def test_another_kind_of_consumer_in_the_group_is_named(kafka, escrow):
    other = subprocess.Popen(["kcat", "-q", "-b", kafka.brokers, "-G", kafka.group, kafka.topic])
    try:
        wait_until(kafka.members)
        escrow.start()
        escrow.wait_for_log("another kind of consumer")
    finally:
        other.terminate()
        other.wait()
