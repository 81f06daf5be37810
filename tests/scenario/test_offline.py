"""What needs no server: the config file, `escrow test`, `escrow options` and the lua filter."""
import json
import os
import re
import shutil

import pytest

from support import ROOT
from support.escrow import Escrow
from support.lua import Lua


@pytest.fixture
def escrow(tmp_path):
    flow = {"name": "main", "kafka": {"brokers": "127.0.0.1:1", "topics": ["tweets"]}, "id": "key"}
    return Escrow(tmp_path, {"elastic": {"urls": ["http://127.0.0.1:1"]}, "flows": [flow]})


def lua_filter(body):
    return ("lua", {"source": f"return function(doc, record) {body} end"})


def try_cases(escrow, *cases, expect=0):
    text = "".join(json.dumps(case) + "\n" for case in cases)
    return escrow.run("test", "--json", input=text, expect=expect).json()["results"]


def change_of(escrow, case):
    [result] = try_cases(escrow, case)
    [change] = result["changes"]
    return change


def test_the_reference_lists_todays_options_flags_and_plugins(escrow):
    reference = (ROOT / "docs/reference.md").read_text()
    assert reference == escrow.invoke("--reference").stdout, \
        "run: ./escrow --reference >docs/reference.md"
    assert escrow.invoke("options").stdout in reference


def test_the_editor_annotations_name_every_global(escrow):
    escrow.rules("""
        rule("list", function()
          local names = {}
          for name in pairs(_ENV) do names[#names + 1] = name end
          return hold(table.concat(names, " "))
        end)""")
    standard = "assert error ipairs math next pairs pcall select string table tonumber tostring " \
               "type utf8"
    given = set(change_of(escrow, {"error": {"class": "other"}})["why"].split())
    annotations = (ROOT / "lua" / "annotations.lua").read_text()
    annotated = set(re.findall(r"^(?:function )?(\w+)(?:\(| =)", annotations, re.M))
    assert annotated == given - set(standard.split()) | {
        "env", "file", "fail", "regex", "parse_date", "format_date", "hash"}


def test_a_value_comes_from_the_environment_or_a_file(escrow):
    escrow.env["REGION"] = "eu"
    escrow.write("team.txt", b"\xef\xbb\xbfsearch\r\n")
    escrow.flow["index"] = Lua('env("REGION") .. "-" .. file("team.txt")')
    assert change_of(escrow, {"a": 1})["index"] == "eu-search"


def test_a_mistake_names_the_file_the_line_and_the_nearest_option(escrow):
    escrow.flow["pipline"] = "p"
    message = escrow.run("check", expect=2).stderr
    lines = escrow.config_file.read_text().split("\n")
    line = next(n for n, text in enumerate(lines, 1) if "pipline" in text)
    assert f"{escrow.config_file}:{line}: flows[1].pipline" in message
    assert "did you mean `pipeline`?" in message


def test_the_config_is_the_flags_or_else_the_variables_or_else_this_folders(escrow):
    nowhere = escrow.invoke("check", expect=None)
    # The second is for a machine on which escrow is installed.
    assert re.search("--print-config|etc/escrow/escrow.lua", nowhere.stdout + nowhere.stderr)
    escrow.write_config()
    for name in "flag.lua", "variable.lua":
        escrow.write(name, escrow.config_file.read_text())
    assert "escrow.lua is valid" in escrow.invoke("check").stdout
    escrow.env["ESCROW_CONFIG"] = "variable.lua"
    assert "variable.lua is valid" in escrow.invoke("check").stdout
    assert "flag.lua is valid" in escrow.invoke("check", "-c", "flag.lua").stdout


if os.geteuid() == 0:
    def test_another_users_config_is_read_only_when_it_is_named(escrow):
        escrow.write_config()
        shutil.chown(escrow.config_file, "nobody")
        assert "no escrow.lua of yours" in escrow.invoke("check", expect=2).stderr
        escrow.invoke("check", "-c", "escrow.lua")


@pytest.mark.parametrize("source", [
    ["--brokers", "127.0.0.1:1", "--topic", "tweets", "--group", "g"], ["--file", "in.ndjson"]])
