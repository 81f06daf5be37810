"""Writes Logstash's dead letter queue segments, from the description of their format."""
import decimal
import json
import struct
import zlib

BLOCK, HEADER = 32768, 13


def head(major, number):
    if number < 24:
        return bytes([major << 5 | number])
    width = next(width for width in (1, 2, 4, 8) if number < 256 ** width)
    return bytes([major << 5 | 23 + width.bit_length()]) + number.to_bytes(width, "big")


class Encoder:
    """An event's CBOR. With `stringref`, repeated strings are references, as from Logstash 9.2."""

    def __init__(self, stringref=False):
        self.known = {} if stringref else None
        self.count = 0

    def event(self, fields):
        body = self.wrap("java.util.HashMap", lambda: self.map({"DATA": fields, "META": {"m": 1}}))
        return body if self.known is None else head(6, 256) + body

    def string(self, data, major=3):
        if self.known is None and len(data) > 4000:
            pieces = (data[at:at + 4000] for at in range(0, len(data), 4000))
            return b"\x7f" + b"".join(head(3, len(piece)) + piece for piece in pieces) + b"\xff"
        if self.known is not None:
            if (major, data) in self.known:
                return head(6, 25) + head(0, self.known[major, data])
            if len(data) >= (3 if self.count < 24 else 4 if self.count < 256 else 5):
                self.known[major, data] = self.count
                self.count += 1
        return head(major, len(data)) + data

    def wrap(self, java_class, inside):
        return b"\x9f" + self.string(java_class.encode()) + inside() + b"\xff"

    def map(self, fields):
        return b"\xbf" + b"".join(self.string(name.encode()) + self.value(value)
                                  for name, value in fields.items()) + b"\xff"

    def integer(self, number):
        magnitude = ~number if number < 0 else number
        if magnitude < 2 ** 63:
            return head(int(number < 0), magnitude)
        data = magnitude.to_bytes(magnitude.bit_length() // 8 + 1, "big")
        return head(6, 2 + (number < 0)) + self.string(data, major=2)

    def value(self, value):
        if isinstance(value, bool):
            return b"\xf5" if value else b"\xf4"
        if isinstance(value, float):
            return b"\xfb" + struct.pack(">d", value)
        if isinstance(value, int):
            return self.integer(value) if abs(value) < 2 ** 63 else self.wrap(
                "java.math.BigInteger", lambda: self.integer(value))
        if isinstance(value, decimal.Decimal):
            sign, digits, exponent = value.as_tuple()
            mantissa = (-1) ** sign * int("".join(map(str, digits)))
            return self.wrap("java.math.BigDecimal", lambda: head(6, 4) + head(4, 2) +
                             self.integer(exponent) + self.integer(mantissa))
        if isinstance(value, str):
            return self.wrap("org.jruby.RubyString", lambda: self.string(value.encode()))
        if isinstance(value, dict):
            return self.wrap("org.logstash.ConvertedMap", lambda: self.map(value))
        if isinstance(value, list):
            return self.wrap("org.logstash.ConvertedList",
                             lambda: b"\x9f" + b"".join(map(self.value, value)) + b"\xff")
        return self.wrap("org.jruby.RubyNil", lambda: b"\xf6")


def inspect(value):
    """As Ruby prints it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name if name[0] == ':' else inspect(name)}=>{inspect(each)}"
                               for name, each in value.items()) + "}"
    return "nil" if value is None else json.dumps(value, default=str).replace("#{", "\\#{")


def reason(index, fields, id=None, field="n", op="index", **parameters):
    """What the output says of a document that did not fit the mapping."""
    action = {":_id": id, ":_index": index, ":routing": None,
              **{f":{name}": value for name, value in parameters.items()}}
    response = {op: {"_index": index, "_type": "_doc", "_id": id or "made-up", "status": 400,
                     "error": {"type": "mapper_parsing_exception",
                               "reason": f"failed to parse field [{field}] of type [long]"}}}
    return (f'Could not index event to Elasticsearch. status: 400, action: ["{op}", '
            f"{inspect(action)}, {inspect(fields)}], response: {inspect(response)}")


def entry(fields, why, stringref=False, time="2026-05-06T07:08:09.123456Z"):
    event = Encoder(stringref).event(fields)
    parts = (time.encode(), event, b"elasticsearch", b"out", why.encode())
    return b"".join(struct.pack(">i", len(part)) + part for part in parts)


def segment(entries):
    out = bytearray(b"1")
    for whole in entries:
        rest = whole
        while rest:
            room = BLOCK - (len(out) - 1) % BLOCK
            if room <= HEADER:
                out += bytes(room)
                continue
            first, fits = len(rest) == len(whole), len(rest) < room - HEADER
            piece, rest = rest[:room - HEADER], rest[room - HEADER:]
            kind = (b"c" if fits else b"s") if first else b"e" if fits else b"m"
            out += kind + struct.pack(">iiI", len(piece), len(whole) if kind == b"s" else -1,
                                      zlib.crc32(piece)) + piece
    return bytes(out)
