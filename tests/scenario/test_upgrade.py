"""What the released version left behind goes on: tests/golden/released was written by it."""
import contextlib
import json
import shutil

import pytest

from support import ROOT
from support.elastic import Elastic
from support.escrow import Escrow
from support.kafka import Kafka
from support.verifying import doubts, verify

GOLDEN = ROOT / "tests/golden/released"
pytestmark = pytest.mark.xdist_group("released")


@pytest.fixture
def elastic(elastic_server):
    with contextlib.closing(Elastic(elastic_server, "released")) as cluster:
        yield cluster


@pytest.fixture
def kafka(kafka_server, elastic):
    """The topic, its commit and the index. Its second record is dated two hours ahead."""
    left = json.loads((GOLDEN / "kafka.json").read_text())
    elastic.create({"n": "integer"})
    for document in left["documents"]:
        elastic.put(document["id"], document["source"], version=document["version"],
                    version_type="external")
    with contextlib.closing(Kafka(kafka_server, "released")) as topic:
        for record in left["records"]:
            topic.send(record["key"], record["value"], timestamp=record["time"])
        topic.set_commit(**left["commit"])
        yield topic


@pytest.mark.parametrize("has_ledger", [True, False], ids=["its ledger", "another host"])
def test_an_index_a_commit_and_held_changes_go_on(has_ledger, kafka, elastic, escrow):
    escrow.config["elastic"]["timeout"] = "2s"
    escrow.flow["format"] = "maxwell"
    if has_ledger:
        shutil.copytree(GOLDEN / "kafka-ledger", escrow.ledger)
        assert len(escrow.held()) == 3
    # Its own version is below the one that the partition's clock gave the document.
    kafka.send({"database": "d", "table": "t", "pk.id": 3}, {
        "database": "d", "table": "t", "type": "update", "data": {"id": 3, "n": 33}},
        timestamp=1700000000009)

    escrow.run_once(expect=1)
    assert elastic.get("d:t:3") == {"id": 3, "n": 33}
    assert escrow.held_classes() == {f"d:t:{n}": "mapping" for n in (4, 7, 8)}
    assert "upgrade" in doubts(escrow) and kafka.commit()[1].startswith(b"escrow2 ")

    escrow.flow["filters"] = [{"set": {"if": "ctx.n instanceof String", "field": "n", "value": 0}}]
    escrow.run("replay", "--held")
    assert {id: doc["n"] for id, doc in elastic.docs().items()} == {
        "d:t:1": 1, "d:t:2": 2, "d:t:3": 33, "d:t:4": 0, "d:t:7": 0, "d:t:8": 0}
    assert verify(escrow, "--against", "kafka") == doubts(escrow) == []


def test_an_sql_flow_finds_what_changed_meanwhile(postgres, elastic, tmp_path):
    postgres.execute("CREATE TABLE items (id int PRIMARY KEY, title text);"
                     "INSERT INTO items VALUES (1, 'one'), (2, 'changed')")
    index = elastic.create(suffix="_sql")
    for id, title in enumerate(("one", "two", "three"), 1):
        elastic.put(str(id), {"id": id, "title": title}, index)
    escrow = Escrow(tmp_path / "a", {"elastic": {"urls": [elastic.url]}, "flows": [{
        "name": "main", "index": index,
        "sql": {"url": postgres.url, "table": "items", "key": "id"}}]})
    shutil.copytree(GOLDEN / "sql-ledger", escrow.ledger)

    escrow.run_once()

    assert sorted((item.action, item.id) for item in elastic.sent()) == [
        ("delete", "3"), ("index", "2")]
    assert elastic.get("2", index)["title"] == "changed"
