"""A column of every type of each database: its type, a literal, the JSON that must arrive, and the
field type that must accept it. The JSON is written from docs/types.md, not from escrow's output."""
import decimal
import json

SHAPE = "geo_shape"
UNREAD = {"type": "object", "enabled": False}
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
TEXT = r'"a\n\"b\\ é😀"'

POSTGRES_SETUP = """
    CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
    CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (a int, b text)"""

POSTGRES = [
    ("smallint", "-32768", "-32768", "short"),
    ("integer", "2147483647", "2147483647", "integer"),
    ("bigint", "-9223372036854775807 - 1", "-9223372036854775808", "long"),
    ("oid", "4000000000", "4000000000", "long"),
    ("numeric", "98765432109876543.210", "98765432109876543.210", "double"),
    ("numeric(6, 2)", "-0.5", "-0.50", "double"),
    ("money", "1234.5", "1234.50", "double"),
    ("money", "-1234567.05", "-1234567.05", "double"),
    ("real", "1.2345678", "1.2345678", "float"),
    ("float8", "0.1::float8 + 0.2", "0.30000000000000004", "double"),
    ("boolean", "false", "false", "boolean"),
    ("bit(1)", "B'1'", "true", "boolean"),
    ("bit(10)", "B'0100000011'", "259", "long"),
    ("varbit(80)", "B'1' || 0::bit(70)", str(2 ** 70), "keyword"),
    ("text", "NULL", "null", "text"),
    ("text", "E'a\\n\"b\\\\ é😀'", TEXT, "text"),
    ("varchar(30)", "'2024-03-01 10:00:00'", '"2024-03-01 10:00:00"', "keyword"),
    ("char(3)", "'a'", '"a  "', "keyword"),
    ("citext", "'Ab'", '"Ab"', "keyword"),
    ("mood", "'glad'", '"glad"', "keyword"),
    ("uuid", f"'{UUID.upper()}'", f'"{UUID}"', "keyword"),
    ("xml", "'<a b=\"1\"/>'", r'"<a b=\"1\"/>"', "text"),
    ("ltree", "'a.b'", '"a.b"', "keyword"),
    ("inet", "'10.0.0.1'", '"10.0.0.1"', "ip"),
    ("cidr", "'10.0.0.0/8'", '"10.0.0.0/8"', "ip_range"),
    ("macaddr", "'08002b010203'", '"08:00:2b:01:02:03"', "keyword"),
    ("macaddr8", "'08002b0102030405'", '"08:00:2b:01:02:03:04:05"', "keyword"),
    ("bytea", "'\\x00ff10fb'", '"AP8Q+w=="', "binary"),
    ("date", "'2024-02-29'", '"2024-02-29"', "date"),
    ("date", "'0044-03-15 BC'", '"-0043-03-15"', "date"),
    ("timestamp", "'2024-03-31 02:30:00.000001'", '"2024-03-31T02:30:00.000001"', "date"),
    ("timestamp(3)", "'1969-12-31 23:59:59.5'", '"1969-12-31T23:59:59.5"', "date"),
    ("timestamp(0)", "'2024-03-01 10:00:00'", '"2024-03-01T10:00:00"', "date"),
    ("timestamptz", "'2024-10-27 02:30:00+02'", '"2024-10-27T00:30:00Z"', "date"),
    ("timestamptz", "'2024-01-01 00:30:00.5+05:30'", '"2023-12-31T19:00:00.5Z"', "date"),
    ("time", "'01:02:03.5'", '"01:02:03.5"', "keyword"),
    ("time(0)", "'01:02:00'", '"01:02:00"', "keyword"),
    ("timetz", "'01:02:03.25+02'", '"23:02:03.25Z"', "keyword"),
    ("interval", "'1 year 2 mons -3 days 04:05:06.5'", "36572706500000", "long"),
    ("interval", "'-00:00:01'", "-1000000", "long"),
    ("json", "'{\"b\": 1.10, \"a\": [1]}'", '{"b": 1.10, "a": [1]}', UNREAD),
    ("jsonb", "'{\"a\": \"\\\"é\"}'", r'{"a": "\"é"}', UNREAD),
    ("hstore", "'a => \"x,\\\"y\", bb => NULL'", r'{"a":"x,\"y","bb":null}', UNREAD),
    ("point", "'(13.4, -52)'", '"POINT (13.4 -52)"', "geo_point"),
    ("int4range", "'[1,5]'", '"[1,6)"', "keyword"),
    ("int8range", "'(,5)'", '"(,5)"', "keyword"),
    ("numrange", "'[1.5,2]'", '"[1.5,2]"', "keyword"),
    ("daterange", "'[2024-01-01,2024-02-01)'", '"[2024-01-01,2024-02-01)"', "keyword"),
    ("tsrange", "'empty'", '"empty"', "keyword"),
    ("tstzrange", "'(,)'", '"(,)"', "keyword"),
    ("tsvector", "'a b'", "\"'a' 'b'\"", "text"),
    ("int[]", "'{1,NULL}'", "[1,null]", "integer"),
    ("text[]", "ARRAY['NULL', NULL, '', 'a,\"}\\']", r'["NULL",null,"","a,\"}\\"]', "keyword"),
    ("text[]", "'{}'", "[]", "keyword"),
    ("boolean[]", "'{t,f}'", "[true,false]", "boolean"),
    ("numeric(4, 1)[]", "'{1.5}'", "[1.5]", "double"),
    ("uuid[]", f"'{{{UUID}}}'", f'["{UUID}"]', "keyword"),
    ("mood[]", "'{glad}'", '["glad"]', "keyword"),
    ("date[]", "'{2024-02-29}'", '["2024-02-29"]', "date"),
    ("timestamptz[]", "'{\"2024-07-01 12:00+02\"}'", '["2024-07-01T10:00:00Z"]', "date"),
    ("jsonb[]", "ARRAY['{\"a\": \"b\"}'::jsonb]", '[{"a": "b"}]', UNREAD),
]

