"""A watch flow beside another shipper, which writes through the proxy."""
import http.client
import json
import random
import subprocess

import pytest
from confluent_kafka import Consumer, TopicPartition

from support import wait_until
from support.escrow import Daemon


class Shipper:
    """Writes and commits when the test says so."""

    def __init__(self, kafka, elastic, escrow):
        self.kafka, self.elastic, self.escrow = kafka, elastic, escrow
        self.group = kafka.group + "-shipper"
        self.index = elastic.index
        self._consumer = Consumer({"bootstrap.servers": kafka.brokers, "group.id": self.group})

    def close(self):
        self._consumer.close()

    def start_escrow(self):
        self.escrow.start()
        self.address = self.escrow.wait_for_log(r"proxy.*(127\.0\.0\.1:\d+)")[1]

    def request(self, changes, **meta):
        """A change is a key, as kafka.produce() makes it, or a key and a document or None."""
        lines = []
        for change in changes:
            id, doc = (change, {"key": change}) if isinstance(change, str) else change
            action = {"_index": self.index, "_id": id, **meta}
            lines += [{"delete": action}] if doc is None else [{"index": action}, doc]
        return "".join(json.dumps(line) + "\n" for line in lines)

    def write(self, *changes, **meta):
        link = http.client.HTTPConnection(self.address)
        link.request("POST", "/_bulk", self.request(changes, **meta),
                     {"Content-Type": "application/x-ndjson"})
        assert link.getresponse().status == 200
        link.close()

    def write_and_record(self, *changes, with_request=True):
        """Goes straight to the cluster, and has the exchange imported."""
        request = self.request(changes)
        answer = json.dumps(self.elastic.call("POST", "/_bulk", request))
        self.escrow.run("import", "-", input=request * with_request + answer)

    def commit(self, offset=None):
        offset = self.kafka.end_offset() if offset is None else offset
        self._consumer.commit(offsets=[TopicPartition(self.kafka.topic, 0, offset)],
                              asynchronous=False)


@pytest.fixture
def shipper(kafka, elastic, escrow):
    shipper = Shipper(kafka, elastic, escrow)
    escrow.config["proxy"] = {"listen": "127.0.0.1:0"}
    escrow.flow.update(mode="watch", watch={"group": shipper.group, "deadline": "200ms"})
    yield shipper
    shipper.close()


def counts(escrow):
    flow = next(flow for flow in escrow.status()["flows"] if flow["name"] == "main")
    return {name: flow[name] for name in ("acked", "superseded", "dropped", "held", "pending")
            if flow[name]}


def wait_for(escrow, **expected):
    __tracebackhide__ = True
    try:
        escrow.wait_until(lambda: counts(escrow) == expected, timeout=20)
    except AssertionError:
        assert counts(escrow) == expected


def missed(escrow):
    return sorted(change["id"] for change in escrow.held("--class", "missed"))


def test_either_side_may_run_ahead_and_only_the_lost_change_is_held(kafka, elastic, escrow,
                                                                    shipper):
    shipper.start_escrow()
    shipper.write("early")
    kafka.produce("early", "late", "lost")
    wait_for(escrow, acked=1, pending=2)
    assert escrow.show("late")["state"] == "pending"
    shipper.write("late")
    shipper.commit()
    wait_for(escrow, acked=2, held=1)
    assert missed(escrow) == ["lost"]
    assert elastic.requests == [["early"], ["late"]]
    escrow.wait_until(lambda: kafka.committed() == 3)
    escrow.run("replay", "--held")
    assert elastic.ids() == ["early", "late", "lost"]


def test_a_lagging_shipper_misses_nothing_even_across_a_kill(kafka, escrow, shipper):
    escrow.flow["memory"] = "64KiB"
    keys = [f"k{i}" for i in range(2000)]
    kafka.produce("lost", *keys)
    shipper.start_escrow()
    shipper.commit(1)
    escrow.wait_until(lambda: missed(escrow) == ["lost"] and kafka.committed() == 1)
    assert 0 < counts(escrow)["pending"] < 500
    shipper.write(*keys[1000:])
    escrow.kill()
    assert kafka.committed() == 1
    shipper.start_escrow()
    shipper.write(*keys[:1000], *keys[1000:])
    shipper.commit()
    wait_for(escrow, acked=2000, held=1)


