"""Every column type gives the document that docs/types.md says, and a fitting mapping takes it."""
import contextlib
import json

import pytest

from support import ROOT, columns
from support.cdc import assert_failures, change
from support.connect import JAVA, BinlogConnect, Connect, Debezium, Java, fetched
from support.mongo import COLUMNS, MongoDB
from support.servers import Servers
from support.sql import MariaDB


def prefixed(elastic, name, **options):
    """One of several flows into one index."""
    return {"name": name, "index": elastic.index, "id_prefix": f"{name}:", **options}


def by_sql(elastic, database):
    return prefixed(elastic, "sql", sql={"url": database.url, "table": "t", "key": "id"})


def deliver(elastic, escrow, table, *flows):
    """Gives each document's differences from `table`."""
    elastic.create(columns.fields(table))
    escrow.config["flows"] = list(flows)
    escrow.run_once()
    return {id: columns.differences(table, elastic.raw(id)) for id in elastic.ids()}


def fill_mysql(database, table):
    database.execute("SET time_zone = '+02:00', sql_mode = ''")
    columns.create(database, table)
    columns.insert(database, table, 1)


def wal2json_changes(postgres, write):
    setting = "output_plugin_libraries"
    if postgres.execute("SELECT 1 FROM pg_settings WHERE name = %s", setting):
        postgres.execute(f"SET {setting} = wal2json")
    postgres.execute("SELECT pg_create_logical_replication_slot(%s, 'wal2json', true)",
                     postgres.name)
    write()
    changes = postgres.execute("SELECT data FROM pg_logical_slot_get_changes(%s, NULL, NULL, "
                               "'format-version', '2', 'include-pk', '1')", postgres.name)
    postgres.execute("SELECT pg_drop_replication_slot(%s)", postgres.name)
    return [(None, line) for line, in changes]


def test_postgres_through_sql_and_wal2json(postgres, kafka, elastic, escrow):
    table = columns.POSTGRES + columns.POSTGRES_UNSENT
    postgres.execute(columns.POSTGRES_SETUP)
    postgres.execute("SET timezone = 'Asia/Kolkata'")
    postgres.execute(f"ALTER DATABASE {postgres.name} SET intervalstyle = sql_standard")
    columns.create(postgres, table)
    kafka.send_all(wal2json_changes(postgres, lambda: columns.insert(postgres, table, 1)))
    wal = prefixed(elastic, "wal", kafka=kafka.source(), format="wal2json",
                   decoder={"table": "public.t"})
    assert deliver(elastic, escrow, table, by_sql(elastic, postgres), wal) == {
        "sql:1": {}, "wal:1": {}}


def test_mariadb_through_sql(mariadb, elastic, escrow):
    fill_mysql(mariadb, columns.MARIADB)
    assert deliver(elastic, escrow, columns.MARIADB, by_sql(elastic, mariadb)) == {"sql:1": {}}


def test_money_in_other_locales(kafka, elastic, escrow):
    amounts = {"1.234,50 €": 1234.5, "-1\u202f234,50 €": -1234.5, "($0.05)": -0.05, "￥12": 12,
               "￥1,234,567": 1234567, "₹ 12,34,567.00": 1234567, "CHF-1’234.50": -1234.5,
               "د.ك. 1,234.500": 1234.5, "kr. 0,500": 0.5, "￥1,234": 1234}
    kafka.send_all((None, {"action": "I", "schema": "s", "table": "t", "columns": [
        {"name": "id", "type": "integer", "value": n}, {"name": "v", "type": "money", "value": text}
    ]}) for n, text in enumerate(amounts))
    escrow.flow.update(format="wal2json", decoder={"table": "s.t", "key": "id"})
    escrow.run_once(expect=1)
    assert_failures(escrow, "money(0)")
    escrow.flow["decoder"]["types"] = {"v": "money(0)"}
    escrow.run("replay", "--held")
    assert [elastic.get(str(n))["v"] for n in range(len(amounts))] == list(amounts.values())


def test_dates_before_christ_and_after_9999_page_as_keys(postgres, elastic, escrow):
    postgres.execute("CREATE TABLE t (day date PRIMARY KEY); INSERT INTO t VALUES "
                     "('0044-03-15 BC'), ('0001-01-01 BC'), ('0001-01-01'), ('10000-01-01')")
    elastic.create({"day": "keyword"})
    escrow.flow["sql"] = {"url": postgres.url, "table": "t", "key": "day", "page_rows": 1}
    escrow.run_once()
    assert elastic.ids() == ["+10000-01-01", "-0043-03-15", "0000-01-01", "0001-01-01"]


