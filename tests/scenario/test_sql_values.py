"""What each kind of column becomes in a document."""
import base64
import json

import pytest

from support.tables import both, database  # noqa: F401

# flake8 takes a fixture that is imported and then asked for to be a mistake.
# flake8: noqa: F811

# A column's type, a literal of it, and the JSON that must arrive.
POSTGRES = [
    ("numeric", "98765432109876543.210", "98765432109876543.210"),
    ("numeric", "'NaN'", '"NaN"'),
    ("bigint", "-9223372036854775807 - 1", "-9223372036854775808"),
    ("float8", "0.1::float8 + 0.2", "0.30000000000000004"),
    ("float8", "'-Infinity'", '"-Infinity"'),
    ("real", "1.2345678", "1.2345678"),
    ("boolean", "false", "false"),
    ("text", "NULL", "null"),
    ("text", "''", '""'),
    ("text", "E'a\\n\"b\\\\ é😀'", r'"a\n\"b\\ é😀"'),
    ("date", "'2024-02-29'", '"2024-02-29"'),
    ("timestamp", "'2024-03-31 02:30:00.000001'", '"2024-03-31T02:30:00.000001"'),
    ("timestamptz", "'2024-10-27 02:30:00+02'", '"2024-10-27T00:30:00Z"'),
    ("timestamptz", "'2024-10-27 02:30:00.5+01'", '"2024-10-27T01:30:00.5Z"'),
    ("timestamptz", "'0099-01-01 00:00:00+00'", '"0099-01-01T00:00:00Z"'),
    ("timestamptz", "'infinity'", '"infinity"'),
    ("json", "E'{\"b\": 1.10,\\n\"a\": [1e400]}'", '{"b": 1.10, "a": [1e400]}'),
    ("jsonb", "'null'", "null"),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", '"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"'),
    ("bytea", "'\\x00ff10fb'", '"AP8Q+w=="'),
    ("int[]", "'[0:1][1:2]={{1,NULL},{3,4}}'", "[[1,null],[3,4]]"),
    ("text[]", "ARRAY['NULL', NULL, '', 'a,\"}']", r'["NULL",null,"","a,\"}"]'),
    ("text[]", "'{}'", "[]"),
    ("jsonb[]", "ARRAY['{\"a\": \"b\"}'::jsonb]", '[{"a": "b"}]'),
    ("timestamptz[]", "'{\"2024-07-01 12:00+02\"}'", '["2024-07-01T10:00:00Z"]'),
    ("mood[]", "'{glad}'", '["glad"]'),
    ("price", "1.50", "1.50"),
    ("price[]", "'{1.50}'", "[1.50]"),
]

MARIADB = [
    ("decimal(30, 3)", "98765432109876543.210", "98765432109876543.210"),
    ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
    ("int(5) zerofill", "7", "7"),
    ("double", "0.1e0 + 0.2e0", "0.30000000000000004"),
    ("float", "1.2345678", "1.2345678"),
    ("boolean", "true", "1"),
    ("tinyint", "1", "1"),
    ("bit(1)", "1", "true"),
    ("text", "NULL", "null"),
    ("text", "''", '""'),
    ("text", "'a\\n\"b\\\\ é😀\\0z'", r'"a\n\"b\\ é😀\u0000z"'),
    ("varchar(9) CHARACTER SET latin1", "'é'", '"é"'),
    ("date", "'2024-02-29'", '"2024-02-29"'),
    ("datetime(6)", "'2024-03-31 02:30:00.000001'", '"2024-03-31T02:30:00.000001"'),
    ("datetime", "'0000-00-00'", "null"),
    ("timestamp(3) NULL", "'2024-10-27 02:30:00.5'", '"2024-10-27T00:30:00.5Z"'),
    ("time", "'-838:59:59'", '"-838:59:59"'),
    ("json", "'{\"b\": 1.10, \"a\": []}'", '{"b": 1.10, "a": []}'),
    ("uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", '"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"'),
    ("blob", "x'00ff10fb'", '"AP8Q+w=="'),
    ("enum('b', 'a')", "'a'", '"a"'),
]