def test_a_new_ledger_inherits_what_was_missed_and_sends_nothing(kafka, elastic, escrow, shipper,
                                                                 new_escrow):
    kafka.produce("a", "lost")
    shipper.write_and_record("a")
    shipper.commit()
    escrow.run_once(expect=1)
    heir = new_escrow()
    heir.config = escrow.config
    heir.run_once(expect=1)
    assert missed(heir) == ["lost"] and not elastic.bulks


def test_once_says_so_when_the_shipper_has_not_come_far_enough(kafka, escrow, shipper):
    del escrow.config["proxy"]
    escrow.config["elastic"]["give_up"] = "2s"
    kafka.produce("a", "b")
    shipper.write_and_record("a")
    shipper.commit(1)
    assert "has not passed offset 1" in escrow.run_once(expect=2).stderr
    shipper.commit()
    escrow.run_once(expect=1)
    assert missed(escrow) == ["b"]


def test_a_late_ack_or_a_later_change_clears_what_was_missed(kafka, escrow, shipper):
    kafka.produce("late", "changed", "deleted")
    shipper.commit()
    shipper.start_escrow()
    wait_for(escrow, held=3)
    kafka.send_all([("changed", {"v": 2}), ("deleted", None)])
    wait_for(escrow, held=3, pending=2)
    shipper.write("late", ("changed", {"v": 2}), ("deleted", None))
    wait_for(escrow, acked=3, superseded=2)


@pytest.mark.parametrize("edited", [False, True])
def test_the_ack_of_an_earlier_change_does_not_hide_a_lost_update(kafka, elastic, escrow, shipper,
                                                                  edited):
    shipper.start_escrow()
    kafka.send_all([("a", {"v": 1}), ("a", {"v": 2})])
    wait_for(escrow, pending=2)
    shipper.write(("a", {"v": 1, "@version": "1"} if edited else {"v": 1}))
    shipper.commit()
    wait_for(escrow, acked=1, held=1)
    escrow.run("replay", "--held")
    assert elastic.get("a") == {"v": 2}


def test_with_same_body_a_repeated_write_does_not_count_twice(kafka, escrow, shipper):
    escrow.flow["watch"]["same_body"] = True
    shipper.start_escrow()
    kafka.send_all([("a", {"v": 1}), ("a", {"v": 2})])
    wait_for(escrow, pending=2)
    shipper.write(("a", {"v": 1}), ("a", {"v": 1}))
    shipper.commit()
    wait_for(escrow, acked=1, held=1)


def test_with_versions_the_match_is_exact_whatever_the_body(kafka, elastic, escrow, shipper):
    escrow.flow["version"] = {"field": "v"}
    shipper.start_escrow()
    shipper.write(("a", {"edited": True}), ("b", {}), version=2, version_type="external")
    kafka.send_all([("a", {"v": 1}), ("a", {"v": 2}), ("a", {"v": 3}), ("b", {"v": 2})])
    shipper.commit()
    wait_for(escrow, superseded=1, acked=2, held=1)
    escrow.run("replay", "--held")
    assert elastic.hit("a")["_version"] == 3


def test_what_is_dropped_on_purpose_is_not_missed_but_what_is_refused_is(kafka, elastic, escrow,
                                                                         shipper):
    escrow.flow["filters"] = [("drop", {"if": "ctx.key == 'filtered'"})]
    pipeline = elastic.pipeline({"drop": {}})
    elastic.answer("forbidden", 403, type="security_exception")
    shipper.start_escrow()
    shipper.write("piped", pipeline=pipeline)
    shipper.write("forbidden")
    kafka.produce("filtered", "piped", "forbidden")
    shipper.commit()
    wait_for(escrow, dropped=2, held=1)
    assert missed(escrow) == ["forbidden"]


@pytest.mark.parametrize("watched, addressed, with_request", [
    ("-alias", "", True), ("", "-alias", True), ("-alias", "-alias", False)])
