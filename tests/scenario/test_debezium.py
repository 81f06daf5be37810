"""Debezium's events, sent one by one. test_debezium_live.py has the real connector."""
import datetime
import decimal
import json
import random

import pytest

from support.cdc import (DECIMAL, PLACEHOLDER, assert_failures, b64, change, decode_failures,
                         envelope, exact, logical, struct, unscaled, wrapped)

DATE = logical("io.debezium.time.Date", "int32")
PRICE = logical(DECIMAL, "bytes", scale="2")
BODY = "a body that is too long to stay in its row"


@pytest.fixture(autouse=True)
def debezium_flow(kafka, escrow):
    escrow.flow["format"] = "debezium"
    del escrow.flow["id"]


@pytest.fixture
def unmapped(elastic):
    """An index that takes any value in any field."""
    elastic.create(mappings={"enabled": False})


def test_snapshots_inserts_updates_and_deletes_of_each_database(kafka, elastic, escrow):
    for name in ("postgresql", "mysql", "sqlserver"):
        for id, op, row in (("kept", "r", 1), ("new", "c", 2), ("kept", "u", 3), ("gone", "c", 4)):
            kafka.send({"id": f"{name}-{id}"}, change(op, {"n": row}, connector=name))
        kafka.send({"id": f"{name}-gone"}, change("d", before={"n": 4}, connector=name))
    escrow.run_once()
    assert elastic.docs() == {f"{name}-{id}": {"n": n} for id, n in (("kept", 3), ("new", 2))
                              for name in ("postgresql", "mysql", "sqlserver")}


def test_a_row_keeps_its_bytes(kafka, elastic, escrow):
    row = b'{"b": 98765432109876543.210,"a":"\\u00e9"}'
    kafka.send({"id": 1}, b'\xef\xbb\xbf{"op":"c",\r\n"after":%s}\r\n' % row)
    escrow.run_once()
    assert elastic.raw("1") == row


def test_a_changed_key_deletes_the_old_id_and_writes_the_new(kafka, elastic, escrow):
    kafka.send({"id": 1}, change("c", {"id": 1}))
    escrow.run_once()
    kafka.send_all([({"id": 1}, change("d", before={"id": 1})), ({"id": 1}, None)],
                   headers={"__debezium.newkey": '{"id":2}'})
    kafka.send({"id": 2}, change("c", {"id": 2}), headers={"__debezium.oldkey": '{"id":1}'})
    escrow.run_once()
    assert elastic.docs() == {"2": {"id": 2}}


@pytest.mark.parametrize("types, id", [(None, "MDk=:19723:a\\:b"),
                                       ({"price": "decimal(2)", "day": "date"},
                                        "123.45:2024-01-01:a\\:b")])
def test_a_composite_key_has_one_id_with_and_without_its_schema(kafka, elastic, escrow, types, id):
    escrow.flow["decoder"] = {"types": types}
    key = {"price": "MDk=", "day": 19723, "name": "a:b"}
    wrapped_key = wrapped(struct(price=PRICE, day=DATE, name="string"), key)
    kafka.send_all([(key, change("c", {"n": 1})), (wrapped_key, change("u", {"n": 2}))])
    escrow.run_once()
    assert elastic.docs() == {id: {"n": 2}}
    kafka.send_all([(wrapped_key, None), (key, wrapped(None, None)), (key, change("d"))])
    escrow.run_once()
    assert elastic.docs() == {}
    assert {item.id for item in elastic.sent()} == {id}


def test_a_date_becomes_iso_and_a_decimal_exact(kafka, elastic, escrow):
    kafka.send({"id": 1}, wrapped(envelope(day=DATE, price=PRICE),
                                  change("c", {"day": 19723, "price": "MDk="})))
    escrow.run_once()
    assert elastic.raw("1") == b'{"day":"2024-01-01","price":123.45}'


