"""Held changes that move to a topic or an index, and come back from there."""
import json

import pytest

from support.kafka import Kafka
from support.verifying import verify

MEND = ('rule("mend", { class = "mapping" }, function(failure)'
        ' failure.doc:set("n", 0) return resend() end)')


@pytest.fixture(params=["topic", "index"])
def letters(request, kafka, elastic, escrow):
    """Gives what has arrived there, each once."""
    elastic.create({"n": "long"})
    name = elastic.index + "-letters"
    escrow.flow["dead_letters"] = {request.param: name}
    if request.param == "index":
        yield lambda: list(elastic.docs(name).values())
        return
    topic = Kafka(kafka.brokers, name)
    yield lambda: list({each.key(): json.loads(each.value())
                        for each in topic.messages()}.values())
    topic.close()


def test_letters_have_their_cause_and_never_go_over_a_later_change(letters, kafka, elastic, escrow):
    kafka.send_all([("a", {"n": "x"}), ("b", {"n": "x"}), ("c", {"n": "x"}), ("d", b"\xff{"),
                    ("e", {"n": 1})])
    escrow.run_once()
    assert escrow.counts() == {"read": 5, "acked": 1, "dropped": 4}
    found = {letter["id"]: letter for letter in letters()}
    assert (found["a"]["class"], found["a"]["field"], json.loads(found["a"]["value"])) == (
        "mapping", "n", {"n": "x"})
    assert (found["d"]["class"], found["d"]["value_base64"]) == ("decode", "/3s=")
    assert "dead letter" in escrow.show("a")["why"]

    kafka.send_all([("b", {"n": 2}), ("c", None)])
    escrow.run_once()
    escrow.rules(MEND)
    for _ in range(2):
        escrow.run("replay", "--dead-letters", "--class", "mapping")
        assert elastic.docs() == {"a": {"n": 0}, "b": {"n": 2}, "e": {"n": 1}}
    assert verify(escrow, "--against", "kafka") == []


def test_a_record_of_the_wrong_format_comes_back_whole(letters, kafka, elastic, escrow):
    escrow.flow["id"] = {"field": "id"}
    kafka.send("k", [{"id": "a"}, {"id": "b"}, {"id": "c"}])
    escrow.run_once()
    escrow.flow["explode"] = True
    escrow.run("replay", "--dead-letters")
    assert elastic.ids() == ["a", "b", "c"]


def test_crashes_lose_no_letter_and_keep_within_the_budget(letters, kafka, elastic, escrow):
    escrow.config["ledger"]["held_budget"] = "256KiB"
    escrow.config["elastic"]["timeout"] = "1s"
    escrow.flow["id"] = "position"
    for turn in range(3):
        kafka.send_all((None, {"n": f"x{turn}-{n}"}) for n in range(1500))
        escrow.start()
        escrow.wait_until(lambda: escrow.status()["dropped"] > 1500 * turn)
        escrow.kill()
    escrow.run_once()
    assert len({letter["value"] for letter in letters()}) == len(letters()) == 4500


def test_what_cannot_be_moved_stays_held(kafka, elastic, escrow):
    elastic.create({"n": "long"})
    name = elastic.create(suffix="-letters", settings={"blocks.write": True})
    escrow.flow["dead_letters"] = {"index": name}
    kafka.send("a", {"n": "x"})
    escrow.run_once(expect=1)
    escrow.start()
    escrow.wait_until(lambda: "dead letters stay held" in escrow.run("status", expect=1).stdout)
    elastic.set({"blocks.write": False}, name)
    escrow.wait_until(lambda: escrow.run("status", expect=(0, 1)).code == 0)
    assert elastic.count(name) == 1


def test_a_letter_that_is_too_large_keeps_no_other_back(kafka, elastic, escrow):
    elastic.create({"n": "long"})
    escrow.flow["dead_letters"] = {
        "topic": kafka.create_topic("-letters", config={"max.message.bytes": "10000"})}
    kafka.send_all([("small", {"n": "x"}), ("large", {"n": "x", "pad": "y" * 20000})])
    escrow.start()
    escrow.wait_for(dropped=1, held=1)
    assert list(escrow.held_classes()) == ["large"]


def test_a_flow_may_not_read_its_own_letters(kafka, escrow):
    escrow.flow.update(kafka=kafka.source(topics=["^t.*"]), index="{topic}",
                       dead_letters={"topic": "trash"})
    assert "own topic" in escrow.run("check", expect=2).stderr
