"""examples/site-search, and flows that create their index and pipeline."""
import json
import shutil

import pytest

from support import ROOT

EXAMPLE = ROOT / "examples/site-search"
pytestmark = pytest.mark.full_cluster


def test_the_site_search_example_finds_the_right_rows(postgres, elastic, escrow):
    for name in ("escrow.lua", "index.json"):
        shutil.copy(EXAMPLE / name, escrow.folder)
    postgres.execute((EXAMPLE / "schema.sql").read_text())
    escrow.env.update(DATABASE_URL=postgres.url, ELASTIC_URL=elastic.url, SITE_INDEX=elastic.index)

    def search(words):
        request = {**json.loads((EXAMPLE / "search.json").read_text()), "params": {"words": words}}
        elastic.call("POST", f"/{elastic.index}/_refresh")
        answer = elastic.call("POST", f"/{elastic.index}/_search/template", request)
        return [hit["_id"] for hit in answer["hits"]["hits"]]

    escrow.invoke("run", "--once", "-c", "escrow.lua")
    assert search("astronmy circel") == ["groups:1", "news:1"]
    assert search("#harvest") == ["news:3", "groups:4", "news:4"]
    assert search("bike") == ["groups:2", "news:2"]
    assert search("photog") == ["groups:3", "news:5"]
    assert search('k7q2 "}') == []
    assert set(elastic.get("groups:1")) == {"name", "description"}

    postgres.execute("UPDATE news SET views = 9; UPDATE news SET withdrawn_at = now() WHERE id = 2")
    assert "differs" not in escrow.invoke("run", "--once", "-c", "escrow.lua").stderr
    assert search("bike") == ["groups:2"]
    assert len(elastic.sent()) == 10


@pytest.fixture
def provisioned(escrow, elastic):
    escrow.write("events.ndjson", '{"id": 1}\n')
    escrow.write("index.json", '\ufeff{"settings": {"number_of_shards": 2},\r\n\r\n'
                               '"mappings": {"properties": {"tag": {"type": "keyword"}}}}\r\n')
    escrow.write("pipeline.json", '{"processors": [{"set": {"field": "tag", "value": "file"}}]}')
    escrow.flow.update(file="events.ndjson", id={"field": "id"}, pipeline=elastic.index,
                       index_file="index.json", pipeline_file="pipeline.json")


def test_an_absent_index_and_pipeline_are_created_before_any_write(provisioned, elastic, escrow):
    elastic.go_down()
    escrow.start()
    escrow.wait_for_log("trying again")
    elastic.come_back()
    elastic.wait_for("1")
    assert elastic.get("1") == {"id": 1, "tag": "file"}
    index = elastic.call("GET", f"/{elastic.index}")[elastic.index]
    assert index["mappings"]["properties"]["tag"] == {"type": "keyword"}
    assert index["settings"]["index"]["number_of_shards"] == "2"


def test_an_existing_index_and_pipeline_are_left_alone_with_a_warning(provisioned, elastic, escrow):
    elastic.create({"tag": "text"}, settings={"number_of_shards": 2})
    elastic.pipeline({"set": {"field": "tag", "value": "cluster"}})
    log = escrow.run_once().stderr
    assert "index.json at mappings.properties.tag.type" in log
    assert "pipeline.json at processors" in log
    assert elastic.get("1") == {"id": 1, "tag": "cluster"}


def test_a_definition_that_the_cluster_refuses_stops_the_flow(provisioned, elastic, escrow):
    escrow.write("index.json", '{"mappings": {"properties": {"tag": {"type": "keywrod"}}}}')
    assert "keywrod" in escrow.run_once(expect=2).stderr
    assert elastic.sent() == []


def test_check_names_the_line_of_a_broken_definition(provisioned, escrow):
    escrow.write("index.json", '{\n"mappings": {,}}')
    result = escrow.run("check", expect=2)
    assert "index.json:2: not JSON" in result.stdout + result.stderr
