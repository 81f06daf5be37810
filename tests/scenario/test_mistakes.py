"""What would split or hide a flow's data is refused."""
import subprocess

import pytest
from confluent_kafka import Consumer

from support import wait_until
from support.escrow import BINARY, Daemon


def be_another_cluster(node):
    node.edit_answer(lambda answer: answer.update(cluster_uuid="another"),
                     when=lambda request: request.path == "/")


@pytest.mark.parametrize("edit", [{"version": {"field": "n"}}, {"routing": "{key}"},
                                  {"id": {"field": "n"}}, {"id_prefix": "p"}, {"index": "other"}],
                         ids=lambda edit: next(iter(edit)))
def test_what_documents_are_found_by_cannot_change_unasked(edit, kafka, elastic, escrow):
    kafka.send("a", {"n": 1})
    escrow.run_once()
    escrow.flow.update(edit)
    refusal = escrow.run_once(expect=2).stderr
    assert f"`{next(iter(edit))}` has changed" in refusal and "escrow accept" in refusal
    escrow.run("accept", "--why", "the documents were moved")
    escrow.run_once()


def test_the_groups_commit_refuses_a_renamed_flow_with_other_settings(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    escrow.flow.update(name="renamed", id_prefix="p")
    kafka.produce("b")
    assert "would be split" in escrow.run_once(expect=2).stderr
    assert elastic.ids() == ["a"]


@pytest.mark.full_cluster
@pytest.mark.parametrize("has_ledger", [True, False], ids=["its ledger", "a copied config"])
def test_another_cluster_is_refused(has_ledger, kafka, elastic, new_escrow):
    kafka.produce("a")
    first = new_escrow()
    first.run_once()
    be_another_cluster(elastic)
    kafka.produce("b")
    assert "another cluster" in (first if has_ledger else new_escrow()).run_once(expect=2).stderr
    assert elastic.ids() == ["a"] and kafka.committed() == 1


@pytest.mark.full_cluster
def test_nodes_of_two_clusters_are_refused(kafka, elastic, escrow):
    other = elastic.add_node()
    be_another_cluster(other)
    escrow.config["elastic"]["urls"].append(other.url)
    assert "another cluster" in escrow.run_once(expect=2).stderr


def test_a_group_that_another_consumer_uses_is_not_joined(kafka, elastic, escrow):
    stranger = Consumer({"bootstrap.servers": kafka.brokers, "group.id": kafka.group,
                         "partition.assignment.strategy": "cooperative-sticky",
                         "enable.auto.commit": False})
    stranger.subscribe([kafka.topic])
    wait_until(lambda: stranger.poll(0.05) or stranger.assignment())
    kafka.produce("a")
    escrow.start()
    escrow.wait_for_log("another kind of consumer")
    assert elastic.ids() == []
    stranger.close()
    elastic.wait_for("a")


def test_an_index_that_forgets_deletes_too_soon_is_refused_by_check(kafka, elastic, escrow):
    elastic.create(settings={"gc_deletes": "59s"})
    assert "index.gc_deletes to 60s" in escrow.run("check", "--connect", expect=2).stderr
    elastic.set({"gc_deletes": "1m"})
    escrow.run("check", "--connect")


def test_the_daemon_waits_for_a_replay_that_holds_the_ledger(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    slow = elastic.delay_answer()
    replay = Daemon([BINARY, "replay", "--all", "-c", escrow.config_file],
                    stdin=subprocess.DEVNULL, **escrow.where())
    slow.wait()
    escrow.start()
    escrow.wait_for_log("waiting for it to end")
    slow.release()
    assert replay.wait() == 0
    kafka.produce("b")
    elastic.wait_for("b")
