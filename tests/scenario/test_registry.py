"""Protobuf and JSON Schema, and Apicurio's ways. test_avro.py has the registry client's faults."""
import base64
import contextlib
import json
import random
import struct
import urllib.request

import avro.schema
import pytest

from support.cdc import assert_failures, change
from support.protobuf import compiled
from support.registry import Registry, Writer, record
from support.servers import Servers

FIRST = b"\0"  # the message indexes of a file's first message
PROTO3 = 'syntax = "proto3";\n'
POST = PROTO3 + "message Post { string title = 1; }"
SCALARS = {"int32": 31, "int64": 63, "uint32": 32, "uint64": 64, "sint32": 31, "sint64": 63,
           "fixed32": 32, "fixed64": 64, "sfixed32": 31, "sfixed64": 63}
TREE = PROTO3 + f"""
    package a.b;  // message Not {{
    /* option x = "}}"; */ option java_package = "a;{{b";
    message Tree {{
      enum Kind {{ option allow_alias = true; NONE = 0; OAK = -0x2; TOO = -2 [deprecated = true]; }}
      reserved 90 to 99;
      {"".join(f"{kind} {kind}_ = {40 - n}; repeated {kind} {kind}s = {50 + n};"
               for n, kind in enumerate(SCALARS))}
      double real = 1; bool flag = 2; string text = 3; bytes data = 4; .a.b.Tree.Kind kind = 5;
      repeated Kind kinds = 6 [packed = false]; optional int32 maybe = 7; b.Tree twin = 8;
      repeated Tree kids = 9; map<string, Tree> named = 10; map<sint32, bool> numbered = 11;
      oneof pick {{ string word = 12; Tree branch = 13; int32 count = 14; }}
    }}
    service S {{ rpc Grow (Tree) returns (Tree) {{ option deprecated = true; }} }}"""


@pytest.fixture
def registry(kafka, elastic, escrow):
    elastic.create(mappings={"enabled": False})
    with contextlib.closing(Registry()) as registry:
        escrow.flow["registry"] = {"url": registry.url}
        yield registry


def plain(message):
    """What Google's library reads in a message, in the form that the manual gives."""
    def one(field, value):
        if field.message_type:
            return plain(value)
        if field.enum_type:
            names = [known.name for known in field.enum_type.values if known.number == value]
            return names[0] if names else str(value)
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value

    found = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            found[field.name] = {str(key): one(field.message_type.fields[1], value[key])
                                 for key in value}
        elif field.label == field.LABEL_REPEATED:
            found[field.name] = [one(field, item) for item in value]
        elif not (field.message_type or field.containing_oneof) or message.HasField(field.name):
            found[field.name] = one(field, value)
    return found


def test_random_messages_read_as_googles_library_reads_them(registry, kafka, elastic, escrow):
    """Two messages one after the other are one, so fields come repeated and out of order."""
    dice, Tree = random.Random(3), compiled({"tree.proto": TREE})("a.b.Tree")

    def integer(kind):
        number = dice.getrandbits(dice.choice((1, 7, SCALARS[kind])))
        return -number - 1 if SCALARS[kind] % 2 and dice.random() < 0.5 else number

    def tree(depth):
        def some(make):
            return [make() for _ in range(dice.randrange(3))]

        makers = {
            **{f"{kind}_": lambda kind=kind: integer(kind) for kind in SCALARS},
            **{f"{kind}s": lambda kind=kind: some(lambda: integer(kind)) for kind in SCALARS},
            "real": lambda: dice.uniform(-1, 1) * 10.0 ** dice.randint(-300, 300),
            "flag": lambda: True, "text": lambda: "".join(some(lambda: dice.choice('\0"\\é😀'))),
            "data": lambda: dice.randbytes(4), "kind": lambda: dice.choice((-2, 7)),
            "kinds": lambda: some(lambda: dice.choice((0, -2))), "maybe": lambda: 0,
            "numbered": lambda: dict(some(lambda: (dice.randint(-1, 1), dice.random() < 0.5))),
            **dict([dice.choice([("word", str), ("count", int), ("branch", Tree)])]),
        }
        if depth:
            makers.update(twin=lambda: tree(depth - 1), kids=lambda: some(lambda: tree(depth - 1)),
                          named=lambda: dict(some(lambda: (dice.choice(["", "a"]), tree(0)))))
        return Tree(**{name: make() for name, make in makers.items() if dice.random() < 0.5})

    prefix = registry.prefix(TREE, "PROTOBUF") + FIRST
    written = {str(n): b"".join(tree(2).SerializeToString() for _ in range(n % 4))
               for n in range(120)}
    kafka.send_all((id, prefix + data) for id, data in written.items())
    escrow.run_once()
    assert elastic.docs() == {id: plain(Tree.FromString(data)) for id, data in written.items()}


