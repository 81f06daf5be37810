"""Clearing many held changes: hints, interruption, and what the group is told meanwhile."""
import re
import shlex
import signal

import pytest

from support.escrow import BINARY, Daemon


def hold_all(kafka, escrow, count):
    escrow.flow["filters"] = [("fail", {"message": "not yet"})]
    kafka.send_all((f"id-{n}", {"n": n}) for n in range(count))
    escrow.run_once(expect=1)
    del escrow.flow["filters"]


def suggested(text):
    return shlex.split(re.findall(r"`escrow ([^`]*)`", text)[-1])


def test_the_suggested_commands_can_be_pasted(kafka, elastic, escrow):
    elastic.create(mappings={"dynamic": "strict"})
    kafka.send_all([("it's mine", {"n": 1}), ("other", {"n": 2})])
    escrow.run_once(expect=1)

    replay = suggested(escrow.run("held", "--id", "it's mine", expect=1).stdout)
    look_again = suggested(escrow.invoke(*replay, expect=1).stdout)
    assert "strict_dynamic_mapping_exception" in escrow.invoke(*look_again, expect=1).stdout

    elastic.call("PUT", f"/{elastic.index}/_mapping", {"dynamic": True})
    escrow.invoke(*replay)
    assert elastic.ids() == ["it's mine"]


@pytest.mark.parametrize("daemon", [True, False])
def test_an_interrupted_replay_goes_on_when_it_is_run_again(daemon, kafka, elastic, escrow):
    hold_all(kafka, escrow, 600)
    if daemon:
        escrow.start()
        escrow.wait_until(lambda: escrow.status()["running"])
    escrow.write_config()
    slow = Daemon([BINARY, "replay", "--held", "--rate", "2", "-c", escrow.config_file])
    try:
        elastic.wait_for("id-0")
        slow.process.send_signal(signal.SIGINT)
        assert slow.wait() == 2 and "interrupted" in slow.log
    finally:
        slow.process.kill()
    assert 0 < escrow.status()["held"] <= 600

    escrow.run("replay", "--held")
    assert elastic.count() == 600
    assert escrow.counts() == {"read": 600, "acked": 600}


def test_the_commit_lists_what_is_left_of_more_than_one_turn_can_count(kafka, escrow):
    escrow.config["ledger"] = {**escrow.config.get("ledger", {}), "sync_interval": "1ms"}
    hold_all(kafka, escrow, 25_000)
    escrow.start()
    escrow.wait_until(lambda: escrow.status()["running"])

    for id in "id-0", "id-24998":
        escrow.run("held", "--drop", "--id", id)

    escrow.wait_until(lambda: kafka.commit()[1].endswith(b" held=1+24997,1+1"))


def test_each_of_an_ids_held_changes_is_known_again_when_the_topic_is_read_again(kafka, escrow):
    escrow.flow["filters"] = [("fail", {"message": "not yet"})]
    kafka.send_all(("hot", {"n": n}) for n in range(2000))
    escrow.run_once(expect=1)

    escrow.flow["kafka"]["group"] += "-again"
    escrow.run_once(expect=1)

    assert [change["position"]["offset"] for change in escrow.held()] == list(range(2000))
    assert escrow.show("hot")["position"]["offset"] == 1999


def test_held_changes_can_be_dropped_while_the_flow_is_full_and_the_cluster_down(
        kafka, elastic, escrow):
    hold_all(kafka, escrow, 3)
    escrow.config["elastic"].update(bulk_bytes="1KiB", give_up="20s")
    escrow.start()
    escrow.wait_until(kafka.members)
    elastic.go_down()
    kafka.send_all((f"new-{n}", {"text": "x" * 500}) for n in range(100))
    escrow.wait_until(lambda: escrow.status()["pending"])

    escrow.run("held", "--drop", "--all")

    assert (escrow.counts()["dropped"], escrow.held()) == (3, [])
