"""`escrow verify` on any index, with no config file: against a query, a list of IDs or a range."""
import os
import pty
import random
import signal
import subprocess
import threading

import pytest

from support import wait_until
from support.escrow import BINARY, Daemon
from support.verifying import bulk, findings, is_scroll, open_scrolls, put_versions

TABLE = {1: 12345, 2: 23455, 3: 84757, 4: 98765, 6: 34556}
INDEX = {1: 12345, 3: 84757, 4: 98765, 5: 38475, 6: 34666}


@pytest.fixture
def check(escrow, elastic):
    def run(*flags, expect=1, **options):
        return escrow.invoke("verify", "--url", elastic.url, "--index", elastic.index,
                             "--settle", "0", *flags, expect=expect, **options)
    return run


def query(database, sql="select id, v from t"):
    return "--db", database.url, "--sql", sql


def fill(database, rows):
    database.execute("create table t (id int primary key, v bigint)")
    database.execute("insert into t values " + ",".join(f"({id},{v})" for id, v in rows.items()))


@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_names_the_missing_the_extra_and_the_differing(request, server, elastic, check):
    database = request.getfixturevalue(server)
    fill(database, TABLE)
    put_versions(elastic, INDEX)

    assert check(*query(database)).stdout.splitlines() == [
        f"missing\t2\t{elastic.index}\twanted=23455",
        f"extra\t5\t{elastic.index}\tstored=38475",
        f"differs\t6\t{elastic.index}\twanted=34556\tstored=34666"]

    database.execute("delete from t where id = 2")
    database.execute("update t set v = 34666 where id = 6")
    elastic.delete("5")
    assert check(*query(database), expect=0).stdout == ""


def test_takes_scrutineers_flags_and_prints_its_lines(postgres, elastic, escrow):
    fill(postgres, TABLE)
    put_versions(elastic, INDEX)
    flags = ["verify", f"--esHosts={elastic.url.removeprefix('http://')}", "--numeric",
             f"--indexName={elastic.index}", "--query=*", f"--jdbcUser={postgres.user}",
             f"--jdbcURL=jdbc:postgresql://{postgres.host}:{postgres.port}/{postgres.name}",
             "--jdbcDriverClass=org.postgresql.Driver", "--sql=select id, v from t order by id",
             "--format=scrutineer", "--settle=0"]

    cluster = elastic.call("GET", "/")["cluster_name"]
    assert escrow.invoke(*flags, f"--clusterName={cluster}", expect=1).stdout.splitlines() == [
        "NOTINSECONDARY\t2\t23455", "NOTINPRIMARY\t5\t38475",
        "MISMATCH\t6\t34556\tsecondaryVersion=34666"]
    assert "1970-01-01T00:00:23.455Z" in escrow.invoke(
        *flags, "--versions-as-timestamps", expect=1).stdout
    assert "not \"other\"" in escrow.invoke(*flags, "--clusterName=other", expect=2).stderr


def test_a_version_may_be_a_time_in_a_field(postgres, elastic, check):
    postgres.execute("create table t (id text, v timestamptz)")
    postgres.execute("insert into t select id, '2024-03-01 12:00:00.123456+01' "
                     "from unnest(array['iso', 'millis', 'old', 'none']) id")
    postgres.execute("insert into t values ('coming', now() + interval '1 hour')")
    elastic.create(mappings={"dynamic": False})
    bulk(elastic, [({"_id": "iso"}, {"meta": {"at": "2024-03-01T11:00:00.123Z"}}),
                   ({"_id": "millis"}, {"meta": {"at": 1709290800123}}),
                   ({"_id": "old"}, {"meta": {"at": "2024-03-01T12:00:00.123Z"}}),
                   ({"_id": "none"}, {})])

    result = check(*query(postgres), "--version-field", "meta.at", "--ignore-timestamps-during-run")
    assert findings(result) == [("differs", "none"), ("differs", "old")]


def test_a_filter_limits_the_index_side(postgres, elastic, check):
    fill(postgres, {1: 1, 2: 1})
    bulk(elastic, [({"_id": "1"}, {"kind": "post"}), ({"_id": "2"}, {"kind": "page"}),
                   ({"_id": "3"}, {"kind": "page"})])
    for only_posts in ("kind:post", '{"term": {"kind": "post"}}'):
        assert findings(check(*query(postgres), "--query", only_posts)) == [("missing", "2")]


