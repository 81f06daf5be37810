"""Painless against the cluster's own, on the same scripts and documents, and in a flow."""
import json
import os
import pathlib
import re

import pytest

from support.painless import Writer, program

SEED = int(os.environ.get("ESCROW_TEST_SEED", 1))
HERE = pathlib.Path(__file__).parent
WORDS = "source destination event host user message tags error url http network related file"
DOC = {"i": 5, "l": 5000000000, "d": 1.5, "s": "abc", "u": "éß😀z", "n": None, "b": True,
       "a": [1, 2, 3], "m": {"x": 1, "y": "z"}, "w": {w: n for n, w in enumerate(WORDS.split())}}
PARAMS = {"p": [1], "q": 2}


def canonical(value):
    """Unlike ==, tells 1 from 1.0 and from true."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def script(source, **options):
    return {"script": {"source": source, **options}}


def pipeline(*processors):
    return {"processors": list(processors),
            "on_failure": [{"set": {"field": "why", "value": "{{{_ingest.on_failure_message}}}"}}]}


def by_the_cluster(elastic, pipeline, docs):
    answer = elastic.call("POST", "/_ingest/pipeline/_simulate",
                          {"pipeline": pipeline, "docs": [{"_source": doc} for doc in docs]})
    return [result["doc"]["_source"] for result in answer["docs"]]


def use(escrow, pipelines):
    escrow.config["flows"] = [
        {"name": f"p{n}", "file": "unread", "id": "position", "index": "events",
         "filters": escrow.write(f"p{n}.json", json.dumps(pipeline))}
        for n, pipeline in enumerate(pipelines)]


def by_escrow(escrow, cases):
    """The documents that come of each (pipeline, documents), in one run."""
    use(escrow, [pipeline for pipeline, _ in cases])
    lines = "".join(json.dumps({"flow": f"p{n}", "value": doc}) + "\n"
                    for n, (_, docs) in enumerate(cases) for doc in docs)
    results = iter(escrow.run("test", "--json", input=lines).json()["results"])
    return [[next(results)["changes"][0]["doc"] for _ in docs] for _, docs in cases]


def written_cases():
    for line in (HERE / "painless_cases.txt").read_text().splitlines():
        kind, source = re.match(r"(if: |fails: |says: |= |)(.*)", line).groups()
        if kind == "if: ":
            yield kind, line, {"set": {"if": source, "field": "r", "value": True}}
        elif line and not line.startswith("#"):
            yield kind, line, script("ctx.r " + line if kind == "= " else source, params=PARAMS)


def outcome(kind, doc):
    """OpenSearch undoes a failed script's edits, where Elasticsearch and escrow keep them."""
    if "why" not in doc:
        return canonical(doc)
    return doc["why"].removeprefix("line 1: ") if kind == "says: " else "throws"


@pytest.mark.full_cluster
def test_written_scripts_give_what_the_cluster_gives(elastic, escrow):
    cases = list(written_cases())
    ours = by_escrow(escrow, [(pipeline(processor), [DOC]) for _, _, processor in cases])

    for (kind, line, processor), [doc] in zip(cases, ours):
        [theirs] = by_the_cluster(elastic, pipeline(processor), [DOC])
        assert outcome(kind, doc) == outcome(kind, theirs), line
        assert kind == "if: " or ("why" in doc) == (kind in ("fails: ", "says: ")), line


@pytest.mark.full_cluster
@pytest.mark.parametrize("programs", [40, pytest.param(1000, marks=pytest.mark.long)])
def test_generated_scripts_give_what_the_cluster_gives(programs, elastic, escrow):
    writer = Writer(f"{SEED} {programs}")
    scripts = [writer.statements(25) for _ in range(programs)]
    cases = [(pipeline(script(program(statements))), [writer.doc() for _ in range(8)])
             for statements in scripts]
    threw = 0

    for statements, (given, docs), ours in zip(scripts, cases, by_escrow(escrow, cases)):
        for doc, mine, theirs in zip(docs, ours, by_the_cluster(elastic, given, docs)):
            notes = [re.split(r'"#\d+"', canonical(result["r"])) for result in (mine, theirs)]
            for statement, my_notes, their_notes in zip(statements, *notes):
                assert my_notes == their_notes, f"{statement}\n  on {canonical(doc)}"
            assert canonical(mine) == canonical(theirs)
            threw += mine["r"].count("threw")
    assert 0.05 < threw / (programs * 25 * 8) < 0.4


@pytest.mark.full_cluster
def test_a_condition_meets_the_members_of_an_object_in_the_order_of_java(elastic, escrow):
    """A script of OpenSearch's gets a copy with smaller tables; its conditions see the original."""
    writer = Writer(SEED)
    tells = pipeline({"drop": {"if": "throw new Exception(ctx.m.keySet().join(' '))"}})
    docs = [{"m": {f"{writer.choice(WORDS.split())}{writer.randrange(size)}": 1
                   for _ in range(size)}} for size in range(1, 60)]
    assert by_escrow(escrow, [(tells, docs)]) == [by_the_cluster(elastic, tells, docs)]