def test_an_alias_and_its_index_are_one(kafka, elastic, escrow, shipper, watched, addressed,
                                        with_request):
    del escrow.config["proxy"]
    elastic.create(aliases={elastic.index + "-alias": {}})
    escrow.flow["index"] += watched
    shipper.index += addressed
    kafka.produce("a", "b")
    shipper.write_and_record("a", with_request=with_request)
    shipper.commit()
    escrow.run_once(expect=1)
    assert missed(escrow) == ["b"]
    shipper.write_and_record("b", with_request=with_request)
    assert counts(escrow) == {"acked": 2}


def test_a_shipper_without_ids_is_told_of(kafka, escrow, shipper):
    shipper.start_escrow()
    kafka.produce("a")
    wait_for(escrow, pending=1)
    shipper.write((None, {"key": "a"}))
    escrow.wait_for_log("lets the cluster make up IDs")


def test_a_replay_never_overwrites_what_the_shipper_wrote_later(kafka, elastic, escrow, shipper):
    del escrow.config["proxy"]
    for id in ("stale", "before", "during"):
        elastic.put(id, {"v": 0})
    kafka.produce("stale", "before", "during", "born", "buried")
    shipper.commit()
    escrow.run_once(expect=1)
    kafka.send("before", {"v": 2})
    elastic.put("before", {"v": 2})

    def shipper_writes_first(request, forward):
        elastic.put("during", {"v": 2})
        elastic.put("born", {"v": 2})
        elastic.exchange("DELETE", f"/{elastic.index}/_doc/buried")
        return forward(request)
    elastic.intercept(shipper_writes_first, times=1)
    escrow.run("replay", "--held", expect=1)
    assert elastic.docs() == {"stale": {"key": "stale"}, "before": {"v": 2}, "during": {"v": 2},
                              "born": {"v": 2}}
    assert set(escrow.held_classes().values()) == {"conflict"}


def test_rules_may_drop_resend_or_wait(kafka, elastic, escrow, shipper):
    escrow.rules("""rule("missed", { class = "missed" }, function(failure)
      if failure.id == "noise" then return drop("noise") end
      if failure.id == "slow" and failure.attempts < 3 then return retry { after = 0.05 } end
      if failure.id ~= "slow" then return resend() end
    end)""")
    elastic.put("there", {"v": 9})
    kafka.produce("noise", "wanted", "slow", "there")
    shipper.commit()
    shipper.start_escrow()
    wait_for(escrow, acked=1, dropped=1, held=2)
    escrow.wait_until(lambda: escrow.show("slow")["attempts"] == 3)
    assert elastic.docs() == {"wanted": {"key": "wanted"}, "there": {"v": 9}}


def test_missed_changes_can_go_back_to_the_shipper(kafka, elastic, escrow, shipper):
    again = kafka.create_topic("-again")
    kafka.send("a", {"v": 1})
    kafka.send("a", {"v": 2}, headers={"trace": "t1"})
    kafka.send("b", None)
    shipper.commit()
    shipper.start_escrow()
    wait_for(escrow, held=3)
    assert "no topic" in escrow.run("replay", "--held", "--to-topic", again + "x", expect=2).stderr
    assert escrow.run("replay", "--held", "--to-topic", again, "--json").json() == {
        "produced": 2, "superseded": 1, "unknown": 0}
    kcat = ["kcat", "-C", "-e", "-q", "-Z", "-b", kafka.brokers, "-t", again, "-f", r"%k %s %h\n"]
    assert subprocess.check_output(kcat) == b'a {"v": 2} trace=t1\nb NULL \n'
    assert counts(escrow) == {"held": 3} and not elastic.bulks
    shipper.write(("a", {"v": 2}), ("b", None))
    wait_for(escrow, acked=2, superseded=1)


