"""Ingest pipelines as users have them: their files, their input, and what they may decide."""
import hashlib
import json

import pytest

SET_A = {"processors": [{"set": {"field": "a", "value": "x\n\"y\""}}]}


def offline(escrow, filters, **flow):
    escrow.flow.pop("kafka", None)
    escrow.flow.update({"file": "unread", "id": "position", "index": "logs-app-default",
                        "filters": filters, **flow})


def all_changes(escrow, *values):
    cases = "".join(json.dumps({"value": value}) + "\n" for value in values)
    return [case["changes"] for case in escrow.run("test", "--json", input=cases).json()["results"]]


def changes(escrow, *values):
    return [found[0] for found in all_changes(escrow, *values)]


def results(escrow, *values):
    """The document for each value, or else why there is none."""
    return [change["doc"] if change["outcome"] == "index" else change["error"]["reason"]
            for change in changes(escrow, *values)]


def save(escrow, name, *processors, **more):
    return escrow.write(f"{name}.json", json.dumps({"processors": processors, **more}))


def note(text):
    return {"append": {"field": "seen", "value": text}}


def problems(escrow):
    report = escrow.run("check", "--json", expect=2).json()
    return [problem["found"].replace(f"{escrow.folder}/", "") for problem in report["problems"]]


# ---- Files ----

def test_every_form_of_a_file_gives_the_same_pipeline(escrow):
    forms = {
        "bare.json": json.dumps(SET_A, indent=2),
        "answer.json": json.dumps({"mine": SET_A}),
        "block.yml": '---\nprocessors:\n  # why\n  - set:\n      field: a\n      value: |-\n'
                     '        x\n        "y"\n\n---\n',
        "no_extension": 'processors: [{set: {field: a, value: "x\\n\\"y\\""}}]\n',
        "console.txt": '# mine\nGET _cat/indices\n\nPUT /_ingest/pipeline/mine?pretty\n{ // why\n'
                       '"processors": [/* one */ {"set": {"field": "a", "value": """x\n"y" """'
                       '}}, {"trim": {"field": "a"}}]}\n\n'
                       'POST _ingest/pipeline/mine/_simulate\n{"docs": []}\n',
    }
    files = [escrow.write(f"{windows}{name}",
                          "\ufeff" + text.replace("\n", "\r\n") + "\r\n" if windows else text)
             for name, text in forms.items() for windows in ("", "windows_")]
    escrow.config["flows"] = [{"name": f"f{n}", "file": "unread", "id": "position", "index": "i",
                               "filters": file} for n, file in enumerate(files)]
    cases = "".join(json.dumps({"flow": f"f{n}", "value": {}}) for n in range(len(files)))
    report = escrow.run("test", "--json", input=cases).json()
    assert [case["changes"][0]["doc"] for case in report["results"]] == [{"a": 'x\n"y"'}] * 10


TYPED_YAML = """
processors:
  - set:
      field: v
      value:
        flags: [true, False, NO, on, ~, "true"]
        numbers: [0x10, 010, -1_000, 1.50, .5, 1e3, 09x, 1.2.3, ., "7", !!str 8]
        0x10: =
        base: &base {a: 1, b: 2}
        more: {<<: *base, b: 3}
"""


def test_yaml_scalars_have_their_types(escrow):
    offline(escrow, escrow.write("p.yml", TYPED_YAML))
    assert results(escrow, {}) == [{"v": {
        "flags": [True, False, "NO", "on", None, "true"],
        "numbers": [16, 8, -1000, 1.5, 0.5, 1000.0, "09x", "1.2.3", ".", "7", "8"],
        "0x10": "=", "base": {"a": 1, "b": 2}, "more": {"a": 1, "b": 3}}}]


