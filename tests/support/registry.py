"""A stand-in for a Confluent-style schema registry, with the relay's faults."""
import io
import json
import struct
import urllib.parse
import uuid

import avro.io
import avro.schema

from support.relay import Relay, Response


def without_logical_types(schema):
    """So that the Avro library writes plain integers and bytes."""
    if isinstance(schema, list):
        return [without_logical_types(part) for part in schema]
    if isinstance(schema, dict):
        return {key: without_logical_types(part) for key, part in schema.items()
                if key not in ("logicalType", "default")}
    return schema


def record(name, /, **fields):
    return {"type": "record", "name": name,
            "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


class Writer:
    """Call it with a datum to get a record's bytes: `prefix`, then `bare(datum)`."""

    def __init__(self, id, schema, guid):
        self.prefix = struct.pack(">bi", 0, id)
        self.guid_prefix = guid and b"\1" + guid.bytes
        self._writer = avro.io.DatumWriter(schema)

    def __call__(self, datum):
        return self.prefix + self.bare(datum)

    def bare(self, datum):
        out = io.BytesIO()
        self._writer.write(datum, avro.io.BinaryEncoder(out))
        return out.getvalue()


class Registry(Relay):
    """`answers` maps a path to what is found there."""

    def __init__(self, tls=None):
        self.answers = {}
        self._names = avro.schema.Names()
        self._last_id = 0
        super().__init__(None, tls)

    def add(self, schema, subject=None, references=()):
        """Registers a schema, and returns its Writer. Only a `subject` can be referred to."""
        id, guid = self.add_text(json.dumps(schema), None, subject, references)
        names = self._names if subject or references else avro.schema.Names()
        parsed = avro.schema.make_avsc_object(without_logical_types(schema), names)
        return Writer(id, parsed, guid)

    def add_text(self, text, language, subject=None, references=()):
        """Registers a schema in any language, and returns its ID and its GUID."""
        self._last_id += 1
        answer = {"schema": text, **({"schemaType": language} if language else {}), "references": [
            {"name": name, "subject": name, "version": 1} for name in references]}
        guid = uuid.uuid4()
        self.answers[f"/schemas/ids/{self._last_id}"] = answer
        self.answers[f"/schemas/guids/{guid}"] = answer
        if subject:
            self.answers[f"/subjects/{urllib.parse.quote(subject, safe='')}/versions/1"] = answer
        return self._last_id, guid

    def prefix(self, *schema, **options):
        """As add_text(), but returns what comes before a datum."""
        return struct.pack(">bi", 0, self.add_text(*schema, **options)[0])

    def _ask_cluster(self, request):
        if request.path in self.answers:
            return Response.of(self.answers[request.path])
        return Response.of({"error_code": 40403, "message": "Schema not found"}, 404)