# Debezium leaves these columns out.
POSTGRES_UNSENT = [
    ("int[]", "'[0:1][1:2]={{1,NULL},{3,4}}'", "[[1,null],[3,4]]", "integer"),
    ("money[]", "'{1234.5}'", "[1234.50]", "double"),
    ("bytea[]", "ARRAY['\\x00ff'::bytea]", '["AP8="]', "binary"),
    ("interval[]", "'{1 day}'", "[86400000000]", "long"),
    ("point[]", "'{\"(1,2)\"}'", '["POINT (1 2)"]', "geo_point"),
    ("box[]", "'{(1,1),(0,0);(2,2),(1,1)}'", '["(1,1),(0,0)","(2,2),(1,1)"]', "keyword"),
    ("line", "'{1,2,3}'", '"{1,2,3}"', "keyword"),
    ("lseg", "'[(0,0),(1,1)]'", '"[(0,0),(1,1)]"', "keyword"),
    ("box", "'(1,1),(0,0)'", '"(1,1),(0,0)"', "keyword"),
    ("path", "'[(0,0),(1,1)]'", '"[(0,0),(1,1)]"', "keyword"),
    ("polygon", "'((0,0),(1,1),(1,0))'", '"((0,0),(1,1),(1,0))"', "keyword"),
    ("circle", "'<(0,0),1>'", '"<(0,0),1>"', "keyword"),
    ("pair", "(1, 'a')", '"(1,a)"', "keyword"),
    ("int4multirange", "'{[1,3)}'", '"{[1,3)}"', "keyword"),
    ("tsquery", "'a & b'", "\"'a' & 'b'\"", "keyword"),
    ("jsonpath", "'$.a'", r'"$.\"a\""', "keyword"),
    ("name", "'a'", '"a"', "keyword"),
    ('"char"', "'a'", '"a"', "keyword"),
    ("pg_lsn", "'0/A'", '"0/A"', "keyword"),
    ("pg_snapshot", "'10:20:'", '"10:20:"', "keyword"),
    ("regclass", "'pg_class'", '"pg_class"', "keyword"),
    ("xid8", "'7'", "7", "long"),
]


def shape(kind, text, field=SHAPE):
    return kind, f"ST_GeomFromText('{text}')", f'"{text}"', field