@pytest.mark.parametrize("name, text, message", [
    ("p.yml", "processors:\n  - set: {field: a\n", "line 3: this is not YAML"),
    ("p.yml", "processors: []\nprocessors: []", 'line 2: the key "processors" is given twice'),
    ("p.yml", "processors:\n- set: {field: a, value: {{b}}}", "put quotes around"),
    ("p.yml", "processors: " + "[" * 100_000, "nest more than 200 deep"),
    ("p.yml", "- &0 x\n" + "".join(f"- &{n + 1} [*{n}, *{n}]\n" for n in range(40)),
     "more than 64 MiB"),
    ("p.json", json.dumps(SET_A).encode("utf-16"), "not UTF-8"),
    ("p.json", '{"processors": [\n{< if .unknown >}{< end >}]}', "line 2: the variable unknown"),
], ids=["syntax", "twice", "braces", "depth", "aliases", "utf-16", "variable"])
def test_a_bad_file_is_refused_with_its_place(escrow, name, text, message):
    offline(escrow, escrow.write(name, text))
    assert message in escrow.run("check", expect=2).stderr


def test_a_beats_fileset_takes_its_variables_from_the_manifest_and_the_flow(escrow):
    (escrow.folder / "ingest").mkdir()
    escrow.write("manifest.yml", "var:\n- {name: loud, default: false}\n- {name: who, default: me}")
    escrow.write("ingest/inner.json", json.dumps({"processors": [note("inner")]}))
    offline(escrow, escrow.write("ingest/main.json", """{"processors": [
        {< if .loud >}{"append": {"field": "seen", "value": "{<.who>}!"}},
        {< else >}{"append": {"field": "seen", "value": "{{ who }} {< .who >}"}},{< end >}
        {"pipeline": {"name": "{< IngestPipeline "inner" >}"}}]}"""))
    assert results(escrow, {"who": "hi"})[0]["seen"] == ["hi me", "inner"]
    escrow.flow["filter_vars"] = {"loud": True}
    assert results(escrow, {})[0]["seen"] == ["me!", "inner"]


def test_one_file_may_hold_the_pipelines_that_call_each_other(escrow):
    escrow.write("all.json", json.dumps({
        "logs-app-1.0-inner": {"processors": [note("{{_ingest.pipeline}}")]},
        "logs-app-1.0": {"processors": [
            {"pipeline": {"name": "logs-app-1.0-inner"}},
            {"pipeline": {"name": "logs-app@custom", "ignore_missing_pipeline": True}}]}}))
    offline(escrow, "all.json#logs-app-1.0")
    assert results(escrow, {}) == [{"seen": ["logs-app-1.0-inner"]}]


def test_a_template_chooses_among_the_files_beside_the_pipeline(escrow):
    escrow.write("by-web.yml", "processors: [append: {field: seen, value: web}]")
    escrow.write("by-accident.json", '{"mappings": {}}')
    save(escrow, "by-loop", {"pipeline": {"name": "by-loop"}})
    save(escrow, "other", note("other"))
    offline(escrow, save(escrow, "main", {"pipeline": {"name": "by-{{kind}}"}}))
    assert results(escrow, {"kind": "web"}, {"kind": "loop"}, {"kind": "/../other"}) == [
        {"kind": "web", "seen": ["web"]}, "Cycle detected for pipeline: by-loop",
        "Pipeline processor configured for non-existent pipeline [by-/../other]"]


def test_check_lists_all_that_it_cannot_run(escrow):
    escrow.write("inner.yml", "processors:\n- foreach: {field: a, processor: {inference: {}}}")
    offline(escrow, escrow.write("main.yml", """
        processors:
          - enrich: {if: "ctx.a ==", on_failure: [set: {field: a, valeu: 1}]}
          - pipeline: {name: '{{ IngestPipeline "inner" }}'}
          - pipeline: {name: absent}
          - set: {field: _version, value: 1}"""))
    starts = ['main.yml: processors[1]: no filter is named "enrich"',
              "main.yml: processors[1]: enrich: if: ",
              'main.yml: processors[1]: on_failure[1]: set: unknown option "valeu"',
              'inner.yml: processors[1]: processor: no filter is named "inference"',
              'main.yml: processors[3]: pipeline: there is no pipeline "absent"',
              "main.yml: processors[4]: set: "]
    found = problems(escrow)
    assert len(found) == len(starts), found
    assert all(map(str.startswith, found, ["filters: " + start for start in starts])), found
    printed = escrow.run("check", expect=2)
    assert printed.stdout.count("\n") == 6 and "and 5 more" in printed.stderr


