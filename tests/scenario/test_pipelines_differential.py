"""Whole pipelines against the cluster's: calls, loops and handlers, and three for real logs."""
import collections
import json
import os
import random
import shutil

import pytest

from support import ROOT
from support.logs import PIPELINES, Logs, geoip_dir

SEED = int(os.environ.get("ESCROW_TEST_SEED", 1))
pytestmark = pytest.mark.full_cluster


class Programs(random.Random):
    """Pipelines that record in `log` each step that they take, and what each handler is told."""

    def __init__(self, seed, prefix):
        super().__init__(seed)
        self.prefix = prefix
        self.called = {}

    def leaf(self, in_loop):
        mark = f"m{self.randrange(1000)}"
        item = "_ingest._value"
        return self.choice([
            {"append": {"field": "log", "value": mark}},
            {"append": {"field": "log", "value": "{{_ingest.scratch}}"}},
            {"append": {"field": "log", "value": "{{_ingest.on_failure_processor_type}}/"
                                                 "{{_ingest.on_failure_processor_tag}}"}},
            {"set": {"field": "_ingest.scratch", "value": mark}},
            {"set": {"field": self.choice(["_id", "_routing", "_index"]), "value": mark}},
            {"fail": {"message": mark}},
            {"drop": {"if": "ctx.n == 3"}},
        ] + 2 * in_loop * [
            {"append": {"field": "log", "value": "{{{_ingest._value.x}}}"}},
            {"uppercase": {"field": item}},
            {"convert": {"field": item, "type": "long"}},
            {"uppercase": {"field": item + ".x"}},
            {"rename": {"field": item + ".x", "target_field": item + ".y"}},
            {"remove": {"field": item}},
            {"set": {"field": item, "value": mark}}])

    def processor(self, depth, in_loop=False):
        kind = self.random() if depth else 1
        if kind < 0.3:
            # In OpenSearch, a foreach on anything but a list fails past all handlers.
            field = self.choice(["_ingest._value.inner", "other"] if in_loop else
                                ["list", "list", "objects", "objects", "absent"])
            made = {"foreach": {"field": field, "ignore_missing": True,
                                "processor": self.processor(depth - 1, True)}}
        elif kind < 0.5:
            body = self.pipeline(depth - 1)
            self.called[name := f"{self.prefix}-{len(self.called)}"] = body
            made = {"pipeline": {"name": name}}
        else:
            made = self.leaf(in_loop)
        [options] = made.values()
        for name, chance, value in [
                ("if", 0.3, lambda: self.choice(["ctx.n > 1", "ctx.n != 2", "ctx.m.x == 1"])),
                ("tag", 0.5, lambda: f"t{self.randrange(99)}"),
                ("ignore_failure", 0.2, lambda: True),
                ("on_failure", 0.3 * bool(depth), lambda: self.processors(depth - 1, in_loop))]:
            if self.random() < chance:
                options.setdefault(name, value())
        return made

    def processors(self, depth, in_loop=False):
        return [self.processor(depth, in_loop) for _ in range(self.randint(1, 3))]

    def pipeline(self, depth):
        told = {"append": {"field": "log", "value": "{{_ingest.on_failure_processor_type}}/"
                                                    "{{_ingest.on_failure_processor_tag}}"}}
        handlers = {"on_failure": [told, self.processor(0)]} if self.random() < 0.7 else {}
        return {"processors": self.processors(depth), **handlers}

    def doc(self):
        def items(choices):
            return [self.choice(choices) for _ in range(self.randrange(4))]
        return {"n": self.randrange(5), "list": items(["1", "2", "x", None]),
                "objects": items([{"x": "a"}, {"x": "b"}, {"x": 1}, {"inner": ["3", "c"]}]),
                "other": items(["4", "y"]),
                **({"m": {"x": 1}} if self.random() < 0.8 else {})}


def test_calls_loops_and_handlers_run_as_in_the_cluster(elastic, escrow):
    programs, pipelines, docs = Programs(SEED, elastic.index), 120, 12
    escrow.config["flows"] = [
        {"name": f"p{n}", "file": "unread", "id": "position", "index": "events",
         "filters": escrow.write(f"p{n}.json", json.dumps(programs.pipeline(3)))}
        for n in range(pipelines)]
    for name, body in programs.called.items():
        escrow.write(f"{name}.json", json.dumps(body))
        elastic.call("PUT", f"/_ingest/pipeline/{name}", body)
    cases = [(n, programs.doc()) for n in range(pipelines) for _ in range(docs)]
    report = escrow.run("test", "--json", input="".join(
        json.dumps({"flow": f"p{n}", "value": doc}) for n, doc in cases)).json()
    changes = iter(case["changes"][0] for case in report["results"])
    outcomes = collections.Counter()

    for n in range(pipelines):
        pipeline = json.loads((escrow.folder / f"p{n}.json").read_text())
        sent = [doc for _, doc in cases[n * docs:(n + 1) * docs]]
        answer = elastic.call("POST", "/_ingest/pipeline/_simulate", {
            "pipeline": pipeline, "docs": [{"_index": "events", "_source": doc} for doc in sent]})
        for doc, result, change in zip(sent, answer["docs"], changes):
            outcome = "drop" if result is None else "index" if "doc" in result else "hold"
            outcomes[outcome] += 1
            story = f"p{n}.json in {escrow.folder}, on {json.dumps(doc)}"
            assert change["outcome"] == outcome, story
            if outcome == "index":
                theirs = result["doc"]
                assert change["doc"] == theirs["_source"], story
                assert (change["index"], change.get("routing")) == (
                    theirs["_index"], theirs.get("_routing")), story
                assert theirs["_id"] in ("_id", change["id"]), story
    assert outcomes["index"] > 500 and outcomes["hold"] > 50 and outcomes["drop"], outcomes


@pytest.mark.parametrize("kind", PIPELINES)
def test_a_pipeline_for_real_logs_gives_the_clusters_documents(kind, elastic, escrow):
    escrow.config["geoip_dirs"] = [geoip_dir(elastic)]
    escrow.flow.update(file="unread", format="text", id="position", filters=PIPELINES[kind])
    lines = Logs(SEED).lines(kind, 300)
    results = escrow.run("test", "--simulate", "--events", "--json", expect=(0, 1),
                         input="\n".join(lines)).json()["results"]
    docs = [result["changes"][0]["doc"] for result in results]
    assert len(docs) == 300 and all("@timestamp" in doc and "error" not in doc for doc in docs)
    # The two sides have different releases of the user agent database.
    assert [difference for result in results for difference in result["differences"]
            if not difference["what"].startswith("user_agent.")] == []


def test_the_nginx_example_makes_lines_searchable(elastic, escrow):
    folder = shutil.copytree(ROOT / "examples/nginx", escrow.folder / "nginx")
    config = folder / "escrow.lua"
    config.write_text(config.read_text().replace("http://127.0.0.1:9200", elastic.url)
                      .replace("nginx-access", elastic.index))
    escrow.invoke("run", "--once", "-c", config)
    assert elastic.count() == 5

    def found(query):
        body = {"query": {"query_string": {"query": query}}}
        return elastic.call("POST", f"/{elastic.index}/_count", body)["count"]
    assert found('source.ip:"192.0.2.0/24" AND user_agent.name:Firefox') == 2
    assert found('url.path:"/café/menu"') == 1
    assert found('http.response.status_code:>=500 AND @timestamp:"2027-01-02T09:15:40Z"') == 1
    assert found("_exists_:error.message AND message:access") == 1