@pytest.mark.full_cluster
def test_java_objects_are_written_as_the_cluster_indexes_them(elastic, escrow):
    """`_simulate` cannot show most of these."""
    given = pipeline(script("""
        def t = ZonedDateTime.parse('2020-01-02T03:04:05.123456+01:00[Europe/Paris]');
        ctx.times = ['zoned': t, 'whole': t.withNano(0), 'instant': t.toInstant(),
                     'offset': t.toOffsetDateTime(), 'day': t.toLocalDate(), 'date': new Date(5),
                     'local': t.toLocalDateTime(), 'clock': t.toLocalTime(), 'month': t.getMonth(),
                     'duration': Duration.ofMillis(1500)];
        ctx.others = ['set': new HashSet(['pear', 'apple']), 'parts': 'a,b'.splitOnToken(','),
                      'keys': ['b': 1, 'a': 2].keySet(), 'ints': new int[] {1, 2},
                      'bytes': new byte[] {1, 2}, 'nan': Double.NaN, 'float': 0.1f];"""))
    elastic.call("PUT", f"/{elastic.index}", {"mappings": {"enabled": False}})
    elastic.call("PUT", f"/_ingest/pipeline/{elastic.index}", given)
    try:
        elastic.call("PUT", f"/{elastic.index}/_doc/1?pipeline={elastic.index}", {})
    finally:
        elastic.call("DELETE", f"/_ingest/pipeline/{elastic.index}")
    theirs = elastic.call("GET", f"/{elastic.index}/_doc/1")["_source"]
    [[ours]] = by_escrow(escrow, [(given, [{}])])
    assert ours["times"] == theirs["times"] and ours["others"] == theirs["others"]


def test_a_script_works_with_the_filters_around_it(escrow):
    typed = pipeline({"convert": {"field": "n", "type": "long"}},
                     {"rename": {"field": "n", "target_field": "m"}}, script("ctx.m *= 1000000000"))
    shared = pipeline(script("ctx.tags = params.tags", params={"tags": ["a"]}),
                      {"append": {"field": "tags", "value": "b"}})
    each = pipeline({"foreach": {"field": "a", "processor": script(
        "ctx.sum = (ctx.sum ?: 0) + ctx._ingest._value.n", **{"if": "ctx._ingest._value.n > 1"})}})
    half = pipeline(script("ctx.a = 1;\nctx.b.c = 2"))
    assert by_escrow(escrow, [(typed, [{"n": "5"}]), (shared, [{}, {}]),
                              (each, [{"a": [{"n": 1}, {"n": 2}, {"n": 3}]}]), (half, [{}])]) == [
        [{"m": 5000000000}], [{"tags": ["a", "b"]}] * 2,
        [{"a": [{"n": 1}, {"n": 2}, {"n": 3}], "sum": 5}],
        [{"a": 1, "why": "line 2: cannot use [c] on null; "
                         "write ?. after a field that may be missing"}]]


def test_a_script_chooses_the_index_and_one_that_throws_holds_its_change(escrow):
    use(escrow, [{"processors": [script("ctx._index += '-' + ctx.kind.toLowerCase()")]}])
    lines = '{"value": {"kind": "A"}}\n{"value": {}}\n'
    moved, held = [result["changes"][0]
                   for result in escrow.run("test", "--json", input=lines).json()["results"]]
    assert (moved["index"], moved["doc"]) == ("events-a", {"kind": "A"})
    assert (held["outcome"], held["error"]["type"]) == ("hold", "filter_failed")


def test_check_lists_each_script_that_escrow_cannot_run_with_its_line(escrow):
    use(escrow, [{"processors": [
        script("ctx.a = 1;\nctx.b = UUID.randomUUID()"), {"script": {"id": "mine"}},
        script("ctx.a", lang="mustache"), {"drop": {"if": "ctx.a.frobnicate()"}}]}])
    said = escrow.run("check", expect=2).stdout
    for problem in ["line 2: escrow has no class [UUID]", "GET _scripts/mine", "mustache",
                    "line 1: escrow has no method [frobnicate] with 0 arguments"]:
        assert problem in said


def test_the_manual_names_every_class_and_method():
    root = HERE.parent.parent
    words = set(re.findall(r"\w+", (root / "docs/painless.md").read_text()))
    tables = "".join(path.read_text() for path in (root / "src/painless").glob("*.c"))
    methods = set(re.findall(r'ROW(?:_OF)?\("[\w\[\]. ]+ (\w+)[("]', tables))
    classes = set(re.findall(r'CLASS\(\w+, "([A-Z]\w+)", "',
                             (root / "src/painless/classes.def").read_text()))
    assert len(methods) > 300 and not (methods | classes) - words