def test_the_printed_config_means_what_the_flags_do(escrow, source):
    odd = 'a"\\\n1é]]'
    escrow.env["ESCROW_API_KEY"] = "c2VjcmV0"
    escrow.write("my.lua", 'rule("mine", function() return drop("mine") end)')
    escrow.write("p.yml", "processors: [set: {field: seen, value: true}]")
    printed = escrow.invoke("run", *source, "--id", "field:n", "--url", "http://127.0.0.1:1",
                            "--index", "i", "--pipeline", odd, "--rules", "my.lua",
                            "--format", "json", "--filters", "p.yml", "--ledger", "books",
                            "--print-config").stdout
    assert "c2VjcmV0" not in printed and '"books"' in printed
    escrow.write("escrow.lua", printed)
    results = escrow.invoke("test", "--json", input='{"n": 7} {"value": "{"}').json()["results"]
    good, bad = (result["changes"][0] for result in results)
    assert (good["index"], good["id"], good["pipeline"], bad["why"]) == ("i", "7", odd, "mine")
    assert good["doc"] == {"n": 7, "seen": True}


def test_a_password_in_the_url_is_not_printed(escrow):
    result = escrow.invoke("run", "--file", "-", "--id", "position", "--index", "i",
                           "--url", "http://me:hunter2@127.0.0.1:1", "--print-config", expect=2)
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize("options, code, message", [
    ({"document_id": "%{id}"}, 2, "is Logstash's name; here it is a flow's `id`"),
    ({"id": "position", "index": "a-%{+YYYY.MM.dd}"}, 2, "write strftime's, as in {date:"),
    ({"index": "a-{date:%Y}"}, 2, "keep their IDs with deletes = false"),
    ({"id_prefix": "{field:a}", "deletes": False}, 2, "id_prefix: in a keyed flow"),
    ({"on_drop": "delete", "deletes": False}, 2, "contradicts deletes = false"),
    ({"filters": [("mutate", {"strip": "a"})]}, 2, 'named "mutate"; logstash.md'),
    ({"filters": [("drop", {"if": "[a] == 1"})]}, 2, "[a][b] is ctx.a?.b here"),
    ({"id": {"field": "[order][id]"}}, 0, '"[order][id]" is taken letter for letter'),
    ({"filters": [("remove", {"field": ["a", "[b]"]})]}, 0, '"[b]" is taken'),
    ({"filters": [("set", {"field": "a", "value": "%{b}"})]}, 0, '"%{b}" is taken')])
def test_logstashs_notation_is_pointed_out(escrow, options, code, message):
    escrow.flow.update(options)
    result = escrow.run("check", expect=code)
    assert message in result.stdout + result.stderr


@pytest.mark.parametrize("text", ["return {\n\u00a0rules = nil }", "return {\nrules = “a” }"])
def test_a_character_from_a_web_page_is_named(escrow, text):
    message = escrow.invoke("check", "-c", escrow.write("pasted.lua", text), expect=2).stderr
    assert "pasted.lua:2:" in message and "curly quote, no-break space" in message


def test_a_logstash_pipeline_is_told_from_a_config(escrow):
    result = escrow.invoke("check", "-c", ROOT / "examples/logstash/output.conf", expect=2)
    assert "looks like a Logstash pipeline" in result.stderr


def test_an_event_shows_the_change_that_it_makes(escrow):
    escrow.flow["filters"] = [("set", {"field": "price", "value": 19.99})]
    cases = '{"key": "a", "value": {"n": 1.10}}\n{"key": "a", "value": null}\n{"bare": true}'
    assert escrow.run("test", input=cases).stdout == (
        'case 1: index tweets/a\n  doc: {"n": 1.10,"price":19.99}\n'
        'case 2: delete tweets/a\n'
        'case 3: index tweets/3\n  doc: {"bare": true,"price":19.99}\n'
        '3 cases, 0 failed\n')


def test_cases_may_be_lines_or_a_list_however_they_were_saved(escrow):
    cases = [{"key": "a", "value": {"n": 1}}, {"key": "b", "value": '{"n": 2}'}]
    lines = "\ufeff" + "\r\n\r\n".join(map(json.dumps, cases))
    for text in lines, json.dumps(cases, indent=2):
        results = escrow.run("test", escrow.write("cases", text), "--json").json()["results"]
        assert [result["changes"][0]["doc"] for result in results] == [{"n": 1}, {"n": 2}]


