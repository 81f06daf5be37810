"""Recorded exchanges and dead letter queues, taken into the ledger."""
import decimal
import json
import random

import pytest

from support import dead_letters

MEND = """rule("no number", { class = "mapping", field = "n" }, function(failure)
  failure.doc:set("n", 0)
  return resend()
end)"""


@pytest.fixture(autouse=True)
def no_flows(escrow):
    escrow.config["flows"] = []


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def bulk(elastic, *docs, path="/_bulk"):
    """Really sends (ID, document) pairs, and returns the request and the answer."""
    target = {"_index": elastic.index} if path == "/_bulk" else {}
    request = "".join(lines({"index": {**target, "_id": id}}, doc) for id, doc in docs)
    return request, elastic.call("POST", path, request)


def take_in(escrow, content, *flags, expect=0):
    result = escrow.run("import", "--json", *flags, escrow.write("recorded", content),
                        expect=expect)
    result.counts = {name: count for name, count in result.json().items() if count}
    return result


def letter(elastic, fields, **how):
    stringref = how.pop("stringref", False)
    return dead_letters.entry(fields, dead_letters.reason(elastic.index, fields, **how), stringref)


SHAPES = {
    "joined": lambda request, answer: request + json.dumps(answer),
    "indented": lambda request, answer: request + json.dumps(answer, indent=2) + "\n",
    "saved on Windows": lambda request, answer:
        "\ufeff" + (request + "\n" + json.dumps(answer, indent=2) + "\n\n").replace("\n", "\r\n"),
    "envelope": lambda request, answer: lines({"request": request, "response": answer}),
    "envelope of strings": lambda request, answer:
        lines({"request": request, "response": json.dumps(answer), "time": "2026-01-01T00:00:00Z"}),
    "rsyslog's error file": lambda request, answer:
        lines({"request": {"url": "http://127.0.0.1/_bulk", "postdata": request}, "reply": answer}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_recorded_failure_is_held_mended_and_replayed(elastic, escrow, shape):
    elastic.create({"n": "long"})
    recorded = SHAPES[shape](*bulk(elastic, ("a", {"n": 1}), ("b", {"n": "many"})))
    assert take_in(escrow, recorded, expect=1).counts == {"exchanges": 1, "acked": 1, "held": 1}
    assert escrow.show("a", elastic.index)["state"] == "acked"
    assert escrow.held_classes() == {"b": "mapping"}
    escrow.rules(MEND)
    escrow.run("replay", "--held")
    assert elastic.docs() == {"a": {"n": 1}, "b": {"n": 0}}


def test_the_request_may_be_in_a_file_of_its_own(elastic, escrow):
    elastic.create({"n": "long"})
    request, answer = bulk(elastic, ("b", {"n": "many"}), path=f"/{elastic.index}/_bulk")
    take_in(escrow, json.dumps(answer), "--request", escrow.write("request", request),
            "--index", elastic.index, expect=1)
    escrow.rules(MEND)
    escrow.run("replay", "--held")
    assert elastic.docs() == {"b": {"n": 0}}


def test_the_url_gives_the_index_and_pipeline(elastic, escrow):
    elastic.create({"n": "long"})
    pipeline = elastic.pipeline({"set": {"field": "p", "value": 1}})
    path = f"/{elastic.index}/_bulk?pipeline={pipeline}"
    request, answer = bulk(elastic, ("b", {"n": "many"}), path=path)
    take_in(escrow, lines({"url": path.replace("/t", "/%74"), "request": request,
                           "response": answer}), expect=1)
    escrow.rules(MEND)
    escrow.run("replay", "--held")
    assert elastic.docs() == {"b": {"n": 0, "p": 1}}


def test_old_responses_without_requests_are_understood(escrow):
    old = {"took": 3, "errors": True, "items": [
        {"index": {"_index": "old", "_type": "t", "_id": "a", "_version": 4, "created": False,
                   "status": 200}},
        {"delete": {"_index": "old", "_type": "t", "_id": "b", "_version": 1, "found": False,
                    "status": 404}},
        {"create": {"_index": "old", "_type": "t", "_id": None, "status": 400,
                    "error": "MapperParsingException[failed to parse [n]]"}}]}
    assert take_in(escrow, lines(old), expect=1).counts == {"exchanges": 1, "acked": 2, "held": 1}
    assert escrow.show("a", "old")["version"] == 4
    assert [change["error"]["class"] for change in escrow.held()] == ["mapping"]


def test_what_cannot_be_read_is_named_and_the_rest_is_imported(elastic, escrow):
    first, second = (json.dumps(bulk(elastic, (id, {}))[1]) for id in "ab")
    result = take_in(escrow, f'{first}\n{first[:40]}\n{{"response": 7}}\n{second}\n', expect=2)
    assert result.counts == {"exchanges": 2, "acked": 2, "unreadable": 2}
    assert "recorded:2: " in result.stderr and "recorded:3: " in result.stderr


def test_exchanges_come_from_a_topic_or_through_the_running_daemon(kafka, elastic, escrow):
    elastic.create({"n": "long"})
    escrow.config["flows"] = [{"name": "recorded", "mode": "import", "kafka": kafka.source()}]
    request, answer = bulk(elastic, ("a", {"n": 1}), ("b", {"n": "many"}))
    kafka.send_all([(None, {"request": request, "response": answer}), (None, "nonsense"),
                    (None, bulk(elastic, ("c", {}))[1])])
    escrow.start()
    escrow.wait_until(lambda: kafka.committed() == 3)
    take_in(escrow, json.dumps(bulk(elastic, ("d", {}))[1]))
    escrow.kill()
    assert [escrow.show(id, elastic.index)["state"] for id in "abcd"] == [
        "acked", "held", "acked", "acked"]
    assert escrow.held_classes() == {"b": "mapping", None: "decode"}


def test_dead_letters_are_grouped_mended_and_replayed(elastic, escrow):
    elastic.create({"n": "long"})
    queue = escrow.folder / "main"
    queue.mkdir()
    (queue / ".lock").touch()
    (queue / "9.log").write_bytes(dead_letters.segment([
        letter(elastic, {"n": "x", "rev": 1}, id="a"),
        letter(elastic, {"n": 'response: {"index"=>{"status"=>404}}'})]))
    (queue / "10.log").write_bytes(dead_letters.segment([
        letter(elastic, {"n": "x", "rev": 2}, id="a", stringref=True)]))
    (queue / "11.log.tmp").write_bytes(b"1")
    assert "11.log.tmp" in escrow.run("import", queue, expect=1).stderr
    causes = escrow.run("held", "--json", expect=1).json()["causes"]
    assert [(cause["class"], cause["field"], cause["count"]) for cause in causes] == [
        ("mapping", "n", 3)]
    escrow.rules(MEND)
    escrow.run("replay", "--held")
    assert sorted(elastic.docs().values(), key=len) == [{"n": 0}, {"n": 0, "rev": 2}]


def test_importing_twice_holds_nothing_twice(elastic, escrow):
    twins = [letter(elastic, {"n": "x"})] * 2
    queue = dead_letters.segment([*twins, letter(elastic, {"n": "y"}, id="a")])
    assert take_in(escrow, queue, expect=1).counts == {"exchanges": 3, "held": 3}
    escrow.run("replay", "--held")
    assert take_in(escrow, queue).counts == {"repeated": 3}
    assert not escrow.held() and elastic.count() == 3


def test_a_dead_letter_never_replaces_a_later_document(elastic, escrow):
    elastic.put("a", {"n": 2})
    take_in(escrow, dead_letters.segment([letter(elastic, {"n": 1}, id="a")]), expect=1)
    escrow.run("replay", "--held", expect=1)
    assert elastic.get("a") == {"n": 2}


def random_value(rng, depth):
    makers = [
        lambda: rng.choice([None, True, False, 19.99, -0.5, 1e300]),
        lambda: rng.choice([1, -1]) * rng.getrandbits(rng.choice([3, 16, 63, 64, 200])),
        lambda: decimal.Decimal(f"{rng.randint(-10 ** 25, 10 ** 25)}E{rng.randint(-30, 3)}"),
        lambda: rng.choice(["é\n\"😀", "ab", "abc", f"s{rng.randrange(999)}"]),
        lambda: "x" * rng.choice([0, 50, 5000, 70000]),
        lambda: [random_value(rng, depth + 1) for _ in range(rng.randrange(4))],
        lambda: {f"k{rng.randrange(999)}": random_value(rng, depth + 1) for _ in range(9)}]
    return rng.choice(makers[:5] if depth > 1 else makers)()


def test_any_event_arrives_as_logstash_had_it(elastic, escrow):
    elastic.create(mappings={"enabled": False})
    rng = random.Random(5)
    events = {str(i): {f"f{j}": random_value(rng, 0) for j in range(5)} for i in range(40)}
    take_in(escrow, dead_letters.segment(
        dead_letters.entry(event, dead_letters.reason(elastic.index, {}, id), int(id) % 2)
        for id, event in events.items()), expect=1)
    escrow.run("replay", "--held")

    def exact(text):
        return json.loads(text, parse_float=decimal.Decimal)

    def expected(value):
        if isinstance(value, dict):
            return {name: expected(each) for name, each in value.items()}
        if isinstance(value, list):
            return [expected(each) for each in value]
        return exact(repr(value)) if isinstance(value, float) else value
    assert {id: exact(elastic.raw(id)) for id in events} == expected(events)


@pytest.mark.parametrize("left", [0, 1, 13, 14, 15])
@pytest.mark.parametrize("blocks", [1, 2])
def test_an_entry_may_end_anywhere_near_the_end_of_a_block(elastic, escrow, left, blocks):
    def padded(count):
        return dead_letters.entry({}, dead_letters.reason(elastic.index, {"p": "x" * count}, "a"))
    size = blocks * (dead_letters.BLOCK - dead_letters.HEADER) - left
    queue = dead_letters.segment([padded(size - len(padded(0))), letter(elastic, {}, id="b")])
    assert take_in(escrow, queue, expect=1).counts == {"exchanges": 2, "held": 2}


def test_damage_costs_only_the_entries_that_it_touches(elastic, escrow):
    entries = [letter(elastic, {"p": "x" * size}, id=id)
               for id, size in zip("abcd", (10, 40000, 10, 10))]
    queue = bytearray(dead_letters.segment(entries)[:-5])
    queue[len(entries[0]) + 500] ^= 1
    result = take_in(escrow, bytes(queue), expect=2)
    assert result.counts["unreadable"] == 2
    assert "checksum" in result.stderr and "ends inside an entry" in result.stderr
    assert sorted(escrow.held_classes()) == ["a", "c"]


def test_a_letter_that_names_no_index_needs_one(elastic, escrow):
    queue = dead_letters.segment([dead_letters.entry({"n": 1}, "condition evaluation error")])
    assert "--index" in take_in(escrow, queue, expect=2).stderr
    take_in(escrow, queue, "--index", elastic.index, expect=1)
    assert escrow.held()[0]["error"]["reason"] == "condition evaluation error"
    escrow.run("replay", "--held")
    assert list(elastic.docs().values()) == [{"n": 1}]


def test_a_large_file_is_read_in_parts_wherever_they_end(escrow):
    dice, parts = random.Random(3), []
    for n in range(600):
        request = lines({"index": {"_index": "i", "_id": str(n)}}, {"s": "x" * dice.randrange(999)})
        answer = {"items": [{"index": {"_id": str(n), "status": 201}}],
                  "padding": [{"s": "y" * 200}] * (25_000 if n == 300 else dice.randrange(200))}
        parts.append(request + json.dumps(answer, indent=0) + "\n")
    parts.insert(590, "not JSON\n")
    result = take_in(escrow, "".join(parts), expect=2)
    assert result.counts == {"exchanges": 600, "acked": 600, "unreadable": 1}
    line = "".join(parts[:590]).count("\n") + 1
    assert f"recorded:{line}: " in result.stderr
