"""Rules on a real cluster's failures, and the shipped examples."""
import json

import pytest

from support import ROOT

EXAMPLES = ROOT / "examples" / "rules"


def use_example(escrow, name):
    escrow.rules((EXAMPLES / f"{name}.lua").read_text())


@pytest.mark.parametrize("cases", sorted(EXAMPLES.glob("*.ndjson")), ids=lambda path: path.stem)
def test_each_example_does_what_its_cases_expect(escrow, cases):
    escrow.env["RULES"] = f"{cases.stem}.lua"
    report = escrow.invoke("test", "-c", EXAMPLES / "escrow.lua", cases, "--json").json()
    assert report["cases"] >= 2


def test_a_bad_field_gets_a_default(kafka, elastic, escrow):
    use_example(escrow, "default_field")
    elastic.create({"retweets": "integer"})
    kafka.send("a", {"retweets": "many"})
    escrow.run_once()
    assert elastic.docs() == {"a": {"retweets": 0}}


def test_bad_fields_are_moved_aside_one_by_one(kafka, elastic, escrow):
    use_example(escrow, "move_aside")
    elastic.create({"n": "integer", "user.born": "date"})
    kafka.send("a", {"n": "many", "user": {"born": "once", "name": "b"}})
    escrow.run_once()
    assert elastic.get("a") == {"user": {"name": "b"}, "rejected": [
        {"field": "n", "json": '"many"'}, {"field": "user.born", "json": '"once"'}]}


def test_a_refused_document_goes_to_the_fallback_index(kafka, elastic, escrow):
    use_example(escrow, "fallback_index")
    elastic.create({"n": "integer"})
    elastic.create(suffix="-rejected", mappings={"dynamic": False})
    kafka.send("a", {"n": "many"})
    escrow.run_once()
    assert elastic.docs(elastic.index + "-rejected") == {"a": {"n": "many"}}
    assert escrow.counts() == {"read": 1, "dropped": 1}


def test_a_document_that_fails_its_pipeline_lands_without_it(kafka, elastic, escrow):
    use_example(escrow, "skip_pipeline")
    elastic.create({"n": "keyword"})
    escrow.flow["pipeline"] = elastic.pipeline({"convert": {"field": "n", "type": "integer"}})
    kafka.send_all([("a", {"n": "4"}), ("b", {"n": "x"})])
    escrow.run_once()
    assert elastic.docs() == {
        "a": {"n": 4}, "b": {"n": "x", "pipeline_error": "unable to convert [x] to integer"}}


def test_a_change_for_a_blocked_index_is_dropped_after_three_tries(kafka, elastic, escrow):
    use_example(escrow, "drop_after_tries")
    elastic.create(settings={"index.blocks.write": True})
    kafka.produce("a")
    escrow.start()
    escrow.wait_for(dropped=1, held=0, pending=0)
    assert escrow.show("a")["attempts"] == 3


def test_the_clusters_errors_get_their_class_and_field(kafka, elastic, escrow):
    elastic.create(settings={"index.mapping.total_fields.limit": 6}, mappings={"properties": {
        "n": {"type": "integer"}, "k": {"type": "keyword"},
        "o": {"dynamic": "strict", "properties": {}}}})
    escrow.flow["pipeline"] = elastic.pipeline(
        {"fail": {"if": "ctx.stop == true", "message": "stopped"}},
        {"uppercase": {"field": "up", "ignore_missing": True}},
        {"convert": {"field": "flag", "type": "boolean", "ignore_missing": True}})
    kafka.send_all({
        "type": {"n": "x"}, "object": {"o": 1}, "strict": {"o": {"y": 1}},
        "term": {"k": "x" * 40000}, "fields": {name: 1 for name in "abcdefg"},
        "fail": {"stop": True}, "uppercase": {"up": 1}, "convert": {"flag": "x"}}.items())
    escrow.run_once(expect=1)
    assert {c["id"]: (c["error"]["class"], c["error"].get("field")) for c in escrow.held()} == {
        "type": ("mapping", "n"), "object": ("mapping", "o"), "strict": ("mapping", "o.y"),
        "term": ("mapping", "k"), "fields": ("mapping", None), "fail": ("pipeline", None),
        "uppercase": ("pipeline", "up"), "convert": ("pipeline", None)}


@pytest.mark.parametrize("flags", [["--json"], ["--list", "--json"]], ids=" ".join)
def test_a_new_rule_is_tried_on_what_is_held(kafka, elastic, escrow, flags):
    elastic.create({"retweets": "integer"})
    kafka.send_all([("a", b'{"retweets":"many","price":1.10}'), ("b", b"\xff\xfe not JSON")])
    escrow.run_once(expect=1)
    held = escrow.run("held", *flags, expect=1).stdout

    use_example(escrow, "default_field")
    report = escrow.run("test", "--json", input=held).stdout
    changes = [result["changes"][0] for result in json.loads(report)["results"]]
    assert {c["id"]: (c["outcome"], c["error"]["class"]) for c in changes} == {
        "a": ("resend", "mapping"), "b": ("hold", "decode")}
    assert '{"retweets":0,"price":1.10}' in report