def test_every_logical_type(kafka, elastic, escrow, unmapped):
    time, connect = "io.debezium.time.", "org.apache.kafka.connect.data."
    variable = {**struct(scale="int32", value="bytes"),
                "name": "io.debezium.data.VariableScaleDecimal"}
    cases = [
        (PRICE, "z8c=", "-123.45"), (PRICE, "AA==", "0.00"), (PRICE, None, "null"),
        (PRICE, 1.5, "1.5"), (logical(DECIMAL, "bytes", scale="-2"), "AQ==", "100"),
        (variable, {"scale": 3, "value": "/w=="}, "-0.001"),
        (DATE, -735160, '"-0043-03-15"'), (DATE, 2932897, '"+10000-01-01"'),
        (DATE, -2147472692, '"infinity"'), (logical(connect + "Date"), -1, '"1969-12-31"'),
        (logical(time + "Timestamp"), -1, '"1969-12-31T23:59:59.999"'),
        (logical(time + "MicroTimestamp"), -9223372036832400000, '"-infinity"'),
        (logical(time + "NanoTimestamp"), 1704070923000000001, '"2024-01-01T01:02:03.000000001"'),
        (logical(connect + "Timestamp"), 0, '"1970-01-01T00:00:00.000Z"'),
        (logical(time + "Time"), 3723004, '"01:02:03.004"'),
        (logical(time + "MicroTime"), -3020399000000, '"-838:59:59"'),
        (logical(time + "NanoTime"), 86400 * 10**9, '"24:00:00"'),
        (logical(time + "ZonedTimestamp", "string"), "2024-01-01T00:00Z",
         '"2024-01-01T00:00:00Z"'),
        ({"type": "array", "items": DATE}, [0, None], '["1970-01-01",null]'),
        ({"type": "map", "values": PRICE}, {"a": "AQ=="}, '{"a":0.01}'),
        (struct(n="int32", é=DATE), {"n": 0, "é": 0}, '{"n":0,"\\u00e9":"1970-01-01"}'),
    ]
    kafka.send_all(({"id": n}, wrapped(envelope(v=schema), change("c", {"v": value})))
                   for n, (schema, value, _) in enumerate(cases))
    escrow.run_once()
    assert [elastic.raw(str(n)).decode() for n in range(len(cases))] == \
        [f'{{"v":{text}}}' for _, _, text in cases]


def test_random_decimals_and_times_agree_with_python(kafka, elastic, escrow, unmapped):
    dice, epoch = random.Random(5), datetime.datetime(1970, 1, 1)
    fields, row, expected = {}, {}, {}
    for n in range(1500):
        number = dice.choice((-1, 1)) * dice.choice((dice.getrandbits(dice.randint(1, 400)),
                                                     256 ** dice.randint(0, 40), 10 ** (n % 50)))
        scale, micros = dice.randint(-3, 60), dice.randrange(-62135596800 * 10**6, 253 * 10**15)
        fields[f"d{n}"], row[f"d{n}"] = logical(DECIMAL, "bytes", scale=str(scale)), \
            b64(unscaled(number))
        fields[f"t{n}"], row[f"t{n}"] = logical("io.debezium.time.MicroTimestamp"), micros
        expected[f"d{n}"] = decimal.Decimal(f"{number}e{-scale}")
        expected[f"t{n}"] = (epoch + datetime.timedelta(microseconds=micros)).isoformat(
            timespec="microseconds").rstrip("0").rstrip(".")
    kafka.send({"id": 1}, wrapped(envelope(**fields), change("c", row)))
    escrow.run_once()
    assert exact(elastic, "1") == expected


def test_each_event_is_read_with_its_own_schema(kafka, elastic, escrow, unmapped):
    schemas = [envelope(v=DATE), envelope(v="int32"), envelope(v=logical("io.debezium.time.Time"))]
    payload = change("c", {"v": 1})
    values = [wrapped(schema, payload) for schema in schemas] * 2
    values += [json.dumps({"payload": payload, "schema": schema}, indent=1) for schema in schemas]
    kafka.send_all(({"id": n}, value) for n, value in enumerate(values))
    escrow.run_once()
    assert [elastic.get(str(n))["v"] for n in range(9)] == ["1970-01-02", 1, "00:00:00.001"] * 3


def test_without_a_schema_types_are_named_in_the_config_and_mended_there(kafka, elastic, escrow):
    kafka.send({"id": 1}, change("c", {"day": 19723, "price": "MDk=", "note": "no base64"}))
    escrow.flow["decoder"] = {"types": {"day": "date", "note": "decimal(2)"}}
    escrow.run_once(expect=1)
    assert_failures(escrow, 'column "note": a decimal is not in base64')
    escrow.flow["decoder"] = {"types": {"day": "date", "price": "decimal(2)"}}
    escrow.run("replay", "--held")
    assert elastic.raw("1") == b'{"day":"2024-01-01","price":123.45,"note":"no base64"}'


def test_an_unknown_type_is_refused_at_the_start(escrow):
    escrow.flow["decoder"] = {"types": {"price": "decimal"}}
    assert "types.price: use decimal(SCALE)" in escrow.run("check", expect=2).stderr


