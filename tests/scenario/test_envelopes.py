"""Kafka Connect's wrapper, and what becomes of an envelope that the flow does not expect."""
import decimal
import json

from support.cdc import (DECIMAL, assert_failures, b64, change, decode_failures, envelope, exact,
                         logical, struct, unscaled, wrapped)

ENVELOPES = [
    ("connect", wrapped(struct(n="int32"), {"n": 1})),
    ("connect", '\ufeff{ "payload": {"n": 1}, "schema": null }'),
    ("debezium", json.dumps(change("c", {"id": 1}))),
    ("debezium", json.dumps(change("d", before={"id": 1}), sort_keys=True)),
    ("debezium", wrapped(envelope(id="int32"), change("c", {"id": 1}))),
    ("maxwell", '{"database":"s","table":"t","type":"insert","ts":1,"xid":2,"data":{"id":1}}'),
    ("maxwell", '{"commit":true,"data":{"id":1},"database":"s","table":"t","type":"delete"}'),
    ("canal", '{"data":[{"id":"1"}],"database":"s","es":1,"gtid":"","table":"t","type":"DELETE"}'),
    ("canal", '{"id":0,"database":"s","table":"t","pkNames":null,"isDdl":true,"type":"ALTER"}'),
    ("wal2json", '{"action":"I","timestamp":"x","schema":"s","table":"t","columns":[]}'),
]
DOCUMENTS = [
    {"schema": "v1", "payload": {"n": 1}},
    {"schema": {"type": "order"}, "payload": {"n": 1}, "sent": 1},
    {"before": 1, "after": 2, "op": "replace"},
    {"database": "s", "table": "t", "type": "backup", "data": {"rows": 1}},
    {"id": 1, "type": "insert", "data": {"n": 1}, "source": "web"},
    {},
]


def test_an_envelope_is_held_unless_json_is_asked_for(kafka, elastic, escrow):
    elastic.create(mappings={"enabled": False})
    kafka.send_all((f"e{n}", value) for n, (_, value) in enumerate(ENVELOPES))
    kafka.send_all((f"d{n}", value) for n, value in enumerate(DOCUMENTS))
    escrow.run_once(expect=1)
    assert elastic.docs() == {f"d{n}": value for n, value in enumerate(DOCUMENTS)}
    assert_failures(escrow, *(f'set format = "{name}"' for name, _ in ENVELOPES))

    escrow.flow["format"] = "json"
    escrow.run("replay", "--held")
    assert elastic.raw("e0").decode() == ENVELOPES[0][1]
    assert elastic.count() == len(ENVELOPES) + len(DOCUMENTS)


def test_no_decoder_indexes_anothers_envelope(kafka, elastic, escrow):
    formats = ["connect", "debezium", "maxwell", "canal", "wal2json"]
    escrow.config["flows"] = []
    for format in formats:
        topic = kafka.create_topic(format)
        kafka.send_all((('{"database":"s"}', value) for name, value in ENVELOPES
                        if name not in (format, "connect")), topic=topic)
        escrow.config["flows"].append({"name": format, "format": format, "id": "position",
                                       "index": elastic.index,
                                       "kafka": kafka.source(topics=[topic], group=topic)})
    escrow.run_once(expect=1)
    assert escrow.counts().keys() == {"read", "held"}
    assert all("set format = " in reason for reason in decode_failures(escrow))


def test_what_is_not_json_is_named(kafka, escrow):
    causes = {'{"v":NaN}': "JSON has no NaN", '{"v":[-Infinity]}': "JSON has no Infinity",
              "{'v': 1}": "json.dumps", b"\0\0\0\0\7\2": "`registry`", b"\x1f\x8b\x08": "gzip",
              "Struct{id=1}": "JsonConverter", '{"v":1}'.encode("utf-16"): "UTF-16"}
    kafka.send_all((str(n), value) for n, value in enumerate(causes))
    escrow.run_once(expect=1)
    assert_failures(escrow, *causes.values())


def test_connect_gives_plain_keys_and_exact_values(kafka, elastic, escrow):
    price = logical(DECIMAL, "bytes", scale="2")
    schema = struct(price=price, born=logical("org.apache.kafka.connect.data.Date", "int32"),
                    seen=logical("org.apache.kafka.connect.data.Timestamp"), extra="string",
                    lines={"type": "array", "items": struct(price=price)})
    row = {"price": b64(unscaled(10 ** 20 + 1)), "born": 19783, "seen": 1, "extra": '{"a":1}',
           "lines": [{"price": b64(unscaled(-5))}, {"price": 1.5}]}
    number = {"type": "int32"}
    escrow.flow.update(format="connect", decoder={"types": {"extra": "json"}})
    kafka.send_all([
        (wrapped(number, 5), wrapped(schema, row)),
        (wrapped(struct(id=logical(DECIMAL, "bytes", scale="0")), {"id": b64(b"\6")}),
         wrapped(schema, row)),
        ("from a string", json.dumps({"payload": row, "schema": schema}, indent=1)),
        ('"bare"', {"n": 1}),
        (wrapped(number, 7), {}), (wrapped(number, 7), None),
        (wrapped(number, 8), {}), (wrapped(number, 8), wrapped(schema, None)),
        ("x", wrapped({"type": "string"}, "text")),
        ("y", wrapped(schema, {"price": "?"})),
        ("z", wrapped(schema, row)[:-9] + "}"),
    ])
    escrow.run_once(expect=1)
    assert elastic.ids() == ["5", "6", "bare", "from a string"]
    for id in "5", "6", "from a string":
        assert exact(elastic, id) == {
            "price": decimal.Decimal("1000000000000000000.01"), "born": "2024-03-01",
            "seen": "1970-01-01T00:00:00.001Z", "extra": {"a": 1},
            "lines": [{"price": decimal.Decimal("-0.05")}, {"price": 1.5}]}
    assert_failures(escrow, "HoistField", 'column "price"', "invalid JSON")
