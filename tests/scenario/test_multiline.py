"""Lines that are joined into events."""
import random
import subprocess
import time

import pytest

from support.verifying import verify

STARTS = {"starts": r"^\d+ "}


def traces(count, seed=1):
    dice = random.Random(seed)
    return [f"{n} failed" + "".join(f"\n\tat frame{i}" for i in range(dice.choice([0, 0, 1, 9])))
            for n in range(count)]


def lines_of(events):
    return "\n".join(events).split("\n")


def messages(elastic):
    return sorted(doc["message"] for doc in elastic.docs().values())


@pytest.fixture(autouse=True)
def text_flow(escrow):
    escrow.flow.update(format="text", id="position", multiline=STARTS)


def from_file(escrow, name):
    escrow.flow.pop("kafka", None)
    escrow.flow["file"] = name


@pytest.mark.parametrize("multiline, events", [
    (STARTS, ["orphan", "1 a\nb\n c", "2 d"]),
    ({"continues": r"^(\s|Caused by)"}, ["a\n at b\nCaused by c", "d", "é\n\té"]),
    ({"ends": r"[^\\]$"}, ["a\\\nb\\\nc", "d", "e\\"]),
    ({**STARTS, "max_lines": 2}, ["1 a\nb", "c\nd", "e", "2 f"]),
])
@pytest.mark.parametrize("saved", ["\n", "\r\n\r\n"], ids=["clean", "windows"])
def test_each_kind_of_pattern_joins_a_file(multiline, events, saved, elastic, escrow):
    from_file(escrow, "app.log")
    escrow.flow["multiline"] = multiline
    log = escrow.write("app.log", "\ufeff" * (saved != "\n") + saved.join(lines_of(events)))
    escrow.run_once()
    assert messages(elastic) == sorted(events)
    tried = escrow.run("test", "--json", log).json()["results"]
    assert [case["changes"][0]["doc"]["message"] for case in tried] == events
    assert verify(escrow, "--against", "file", "--content") == []


def test_records_of_other_keys_or_much_later_are_never_joined(kafka, elastic, escrow):
    now_ms = time.time_ns() // 1_000_000
    for key, line, age_ms in [("a", "1 x", 9000), ("a", " y", 9000), ("b", " z", 9000),
                              ("b", " late", 0)]:
        kafka.send(key, line, timestamp=now_ms - age_ms)
    escrow.run_once()
    assert messages(elastic) == [" late", " z", "1 x\n y"]


def test_an_unfinished_event_is_not_committed_and_ends_after_its_timeout(kafka, elastic, escrow):
    escrow.flow["multiline"] = {**STARTS, "timeout": "1m"}
    kafka.send_all((None, line) for line in ["1 a", " b", "2 c", " d"])
    escrow.start()
    escrow.wait_until(lambda: kafka.committed() == 2)
    escrow.kill()
    kafka.send(None, " e")
    escrow.flow["multiline"]["timeout"] = "30s"
    escrow.start()
    kafka.send(None, "3 f")
    escrow.wait_until(lambda: kafka.committed() == 5)
    escrow.stop()
    escrow.flow["multiline"]["timeout"] = "200ms"
    escrow.start()
    escrow.wait_until(lambda: kafka.committed() == 6)
    assert messages(elastic) == ["1 a\n b", "2 c\n d\n e", "3 f"]


@pytest.mark.parametrize("source", ["kafka", "file"])
def test_kills_lose_and_split_no_event(source, kafka, elastic, escrow):
    events = traces(4000)
    lines, dice = lines_of(events), random.Random(2)
    escrow.flow["multiline"] = {**STARTS, "timeout": "5m"}
    if source == "file":
        from_file(escrow, "app.log")
    for start in range(0, len(lines), 3001):
        part = lines[start:start + 3001]
        if source == "kafka":
            kafka.send_all((None, line) for line in part)
        else:
            with open(escrow.folder / "app.log", "a") as log:
                log.write("\n".join(part) + "\n")
        before = len(elastic.sent())
        escrow.start()
        escrow.wait_until(lambda: len(elastic.sent()) > before, 60)
        time.sleep(dice.random() / 5)
        escrow.kill()
    escrow.run_once()
    assert messages(elastic) == sorted(events)


def test_a_held_event_is_taken_over_whole_and_repair_and_replay_agree(kafka, elastic, escrow,
                                                                      new_escrow):
    events = traces(300)
    kafka.send_all((None, line) for line in lines_of(events))
    escrow.flow["filters"] = [{"fail": {"if": "ctx.message.contains('frame5')", "message": "no"}}]
    escrow.run_once(expect=1)
    heir = new_escrow()
    heir.flow.update(format="text", id="position", multiline=STARTS)
    heir.run_once()
    assert messages(elastic) == sorted(events)

    lost = next(id for id, doc in elastic.docs().items() if "frame" in doc["message"])
    elastic.call("DELETE", f"/{elastic.index}/_doc/{lost}")
    assert verify(heir, "--against", "kafka", "--repair", expect=0) == [("missing", lost)]
    inside = lines_of(events).index("\tat frame3")
    heir.run("replay", "--from-offset", inside)
    assert messages(elastic) == sorted(events)


def test_an_unfinished_event_from_a_pipe_outlives_a_kill(elastic, escrow):
    from_file(escrow, "-")
    escrow.flow["multiline"] = {**STARTS, "timeout": "5m"}
    pipe = escrow.start(stdin=subprocess.PIPE).process.stdin
    for part, acked in (b"1 a\n b\n2 c\n", 1), (b" d\n3 e\n f\n", 2):
        pipe.write(part)
        pipe.flush()
        escrow.wait_for(acked=acked)
    time.sleep(1)
    escrow.kill()
    pipe.close()
    escrow.run_once()
    assert messages(elastic) == ["1 a\n b", "2 c\n d", "3 e\n f"]


@pytest.mark.parametrize("flow, said", [
    ({"multiline": {"starts": "(a"}}, "wrong at byte 3"),
    ({"multiline": {"starts": "a", "ends": "b"}}, "exactly one of"),
    ({"id": "key"}, 'needs id = "position"'),
])
def test_check_names_a_mistake(flow, said, kafka, escrow):
    escrow.flow.update(flow)
    assert said in escrow.run("check", expect=2).stderr