# ---- Steering ----

def test_terminate_ends_one_pipeline_and_reroute_all(escrow):
    save(escrow, "inner", {"terminate": {"if": "ctx.how == 'terminate'"}},
         {"reroute": {"if": "ctx.how == 'reroute'", "destination": "elsewhere"}}, note("inner"))
    offline(escrow, save(escrow, "main", {"pipeline": {"name": "inner"}}, note("main"),
                         {"terminate": {}}, note("never")))
    found = changes(escrow, {}, {"how": "terminate"}, {"how": "reroute"})
    assert [(change["index"], change["doc"].get("seen")) for change in found] == [
        ("logs-app-default", ["inner", "main"]), ("logs-app-default", ["main"]),
        ("elsewhere", None)]


def test_reroute_makes_a_data_streams_name(escrow):
    offline(escrow, [("reroute", {"namespace": ["{{team}}", "{{{group}}}", "other"]})])
    plain, odd, own = changes(
        escrow, {}, {"team": 7, "group": "A/B-" + "é" * 200, "event": {"dataset": "x"},
                     "data_stream": {"dataset": "Web-Shop"}},
        {"_index": "secrets-a-b", "data_stream": {"type": "secrets"}})
    assert plain["index"] == own["index"] == "logs-app-other"
    assert plain["doc"] == own["doc"] == {
        "data_stream": {"type": "logs", "dataset": "app", "namespace": "other"}}
    assert odd["index"] == "logs-web_shop-a_b-" + "é" * 96
    assert odd["doc"]["event"] == {"dataset": "web_shop"}
    escrow.flow["index"] = "plain"
    assert "invalid data stream name: [plain]" in results(escrow, {})[0]


def test_foreach_renames_the_members_of_an_object(escrow):
    offline(escrow, [("foreach", {"field": "m", "processor": (
        "gsub", {"field": "_ingest._key", "pattern": "^x_", "replacement": ""})})])
    assert results(escrow, {"m": {"b": 1, "x_a": [2], "x_b": 3, "x_": 4}}) == [
        {"m": {"a": [2], "b": 3}}]


def test_foreach_takes_time_in_proportion_to_its_list(escrow):
    offline(escrow, [("foreach", {"field": "a", "processor": (
        "convert", {"field": "_ingest._value.n", "type": "long"})})])
    assert results(escrow, {"a": [{"n": str(n)} for n in range(100_000)]}) == [
        {"a": [{"n": n} for n in range(100_000)]}]


def test_a_failure_names_the_innermost_filter(escrow):
    save(escrow, "inner", {"foreach": {"field": "a", "processor": {
        "convert": {"field": "_ingest._value", "type": "long"}}}})
    offline(escrow, save(escrow, "main", {"pipeline": {"name": "inner"}}))
    [change] = changes(escrow, {"a": ["1", "x"]})
    assert change["error"]["processor"] == "convert" and change["doc"] == {"a": ["1", "x"]}


# ---- Metadata ----

def test_filters_choose_an_events_place(kafka, elastic, escrow):
    other = elastic.index + "-other"
    escrow.flow.update(id="position", filters=[
        ("set", {"field": "_ingest.scratch", "value": "{{{_index}}}"}),
        ("set", {"field": "was", "copy_from": "_ingest.scratch"}),
        ("rename", {"field": "name", "target_field": "_id"}),
        ("set", {"field": "_index", "value": other, "if": "ctx.far == true"}),
        ("set", {"field": "_routing", "value": "r", "if": "ctx._index.endsWith('other')"})])
    kafka.send_all([(None, {"name": "a"}), (None, {"name": 7, "far": True}), (None, {"name": []})])
    escrow.run_once(expect=1)
    assert elastic.docs() == {"a": {"was": elastic.index}}
    assert elastic.docs(other) == {"7": {"was": elastic.index, "far": True}}
    assert elastic.hit("7", other, routing="r")["_routing"] == "r"
    [held] = escrow.held()
    assert held["error"]["reason"] == "a filter set _id to an array; it must be text"