def test_well_known_types_references_and_nested_messages(registry, kafka, elastic, escrow):
    files = {
        "confluent/type/decimal.proto": PROTO3 + """package confluent.type;
            message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
        "google/type/date.proto": PROTO3 + """package google.type;
            message Date { int32 year = 1; int32 month = 2; int32 day = 3; }""",
        "old.proto": """package shop; message Old { required int32 n = 1; optional int32 d = 2
            [default = 5]; repeated group Line = 3 { optional float f = 4; } extensions 9; }""",
        "new.proto": PROTO3 + "".join(f'import "{name}.proto";' for name in (
            "old", "confluent/type/decimal", "google/type/date",
            *(f"google/protobuf/{name}" for name in ("timestamp", "duration", "wrappers", "struct"))
        )) + """package shop; message Key { optional int32 a = 1; string b = 2; }
            message Outer { message Other {} message New { Old old = 1;
              google.protobuf.Timestamp at = 2; google.protobuf.Duration took = 3;
              google.protobuf.Int64Value zero = 4; google.protobuf.Struct extra = 5;
              confluent.type.Decimal price = 6; google.type.Date born = 7; } }"""}
    classes = compiled(files)
    registry.add_text(files["old.proto"], "PROTOBUF", subject="old.proto")
    prefix = registry.prefix(files["new.proto"], "PROTOBUF", references=["old.proto"])
    new = classes("shop.Outer.New")(
        old={"n": 0, "line": [{"f": 0.1}]}, at={"seconds": -1, "nanos": 500_000_000},
        took={"nanos": -1500}, zero={}, price={"value": b"\xcf\xc7", "scale": 2},
        born={"year": 2024, "month": 3, "day": 1})
    new.extra.update({"a": [1.5, None, {"b": "c"}]})
    key, indexes = classes("shop.Key")(b="x").SerializeToString(), b"\4\2\2"
    kafka.send(prefix + FIRST + key, prefix + indexes + new.SerializeToString())
    kafka.send("header", new.SerializeToString(), headers={"__value_schema_id": prefix + indexes})
    escrow.run_once()
    assert elastic.ids() == ["\\N:x", "header"]
    assert {elastic.raw(id).decode() for id in elastic.ids()} == {
        '{"old":{"n":0,"line":[{"f":0.1}]},"at":"1969-12-31T23:59:59.5Z","took":-1.5,"zero":0,'
        '"extra":{"a":[1.5,null,{"b":"c"}]},"price":-123.45,"born":"2024-03-01"}'}


def test_one_topic_with_evolving_schemas_in_every_language(registry, kafka, elastic, escrow):
    title = b"\n\1a"
    spelt_out = PROTO3 + """message Post { string title = 1; repeated TagsEntry tags = 2;
        message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; } }"""
    edition = """edition = "2023"; message Post { string title = 1; int32 likes = 2;
        int32 views = 3 [features.field_presence = IMPLICIT]; }"""
    kafka.send_all([
        ("old", registry.prefix(POST, "PROTOBUF") + FIRST + title + b"\x10\7"),
        ("map", registry.prefix(spelt_out, "PROTOBUF") + FIRST + title + b"\x12\3" + title),
        ("edition", registry.prefix(edition, "PROTOBUF") + FIRST + title),
        ("avro", registry.add(record("Post", title="string"))({"title": "a"})),
        ("json", registry.prefix('{"maximum": 18446744073709551615}', "JSON") + b'{"n": 1.10}'),
        (registry.prefix("{}", "JSON") + b'"key alone"', {"n": 1})])
    escrow.run_once()
    assert elastic.raw("json") == b'{"n": 1.10}'
    assert elastic.docs() == {
        "old": {"title": "a"}, "map": {"title": "a", "tags": {"a": 0}}, "avro": {"title": "a"},
        "edition": {"title": "a", "views": 0}, "json": {"n": 1.1}, "key alone": {"n": 1}}


def test_debezium_in_json_schema_has_its_logical_types(registry, kafka, elastic, escrow):
    def optional(schema):
        return {"oneOf": [{"type": "null"}, schema]}

    day = {"type": "integer", "title": "io.debezium.time.Date"}
    registry.add_text(json.dumps({"definitions": {"day": day}}), "JSON", subject="common.json")
    row = {"properties": {"born": optional(day), "self": {"$ref": "#"},
                          "days": {"items": {"$ref": "common.json#/definitions/day"}}}}
    prefix = registry.prefix(json.dumps({"properties": {"after": optional(row)}}), "JSON",
                             references=["common.json"])
    escrow.flow["format"] = "debezium"
    event = change("c", {"born": 19783, "days": [0], "n": 1})
    kafka.send(prefix + b'{"id":7}', prefix + json.dumps(event).encode())
    escrow.run_once()
    assert elastic.docs() == {"7": {"born": "2024-03-01", "days": ["1970-01-01"], "n": 1}}


def test_what_does_not_fit_is_held(registry, kafka, escrow):
    post = registry.prefix(POST, "PROTOBUF")
    chain = registry.prefix("message L { optional L l = 1; optional No no = 2; }", "PROTOBUF")
    bad = [
        (post + FIRST + b"\n\x7fa", "past the end"), (post + FIRST + b"\x08\1", "another type"),
        (post + FIRST + b"\n\1\xff", "field title: it is not UTF-8"),
        (post + b"\2\2", "does not name one"), (post, "does not name one"),
        (chain + FIRST + b"\x0b" * 200 + b"\x0c" * 200, "100 deep"),
        (chain + FIRST + b"\x12\0", "register the import"),
        (registry.prefix("message {", "PROTOBUF"), "line 1 lacks a name"),
        (registry.prefix("{}", "JSON") + b"{", "JSON schema"),
        (struct.pack(">bq", 0, 1) + FIRST, "/apis/registry/v2")]
    kafka.send_all((str(n), value) for n, (value, _) in enumerate(bad))
    escrow.run_once(expect=1)
    assert_failures(escrow, *(reason for _, reason in bad))


def test_key_format_says_which_keys_have_a_schema(registry, kafka, elastic, escrow):
    value = registry.prefix("{}", "JSON") + b"{}"
    kafka.send_all([(struct.pack(">q", 7), value), ("text", value)])
    escrow.flow["key_format"] = "registry"
    escrow.run_once(expect=1)
    assert_failures(escrow, "`key_format`", "does not start with a schema's ID")
    escrow.flow["key_format"] = "long"
    escrow.run("replay", "--held", expect=1)
    assert elastic.ids() == ["7"]


def reference_to(name):
    """How Apicurio's serializer names a Protobuf message."""
    return bytes([len(name) + 2, 10, len(name)]) + name.encode()


