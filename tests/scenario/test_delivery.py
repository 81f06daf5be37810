"""Kafka records become documents."""
import pytest

from support import wait_until


def test_delivers_each_record_under_its_key_and_commits(kafka, elastic, escrow):
    kafka.produce("a", "b", "c")
    escrow.run_once()
    assert elastic.docs() == {key: {"key": key} for key in "abc"}
    assert escrow.counts() == {"read": 3, "acked": 3}
    assert kafka.committed() == 3


def test_a_second_run_sends_only_what_is_new(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    kafka.produce("b")
    escrow.run_once()
    escrow.run_once()
    assert elastic.requests == [["a"], ["b"]]
    assert escrow.counts() == {"read": 2, "acked": 2}


def test_an_empty_topic_is_done_at_once(kafka, elastic, escrow):
    escrow.run_once()
    assert elastic.requests == []
    assert escrow.counts() == {}


def test_the_daemon_tails_the_topic(kafka, elastic, escrow):
    escrow.start()
    for offset, key in enumerate("abc", 1):
        kafka.produce(key)
        elastic.wait_for(key)
        wait_until(lambda: kafka.committed() == offset)


def test_runs_from_flags_alone_into_an_index_named_after_the_topic(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.invoke("run", "--once", "--brokers", kafka.brokers, "--topic", kafka.topic,
                  "--id", "key", "--url", elastic.url)
    assert elastic.ids(kafka.topic) == ["a"]


def test_reads_every_partition(kafka, elastic, escrow):
    kafka.set_partitions(4)
    for partition in range(3):
        kafka.produce(f"a{partition}", f"b{partition}", partition=partition)
    escrow.run_once()
    assert len(elastic.ids()) == 6
    assert [kafka.committed(partition) for partition in range(3)] == [2, 2, 2]


def test_a_tombstone_deletes_the_document(kafka, elastic, escrow):
    kafka.produce("a", "b")
    escrow.run_once()
    kafka.send_all([("a", None), ("never written", None)])
    escrow.run_once()
    assert elastic.ids() == ["b"]
    assert escrow.counts() == {"read": 4, "acked": 4}


@pytest.mark.parametrize("form", ["list", "pattern"])
def test_reads_several_topics(kafka, elastic, escrow, form):
    news, sport, other = (kafka.create_topic(suffix) for suffix in ("-a-1", "-a-2", "-b"))
    for topic in news, sport, other:
        kafka.produce(topic, topic=topic)
    escrow.flow["kafka"]["topics"] = [news, sport] if form == "list" else [f"^{kafka.topic}-a-.*"]
    del escrow.flow["index"]
    escrow.run_once()
    assert [elastic.ids(index) for index in (news, sport, other)] == [[news], [sport], []]


def test_a_pattern_picks_up_a_topic_made_later(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.flow["kafka"].update(topics=[f"^{kafka.topic}.*"],
                                properties={"topic.metadata.refresh.interval.ms": "200"})
    del escrow.flow["index"]
    escrow.start()
    elastic.wait_for("a")
    later = kafka.create_topic("-later")
    kafka.produce("b", topic=later)
    elastic.wait_for("b", index=later)


def test_aborted_transactions_are_not_delivered_and_do_not_hold_up_the_end(kafka, elastic, escrow):
    kafka.transaction("a", commit=True)
    kafka.transaction("b", commit=False)
    escrow.run_once()
    assert elastic.ids() == ["a"]


def test_one_process_runs_several_flows(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.write("more.ndjson", '{"name": "b"}\n')
    escrow.config["flows"].append({"name": "more", "file": "more.ndjson", "id": {"field": "name"},
                                   "index": elastic.index + "-more"})
    escrow.run_once()
    assert (elastic.ids(), elastic.ids(elastic.index + "-more")) == (["a"], ["b"])


def test_a_flow_whose_brokers_are_down_stops_no_other(kafka, elastic, escrow):
    gone = elastic.add_node()
    gone.go_down()
    escrow.config["flows"].insert(0, {
        "name": "stuck", "id": "key", "index": elastic.index + "-stuck",
        "kafka": {"brokers": gone.url.removeprefix("http://"), "topics": ["nothing"]}})
    kafka.produce("a")
    escrow.start()
    elastic.wait_for("a")
    escrow.stop()


def test_unedited_bytes_arrive_unchanged(kafka, elastic, escrow):
    body = r'{"z":19.99, "a":18446744073709551615,"e":1E+2,"s":"\u00e9\/é😀"}'.encode()
    elastic.create(mappings={"dynamic": False})
    kafka.send("a", body)
    escrow.run_once()
    assert elastic.raw("a") == body


def test_line_breaks_between_tokens_become_spaces(kafka, elastic, escrow):
    kafka.send("a", '{\r\n"text": "one\\ntwo"\n}\n')
    escrow.run_once()
    assert elastic.get("a") == {"text": "one\ntwo"}


def test_a_key_stays_text_in_the_bulk_line(kafka, elastic, escrow):
    keys = ['say "hi"', "back\\slash", 'x"}}\n{"delete":{"_id":"y', "a/b?c#d", "日本語😀", "x" * 512]
    kafka.produce(*keys)
    escrow.run_once()
    assert elastic.ids() == sorted(keys)


def test_the_id_can_come_from_a_field(kafka, elastic, escrow):
    escrow.flow["id"] = {"field": "user.id"}
    kafka.send_all([(None, {"user": {"id": 9007199254740993}}), ("ignored", {"user": {"id": 7}})])
    escrow.run_once()
    assert elastic.ids() == ["7", "9007199254740993"]


def test_position_ids_keep_records_that_share_a_key(kafka, elastic, escrow):
    escrow.flow["id"] = "position"
    kafka.produce("a", "a", "a")
    escrow.run_once()
    assert len(elastic.ids()) == 3


def test_position_ids_are_the_same_on_another_host(kafka, elastic, new_escrow):
    kafka.produce("a", "b")
    for group in "first", "second":
        escrow = new_escrow()
        escrow.flow.update(id="position", kafka=kafka.source(group=kafka.group + group))
        escrow.run_once()
    assert len(elastic.sent()) == 4
    assert len(elastic.ids()) == 2


def test_batches_are_bounded_in_bytes(kafka, elastic, escrow):
    escrow.config["elastic"]["bulk_bytes"] = "8KiB"
    kafka.send_all((f"k{n}", {"text": "x" * 900}) for n in range(100))
    escrow.run_once()
    assert len(elastic.ids()) == 100
    assert max(len(bulk.body) for bulk in elastic.bulks) < 8192 + 1200
    assert len(elastic.bulks) < 30


def test_requests_overlap(kafka, elastic, escrow):
    slow = elastic.delay_answer()
    escrow.start()
    kafka.produce("a")
    slow.wait()
    kafka.produce("b")
    escrow.wait_for(acked=1, pending=1)
    assert not kafka.committed()
    slow.release()
    wait_until(lambda: kafka.committed() == 2)


def test_sigterm_finishes_what_is_in_flight_and_commits_it(kafka, elastic, escrow):
    slow = elastic.delay_answer()
    kafka.produce("a")
    daemon = escrow.start()
    slow.wait()
    daemon.process.terminate()
    slow.release()
    assert daemon.wait() == 0
    assert kafka.committed() == 1
    assert escrow.counts() == {"read": 1, "acked": 1}


def test_sigterm_while_the_cluster_is_down_loses_nothing(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.start()
    elastic.wait_for("a")
    escrow.wait_for(acked=1)
    elastic.go_down()
    kafka.produce("b")
    escrow.wait_for(pending=1)
    escrow.stop()
    assert kafka.committed() == 1
    elastic.come_back()
    escrow.run_once()
    assert elastic.ids() == ["a", "b"]
    assert escrow.counts() == {"read": 2, "acked": 2}


def test_librdkafka_properties_are_passed_through(kafka, elastic, escrow):
    escrow.flow["kafka"]["properties"] = {"client.id": "named-by-the-user"}
    escrow.start()
    assert list(escrow.wait_until(kafka.members).values()) == ["named-by-the-user"]