def test_a_keyed_flows_filters_read_its_place_and_choose_only_its_pipeline(kafka, escrow):
    escrow.flow.update(index="people", routing="r{key}", pipeline="usual", filters=[
        ("set", {"field": "at", "value": "{{_index}}/{{_id}}/{{_routing}}/{{_pipeline}}"}),
        ("set", {"field": "_pipeline", "value": "{{via}}", "if": "ctx.via != null"}),
        ("lua", {"source": """return function(doc)
            if doc:has("move") then doc:set(doc:get("move"), "x") end -- _id, _index or _routing
        end"""})])
    usual, special, *moved = changes(escrow, {}, {"via": "special"}, {"move": "_id"},
                                     {"move": "_index"}, {"move": "_routing"})
    assert usual["doc"] == {"at": "people/1/r1/usual"} and usual["pipeline"] == "usual"
    assert special["pipeline"] == "special"
    assert [(change["outcome"], change["id"], change["error"]["type"]) for change in moved] == [
        ("hold", id, "metadata") for id in "345"]


def test_check_refuses_what_would_hide_a_document_from_its_delete(kafka, escrow):
    escrow.flow["filters"] = [("set", {"field": "_id", "value": "x"}),
                              ("lowercase", {"field": "a", "target_field": "_routing"}),
                              ("reroute", {"destination": "x"})]
    found = problems(escrow)
    assert ["a delete passes no filter" in problem for problem in found] == [True, False, True]
    assert 'routing = "{field:NAME}"' in found[1]
    escrow.flow["deletes"] = False
    assert len(problems(escrow)) == 2
    del escrow.flow["filters"][:2]
    assert [(change["index"], change["id"]) for change in changes(escrow, {})] == [("x", "1")]


def test_a_documents_own_fields_are_no_metadata(escrow):
    own = {"_id": "own", "_index": "own", "_pipeline": "own"}
    offline(escrow, [("json", {"field": "j"}), ("set", {"field": "saw", "value": "{{_id}}"})])
    [change] = changes(escrow, {**own, "j": "1"})
    assert change["doc"] == {**own, "j": 1, "saw": "own"}
    assert change["index"] == "logs-app-default" and change["id"] != "own"


@pytest.mark.full_cluster
def test_events_that_get_one_id_are_one_document(kafka, elastic, escrow):
    escrow.flow.update(id="position", id_prefix="e-",
                       filters=[("fingerprint", {"fields": ["who"], "target_field": "_id"})])
    kafka.send_all([(None, {"who": who, "n": n}) for n, who in enumerate("aab")], partition=0)
    escrow.run_once()
    assert sorted(doc["n"] for doc in elastic.docs().values()) in ([0, 2], [1, 2])
    assert all(id.startswith("e-") for id in elastic.docs())
    assert kafka.committed() == 3 and not escrow.held()


# ---- Lua ----

def by_lua(escrow, *expressions):
    """The value of each, or its error."""
    offline(escrow, [("lua", {"source": "local all = {" + "".join(
        f"function() return {expression} end,\n" for expression in expressions) + """}
        return function(doc) doc:set("v", all[doc:get("n")]() or null) end"""})])
    found = results(escrow, *({"n": n + 1} for n in range(len(expressions))))
    return [each["v"] if isinstance(each, dict) else each for each in found]


def test_lua_has_regular_expressions(escrow):
    assert by_lua(
        escrow, r'regex("(?<word>\\p{L}+)-(\\d+)?"):match("1 été-").word', 'regex("x"):match("y")',
        r'regex("(\\d)\\d"):match_all("12 34")[2][1]', 'regex("[, ]+"):split("a, b,")',
        'regex(""):split("aé")', 'regex("a+"):replace("baab", "$1")',
        'regex("a+"):replace("a-aa-é", function(m) return #regex("a+"):match("x" .. m[0])[0] end)',
    ) == ["été", None, "3", ["a", "b", ""], ["a", "é"], "b$1b", "1-2-é"]