def test_apicurio_3_has_content_ids_of_four_bytes(registry, kafka, elastic, escrow):
    api = "/apis/registry/v3"
    avro_day = record("Day", day={"type": "int", "logicalType": "date"})
    registry.answers.update({
        f"{api}/ids/contentIds/7": record("Post", on="Day"),
        f"{api}/ids/contentIds/7/references": [
            {"groupId": "a b", "artifactId": "day", "version": "1.0", "name": "Day"}],
        f"{api}/groups/a%20b/artifacts/day/versions/1.0/content": avro_day,
        f"{api}/groups/a%20b/artifacts/day/versions/1.0/references": []})
    escrow.flow["registry"]["url"] += api
    kafka.send("1", struct.pack(">bi", 0, 7) + b"\2")
    escrow.run_once()
    assert elastic.docs() == {"1": {"on": {"day": "1970-01-02"}}}


@pytest.mark.long
def test_a_real_apicurio_through_both_its_apis(kafka, elastic, escrow):
    def register(name, language, content, *references):
        request = urllib.request.Request(
            f"{url}/apis/registry/v2/groups/default/artifacts",
            json.dumps({"content": content, "references": [
                {"artifactId": used, "version": "1", "name": used}
                for used in references]}).encode(),
            {"Content-Type": "application/create.extended+json", "X-Registry-ArtifactId": name,
             "X-Registry-ArtifactType": language})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def flow(name, api, records):
        topic = kafka.create_topic(name)
        for key, value, headers in records:
            kafka.send(key, value, topic=topic, headers=headers)
        return {"name": name, "index": elastic.index, "id": "key", "id_prefix": name + ":",
                "kafka": kafka.source(topics=[topic], group=topic), "registry": {"url": url + api}}

    post = record("Post", title="string")
    with Servers() as servers:
        url = servers.start("apicurio")
        register("post.proto", "PROTOBUF", POST)
        register("again.proto", "PROTOBUF", POST)  # so that the two kinds of ID differ
        protobuf = register("page", "PROTOBUF", PROTO3 + """import "post.proto";
            message Other {} message Page { Post post = 1; }""", "post.proto")
        page = b"\n\3\n\1a"
        data = {"avro": (register("avro", "AVRO", json.dumps(record("Page", post=post))),
                         Writer(0, avro.schema.parse(json.dumps(post)), None).bare({"title": "a"})),
                "json": (register("json", "JSON", '{"$schema": "http://json-schema.org/draft-07/'
                                                  'schema#"}'), b'{"post":{"title":"a"}}'),
                "protobuf": (protobuf, reference_to("Page") + page)}
        escrow.config["flows"] = [
            flow("own", "/apis/registry/v2", [
                *((name, struct.pack(">bq", 0, schema["globalId"]) + datum, None)
                  for name, (schema, datum) in data.items()),
                ("header", page, {
                    "apicurio.value.contentId": struct.pack(">q", protobuf["contentId"]),
                    "apicurio.protobuf.type": "Page"}),
                ("unknown", struct.pack(">bq", 0, 99), None)]),
            flow("compatible", "/apis/ccompat/v6", [
                (name, struct.pack(">bi", 0, schema["contentId"]) + datum, None)
                for name, (schema, datum) in {
                    **data, "protobuf": (protobuf, b"\2\2" + page)}.items()])]
        escrow.run_once(expect=1)
    assert_failures(escrow, "has no ids/globalIds/99")
    assert list(elastic.docs().values()) == [{"post": {"title": "a"}}] * 7