BOTH_MYSQLS = [
    ("tinyint", "-128", "-128", "byte"),
    ("tinyint unsigned", "255", "255", "short"),
    ("tinyint(1)", "1", "1", "byte"),
    ("tinyint(1)", "2", "2", "byte"),
    ("smallint unsigned", "65535", "65535", "integer"),
    ("mediumint", "-8388608", "-8388608", "integer"),
    ("int unsigned", "4294967295", "4294967295", "long"),
    ("int(5) zerofill", "7", "7", "long"),
    ("bigint", "-9223372036854775808", "-9223372036854775808", "long"),
    ("bigint unsigned", "18446744073709551615", "18446744073709551615", "keyword"),
    ("decimal(30, 3)", "98765432109876543.210", "98765432109876543.210", "double"),
    ("float", "1.2345678", "1.2345678", "float"),
    ("double", "0.1e0 + 0.2e0", "0.30000000000000004", "double"),
    ("bit(1)", "1", "true", "boolean"),
    ("bit(10)", "259", "259", "long"),
    ("bit(64)", "18446744073709551615", "18446744073709551615", "keyword"),
    ("char(3)", "'a'", '"a"', "keyword"),
    ("varchar(9) CHARACTER SET latin1", "'é'", '"é"', "keyword"),
    ("tinytext", "NULL", "null", "text"),
    ("text", "'a\\n\"b\\\\ é😀'", TEXT, "text"),
    ("mediumtext", "''", '""', "text"),
    ("longtext", "'007'", '"007"', "text"),
    ("binary(4)", "x'00ff10fb'", '"AP8Q+w=="', "binary"),
    ("varbinary(9)", "x'00ff10fb'", '"AP8Q+w=="', "binary"),
    ("tinyblob", "x'00ff10fb'", '"AP8Q+w=="', "binary"),
    ("blob", "x'225c0a'", '"IlwK"', "binary"),
    ("mediumblob", "x'41'", '"QQ=="', "binary"),
    ("longblob", "x'4142'", '"QUI="', "binary"),
    ("enum('b', 'it''s', 'a')", "'a'", '"a"', "keyword"),
    ("set('a', 'b', 'c')", "'a,c'", '["a","c"]', "keyword"),
    ("set('a')", "''", "[]", "keyword"),
    ("date", "'2024-02-29'", '"2024-02-29"', "date"),
    ("date", "'0000-00-00'", "null", "date"),
    ("datetime", "'2024-03-01 10:00:00'", '"2024-03-01T10:00:00"', "date"),
    ("datetime", "'0000-00-00'", "null", "date"),
    ("datetime(6)", "'2024-03-31 02:30:00.00001'", '"2024-03-31T02:30:00.00001"', "date"),
    ("timestamp(3) NULL", "'2024-10-27 02:30:00.5'", '"2024-10-27T00:30:00.5Z"', "date"),
    ("time", "'10:00:00'", '"10:00:00"', "keyword"),
    ("time(3)", "'01:02:03.5'", '"01:02:03.5"', "keyword"),
    ("time", "'838:59:59'", '"838:59:59"', "keyword"),
    ("year", "2024", "2024", "short"),
    ("json", "'{\"a\": [], \"b\": 1.5}'", '{"a": [], "b": 1.5}', UNREAD),
    shape("point", "POINT (13.4 -52)", "geo_point"),
    shape("geometry", "POINT (1 2)"),
    shape("linestring", "LINESTRING (0 0, 1 1.5)"),
    shape("polygon", "POLYGON ((0 0, 4 0, 4 4, 0 0), (2 1, 3 2, 3 1, 2 1))"),
    shape("multipoint", "MULTIPOINT (1 2, 3 4)"),
    shape("multilinestring", "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))"),
    shape("multipolygon", "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0)))"),
    shape("geometrycollection", "GEOMETRYCOLLECTION (POINT (1 2), LINESTRING (0 0, 1 1))"),
]

MARIADB = BOTH_MYSQLS + [
    ("uuid", f"'{UUID}'", f'"{UUID}"', "keyword"),
    ("inet4", "'10.0.0.1'", '"10.0.0.1"', "ip"),
    ("inet6", "'2001:db8::1'", '"2001:db8::1"', "ip"),
]

MYSQL = BOTH_MYSQLS + [
    # MySQL reads this system's text as latitude first. The cluster wants longitude first.
    ("point SRID 4326", "ST_GeomFromText('POINT (52 13.4)', 4326)", '"POINT (13.4 52)"',
     "geo_point"),
    ("vector(3)", "STRING_TO_VECTOR('[1.5, -2, 0.1]')", "[1.5,-2,0.1]", "float"),
]


def create(database, columns, table="t"):
    kinds = "".join(f", c{n} {kind}" for n, (kind, *_) in enumerate(columns))
    database.execute(f"CREATE TABLE {table} (id int PRIMARY KEY{kinds})")


def insert(database, columns, id, table="t"):
    database.execute(
        f"INSERT INTO {table} VALUES ({id}, {', '.join(column[1] for column in columns)})")


def named(columns, *kinds):
    """A decoder's `types` for the columns of these types."""
    return {f"c{n}": column[0] for n, column in enumerate(columns) if column[0] in kinds}


def fields(columns):
    return {f"c{n}": column[3] for n, column in enumerate(columns)}


def differences(columns, document):
    """What each column whose value is not the expected one has instead."""
    def read(text):
        return json.loads(text, parse_float=decimal.Decimal)

    found = read(document)
    return {f"c{n} {kind}": found.get(f"c{n}", "absent")
            for n, (kind, _, expected, *_) in enumerate(columns)
            for value in [found.get(f"c{n}", "absent")]
            if value != read(expected)
            or isinstance(value, bool) != (expected in ("true", "false"))}
