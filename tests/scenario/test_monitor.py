"""Metrics, health checks, the token and the log."""
import contextlib
import json
import os
import re
import select
import socket
import stat
import subprocess

import pytest

from support import ROOT
from support.escrow import BINARY
from support.monitor import Monitor

EXAMPLES = ROOT / "examples" / "prometheus"
PRIVATE = ("/api/overview", "/api/history", "/api/show?index=i&id=a")


def promtool(*arguments, input=None):
    done = subprocess.run(["promtool", *arguments], input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def idle(escrow):
    """A daemon with nothing to deliver."""
    escrow.config.update(flows=[], proxy={"listen": "127.0.0.1:0"})
    return escrow


def test_the_example_alerts_pass_their_tests():
    promtool("check", "config", EXAMPLES / "prometheus.yml")
    promtool("test", "rules", EXAMPLES / "alerts_test.yml")


def test_every_metric_tells_what_happened(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    elastic.answer_once("a", 429)
    escrow.flow["filters"] = [("uppercase", {"field": "s", "tag": 'the "loud" one'})]
    kafka.send_all([("a", {"s": "x"}), ("b", {"s": "x"}), ("c", {"s": "x", "n": "?"}), ("d", {})])
    monitor = Monitor(escrow)
    source = f'flow="main",source="{kafka.topic}[0]"'
    step = r'flow="main",step="1",filter="uppercase",tag="the \"loud\" one"'
    monitor.wait_for({
        "ready": 1, 'flow_state{flow="main",state="running"}': 1,
        'changes_acked_total{flow="main"}': 2, 'changes_held{flow="main"}': 2,
        'changes_pending{flow="main"}': 0, 'lag{flow="main"}': 0, "ledger_ids": 2,
        'failures_total{flow="main",class="overload"}': 1,
        'failures_total{flow="main",class="mapping"}': 1,
        'failures_total{flow="main",class="auth"}': 0,
        f"filter_failed_total{{{step}}}": 1,
        f"source_next_offset{{{source}}}": 4, f"source_high_offset{{{source}}}": 4})

    elastic.delete("b")
    escrow.run("verify", "main", expect=1)
    kafka.delete_records(before=3)
    kafka.send("e", {"s": "x"})
    monitor.wait_for({'verify_findings{flow="main",kind="missing"}': 1,
                      'verify_state{flow="main",state="findings"}': 1,
                      f"source_low_offset{{{source}}}": 3})

    text = monitor.get("/metrics").text
    promtool("check", "metrics", input=text)
    given = set(re.findall(r"^escrow_\w+", text, re.M)) | {"escrow_slot_bytes"}  # see test_joins
    assert given == set(re.findall(r"^# TYPE (\w+)", text, re.M))
    assert set(re.findall(r"escrow_\w+", (EXAMPLES / "alerts.yml").read_text())) <= given


def test_after_a_restart_counters_begin_anew_and_lost_offsets_show(kafka, escrow):
    kafka.produce("a", "b")
    escrow.run_once()
    kafka.produce("c", "d", "e", "f")
    kafka.delete_records(before=5)
    Monitor(escrow).wait_for({'lost_offsets{flow="main"}': 3, "ledger_ids": 3,
                              'changes_acked_total{flow="main"}': 1})


def test_an_outage_makes_it_unready_but_leaves_it_healthy(kafka, elastic, escrow):
    monitor = Monitor(escrow)
    elastic.go_down()
    kafka.produce("a")
    escrow.wait_until(lambda: monitor.get("/readyz").text == "flow main: paused\n")
    escrow.wait_until(lambda: monitor.metrics()['oldest_pending_seconds{flow="main"}'] > 0)
    assert (monitor.get("/readyz").status, monitor.get("/healthz").status) == (503, 200)
    elastic.come_back()
    escrow.wait_until(lambda: monitor.get("/readyz").status == 200)


def test_without_the_token_nothing_of_a_document_is_revealed(kafka, elastic, escrow):
    elastic.answer("hush-id", 400, type="hush_type", reason="hush reason")
    kafka.send("hush-id", {"hush-field": "hush value"})
    monitor = Monitor(escrow)
    escrow.wait_for(held=1)
    assert monitor.causes()[0]["sample"] == '{"hush-field": "hush value"}'

    for path in ("/", "/page.js", "/metrics", "/healthz", "/readyz", "/api", "/monitor.token"):
        assert "hush" not in monitor.get(path).text
    for path in PRIVATE:
        for token in (None, "wrong", monitor.token[:-1], monitor.token + "0"):
            answer = monitor.get(path, token)
            assert (answer.status, "hush" in answer.text) == (401, False)
        assert monitor.get(path, monitor.token).status == 200
        assert monitor.get(path, monitor.token, "POST").status == 405
    assert "default-src 'none'" in monitor.get("/").headers["Content-Security-Policy"]


def test_the_log_names_the_field_of_a_held_change_but_not_its_value(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    kafka.send("a", {"n": "hush"})
    log = escrow.run_once(expect=1).stderr
    assert "hush" in escrow.run("held", expect=1).stdout
    assert "in field n;" in log and "hush" not in log


def test_the_default_token_is_private_and_lasts_until_others_could_read_it(idle):
    first, file = Monitor(idle).token, idle.ledger / "monitor.token"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in idle.log and first not in idle.log
    idle.stop()
    assert Monitor(idle).get("/api/history", first).status == 200
    idle.stop()
    file.chmod(0o644)
    assert Monitor(idle).get("/api/history", first).status == 401
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_configured_token_may_end_as_a_file_does(idle):
    monitor = Monitor(idle, token="\ufeffsixteen-or-more-letters\r\n")
    assert monitor.get("/api/history", "sixteen-or-more-letters").status == 200
    assert not (idle.ledger / "monitor.token").exists()


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize("option, value", [("token", "hush"), ("token", ""), ("listen", "9202")])
def test_a_wrong_option_is_refused_by_name(idle, command, option, value):
    idle.config["monitor"] = {"listen": "127.0.0.1:0", option: value}
    said = idle.run(command, expect=2).stderr
    assert f"monitor.{option}" in said and "hush" not in said


def test_slow_clients_are_ended_and_shut_nobody_out(idle):
    monitor = Monitor(idle, timeout="2s")
    with contextlib.ExitStack() as stack:
        slow = [stack.enter_context(socket.create_connection(("127.0.0.1", monitor.port)))
                for _ in range(200)]
        assert monitor.get("/healthz").status == 200
        slow[-1].send(b"GET /")

        def ended_though_it_keeps_sending():
            with contextlib.suppress(ConnectionError):
                slow[-1].send(b"a")
            return select.select(slow[-1:], [], [], 0)[0]
        idle.wait_until(ended_though_it_keeps_sending)
    assert monitor.get("/" + "a" * 20000).status == 404


def test_a_replay_command_pasted_in_a_shell_replays_just_its_cause(kafka, elastic, escrow):
    odd = "it's $(echo no) `x`; \x1b\n*"
    elastic.answer(lambda item: item.id in "ab", 400, type=odd)
    elastic.answer("c", 400, type="other_exception")
    kafka.produce("a", "b", "c")
    monitor = Monitor(escrow)
    escrow.wait_for(held=3)
    largest, smaller = monitor.causes()
    assert (largest["count"], largest["type"], smaller["count"]) == (2, odd, 1)
    elastic.mend()
    subprocess.run(["bash", "-c", largest["command"]], check=True, cwd="/",
                   env={**os.environ, "PATH": f"{BINARY.parent}:{os.environ['PATH']}"})
    assert elastic.ids() == ["a", "b"]
    escrow.wait_until(lambda: [cause["id"] for cause in monitor.causes()] == ["c"])


def test_a_json_log_keeps_each_event_on_its_line_and_counts_repeats(kafka, elastic, escrow):
    escrow.config["log_format"] = "json"
    escrow.flow["key_format"] = "text"
    elastic.answer(lambda item: True, 400)
    kafka.produce(*(f'one\n"two" \x1b[2J é{n}' for n in range(30)))
    events = [json.loads(line) for line in escrow.run_once(expect=1).stderr.splitlines()]
    holds = [event for event in events if "see `escrow held`" in event["message"]]
    assert [event.get("more") for event in holds] == [None, 28]
    assert holds[0]["level"] == "warn"
    assert 'one\n"two" \x1b[2J é' in holds[0]["message"]


def test_the_size_of_a_burst_is_logged_though_no_failure_follows(kafka, elastic, escrow):
    elastic.answer(lambda item: True, 400)
    kafka.produce(*map(str, range(30)))
    escrow.start()
    escrow.wait_for_log(r"held .* \(and 28 more like it\)")