@pytest.mark.parametrize("seed, watch_is_ahead", [(1, True), (2, False)])
def test_whatever_is_lost_a_replay_makes_the_index_right(kafka, elastic, escrow, shipper, seed,
                                                         watch_is_ahead):
    rng = random.Random(seed)
    elastic.create(settings={"gc_deletes": 0})
    changes = [(f"k{rng.randrange(150)}", rng.choice([None, {"v": 0}, {"v": i}, {"v": i}]))
               for i in range(600)]
    kafka.send_all(changes)
    sent = [change for change in changes if rng.random() < 0.7]
    if not watch_is_ahead:
        shipper.write_and_record(*sent)
    escrow.flow["watch"]["same_body"] = True
    shipper.start_escrow()
    if watch_is_ahead:
        wait_for(escrow, pending=600)
        shipper.write(*sent)
    shipper.commit()
    escrow.wait_until(lambda: kafka.committed() == 600)
    right, stored = ({id: doc for id, doc in dict(each).items() if doc} for each in (changes, sent))
    wrong = {id for id, _ in changes if right.get(id) != stored.get(id)}
    assert wrong <= set(missed(escrow))
    elastic.forget_deletes()
    escrow.run("replay", "--held")
    assert elastic.docs() == right


@pytest.mark.parametrize("change, complaint", [
    ({"mode": "deliver"}, 'needs mode = "watch"'),
    ({"watch": {}}, "group"),
    ({"id": "position"}, "by its ID"),
    ({"mode": "import"}, "no meaning"),
])
def test_a_watch_that_cannot_work_is_refused(escrow, shipper, kafka, change, complaint):
    escrow.flow.update(change)
    assert complaint in escrow.run("check", expect=2).stderr


def test_the_shippers_own_group_is_never_joined(escrow, shipper, kafka):
    escrow.flow["kafka"]["group"] = shipper.group
    assert "take its partitions away" in escrow.run("check", expect=2).stderr


RSYSLOG = """
global(workDirectory="{folder}")
module(load="imkafka")
module(load="omelasticsearch")
template(name="id" type="list") {{ property(name="syslogtag") }}
template(name="body" type="list") {{ property(name="rawmsg") }}
input(type="imkafka" broker="{brokers}" topic="{topic}" consumergroup="{group}"
      confParam=["auto.offset.reset=earliest"] ruleset="ship")
action(type="omfile" file="/dev/stderr")
ruleset(name="ship") {{
    action(type="omelasticsearch" server="http://{proxy}" searchIndex="{index}" searchType=""
           esVersion.major="8" template="body" bulkmode="on" bulkid="id" dynbulkid="on")
}}
"""


def test_what_rsyslog_loses_is_named_exactly_and_replayed(kafka, elastic, escrow, shipper):
    keys = [f"k{i:04}" for i in range(5000)]
    refused = set(keys[100:2000:7])
    elastic.create()
    elastic.answer(lambda item: item.id in refused, 429)
    escrow.flow["watch"]["deadline"] = "1s"
    shipper.start_escrow()
    kafka.produce(*keys[:2000])
    config = escrow.write("rsyslog.conf", RSYSLOG.format(
        folder=escrow.folder, brokers=kafka.brokers, topic=kafka.topic, group=shipper.group,
        proxy=shipper.address, index=elastic.index))
    rsyslog = Daemon(["/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", config], env={"no_proxy": "*"})
    try:
        elastic.wait_for(keys[1999])
        gate = elastic.delay_answer()
        kafka.produce(*keys[2000:])
        gate.wait()
        wait_until(lambda: kafka.committed(group=shipper.group) == len(keys))
    finally:
        rsyslog.process.kill()
        rsyslog.wait()
    gate.release()
    elastic.mend()
    lost = sorted(set(keys) - set(elastic.ids()))
    assert refused < set(lost)
    wait_for(escrow, acked=len(keys) - len(lost), held=len(lost))
    assert missed(escrow) == lost
    escrow.run("replay", "--held")
    assert elastic.docs() == {key: {"key": key} for key in keys}
    assert not escrow.held()


def test_verify_against_kafka_expects_no_versions_of_the_other_shipper(kafka, elastic, escrow,
                                                                       shipper):
    kafka.produce("a", "b")
    shipper.start_escrow()
    shipper.write("a", "b")
    shipper.commit()
    wait_for(escrow, acked=2)
    escrow.wait_until(lambda: kafka.committed() == 2)
    assert escrow.run("verify", "main", "--against", "kafka").stdout == ""

    elastic.put("b", {"key": "edited"})

    found = escrow.run("verify", "main", "--against", "kafka", "--content", expect=1).stdout
    assert [line.split("\t")[:2] for line in found.splitlines()] == [["differs", "b"]]