def test_tinyint1isbit_makes_every_value_a_boolean(mariadb, elastic, escrow):
    mariadb.execute("CREATE TABLE t (id int PRIMARY KEY, flag tinyint(1), small tinyint)")
    mariadb.execute("INSERT INTO t VALUES (0, 0, 1), (1, 1, 1), (2, 2, 1), (3, NULL, 1)")
    escrow.flow["sql"] = {"url": f"jdbc:{mariadb.mysql_url}?tinyInt1isBit=true", "table": "t",
                          "key": "id"}
    escrow.run_once()
    assert [elastic.raw(str(n)).decode() for n in range(4)] == [
        f'{{"id":{n},"flag":{flag},"small":1}}'
        for n, flag in enumerate(["false", "true", "true", "null"])]


def test_maxwells_times_and_named_types(kafka, elastic, escrow):
    row = {"id": ("2024-03-01 10:00:00", "2024-03-01T10:00:00"),
           "fine": ("2024-03-01 10:00:00.120000", "2024-03-01T10:00:00.12"),
           "zero": ("0000-00-00 00:00:00", None), "day": ("0000-00-00", None),
           "words": ("2024-03-01 10:00:00 sharp",) * 2, "kept": ("2024-03-01 10:00:00",) * 2,
           "seen": ("2024-03-01 10:00:00", "2024-03-01T10:00:00Z"), "bit": (1, True)}
    escrow.flow.update(format="maxwell", decoder={
        "table": "s.t", "key": "id",
        "types": {"seen": "timestamp", "kept": "text", "bit": "bit(1)"}})
    kafka.send(None, {"database": "s", "table": "t", "type": "insert",
                      "data": {name: sent for name, (sent, _) in row.items()}})
    escrow.run_once()
    assert elastic.docs() == {
        "2024-03-01 10:00:00": {name: stored for name, (_, stored) in row.items()}}


def test_debeziums_types_without_a_schema(kafka, elastic, escrow):
    row = {"unsigned": (-1, 2 ** 64 - 1), "set": ("a,c", ["a", "c"]), "bits": ("AwE=", 259),
           "json": ('{"a":1}', {"a": 1}), "interval": ("P0Y0M1DT0H0M-0.5S", 86399500000),
           "zoned_time": ("01:02:03.500+02:00", "23:02:03.5Z"),
           "zoned_timestamp": ("2024-01-01T00:30:00.000000+01:00", "2023-12-31T23:30:00Z"),
           "geometry": ({"wkb": "AQEAAAAAAAAAAADwPwAAAAAAAABA", "srid": None}, "POINT (1 2)")}
    elastic.create(mappings={"enabled": False})
    escrow.flow.update(format="debezium", decoder={"types": {name: name for name in row}})
    kafka.send({"id": 1}, change("c", {name: sent for name, (sent, _) in row.items()}))
    escrow.run_once()
    assert elastic.docs() == {"1": {name: stored for name, (_, stored) in row.items()}}


@pytest.fixture(params=["file", "index", "alias", "template", "pattern"])
def map_fields(request, kafka, elastic, escrow):
    """Gives the flow's index these fields, in each way that a mapping can come about."""
    template = f"/_index_template/{elastic.index}"

    def make(fields):
        mappings = {"properties": {name: {"type": type} for name, type in fields.items()}}
        if request.param == "file":
            escrow.flow["index_file"] = escrow.write("i.json", json.dumps({"mappings": mappings}))
        elif request.param == "template":
            elastic.call("PUT", template, {"index_patterns": [elastic.index],
                                           "template": {"mappings": mappings}})
            request.addfinalizer(lambda: elastic.call("DELETE", template))
        else:
            elastic.call("PUT", f"/{elastic.index}", {
                "mappings": mappings, "aliases": {f"alias-{elastic.index}": {}}})
        if request.param == "alias":
            escrow.flow["index"] = f"alias-{elastic.index}"
        if request.param == "pattern":
            escrow.flow.update(index="{topic}", kafka=kafka.source(topics=[f"^{elastic.index}$"]))
    return make