def test_content_names_the_columns_that_differ(postgres, elastic, check):
    postgres.execute("create table t as select id, 1 v, 'text' title, 19.90 price, null::int gone, "
                     "date '2024-01-01' as day from generate_series(1, 2) id")
    right = {"day": "2024-01-01T00:00:00Z", "price": 19.9, "title": "text", "unasked": 1}
    bulk(elastic, [({"_id": "1"}, right), ({"_id": "2"}, {**right, "price": 19.91, "gone": 0})])

    found = check(*query(postgres, "select * from t"), "--content", "--json").json()["findings"]
    assert [(one["id"], one["fields"]) for one in found] == [("2", ["price", "gone"])]


@pytest.mark.parametrize("seed", [1, 2])
def test_finds_random_damage_in_little_memory_and_incrementally(seed, postgres, elastic, check):
    dice = random.Random(seed)
    ids = [f"{dice.choice(['', 'É', 'e', '日本', '😀 '])}{n}" for n in range(30000)]
    postgres.execute("create table t as select unnest(%s) id, 7 v", ids)
    elastic.create(settings={"number_of_shards": 3})
    put_versions(elastic, dict.fromkeys(ids, 7))
    flags = *query(postgres, "select id, v from t order by random()"), "--memory", "1MiB"
    incremental = *flags, "--incremental", "--state", "image", "--json"
    assert check(*incremental, expect=0).json()["fetched"] == 30000

    lost, edited, deleted_row, doubled = (ids[at::7500] for at in dice.sample(range(7500), 4))
    bulk(elastic, [({"_id": id}, None) for id in lost])
    put_versions(elastic, dict.fromkeys(edited + ["stranger"], 8))
    postgres.execute("delete from t where id = any(%s)", deleted_row)
    for id in doubled:
        next(n for n in range(99)
             if not elastic.hit(id, routing=n) and elastic.put(id, {}, routing=n))
    expected = sorted([("missing", id) for id in lost] + [("differs", id) for id in edited] +
                      [("extra", id) for id in deleted_row + doubled + ["stranger"]])

    assert findings(check(*flags)) == expected
    for most_fetched in (8000, 3100):
        again = check(*incremental).json()
        assert sorted((one["kind"], one["id"]) for one in again["findings"]) == expected
        assert again["fetched"] < most_fetched


def test_rows_that_change_during_the_run_are_no_findings(postgres, elastic, check):
    fill(postgres, {1: 1, 2: 2, 3: 1})
    put_versions(elastic, {1: 1, 2: 1, 4: 1})

    def indexer_catches_up(request, forward):
        response = forward(request)
        put_versions(elastic, {2: 2})
        postgres.execute("delete from t where id = 3; insert into t values (4, 1)")
        return response
    elastic.intercept(indexer_catches_up, when=lambda request: "scroll" in request.query, times=1)
    gate = "select id, v from t, (select pg_advisory_lock(1)) held"

    assert check(*query(postgres, gate), expect=0).stdout == ""


@pytest.mark.parametrize("fault", ["shard", "short", "cut"])
def test_a_scan_that_breaks_off_is_no_verdict(fault, postgres, elastic, check):
    elastic.create(settings={"max_result_window": 10})
    fill(postgres, dict.fromkeys(range(50), 1))
    put_versions(elastic, dict.fromkeys(range(50), 1))
    if fault == "shard":
        elastic.edit_answer(lambda page: page["_shards"].update(failed=1), when=is_scroll, times=1)
    elif fault == "short":
        elastic.edit_answer(lambda page: page["hits"]["hits"].pop(), when=is_scroll, times=1)
    else:
        elastic.intercept(lambda request, forward: forward(request) and None, when=is_scroll)

    result = check(*query(postgres), expect=2)
    assert result.stdout == "" and "the scan of" in result.stderr
    assert open_scrolls(elastic) == 0


@pytest.mark.parametrize("sql, complaint", [
    ("select n, 1 + 0 / (40000 - n) from generate_series(1, 50000) n", "division by zero"),
    ("select null, 1", "NULL ID"), ("select 1, 'soon'", "whole number or a time")])
def test_a_query_that_dies_is_no_verdict(sql, complaint, postgres, elastic, check):
    put_versions(elastic, {1: 1})
    result = check(*query(postgres, sql), expect=2)
    assert result.stdout == "" and complaint in result.stderr


