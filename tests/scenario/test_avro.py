"""Avro keys and values, written by Apache's Python library, with a stand-in schema registry."""
import contextlib
import json
import random
import ssl
import struct
import subprocess
import threading
import time

import pytest

from support.cdc import DECIMAL, PLACEHOLDER, assert_failures, b64, change, unscaled
from support.registry import Registry, record
from support.relay import Response

POST = record("Post", title="string")


@pytest.fixture
def registry(kafka, escrow):
    with contextlib.closing(Registry()) as registry:
        escrow.flow["registry"] = {"url": registry.url}
        yield registry


def anything(request):
    return True


def test_key_42_with_a_null_value_deletes_the_document(registry, kafka, elastic, escrow):
    key = registry.add("int")(42)
    kafka.send(key, registry.add(POST)({"title": "a"}))
    escrow.run_once()
    assert elastic.docs() == {"42": {"title": "a"}}
    kafka.send(key, None)
    escrow.run_once()
    assert elastic.docs() == {}


def test_every_type(registry, kafka, elastic, escrow):
    def logical(type, name, **more):
        return {"type": type, "logicalType": name, **more}

    cases = [
        ("null", None, "null"), ("boolean", True, "true"), ("int", -2**31, "-2147483648"),
        ("long", 2**63 - 1, "9223372036854775807"), ("float", 0.1, "0.1"), ("double", 2.0, "2.0"),
        ("double", float("-inf"), '"-Infinity"'), ("string", 'é"\n', '"é\\"\\n"'),
        ("double", -19.99, "-19.99"), ("double", 0.0001, "0.0001"), ("double", -0.0, "-0.0"),
        ("double", 1e-05, "1e-05"), ("double", 0.1 + 0.2, "0.30000000000000004"),
        ("double", 99999999999.9999, "99999999999.9999"), ("double", 1e15, "1e+15"),
        ("string", "", '""'), ("bytes", b"\0\xff", '"AP8="'), ("bytes", b"", '""'),
        (["null", "string"], "a", '"a"'),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", '"B"'),
        ({"type": "array", "items": ["null", "E"]}, ["A", None], '["A",null]'),
        ({"type": "map", "values": "int"}, {'a"': 1, "": 2}, '{"a\\"":1,"":2}'),
        (record("List", next=["null", "List"]), {"next": {"next": None}}, '{"next":{"next":null}}'),
        (logical("bytes", "decimal", precision=5, scale=2), b"09", "123.45"),
        (logical("fixed", "decimal", size=3, precision=5, scale=1) | {"name": "F"},
         b"\xff\xff\xff", "-0.1"),
        ("F", b"\0\0\1", "0.1"), (logical("int", "date"), 19723, '"2024-01-01"'),
        (logical("string", "date"), "x", '"x"'), (logical("long", "time-micros"), 1,
                                                  '"00:00:00.000001"'),
        (["null", logical("long", "timestamp-millis")], 1, '"1970-01-01T00:00:00.001Z"'),
        (logical("long", "local-timestamp-micros"), 1, '"1970-01-01T00:00:00.000001"'),
    ]
    elastic.create(mappings={"enabled": False})
    write = registry.add(record("All", **{f"f{n}": case[0] for n, case in enumerate(cases)}))
    kafka.send("text key", write({f"f{n}": case[1] for n, case in enumerate(cases)}))
    escrow.run_once()
    assert elastic.raw("text key").decode() == \
        "{" + ",".join(f'"f{n}":{case[2]}' for n, case in enumerate(cases)) + "}"


def test_random_values_arrive_as_they_were_written(registry, kafka, elastic, escrow):
    dice = random.Random(7)
    write = registry.add(record("Tree", n="long", x="double", s=["null", "string"], b="bytes",
                                kids={"type": "array", "items": "Tree"}))

    def tree(depth):
        return {"n": dice.getrandbits(dice.randint(1, 63)) * dice.choice((-1, 1)),
                "x": dice.uniform(-1, 1) * 10.0 ** dice.randint(-300, 300),
                "s": dice.choice([None, "".join(dice.choices('a\0"\\é😀', k=dice.randrange(9)))]),
                "b": dice.randbytes(dice.randrange(9)),
                "kids": [tree(depth + 1) for _ in range(dice.randrange(4 - depth))]}

    trees = {str(n): tree(0) for n in range(200)}
    elastic.create(mappings={"enabled": False})
    kafka.send_all((id, write(tree)) for id, tree in trees.items())
    escrow.run_once()
    assert elastic.docs() == json.loads(json.dumps(trees, default=b64))


def test_schemas_evolve_and_each_is_fetched_once(registry, kafka, elastic, escrow):
    old, new = registry.add(POST), registry.add(record("Post", views="int", title="string"))
    kafka.send_all((str(n), new({"title": "a", "views": n}) if n % 2 else old({"title": "a"}))
                   for n in range(50))
    escrow.run_once()
    assert (elastic.get("48"), elastic.get("49")) == ({"title": "a"}, {"views": 49, "title": "a"})
    assert [request.path for request in registry.log] == ["/schemas/ids/1", "/schemas/ids/2"]


