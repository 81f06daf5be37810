"""A field of every BSON type, and enough of MongoDB's protocol to insert them.

Debian 12's client is too old for this server, and could not write the deprecated types.
"""
import socket
import struct
import urllib.parse
import uuid

from support import wait_until
from support.columns import UNREAD, UUID

OP_MSG = 2013


def string(text):
    return struct.pack("<i", len(text.encode()) + 1) + text.encode() + b"\0"


def document(**fields):
    """Each field is a type's code and a value's bytes."""
    body = b"".join(bytes([code]) + name.encode() + b"\0" + value
                    for name, (code, value) in fields.items())
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def int32(number):
    return 16, struct.pack("<i", number)


def binary(subtype, data):
    return 5, struct.pack("<iB", len(data), subtype) + data


# As in columns.py, with BSON in place of a literal.
COLUMNS = [
    ("double", (1, struct.pack("<d", 0.1)), "0.1", "double"),
    ("NaN", (1, struct.pack("<d", float("nan"))), '"NaN"', "keyword"),
    ("infinity", (1, struct.pack("<d", float("-inf"))), '"-Infinity"', "keyword"),
    ("string", (2, string('NaN "é')), r'"NaN \"é"', "text"),
    ("object", (3, document(a=(18, struct.pack("<q", 1)))), '{"a":1}', "object"),
    ("array", (4, document(**{"0": int32(1)})), "[1]", "integer"),
    ("binary", binary(0, b"\0\xff"), '"AP8="', "binary"),
    ("uuid", binary(4, uuid.UUID(UUID).bytes), f'"{UUID}"', "keyword"),
    ("float vector", binary(9, b"\x27\0" + struct.pack("<2f", 0.1, -2)), "[0.1,-2]", "float"),
    ("byte vector", binary(9, b"\3\0\x7f\x80"), "[127,-128]", "byte"),
    ("undefined", (6, b""), "null", "keyword"),
    ("objectId", (7, bytes(range(12))), '"000102030405060708090a0b"', "keyword"),
    ("bool", (8, b"\1"), "true", "boolean"),
    ("date", (9, struct.pack("<q", -1)), '"1969-12-31T23:59:59.999Z"', "date"),
    ("null", (10, b""), "null", "keyword"),
    ("regex", (11, b"^a\\d\0i\0"), r'"/^a\\d/i"', "keyword"),
    ("dbPointer", (12, string("a.b") + bytes(12)), '{"$ref":"a.b","$id":"%s"}' % ("0" * 24),
     UNREAD),
    ("javascript", (13, string("f()")), '"f()"', "keyword"),
    ("symbol", (14, string("s")), '"s"', "keyword"),
    ("int", int32(-7), "-7", "integer"),
    ("timestamp", (17, struct.pack("<II", 2, 1700000000)), '{"t":1700000000,"i":2}', "object"),
    ("long", (18, struct.pack("<q", 2 ** 63 - 1)), str(2 ** 63 - 1), "long"),
    ("decimal", (19, struct.pack("<QQ", 123450, (6176 - 2) << 49)), "1234.50", "double"),
    ("minKey", (255, b""), '"MinKey"', "keyword"),
    ("maxKey", (127, b""), '"MaxKey"', "keyword"),
]


class MongoDB:
    """A new server, made the primary of its replica set."""

    def __init__(self, url):
        server = urllib.parse.urlsplit(url)
        self._address = server.hostname, server.port
        self._command("admin", replSetInitiate=(3, document()))
        wait_until(lambda: b"isWritablePrimary\0\1" in self._command("admin", hello=int32(1)),
                   60, "MongoDB to become the primary")

    def insert(self, columns, id):
        """Into the collection shop.t."""
        row = document(_id=int32(id), **{f"c{n}": column[1] for n, column in enumerate(columns)})
        answer = self._command("shop", insert=(2, string("t")),
                               documents=(4, document(**{"0": (3, row)})))
        assert b"\x10n\0\1\0\0\0" in answer, answer

    def _command(self, database, **fields):
        body = bytes(5) + document(**fields, **{"$db": (2, string(database))})
        with socket.create_connection(self._address, 60) as link, link.makefile("rb") as stream:
            link.sendall(struct.pack("<4i", len(body) + 16, 1, 0, OP_MSG) + body)
            return stream.read(struct.unpack("<i", stream.read(4))[0] - 4)
