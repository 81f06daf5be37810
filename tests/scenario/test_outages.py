"""Long outages, lost records, a full disk and crashes."""
import resource
import time

import pytest

from support import wait_until

MIB = 1 << 20


@pytest.mark.slow
def test_an_outage_longer_than_the_poll_interval_then_a_kill_loses_nothing(kafka, elastic, escrow):
    # The only setting is the interval itself, which is five minutes by default.
    escrow.flow["kafka"]["properties"] = {"max.poll.interval.ms": "3000",
                                          "session.timeout.ms": "3000",
                                          "heartbeat.interval.ms": "500"}
    elastic.create(mappings={"dynamic": False})
    kafka.produce("first")
    daemon = escrow.start()
    escrow.wait_for(acked=1)
    members = kafka.members()

    elastic.go_down()
    kafka.send_all((f"k{n}", {"text": "x" * 4000}) for n in range(40_000))
    escrow.wait_until(lambda: escrow.status()["pending"])
    outage_ends = time.monotonic() + 8

    def outage_is_over():
        assert kafka.members() == members
        return time.monotonic() > outage_ends
    escrow.wait_until(outage_is_over)
    assert daemon.memory("VmHWM") < 64 * MIB
    assert kafka.committed() == 1

    escrow.kill()
    elastic.come_back()
    elastic.recording = False
    escrow.run_once()
    assert escrow.counts() == {"read": 40_001, "acked": 40_001}
    assert elastic.count() == 40_001


@pytest.mark.parametrize("same_host", [True, False], ids=["same host", "another host"])
def test_offsets_lost_to_retention_are_reported_and_recorded(kafka, elastic, new_escrow, same_host):
    escrow = new_escrow()
    kafka.produce("a")
    escrow.run_once()
    kafka.produce("lost 1", "lost 2", "lost 3", "b")
    kafka.delete_records(before=4)
    escrow = escrow if same_host else new_escrow()
    assert "retention" in escrow.run_once(expect=1).stderr
    assert elastic.ids() == ["a", "b"]
    flow, = escrow.status()["flows"]
    assert flow["lost"] == 3


def test_check_tells_a_new_group_from_one_with_offsets(kafka, escrow):
    escrow.flow["kafka"]["properties"] = {"message.max.bytes": "20000000"}
    kafka.produce("a")
    assert "no offsets yet and starts at the earliest" in escrow.run("check", "--connect").stdout
    escrow.run_once()
    assert f"0 records unread by group {kafka.group}\n" in escrow.run("check", "--connect").stdout


def test_a_new_group_starts_at_the_earliest_offset_and_has_lost_nothing(kafka, elastic, escrow):
    kafka.produce("gone", "a")
    kafka.delete_records(before=1)
    escrow.run_once()
    assert elastic.ids() == ["a"]


def test_a_full_disk_commits_nothing_early_and_work_resumes(kafka, elastic, escrow):
    def limit_file_size(size):
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    elastic.create({"n": "integer"})
    kafka.produce("first")
    daemon = escrow.start()
    wait_until(lambda: kafka.committed() == 1)

    limit_file_size(1)
    kafka.send_all([("bad", {"n": "x"}), *((f"k{n}", {"n": n}) for n in range(100))])
    escrow.wait_for_log("(?i)no room|full|too large")
    assert kafka.committed() == 1

    limit_file_size(resource.RLIM_INFINITY)
    escrow.wait_until(lambda: kafka.committed() == 102)
    escrow.stop()
    assert escrow.counts() == {"read": 102, "acked": 101, "held": 1}
    escrow.run("ledger check")


def test_a_crash_while_the_disk_is_full_discards_no_held_change(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    kafka.produce("first")
    daemon = escrow.start()
    wait_until(lambda: kafka.committed() == 1)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    kafka.send("bad", {"n": "x"})
    escrow.wait_for_log("(?i)no room|full|too large")
    escrow.kill()
    escrow.run_once(expect=1)
    assert escrow.held_classes() == {"bad": "mapping"}


def test_a_crash_before_the_answer_counts_the_change_once(kafka, elastic, escrow):
    slow = elastic.delay_answer()
    kafka.produce("a")
    escrow.start()
    slow.wait()
    escrow.kill()
    assert not kafka.committed()
    escrow.run_once()
    assert escrow.counts() == {"read": 1, "acked": 1}


@pytest.mark.long
@pytest.mark.timeout(600)
def test_an_outage_past_the_default_poll_interval_costs_no_rebalance(kafka, elastic, escrow):
    kafka.produce("before")
    escrow.start()
    escrow.wait_for(acked=1)
    members = kafka.members()
    elastic.go_down()
    kafka.send_all((f"k{n}", {"text": "x" * 1000}) for n in range(50_000))
    time.sleep(310)
    assert kafka.members() == members
    elastic.come_back()
    escrow.wait_for(read=50_001, acked=50_001, timeout=120)