def test_events_about_no_row_are_dropped(kafka, elastic, escrow):
    source = change("c", connector="mysql")["source"]
    kafka.send_all([
        ({"serverName": "shop"}, {"ts_ms": 1}),
        ({"serverName": "shop"}, wrapped(struct(ts_ms="int64"), {"ts_ms": 1})),
        ({"id": "7:1"}, {"status": "END", "id": "7:1", "event_count": 0, "data_collections": []}),
        ({"prefix": "p"}, {"op": "m", "source": source, "message": {"content": "aGk="}}),
        ({"databaseName": "shop"}, {"source": source, "databaseName": "shop", "ddl": "ALTER"}),
    ])
    escrow.run_once()
    assert escrow.counts() == {"read": 5, "dropped": 5}
    assert elastic.sent() == []


def test_a_truncate_is_held_and_later_changes_go_on(kafka, elastic, escrow):
    kafka.send_all([(None, change("t")), ({"id": 1}, change("c", {"id": 1}))])
    escrow.run_once(expect=1)
    assert_failures(escrow, "the table was truncated")
    assert elastic.ids() == ["1"]


def test_flattened_rows(kafka, elastic, escrow):
    audit = {"id": 4, "op": "d", "before": None, "after": None, "source": "web"}
    kafka.send_all([
        *(({"id": id}, {"id": id, "__deleted": "false"}) for id in (1, 2, 3)),
        ({"id": 2}, {"id": 2, "__deleted": "true"}), ({"id": 3}, None), ({"id": 4}, audit),
        ({"id": 5}, wrapped(struct(id="int32", day=DATE), {"id": 5, "day": 0})),
        ("six", {"n": 6}), ({"id": "m"}, {"_id": "m", "n": 7, "__deleted": False}),
    ])
    escrow.run_once()
    assert elastic.docs() == {"1": {"id": 1}, "4": audit, "5": {"id": 5, "day": "1970-01-01"},
                              "six": {"n": 6}, "m": {"n": 7}}


def test_what_cannot_be_decoded_is_held_and_replays_once_mended(kafka, elastic, escrow):
    bad = [
        (b'{"op":"c","after":{"n":', "not JSON"), (b"\0\0\0\0\1\2", "set the flow's `registry`"),
        (b"", "not JSON"), ([1], "not a JSON object"), (change("x", {}), "`op`"),
        (change("c"), "no row in `after`"), (change("c", "{", connector="mongodb"), "`after`"),
        (change("c", {f"c{n}": 0 for n in range(4097)}), "more than 4096 columns"),
        (wrapped(envelope(v=PRICE), change("c", {"v": b64(b"\1" * 1025)})), "limits"),
        ({"title": "a row without its key"}, "`flattened`"),
    ]
    kafka.send_all(({"id": n}, value) for n, (value, _) in enumerate(bad))
    kafka.send({"id": "good"}, change("c", {"n": 1}))
    escrow.run_once(expect=1)
    assert_failures(escrow, *(reason for _, reason in bad))
    assert escrow.show("0")["state"] == "held"

    escrow.flow["decoder"] = {"flattened": True}
    escrow.run("replay", "--held", expect=1)
    assert elastic.ids() == ["9", "good"]