def test_a_value_that_the_mapping_would_misread_is_held(kafka, elastic, escrow, map_fields):
    map_fields({"born": "date", "seen": "date", "price": "double"})
    escrow.flow["format"] = "debezium"
    rows = [{"born": 19783}, {"seen": [1709287200000001]}, {"price": "B88="},
            {"born": 0, "seen": 1709287200000, "price": "1.50", "other": 19783}]
    kafka.send_all(({"id": n}, change("c", row)) for n, row in enumerate(rows))
    escrow.run_once(expect=1)
    assert elastic.docs() == {"3": rows[3]}
    reasons = sorted(held["error"]["reason"] for held in escrow.held())
    assert [reason.split()[2] for reason in reasons] == ["born", "price", "seen"]
    escrow.flow["decoder"] = {
        "types": {"born": "date", "seen": "timestamp_us", "price": "decimal(2)"}}
    escrow.run("replay", "--held")
    assert [elastic.get(str(n)) for n in range(3)] == [
        {"born": "2024-03-01"}, {"seen": ["2024-03-01T10:00:00.000001"]}, {"price": 19.99}]


@pytest.mark.full_cluster
def test_the_largest_bigint_unsigned_is_right_or_held(kafka, elastic, escrow):
    def wrapped(**parameters):
        row = {"type": "struct", "field": "after",
               "fields": [{"type": "int64", "field": "n", "parameters": parameters}]}
        return {"schema": {"type": "struct", "fields": [row]}, "payload": change("c", {"n": -1})}
    elastic.create({"n": "unsigned_long"})
    escrow.flow["format"] = "debezium"
    kafka.send({"id": 1}, wrapped(**{"__debezium.source.column.type": "BIGINT UNSIGNED"}))
    kafka.send({"id": 2}, wrapped())
    escrow.run_once(expect=1)
    [held] = escrow.held()
    assert held["id"] == "2" and "bigint.unsigned.handling.mode" in held["error"]["reason"]
    escrow.flow["decoder"] = {"types": {"n": "unsigned"}}
    escrow.run("replay", "--held")
    assert elastic.docs() == {"1": {"n": 2 ** 64 - 1}, "2": {"n": 2 ** 64 - 1}}


# ---- The same tables through the real CDC tools ----

def by_debezium(kafka, elastic, connect):
    return prefixed(elastic, "debezium", format="debezium",
                    kafka=kafka.source(topics=[connect.topic], group=connect.topic))


def snapshot_then_stream(kafka, connect, write):
    """Row 1 comes from the snapshot, and row 2 from the log."""
    with contextlib.closing(connect):
        connect.wait_until(lambda: kafka.end_offset(0, connect.topic), "the snapshot")
        write()
        connect.wait_until(lambda: kafka.end_offset(0, connect.topic) > 1, "the second row")


def kinds(found):
    """The types of the columns that differ."""
    return {id: sorted(name.partition(" ")[2] for name in names) for id, names in found.items()}


@pytest.mark.long
@pytest.mark.timeout(400)
def test_postgres_through_debezium(postgres, kafka, elastic, escrow, tmp_path):
    table = columns.POSTGRES
    postgres.execute(columns.POSTGRES_SETUP)
    columns.create(postgres, table)
    columns.insert(postgres, table, 1)
    connect = Connect(tmp_path, kafka, postgres, "t", 1)
    snapshot_then_stream(kafka, connect, lambda: columns.insert(postgres, table, 2))
    found = deliver(elastic, escrow, table, by_sql(elastic, postgres),
                    by_debezium(kafka, elastic, connect))
    # Debezium's snapshot takes 44 BC for AD 44.
    assert kinds(found) == {"sql:1": [], "sql:2": [], "debezium:1": ["date"], "debezium:2": []}


@pytest.fixture
def own_database(request, name):
    """A server of its own, as the tools that follow a binary log read every database's schema."""
    engine = request.param
    with Servers() as servers, contextlib.closing(MariaDB(servers.start(engine), name)) as own:
        own.engine = engine
        yield own


@pytest.mark.long
@pytest.mark.timeout(400)
@pytest.mark.parametrize("own_database", ["mysql", "mariadb"], indirect=True)
def test_mysql_and_mariadb_through_debezium(own_database, kafka, elastic, escrow, tmp_path):
    database = own_database
    # Debezium cannot parse a table with MariaDB's inet types.
    table = [column for column in getattr(columns, database.engine.upper())
             if "inet" not in column[0]]
    fill_mysql(database, table)
    connect = BinlogConnect(tmp_path, kafka, database, database.engine)
    snapshot_then_stream(kafka, connect, lambda: columns.insert(database, table, 2))
    debezium = by_debezium(kafka, elastic, connect)
    if database.engine == "mariadb":
        debezium["decoder"] = {"types": columns.named(table, "json")}
    found = deliver(elastic, escrow, table, by_sql(elastic, database), debezium)
    # Debezium's snapshot keeps six digits of a float.
    assert kinds(found) == {"sql:1": [], "sql:2": [], "debezium:1": ["float"], "debezium:2": []}