@pytest.fixture
def load(escrow, elastic):
    """Sends the table t to an index that keeps documents without reading them."""
    def run(database, **options):
        elastic.create(mappings={"enabled": False})
        escrow.flow["sql"] = {"url": database.url, "table": "t", "key": "id", **options}
        escrow.run_once()
    return run


def fill(database, columns):
    kinds = "".join(f", c{n} {kind}" for n, (kind, *_) in enumerate(columns))
    database.execute(f"CREATE TABLE t (id int PRIMARY KEY{kinds})")
    database.execute(f"INSERT INTO t VALUES (1, {', '.join(column[1] for column in columns)})")
    return '{"id":1' + "".join(f',"c{n}":{text}' for n, (*_, text) in enumerate(columns)) + "}"


def test_postgres_values_arrive_exactly_whatever_the_servers_settings(postgres, elastic, load):
    postgres.execute("CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(5, 2)")
    for setting in ("timezone = 'Europe/Berlin'", "datestyle = German", "extra_float_digits = 0",
                    "bytea_output = escape", "client_encoding = LATIN1"):
        postgres.execute(f"ALTER DATABASE {postgres.name} SET {setting}")
    expected = fill(postgres, POSTGRES)
    load(postgres)
    assert elastic.raw("1").decode() == expected


def test_mariadb_values_arrive_exactly(mariadb, elastic, load):
    mariadb.execute("SET time_zone = '+02:00'")
    expected = fill(mariadb, MARIADB)
    load(mariadb)
    assert elastic.raw("1").decode() == expected


@both
def test_timestamps_without_a_zone_take_the_flows(database, engine, elastic, load):
    kind = {"postgres": "timestamp", "mariadb": "datetime(6)"}[engine]
    expected = fill(database, [(kind, f"'{local}'", f'"{utc}"') for local, utc in [
        ("2024-01-15 12:00:00.25", "2024-01-15T11:00:00.25Z"),
        ("2024-07-15 12:00:00", "2024-07-15T10:00:00Z"),
        ("2024-03-31 02:30:00", "2024-03-31T01:30:00Z"),
        ("2024-03-31 03:00:00", "2024-03-31T01:00:00Z"),
        ("2024-10-27 02:30:00", "2024-10-27T00:30:00Z"),
        ("2024-10-27 03:00:00", "2024-10-27T02:00:00Z"),
        ("2090-07-15 12:00:00", "2090-07-15T10:00:00Z")]])
    load(database, timezone="Europe/Berlin")
    assert elastic.raw("1").decode() == expected


@both
def test_wide_rows_and_very_long_values(database, engine, elastic, load):
    text, binary = {"postgres": ("text", "bytea"), "mariadb": ("longtext", "longblob")}[engine]
    wide = {f"c{n}": n for n in range(900)}
    long, blob = "é😀\"" * 500_000, bytes(range(256)) * 4001
    database.execute(f"CREATE TABLE t (id int PRIMARY KEY, words {text}, bytes {binary}, "
                     + ", ".join(f"{name} int DEFAULT {n}" for name, n in wide.items()) + ")")
    database.execute("INSERT INTO t (id, words, bytes) VALUES (1, %s, %s)", long, blob)
    load(database)
    assert elastic.get("1") == {"id": 1, "words": long, "bytes": base64.b64encode(blob).decode(),
                                **wide}


def test_text_in_a_json_column_cannot_add_fields(postgres, elastic, load):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY, extra text)")
    postgres.execute("INSERT INTO t VALUES (1, %s), (2, %s)", json.dumps({"a": 1}), '1,"admin":1')
    load(postgres, json_columns="extra")
    assert elastic.docs() == {"1": {"id": 1, "extra": {"a": 1}},
                              "2": {"id": 2, "extra": '1,"admin":1'}}