def test_refuses_an_index_that_is_not_there_and_a_repair_without_a_flow(postgres, elastic, check):
    fill(postgres, TABLE)
    assert "no index" in check(*query(postgres), expect=2).stderr
    put_versions(elastic, INDEX)
    assert "only a flow" in check(*query(postgres), "--repair", expect=2).stderr


def test_ctrl_c_frees_the_scrolls_and_leaves_no_files(postgres, elastic, tmp_path):
    elastic.create(settings={"number_of_shards": 2})
    put_versions(elastic, dict.fromkeys(range(3000), 1))
    sql = "select n, 1 from generate_series(1, 200000) n union all select 0, 1 from pg_sleep(60)"
    run = Daemon([BINARY, "verify", "--url", elastic.url, "--index", elastic.index, "--throttle=50",
                  "--memory=1MiB", *query(postgres, sql)], env={**os.environ, "TMPDIR": tmp_path})
    wait_until(lambda: open_scrolls(elastic))

    run.process.send_signal(signal.SIGINT)

    assert run.wait(10) == 2 and "interrupted" in run.log
    assert open_scrolls(elastic) == 0 and not list(tmp_path.iterdir())


def test_shows_a_bar_with_rate_and_eta_on_a_terminal_only(postgres, elastic, check):
    fill(postgres, dict.fromkeys(range(1000), 1))
    put_versions(elastic, dict.fromkeys(range(1000), 1))
    screen, terminal = pty.openpty()
    shown = []
    reader = threading.Thread(target=lambda: shown.extend(iter(lambda: read(screen), b"")))
    reader.start()
    subprocess.run([BINARY, "verify", "--url", elastic.url, "--index", elastic.index,
                    "--throttle=1500", *query(postgres)], stderr=terminal, check=True)
    os.close(terminal)
    reader.join()
    os.close(screen)

    assert all(part in b"".join(shown) for part in (b"reading the index [#", b"/s", b"ETA"))
    assert "\r" not in check(*query(postgres), expect=0).stderr


def read(screen):
    try:
        return os.read(screen, 4096)
    except OSError:
        return b""


def test_a_few_ids_are_looked_up_as_the_user_saved_them(elastic, check):
    elastic.create(settings={"number_of_shards": 3, "refresh_interval": -1})
    elastic.put("a/b é", {})
    elastic.put("routed", {}, routing="elsewhere")
    saved = "\ufeffa/b é\r\n\r\ngone\r\nrouted\r\ngone\r\nmissing\ttab\\x09bed\tindex"

    result = check("--ids", "-", input=saved)

    assert findings(result) == [("missing", "gone"), ("missing", "tab\\x09bed")]
    assert "UTF-8" in check("--ids", "-", input="a\n".encode("utf-16"), expect=2).stderr


def test_many_ids_are_counted_and_only_short_batches_fetched(elastic, check):
    elastic.create(settings={"number_of_shards": 3})
    put_versions(elastic, dict.fromkeys(set(range(5000)) - {2500}, 1))
    # A second copy of one ID must not make up for the loss of another.
    next(n for n in range(99)
         if not elastic.hit("2501", routing=n) and elastic.put("2501", {}, routing=n))

    result = check("--ids", "-", "--json", input="\n".join(map(str, range(5000)))).json()

    assert [one["id"] for one in result["findings"]] == ["2500"]
    assert (result["method"], result["fetched"]) == ("count", 1000)


def test_finds_gaps_in_integer_keys_up_to_the_ends(elastic, escrow, check):
    keys = set(range(-5, 6000)) - {0, 77, 3000, 3001, 4000, 4001, 4002} | {3_000_000_000}
    bulk(elastic, [({}, {"n": key}) for key in [*keys, 78]])
    escrow.write("holes", "\ufeff4000..4001\r\n\r\n6000-2999999999\r\n")

    def gaps(*flags):
        lines = check("--gaps", "n", *flags).stdout.splitlines()
        return [line.split("\t")[1] for line in lines]

    assert gaps("--ignore", "0,3000..3001") == ["77", "4000", "4001", "4002", "6000..2999999999"]
    assert gaps("--ignore", "@holes", "--from", "-7", "--to", "3000000001") == [
        "-7", "-6", "0", "77", "3000", "3001", "4002", "3000000001"]
    check("--gaps", "n", "--from", "100", "--to", "2999", expect=0)
    assert "has the field" in check("--gaps", "typo", expect=2).stderr