def test_a_case_fails_when_it_expected_something_else(escrow):
    def expecting(**expect):
        return {"key": "a", "value": {"n": 1, "s": ["é"]}, "expect": expect}
    results = try_cases(escrow, expecting(doc={"s": ["é"], "n": 1}, id="a", rule=None),
                        expecting(doc={"n": 1}), expecting(outcome="drop"),
                        {"value": "{", "expect": {"error": {"class": "filter"}}},
                        {"value": {}, "expect": [{}, {}]}, expect=1)
    assert [[fault["what"] for fault in result["faults"]] for result in results] == [
        [], ["doc"], ["outcome"], ["class"], ["change"]]


def test_a_broken_rule_fails_its_case(escrow):
    escrow.rules('rule("typo", function(failure)\n  return failure.nothing.here\nend)')
    output = escrow.run("test", input='{"error": {"class": "mapping"}}', expect=1).stdout
    assert "case 1: hold" in output and "rules.lua:2:" in output


@pytest.mark.parametrize("text, message", [
    ('{"a": 1}\n{"a": }', "standard input:2: this is not JSON"),
    ('{"value": {}, "expct": {}}', "did you mean `expect`?"),
    ('{"error": {"class": "maping"}}', 'no class "maping"'),
    ('{"flow": "man", "value": {}}', 'did you mean "main"?'),
    ('{"expect": {}}', "needs a record's `value`"),
    ('[1]', "not a number")])
def test_a_mistake_in_a_case_is_explained(escrow, text, message):
    assert message in escrow.run("test", input=text, expect=2).stderr


def test_an_event_that_looks_like_a_case_needs_the_events_flag(escrow):
    event = '{"sensor": "a", "value": 3}'
    assert "--events" in escrow.run("test", input=event, expect=2).stderr
    assert f"doc: {event}" in escrow.run("test", "--events", input=event).stdout


def test_what_a_rule_mends_goes_through_the_filters_again(escrow):
    escrow.flow["filters"] = [("uppercase", {"field": "lang"}),
                              ("convert", {"field": "retweets", "type": "integer"})]
    escrow.rules("""
        rule("mend", { class = "filter" }, function(failure)
          failure.doc:set("retweets", failure.doc:get("lang") == "nl" and "0" or "still bad")
          return resend()
        end)""")
    assert change_of(escrow, {"retweets": "", "lang": "nl"})["doc"] == {"retweets": 0, "lang": "NL"}
    assert change_of(escrow, {"retweets": "", "lang": "fr"})["outcome"] == "hold"


def test_a_lua_filter_edits_with_the_records_help(escrow):
    escrow.write("filter.lua", """\ufeff-- saved on Windows\r
        return function(doc, record)
          doc:set("lang", doc:get("lang"):upper())
          doc:set("from", { record.topic, record.partition, record.offset, record.time,
                            record.key, record:header("h") })
        end""")
    escrow.flow["filters"] = [("lua", {"file": "filter.lua"})]
    case = {"key": "a", "value": {"lang": "en"}, "headers": {"h": "v"}, "time": 5,
            "position": {"partition": 2, "offset": 7}}
    assert change_of(escrow, case)["doc"] == {"lang": "EN", "from": ["tweets", 2, 7, 5, "a", "v"]}


@pytest.mark.parametrize("body, outcome, reason", [
    ('return drop("spam")', "delete", "spam"),
    ('return fail("no user")', "hold", "no user"),
    ('error("oops")', "hold", "source:1: oops"),
    ("return false", "hold", "returned a boolean"),
    ("while true do end", "hold", "ran too long")])
def test_a_lua_filter_drops_or_fails_only_its_own_event(escrow, body, outcome, reason):
    escrow.flow["filters"] = [lua_filter(f'if doc:has("bad") then {body} end')]
    bad, good = (result["changes"][0] for result in try_cases(escrow, {"bad": 1}, {"good": 1}))
    assert bad["outcome"] == outcome and reason in json.dumps(bad)
    assert good["outcome"] == "index"


@pytest.mark.parametrize("options, message", [
    ({"tag": "t"}, "exactly one of `file` and `source`"),
    ({"file": "absent.lua"}, "absent.lua: No such file"),
    ({"source": "return 1"}, "must return a function"),
    ({"source": "\nreturn function("}, "source:2:")])
def test_a_lua_filter_with_a_mistake_is_refused_at_the_start(escrow, options, message):
    escrow.flow["filters"] = [("lua", options)]
    assert message in escrow.run("check", expect=2).stderr