def test_an_unchanged_column_keeps_its_stored_value_in_every_form(kafka, elastic, escrow, unmapped):
    text = PLACEHOLDER.encode()
    forms = [PLACEHOLDER, [PLACEHOLDER], b64(text), [b64(text)], text.hex(), list(text),
             {PLACEHOLDER: PLACEHOLDER}, f'{{"{PLACEHOLDER}":"{PLACEHOLDER}"}}',
             ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"], "not here", list(b"not here")]
    escrow.flow["decoder"] = {"placeholder": "not here"}
    stored = {f"c{n}": n for n in range(len(forms))}
    kafka.send({"id": 1}, change("c", {"title": "old", **stored}))
    escrow.run_once()
    kafka.send({"id": 1}, change("u", {"title": f"{PLACEHOLDER}!", **dict(zip(stored, forms))}))
    escrow.run_once()
    assert elastic.get("1") == {"title": f"{PLACEHOLDER}!", **stored}


def test_a_title_only_update_keeps_the_body(kafka, elastic, escrow):
    kafka.send_all([
        ({"id": 1}, change("c", {"id": 1, "title": "old", "body": BODY})),
        ({"id": 1}, change("u", {"id": 1, "title": "new", "body": PLACEHOLDER},
                           before={"id": 1, "title": "", "body": "a default"})),
        ({"id": 2}, change("u", {"id": 2, "title": "new", "body": PLACEHOLDER},
                           before={"id": 2, "title": "old", "body": BODY})),
        ({"id": 3}, {"id": 3, "title": "old", "body": BODY}),
        ({"id": 3}, {"id": 3, "title": "new", "body": PLACEHOLDER}),
    ])
    escrow.run_once()
    assert elastic.docs() == {str(id): {"id": id, "title": "new", "body": BODY} for id in (1, 2, 3)}


def test_a_large_column_that_a_filter_removes_is_not_missed(kafka, elastic, escrow):
    escrow.flow["filters"] = [("remove", {"field": "body"})]
    kafka.send({"id": 1}, change("c", {"title": "old", "body": BODY, "notes": BODY}))
    escrow.run_once()
    kafka.send({"id": 1}, change("u", {"title": "new", "body": PLACEHOLDER, "notes": PLACEHOLDER}))
    kafka.send({"id": 2}, change("u", {"title": "never stored", "body": PLACEHOLDER}))
    escrow.run_once()
    assert elastic.docs() == {"1": {"title": "new", "notes": BODY}, "2": {"title": "never stored"}}
    escrow.run("verify", "main", "--against", "kafka", "--content")


def test_a_new_key_without_its_large_column_is_held_until_the_row_comes_whole(
        kafka, elastic, escrow):
    for id in (2, 3):
        elastic.put(str(id), {"body": "some other row's"})
    kafka.send_all([({"id": 2}, change("c", {"id": 2, "body": PLACEHOLDER})),
                    ({"id": 3}, {"id": 3, "body": PLACEHOLDER})],
                   headers={"__debezium.oldkey": '{"id":1}'})
    escrow.run_once(expect=1)
    assert_failures(escrow, *['["body"]; set REPLICA IDENTITY FULL'] * 2)
    assert elastic.sent() == []

    kafka.send_all(({"id": id}, change("u", {"id": id, "body": BODY})) for id in (2, 3))
    escrow.run_once()
    assert elastic.get("2")["body"] == elastic.get("3")["body"] == BODY


def mongo(op, document=None, **more):
    return change(op, document and json.dumps(document), connector="mongodb", **more)


def test_mongodb_documents_become_plain_json(kafka, elastic, escrow):
    oid = {"$oid": "596e275826f08b2730779e1f"}
    kafka.send({"id": json.dumps(oid)}, mongo("c", {
        "_id": oid, "n": {"$numberLong": "9007199254740993"}, "price": {"$numberDecimal": "1.10"},
        "at": [{"$date": 0}, {"$date": {"$numberLong": "-1"}}],
        "in": {"_id": oid, "bin": {"$binary": "aGk=", "$type": "00"}, "no": {}}}))
    escrow.run_once()
    assert elastic.raw(oid["$oid"]) == (
        b'{"n":9007199254740993,"price":1.10,'
        b'"at":["1970-01-01T00:00:00.000Z","1969-12-31T23:59:59.999Z"],'
        b'"in":{"_id":"596e275826f08b2730779e1f","bin":"aGk=","no":{}}}')


def test_mongodb_keys_name_the_same_document_in_writes_and_tombstones(kafka, elastic, escrow):
    keys = [{"id": json.dumps(id)} for id in (
        7, "seven", {"$oid": "ab"}, {"$numberLong": "8"}, {"shop": "a", "n": 9})]
    kafka.send_all((key, mongo("c", {"n": 1})) for key in keys)
    escrow.run_once()
    assert elastic.ids() == ["7", "8", "a:9", "ab", "seven"]
    kafka.send_all((wrapped(struct(id="string"), key), None) for key in keys)
    escrow.run_once()
    assert elastic.ids() == []


def test_a_text_key_that_looks_like_mongodbs_keeps_its_quotes(kafka, elastic, escrow):
    kafka.send_all(({"id": id}, change("c", {"id": id})) for id in ("a", '"a"', "b", '"b"'))
    kafka.send({"id": '"b"'}, None)
    escrow.run_once()
    assert elastic.ids() == ['"a"', "a", "b"]


def test_a_mongodb_update_without_its_document_is_merged_or_held(kafka, elastic, escrow):
    updates = [{"updatedFields": '{"n": 2}', "removedFields": None, "truncatedArrays": []},
               {"updatedFields": '{"in.n": 2}'}, {"updatedFields": "{}", "removedFields": ["n"]}]
    stored = {"n": 1, "in": {"n": 1}}
    kafka.send_all(({"id": str(n)}, mongo("c", stored)) for n in range(3))
    escrow.run_once()
    kafka.send_all(({"id": str(n)}, mongo("u", updateDescription=update))
                   for n, update in enumerate(updates))
    escrow.run_once(expect=1)
    assert elastic.docs() == {"0": {**stored, "n": 2}, "1": stored, "2": stored}
    assert all("change_streams_update_full" in reason for reason in decode_failures(escrow))