@pytest.mark.long
@pytest.mark.parametrize("own_database", ["mysql"], indirect=True)
def test_mysqls_vectors_page_like_any_column(own_database, elastic, escrow):
    own_database.execute("CREATE TABLE t (n int PRIMARY KEY, v vector(1), id varchar(9) UNIQUE)")
    own_database.execute("INSERT INTO t VALUES " + ", ".join(
        f"({n}, STRING_TO_VECTOR('[{n}]'), '{n * 37 % 100}')" for n in range(100)))
    escrow.flow["sql"] = {"url": own_database.url, "table": "t", "key": "id", "page_rows": 7}
    escrow.run_once()
    assert elastic.docs() == {str(n * 37 % 100): {"n": n, "v": [n], "id": str(n * 37 % 100)}
                              for n in range(100)}


def printed_rows(tool):
    def lines():
        return [line for line in tool.log.read_text().split("\n")[:-1] if '"table":"t"' in line]
    tool.wait_until(lines, "a row")
    return [(None, line) for line in lines()]


@pytest.mark.long
@pytest.mark.timeout(400)
@pytest.mark.parametrize("own_database", ["mariadb"], indirect=True)
def test_mariadb_through_maxwell_and_canal(own_database, kafka, elastic, escrow, tmp_path):
    database, table = own_database, columns.BOTH_MYSQLS
    fill_mysql(database, table)
    database.execute("SET GLOBAL old_mode = ''")  # or its own tables are utf8mb3, new to Maxwell
    log, position, *_ = database.execute("SHOW MASTER STATUS")[0]
    with contextlib.closing(Java(
            tmp_path, "maxwell", "-Dfile.encoding=UTF-8", "com.zendesk.maxwell.Maxwell",
            "--host=127.0.0.1", f"--port={database.port}", "--user=escrow", "--password=escrow",
            "--producer=stdout", java=[fetched("maxwell") + "/bin/java", *JAVA[1:]])) as maxwell:
        maxwell.wait_until(lambda: "Binlog connected" in maxwell.log.read_text(), "Maxwell")
        columns.insert(database, table, 2)
        kafka.send_all(printed_rows(maxwell), topic=kafka.create_topic("maxwell"))
    with contextlib.closing(Java(
            tmp_path, "canal", "-Dstdout.encoding=UTF-8", "-Duser.timezone=Asia/Shanghai",
            ROOT / "tests/support/CanalRows.java", database.port, "escrow", "escrow", log, position,
            java=[fetched("opensearch") + "/lib/jvm/bin/java", *JAVA[1:]])) as canal:
        kafka.send_all(printed_rows(canal), topic=kafka.create_topic("canal"))

    def flow(tool, **decoder):
        return prefixed(elastic, tool, format=tool,
                        decoder={"table": f"{database.name}.t", **decoder},
                        kafka=kafka.source(topics=[kafka.topic + tool], group=kafka.topic + tool))
    found = deliver(
        elastic, escrow, table,
        flow("maxwell", key="id",
             types=columns.named(table, "json", "bit(1)", "timestamp(3) NULL")),
        flow("canal", timezone="Asia/Shanghai", types=columns.named(table, "json")))
    # This Maxwell drops MariaDB's fractions of a second, and days from a time. Canal reads all
    # text in one character set.
    assert kinds(found) == {"maxwell:2": ["datetime(6)", "time", "time(3)", "timestamp(3) NULL"],
                            "canal:2": ["varchar(9) CHARACTER SET latin1"]}


@pytest.mark.long
@pytest.mark.timeout(400)
def test_mongodb_through_debezium(kafka, elastic, escrow, tmp_path):
    table = COLUMNS
    with Servers() as servers:
        url = servers.start("mongodb")
        mongo = MongoDB(url)
        mongo.insert(table, 1)
        connect = Debezium(tmp_path, kafka, "mongodb", "", {
            "name": "shop", "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
            "mongodb.connection.string": url + "/?replicaSet=escrow",
            "collection.include.list": "shop.t"})
        connect.topic = kafka.create_topic(".shop.t")
        snapshot_then_stream(kafka, connect, lambda: mongo.insert(table, 2))
    assert deliver(elastic, escrow, table, by_debezium(kafka, elastic, connect)) == {
        "debezium:1": {}, "debezium:2": {}}