def test_a_bad_or_runaway_regular_expression_fails_only_its_change(escrow):
    bad, runaway, hoard, fine = by_lua(
        escrow, 'regex("(")', 'regex("^(a+)+$"):match(("a"):rep(60) .. "b")',
        '(function() local all = {} for i = 1, 1001 do all[i] = regex("a" .. i) end end)()',
        'regex("b"):match("abc")[0]')
    assert "never closed" in bad and "too costly" in runaway and "more than 1000" in hoard
    assert fine == "b"


def test_lua_has_dates_and_hashes(escrow):
    assert by_lua(
        escrow, 'parse_date("1970-01-02T01:00:00.5+01:00")', 'parse_date("2 Feb")',
        'parse_date("01/Jul/2020 02:00", "dd/MMM/yyyy HH:mm", "Europe/Paris")',
        "format_date(-1)", 'format_date(0, "EEE HH:mm XXX", "Asia/Kolkata")',
        'hash("sha256", "é")', 'hash("md5", "")',
    ) == [86400500, None, 1593561600000, "1969-12-31T23:59:59.999Z", "Thu 05:30 +05:30",
          hashlib.sha256("é".encode()).hexdigest(), hashlib.md5().hexdigest()]


# ---- Input ----

def test_text_comes_from_kafka_files_and_standard_input(kafka, elastic, escrow):
    lines = ['[warn] "é" \\ \t', '{"not": "parsed"}', "last"]
    text = "\ufeff" + "\r\n\r\n".join(lines)
    escrow.flow.update(format="text", id="position")
    kafka.send_all((None, line + "\n") for line in lines)
    escrow.run_once()
    del escrow.flow["kafka"]
    escrow.flow.update(name="file", file=escrow.write("app.log", text))
    escrow.run_once()
    escrow.flow.update(name="piped", file="-")
    escrow.run_once(input=text)
    assert sorted(elastic.docs().values(), key=str) == sorted(
        [{"message": line} for line in lines] * 3, key=str)


def test_text_in_another_encoding_is_held_until_it_is_named(escrow):
    def outcome(**decoder):
        offline(escrow, [], format="text", decoder=decoder)
        [case] = escrow.run("test", "--json", input=b"caf\xe9 \xe2\x82\n").json()["results"]
        return case["changes"][0].get("doc") or case["changes"][0]["error"]["reason"]
    assert outcome().startswith("byte 4 of the line is not UTF-8; name its encoding")
    assert outcome(charset="windows-1252") == {"message": "café â‚"}
    assert outcome(invalid="replace") == {"message": "caf\ufffd \ufffd\ufffd"}


def test_text_has_the_records_time_when_a_filter_reads_it(escrow):
    def doc(filters, **decoder):
        offline(escrow, filters, format="text", decoder=decoder)
        report = escrow.run("test", "--json", input='{"value": "x", "time": 86400042}').json()
        return report["results"][0]["changes"][0]["doc"]
    stamp = "1970-01-02T00:00:00.042Z"
    assert doc([("rename", {"field": "@timestamp", "target_field": "read"})]) == {
        "message": "x", "read": stamp}
    assert doc([], timestamp=True) == {"message": "x", "@timestamp": stamp}


def test_text_from_kafka_needs_an_id(kafka, escrow):
    escrow.flow["format"] = "text"
    del escrow.flow["id"]
    assert "id: is required" in escrow.run("check", expect=2).stderr


def test_explode_delivers_each_element_once(kafka, elastic, escrow):
    escrow.flow.update(id="position", explode="batch.items",
                       filters=[("convert", {"field": "n", "type": "long"})])
    kafka.send_all([(None, {"batch": {"items": [{"n": "1"}, {"n": "x"}, {"n": "1"}]}}),
                    (None, [{"n": 2}]), (None, {"batch": {"items": []}}), (None, {"batch": 1})])
    escrow.run_once(expect=1)
    assert sorted(doc["n"] for doc in elastic.docs().values()) == [1, 1, 2]
    assert sorted(held["error"]["type"] for held in escrow.held()) == ["explode", "filter_failed"]
    escrow.flow["filters"] = [("gsub", {"field": "n", "pattern": "x", "replacement": "3"})]
    escrow.run("replay", "--held", expect=1)
    assert sorted(int(doc["n"]) for doc in elastic.docs().values()) == [1, 1, 2, 3]


