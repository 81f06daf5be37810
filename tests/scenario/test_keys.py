"""Keys as producers write them, and the IDs that they give."""
import json
import struct
import uuid

from support.cdc import assert_failures, wrapped

UUID = uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
LONG = struct.Struct(">q").pack


def flows_by_topic(kafka, elastic, escrow, cases):
    """One flow for each (options, records), all in one run. Returns each one's documents."""
    escrow.config["flows"] = []
    for n, (options, records) in enumerate(cases):
        topic = kafka.create_topic(f"-{n}")
        kafka.send_all(records, topic=topic)
        escrow.config["flows"].append({
            "name": f"f{n}", "index": elastic.index, "id_prefix": f"{n}/", "id": "key",
            "kafka": kafka.source(topics=[topic], group=topic), **options})
    escrow.run_once()
    found = [{} for _ in cases]
    for id, document in elastic.docs().items():
        n, _, id = id.partition("/")
        found[int(n)][id] = document
    return found


def test_each_key_format_gives_ids_that_deletes_find(kafka, elastic, escrow):
    formats = {
        "text": {b'"u1"': '"u1"', b'{"a":1}': '{"a":1}'},
        "json": {b'"u1"': "u1", b'\xef\xbb\xbf {"a": 1, "b": "x:y"}\r\n': "1:x\\:y", b"7": "7",
                 wrapped({"type": "int32"}, 5).encode(): "5"},
        "short": {b"\xff\xfe": "-2", b"\x01\x00": "256"},
        "int": {b"\0\0\0*": "42", b"abcd": "1633837924"},
        "long": {LONG(42): "42", LONG(200): "200", LONG(-2 ** 63): str(-2 ** 63)},
        "uuid": {UUID.bytes: str(UUID), str(uuid.UUID(int=11)).upper(): str(uuid.UUID(int=11))},
        "hex": {b"\0\xff": "00ff", b"a": "61"},
    }
    found = flows_by_topic(kafka, elastic, escrow, [
        ({"key_format": name}, [*((key, {}) for key in keys), (next(iter(keys)), None)])
        for name, keys in formats.items()])
    assert found == [dict.fromkeys(list(keys.values())[1:], {}) for keys in formats.values()]


def test_without_a_format_only_text_is_a_key(kafka, elastic, escrow):
    refused = {
        b'"u1"': 'key_format = "json"', b'{"id":1}': 'key_format = "json"', b"[1]": '"json"',
        wrapped({"type": "int32"}, 5).encode(): 'format = "connect"',
        LONG(42): 'key_format = "long"', LONG(200): 'key_format = "long"', b"\0\0\0*": '"int"',
        UUID.bytes: '"uuid"', b"\0\0\0\0\1\4u1\0": '"registry"', b"caf\xe9s": '"hex"'}
    plain = ["42", "{user}:1", '"a" and "b"', "[draft] 1", "é😀", "a\tb", "true"]
    kafka.send_all((key, {}) for key in [*refused, *plain])
    kafka.send(b'"u1"', None)
    escrow.run_once(expect=1)
    assert elastic.ids() == sorted(plain)
    assert_failures(escrow, *refused.values(), '"json"')


def test_a_held_key_is_delivered_once_its_format_is_named(kafka, elastic, escrow):
    kafka.send_all([(LONG(42), {"n": 1}), (LONG(200), {"n": 2}), (LONG(200), None), (b"x", {})])
    escrow.run_once(expect=1)
    escrow.flow["key_format"] = "long"
    kafka.send(b"abc", {})
    escrow.run_once(expect=1)
    escrow.run("replay", "--held", expect=1)
    assert elastic.docs() == {"42": {"n": 1}, "x": {}}
    assert_failures(escrow, "it has 3 bytes, not 8")


def test_a_key_that_names_nothing_may_be_anything(kafka, elastic, escrow):
    escrow.flow["id"] = {"field": "n"}
    kafka.send(LONG(42), {"n": 1})
    escrow.run_once()
    assert elastic.ids() == ["1"]


def test_ids_from_chosen_fields(kafka, elastic, escrow):
    key = json.dumps({"noise": 1, "shop": "a", "item": {"sku": 7}})
    found = flows_by_topic(kafka, elastic, escrow, [
        ({"id": {"key": "item.sku"}}, [(key, {})]),
        ({"id": {"key": ["item.sku", "shop"]}},
         [(key, {}), ('{"shop":"b","item":{"sku":7}}', {}),
          ('{"item":{"sku":7},"shop":"b"}', None)]),
        ({"id": {"field": ["a", "b.c"]}}, [(None, {"a": "x", "b": {"c": 2}})]),
        ({"id": {"field": "_id"}},
         [(None, {"_id": "a1", "n": 1}), (None, {"n": 2, "_id": {"$oid": "5f"}})]),
    ])
    assert found == [{"7": {}}, {"7:a": {}}, {"x:2": {"a": "x", "b": {"c": 2}}},
                     {"a1": {"n": 1}, "5f": {"n": 2}}]


def test_a_missing_part_of_an_id_is_named(kafka, elastic, escrow):
    escrow.flow["id"] = {"key": ["a", "b"]}
    kafka.send_all([('{"a":1}', {}), ('{"a":null,"b":1}', {}), ("text", {}), (None, {})])
    escrow.run_once(expect=1)
    assert sorted(change["error"]["reason"][:17] for change in escrow.held()) == [
        "the key's field a"] * 3 + ["the key's field b"]


def test_options_that_cannot_work_are_refused(kafka, escrow):
    flow = dict(escrow.flow)
    for options, complaint in [({"key_format": "registry"}, "needs the flow's registry"),
                               ({"key_format": "long", "format": "maxwell"}, "no Kafka key"),
                               ({"id": {"key": ["a", 1]}}, "list of paths"),
                               ({"format": "connect", "id": None}, "is required")]:
        escrow.config["flows"] = [{**flow, **options}]
        assert complaint in escrow.run("check", expect=2).stderr


def test_topics_that_differ_only_in_case_do_not_overwrite_each_other(kafka, elastic, escrow):
    for suffix in "-A", "-a":
        kafka.send("1", {"from": suffix}, topic=kafka.create_topic(suffix))
    escrow.flow.update(index="{topic}", kafka=kafka.source(topics=[f"^{kafka.topic}-.*"]))
    escrow.run_once(expect=1)
    held, = escrow.held()
    assert "differ only in case" in held["error"]["reason"]
    assert not held["position"]["topic"].endswith(elastic.get("1", kafka.topic + "-a")["from"])
