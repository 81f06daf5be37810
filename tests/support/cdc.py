"""Change events as Debezium writes them, and ways to look at what became of them."""
import base64
import decimal
import json

PLACEHOLDER = "__debezium_unavailable_value"
DECIMAL = "org.apache.kafka.connect.data.Decimal"


def change(op, after=None, before=None, connector="postgresql", **more):
    source = {"version": "3.3.1.Final", "connector": connector, "name": "shop", "ts_ms": 1}
    return {"before": before, "after": after, "source": source, "transaction": None, "op": op,
            "ts_ms": 2, **more}


def struct(**fields):
    """A Kafka Connect schema. A field is a schema, or the name of a plain type."""
    return {"type": "struct", "optional": True, "fields": [
        {**({"type": kind} if isinstance(kind, str) else kind), "field": name}
        for name, kind in fields.items()]}


def logical(name, type="int64", **parameters):
    return {"type": type, "name": name, "parameters": parameters}


def envelope(**columns):
    return struct(before=struct(**columns), after=struct(**columns), op="string")


def wrapped(schema, payload):
    """Byte for byte as JsonConverter lays it out."""
    return json.dumps({"schema": schema, "payload": payload}, separators=(",", ":"))


def unscaled(number):
    return number.to_bytes(number.bit_length() // 8 + 1, "big", signed=True)


def b64(data):
    return base64.b64encode(data).decode()


def exact(elastic, id):
    """A stored document, with every digit of its fractions."""
    return json.loads(elastic.raw(id), parse_float=decimal.Decimal)


def decode_failures(escrow):
    """The reasons of the held changes, in the order of their records. All are of class decode."""
    held = sorted(escrow.held(), key=lambda held: held["position"]["offset"])
    assert {change["error"]["class"] for change in held} <= {"decode"}, held
    return [change["error"]["reason"] for change in held]


def assert_failures(escrow, *parts):
    """One change is held for each part, with a reason that contains it."""
    __tracebackhide__ = True
    reasons = decode_failures(escrow)
    assert len(reasons) == len(parts), reasons
    for part, reason in zip(parts, reasons):
        assert part in reason
