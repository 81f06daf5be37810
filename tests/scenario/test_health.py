"""Each kind of trouble shows in status, its exit code, /readyz and the metrics alike."""
import time

import pytest

from support.monitor import Monitor


def troubles(escrow):
    return {flow["name"]: [trouble["kind"] for trouble in flow["troubles"]]
            for flow in escrow.status()["flows"]}


def shows_steadily(monitor, kind, text, seconds=1):
    __tracebackhide__ = True
    escrow = monitor.escrow
    escrow.wait_until(lambda: monitor.get("/readyz").text == f"flow main: {kind}\n")
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        metrics = monitor.metrics()
        assert monitor.get("/readyz").status == 503
        assert (metrics["ready"], metrics[f'flow_trouble{{flow="main",kind="{kind}"}}']) == (0, 1)
        time.sleep(0.02)
    assert text in escrow.run("status", expect=1).stdout


def recovers(monitor):
    monitor.escrow.wait_until(lambda: monitor.get("/readyz").status == 200)
    monitor.escrow.wait_until(lambda: monitor.escrow.run("status", expect=(0, 1)).code == 0)


@pytest.mark.parametrize("from_the_start", [True, False])
def test_refused_credentials(kafka, elastic, escrow, from_the_start):
    if from_the_start:
        elastic.demand(user="a", password="b")
    monitor = Monitor(escrow)
    if not from_the_start:
        kafka.produce("a")
        escrow.wait_for(acked=1)
        elastic.demand(user="a", password="b")
    kafka.produce("b", "c")
    shows_steadily(monitor, "paused", "401", seconds=4)
    elastic.mend()
    elastic.wait_for("b")
    recovers(monitor)


def test_a_blocked_index(kafka, elastic, escrow):
    elastic.create(settings={"blocks.write": True})
    kafka.produce("a")
    monitor = Monitor(escrow)
    shows_steadily(monitor, "blocked", f"index {elastic.index} takes nothing", seconds=3)
    elastic.set({"blocks.write": False})
    recovers(monitor)


def test_a_doubt(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    kafka.produce("b", "c")
    kafka.delete_records(2)
    monitor = Monitor(escrow)
    shows_steadily(monitor, "doubt", "escrow accept")
    escrow.stop()
    escrow.run("status", expect=1)
    escrow.run("accept", "--why", "b is not wanted")
    escrow.run("status")


def fill(postgres, escrow, rows):
    postgres.execute("CREATE TABLE t (id int PRIMARY KEY)")
    postgres.execute("INSERT INTO t SELECT generate_series(1, %s)", rows)
    escrow.flow["sql"] = {"url": postgres.url, "table": "t", "key": "id", "reconcile": "200ms"}


def test_stopped_deletes_and_an_approval_for_once(postgres, elastic, escrow):
    fill(postgres, escrow, 100)
    monitor = Monitor(escrow)
    escrow.wait_for(acked=100)
    postgres.execute("DELETE FROM t WHERE id > 70")
    escrow.run("approve", "main", "29")
    shows_steadily(monitor, "source", "escrow approve main 30")
    assert elastic.count() == 100
    escrow.run("approve", "main", "30")
    recovers(monitor)
    escrow.wait_until(lambda: elastic.count() == 70)
    postgres.execute("DELETE FROM t WHERE id > 50")
    shows_steadily(monitor, "source", "escrow approve main 20")


def test_the_guard_has_a_threshold(postgres, elastic, escrow):
    fill(postgres, escrow, 100)
    escrow.flow["mass_delete_percent"] = 30
    escrow.run_once()
    postgres.execute("DELETE FROM t WHERE id > 70")
    escrow.run_once()
    postgres.execute("DELETE FROM t WHERE id > 40")
    escrow.run_once(expect=2)
    assert elastic.count() == 70


def test_a_flow_stops_at_its_budget_and_the_others_go_on(kafka, elastic, escrow):
    elastic.create({"n": "long"})
    other = kafka.create_topic("-other")
    escrow.config["ledger"]["held_budget"] = "200KiB"
    escrow.flow["memory"] = "64KiB"
    escrow.rules("")
    escrow.config["flows"].append({"name": "other", "index": elastic.index + "-other", "id": "key",
                                   "kafka": kafka.source(topics=[other], group=other)})
    kafka.send_all((str(n), {"n": "x" if n % 3 else n}) for n in range(3000))
    assert "held_budget" in escrow.run_once(expect=2).stderr
    monitor = Monitor(escrow)
    shows_steadily(monitor, "full", "held_budget")
    kafka.produce("a", topic=other)
    elastic.wait_for("a", index=elastic.index + "-other")
    assert 200 <= escrow.status()["held"] < 1000

    escrow.rules('rule("mend", function(failure) failure.doc:remove("n") return resend() end)')
    escrow.reload()
    escrow.run("replay", "--held")
    recovers(monitor)
    escrow.wait_for(acked=3001)


def test_a_blocked_index_that_has_used_up_the_budget_drains_after_a_restart(kafka, elastic, escrow):
    elastic.create(settings={"blocks.write": True})
    escrow.config["ledger"]["held_budget"] = "64KiB"
    escrow.flow["memory"] = "64KiB"
    kafka.produce(*map(str, range(2000)))
    escrow.start()
    escrow.wait_until(lambda: troubles(escrow) == {"main": ["full", "blocked"]})
    escrow.kill()
    escrow.start()
    elastic.set({"blocks.write": False})
    escrow.wait_until(lambda: elastic.count() == 2000, 60)


@pytest.mark.parametrize("value, field, cause", [
    ('{"@timestamp":"2027-01-02","t":1,"t":2}', "t", "Duplicate field 't'"),
    ('{"t":1}', "@timestamp", "@timestamp")])
def test_held_and_show_give_the_innermost_cause(kafka, elastic, escrow, value, field, cause):
    elastic.call("PUT", f"/_index_template/{elastic.index}",
                 {"index_patterns": [elastic.index], "data_stream": {}})
    escrow.flow["id"] = "position"
    kafka.send("a", value)
    escrow.run_once(expect=1)
    held, = escrow.held("--field", field)
    for command in ["held"], ["held", "--list"], ["show", elastic.index, held["id"]]:
        assert cause in escrow.run(*command, expect=1).stdout


def test_show_says_what_the_index_has_under_any_of_its_names(kafka, elastic, escrow):
    def show(index, id, expect):
        return escrow.run("show", "--json", index, id, expect=expect).json()

    alias = elastic.index + "-alias"
    elastic.create(aliases={alias: {}})
    kafka.produce("kept", "gone", "edited")
    escrow.run_once()
    elastic.delete("gone")
    elastic.put("edited", {})
    elastic.put("foreign", {})
    assert (show(alias, "kept", 0)["state"], show(alias, "kept", 0)["stored"]["found"]) == (
        "acked", True)
    assert "does not have it" in show(elastic.index, "gone", 1)["note"]
    assert "written since" in show(elastic.index, "edited", 1)["note"]
    assert show(elastic.index, "foreign", 1)["stored"]["found"]
    assert f"writes to {elastic.index}" in show(elastic.index + "x", "kept", 1)["note"]
    elastic.go_down()
    assert "not known" in show(elastic.index, "gone", 0)["note"]