def test_references_and_ids_in_headers(registry, kafka, elastic, escrow):
    registry.add(record("shop.Day", day={"type": "int", "logicalType": "date"}), subject="a/day")
    registry.add(record("shop.User", born="Day"), subject="user", references=["a/day"])
    write = registry.add(record("Post", by="shop.User", on="shop.Day"),
                         references=["user", "a/day"])
    post, key = {"by": {"born": {"day": 0}}, "on": {"day": 1}}, registry.add("string")
    kafka.send(key.bare("1"), write.bare(post),
               headers={"__key_schema_id": key.prefix, "__value_schema_id": write.guid_prefix})
    escrow.run_once()
    assert elastic.docs() == {
        "1": {"by": {"born": {"day": "1970-01-01"}}, "on": {"day": "1970-01-02"}}}


def test_debezium_in_avro_has_the_ids_and_rows_that_it_has_in_json(
        registry, kafka, elastic, escrow):
    escrow.flow["format"] = "debezium"
    date = {"type": "int", "connect.name": "io.debezium.time.Date"}
    price = {"type": "bytes", "scale": 2, "logicalType": "decimal", "connect.name": DECIMAL,
             "connect.parameters": {"scale": "2"}, "connect.default": "\0"}
    ratio = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")
    columns = record("Value", price=price, ratio={**ratio, "connect.name": ratio["name"]},
                     body="string", days={"type": "array", "items": date})
    value = registry.add(record("Envelope", before=["null", columns], after=["null", "Value"],
                                source=record("Source", connector="string"), op="string"))
    key = registry.add(record("Key", price=price, day=date))({"price": b"09", "day": 19723})
    row = {"price": b"09", "ratio": {"scale": 1, "value": unscaled(15)}, "body": "b", "days": [0]}
    update = {**row, "price": b"\1", "body": PLACEHOLDER, "days": list(PLACEHOLDER.encode())}
    kafka.send_all((key, value({"after": after, "source": {"connector": "postgresql"}, "op": op}))
                   for op, after in (("c", row), ("u", update)))
    escrow.run_once()
    assert elastic.docs() == {
        "MDk=:19723": {"price": 0.01, "ratio": 1.5, "body": "b", "days": ["1970-01-01"]}}

    del escrow.flow["registry"]
    kafka.send({"price": "MDk=", "day": 19723}, change("d"))
    escrow.run_once()
    assert elastic.docs() == {}


def test_maxwell_in_avro(registry, kafka, elastic, escrow):
    escrow.flow.update(format="maxwell", decoder={"key": "title"})
    write = registry.add(record("Row", database="string", table="string", type="string", data=POST))
    kafka.send(None, write({"database": "d", "table": "t", "type": "insert",
                            "data": {"title": "a"}}))
    escrow.run_once()
    assert elastic.docs() == {"d:t:a": {"title": "a"}}


def test_the_flow_waits_while_the_registry_is_down(registry, kafka, elastic, escrow):
    kafka.send("1", registry.add(POST)({"title": "a"}))
    registry.go_down()
    escrow.start()
    escrow.wait_for_log("waiting for the schema registry")
    for answer in (Response(503), Response(404, b"<html>"), Response(200, b"<html>"), None):
        registry.intercept(lambda *_, answer=answer, **__: answer, when=anything, times=1)
    assert escrow.status()["held"] == 0
    registry.come_back()
    elastic.wait_for("1", timeout=60)
    escrow.wait_for(acked=1, held=0)
    assert escrow.log.count("waiting for the schema registry") == 1


@pytest.mark.long
def test_a_registry_that_is_down_for_a_minute_holds_nothing(registry, kafka, elastic, escrow):
    kafka.send("1", registry.add(POST)({"title": "a"}))
    registry.go_down()
    escrow.start()
    escrow.wait_for_log("waiting for the schema registry")
    time.sleep(62)
    registry.come_back()
    elastic.wait_for("1", timeout=60)
    escrow.wait_for(acked=1, held=0)


def test_a_single_run_gives_up_on_the_registry_and_holds_nothing(registry, kafka, elastic, escrow):
    kafka.send("1", registry.add(POST)({"title": "a"}))
    registry.go_down()
    escrow.config["elastic"]["give_up"] = "2s"
    assert "schema registry" in escrow.run_once(expect=2).stderr
    assert escrow.counts() == {}


def test_a_silent_registry_stops_neither_other_flows_nor_shutdown(registry, kafka, elastic, escrow):
    silence = threading.Event()
    registry.intercept(lambda request, forward: silence.wait() and None, when=anything)
    kafka.send("1", registry.add(POST)({"title": "a"}))
    topic = kafka.create_topic("-json")
    escrow.config["flows"].append({"name": "json", "id": "key", "index": topic,
                                   "kafka": kafka.source(topics=[topic], group=topic)})
    escrow.start()
    escrow.wait_until(lambda: registry.log)
    kafka.produce("2", topic=topic)
    elastic.wait_for("2", index=topic)
    escrow.stop()
    silence.set()
    assert len(registry.log) == 1 and kafka.committed() in (None, 0)