def test_explode_names_elements_by_their_own_field(escrow):
    offline(escrow, [], explode=True, id={"field": "message"})
    many, one = all_changes(escrow, [{"message": 1}, "two", 3.0], {"message": "whole"})
    assert [(change["id"], change["doc"]) for change in many + one] == [
        ("1", {"message": 1}), ("two", {"message": "two"}), ("3.0", {"message": 3.0}),
        ("whole", {"message": "whole"})]


def test_explode_takes_time_in_proportion_to_its_array(escrow):
    offline(escrow, [], explode="all")
    [many] = all_changes(escrow, {"all": [{"n": n} for n in range(30_000)]})
    assert [change["doc"]["n"] for change in many] == list(range(30_000))
    assert len({change["id"] for change in many}) == 30_000


def test_explode_refuses_to_give_all_elements_one_id(kafka, escrow):
    escrow.flow["explode"] = True
    assert "would all have the record's key" in escrow.run("check", expect=2).stderr


# ---- test --simulate ----

@pytest.mark.full_cluster
def test_simulate_agrees_with_the_cluster_and_leaves_nothing_in_it(elastic, escrow):
    save(escrow, "inner", {"convert": {"field": "n", "type": "long"}},
         {"drop": {"if": "ctx.n == 0"}})
    offline(escrow, save(escrow, "main", {"set": {"field": "at", "value": "{{_ingest.timestamp}}"}},
                         {"set": {"field": "_id", "value": "{{n}}-{{_index}}"}},
                         {"pipeline": {"name": "inner"}}),
            on_failure=[("set", {"field": "in", "value": "{{_ingest.on_failure_pipeline}}"})])
    events = "".join(f'{{"n": "{n}", "price": 1.10}}\n' for n in ["x", *range(600)])
    assert escrow.run("test", "--simulate", input=events).stdout == (
        "601 cases compared with the cluster, 0 failed\n")
    assert {request.method for request in elastic.log} == {"PUT", "POST", "DELETE"}
    stored = [request.target for request in elastic.log if request.method == "PUT"]
    assert [elastic.exchange("GET", path)[0] for path in stored] == [404] * 4


@pytest.mark.full_cluster
def test_simulate_shows_each_difference_from_the_clusters_pipeline(elastic, escrow):
    theirs = elastic.pipeline({"fail": {"message": "no", "if": "ctx.message == 'bad'"}},
                              {"split": {"field": "message", "separator": "[ ,]"}},
                              {"set": {"field": "_index", "value": "far",
                                       "if": "ctx.message[0] == 'a'"}})
    offline(escrow, [("split", {"field": "message", "separator": " "})], format="text")
    shown = escrow.run("test", "--simulate", "--pipeline", theirs, input="x y\na b,c\nbad\n",
                       expect=1).stdout
    assert [line for line in shown.split("\n") if "DIFFERS" in line or "cases" in line] == [
        '  DIFFERS: _index is "logs-app-default", but in the cluster "far"',
        '  DIFFERS: message.1 is "b,c", but in the cluster "b"',
        '  DIFFERS: message.2 is absent, but in the cluster "c"',
        '  DIFFERS: the outcome is "indexed", but in the cluster "failed: no"',
        "3 cases compared with the cluster, 2 failed"]


@pytest.mark.full_cluster
def test_simulate_says_why_the_cluster_cannot_run_the_filters(elastic, escrow):
    offline(escrow, [("lua", {"source": "return function() end"})])
    assert "No processor type exists with name [lua]" in escrow.run(
        "test", "--simulate", input="{}", expect=2).stderr
