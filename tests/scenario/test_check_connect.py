"""`check --connect` tries a flow on real records."""
import json

import pytest

from support.cdc import change


def test_it_shows_a_document_and_writes_nothing(kafka, elastic, escrow):
    escrow.flow["filters"] = [("uppercase", {"field": "lang"})]
    kafka.send_all((f"k{n}", {"lang": "en"}) for n in range(30))
    kafka.send("bad", {"lang": 1})
    said = escrow.run("check", "--connect").stdout
    assert f'would write {elastic.index}/k11: {{"lang": "EN"}}' in said
    assert "tried 20 changes, and 1 would be held" in said
    assert elastic.requests == [] and kafka.committed() is None


@pytest.mark.parametrize("options, key, value, remedy", [
    ({}, (42).to_bytes(8, "big"), {"n": 1}, "key_format"),
    ({}, "a", change("c", {"id": 1}), 'format = "debezium"'),
    ({"format": "debezium"}, {"id": 1}, change("c", {"born": 19783}), "schemas.enable")])
def test_a_flow_that_would_hold_everything_fails(kafka, elastic, escrow, options, key, value,
                                                 remedy):
    elastic.create({"born": "date"})
    escrow.flow.update(options)
    kafka.send(key, value)
    assert remedy in escrow.run("check", "--connect", expect=1).stdout


def test_it_foresees_what_the_mapping_refuses(elastic, escrow):
    types = {"n": "byte", "big": "long", "x": "double", "at": "date", "on": "boolean", "ip": "ip",
             "tag": "keyword", "place": "geo_point"}
    fields = {name: {"type": type} for name, type in types.items()}
    elastic.create(mappings={"dynamic": "strict", "properties": {
        **fields, "user": {"properties": {"age": {"type": "short"}}}, "raw": {"enabled": False},
        "lax": {"type": "long", "ignore_malformed": True}}})
    escrow.flow.update(file="one.ndjson", id="position")
    docs = [{"n": 127}, {"n": 128}, {"n": "-128"}, {"n": [1, "x"]}, {"big": 2 ** 63 - 1},
            {"x": "NaN"}, {"x": None}, {"x": ""}, {"at": "2024-03-01 10:00:00"}, {"at": "2024"},
            {"on": 1}, {"on": "true"}, {"ip": "::1"}, {"ip": "host"}, {"tag": {"a": 1}},
            {"tag": 1}, {"user": "ada"}, {"user": [{"age": True}]}, {"user": {"name": "ada"}},
            {"user.age": 3}, {"other": 1}, {"raw": {"a": 1}}, {"lax": "x"}, {"place": [1, 2]}]
    body = "".join(f'{{"index":{{}}}}\n{json.dumps(doc)}\n' for doc in docs)
    items = elastic.call("POST", f"/{elastic.index}/_bulk", body.encode())["items"]
    for doc, item in zip(docs, items, strict=True):
        escrow.write("one.ndjson", json.dumps(doc) + "\n")
        escrow.run("check", "--connect", expect=int("error" in item["index"]))


def test_it_tries_the_first_rows_of_each_table(postgres, elastic, escrow):
    elastic.create({"n": "integer"})
    postgres.execute("CREATE TABLE a AS SELECT id, id AS n FROM generate_series(1, 99) id; "
                     "CREATE TABLE b AS SELECT 1 AS id, 'many' AS n")
    escrow.flow.update(sql={"url": postgres.url, "tables": ["a", "b"], "key": "id"},
                       id_prefix="{topic}:")
    said = escrow.run("check", "--connect").stdout
    assert "tried 21 changes, and 1 would be held" in said
    assert 'a record of b would be held: the integer field n would refuse "many"' in said