@pytest.mark.parametrize("wrong, right, header", [
    ({"user": "u", "password": "s3cret"}, {"user": "u", "password": "p:@"}, "Basic dTpwOkA="),
    ({"token": "s3cret"}, {"token": "t0ken"}, "Bearer t0ken")])
def test_the_flow_waits_while_its_credentials_are_refused(
        registry, kafka, elastic, escrow, wrong, right, header):
    registry.intercept(lambda request, forward: Response(401),
                       when=lambda request: request.headers["Authorization"] != header)
    kafka.send("1", registry.add(POST)({"title": "a"}))
    escrow.flow["registry"].update(wrong)
    escrow.start()
    escrow.wait_for_log("refuses the credentials")
    escrow.stop()
    assert "s3cret" not in escrow.log
    escrow.flow["registry"].update(right)
    escrow.run_once()
    assert elastic.ids() == ["1"]


def test_a_private_ca_is_trusted_only_when_named(kafka, elastic, escrow):
    pem = escrow.folder / "registry.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=r",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", f"{pem}.key"],
                   check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    tls.load_cert_chain(pem, f"{pem}.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    with contextlib.closing(Registry(tls)) as registry:
        kafka.send("1", registry.add(POST)({"title": "a"}))
        escrow.flow["registry"] = {"url": registry.url, "cert_file": pem, "key_file": f"{pem}.key"}
        escrow.start()
        escrow.wait_for_log("check `registry.ca_file`")
        escrow.stop()
        escrow.flow["registry"]["ca_file"] = pem.name
        escrow.run_once()
    assert elastic.ids() == ["1"]


def test_an_unknown_schema_is_held_and_replays_from_the_right_registry(
        registry, kafka, elastic, escrow):
    with contextlib.closing(Registry()) as right:
        kafka.send_all((id, right.add(POST)({"title": id})) for id in "ab")
        escrow.run_once(expect=1)
        assert_failures(escrow, "has no schemas/ids/1", "has no schemas/ids/2")
        escrow.flow["registry"]["url"] = right.url + "/"
        escrow.run("replay", "--held")
    assert elastic.docs() == {"a": {"title": "a"}, "b": {"title": "b"}}


def test_bad_bytes_and_hostile_lengths_are_held_in_little_memory(registry, kafka, elastic, escrow):
    post, huge = registry.add(POST).prefix, registry.add("long").bare(2**62)
    nulls = registry.add({"type": "array", "items": "null"}).prefix
    chain = registry.add(record("List", next=["null", "List"])).prefix
    wide = registry.add({"type": "array", "items": record("R", **{"x" * 10_000: "null"})})
    registry.answers["/schemas/ids/90"] = {"schema": "message A {}", "schemaType": "XSD"}
    registry.answers["/schemas/ids/91"] = {"schema": '{"type":"Nothing"}'}
    bad = [
        (post + huge, "past the end"), (post + b"\1", "out of range"), (post, "past the end"),
        (post + b"\xff" * 11, "64 bits"), (post + b"\0\0", "left over"),
        (post + b"\2\xff", "not UTF-8"), (nulls + huge, "a million values"),
        (chain + b"\2" * 500_000, "200 deep"), (chain + b"\4", "out of range"),
        (wide([{"x" * 10_000: None}] * 10_000), "64 MiB"),
        (b'{"title":"a"}', "remove the flow's `registry`"), (b"\0\0", "schema's ID"),
        (struct.pack(">bi", 0, 90), "XSD"), (struct.pack(">bi", 0, 91), "not valid Avro"),
    ]
    kafka.send_all((str(n), value) for n, (value, _) in enumerate(bad))
    kafka.send("good", post + b"\2a")
    escrow.start()
    escrow.wait_for(held=len(bad), acked=1)
    assert escrow.daemon.memory("VmHWM") < 256 << 20
    escrow.stop()
    assert_failures(escrow, *(reason for _, reason in bad))


def test_a_binary_key_can_be_left_alone(registry, kafka, elastic, escrow):
    escrow.flow.update(id={"field": "title"})
    kafka.send(struct.pack(">q", 7), registry.add(POST)({"title": "a"}))
    escrow.run_once(expect=1)
    assert_failures(escrow, "the key: schema 0")
    escrow.flow["avro"] = {**escrow.flow.pop("registry"), "keys": False}
    escrow.run("replay", "--held")
    assert elastic.ids() == ["a"]


@pytest.mark.parametrize("options, message", [
    ({"url": "127.0.0.1:1"}, "http://"), ({"user": "u", "token": "t"}, "either"),
    ({"token": "t\n"}, "line break"), ({"ca_file": "none.pem"}, "cannot read")])
def test_wrong_options_are_refused_at_the_start(registry, escrow, options, message):
    escrow.flow["registry"].update(options)
    assert message in escrow.run("check", expect=2).stderr
    assert registry.log == []
