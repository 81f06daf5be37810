"""One bad change, index, filter or rule stops nothing else, and costs bounded memory."""
import os
import subprocess
import time

import pytest
from confluent_kafka import Producer

from support.relay import Response

MIB = 1 << 20


def page(status):
    return Response(status, b"<html><h1>Refused</h1></html>", {"Content-Type": "text/html"})


@pytest.mark.parametrize("status", [403, 502, None], ids=["403", "502", "reset"])
def test_a_document_that_a_balancer_refuses_keeps_no_other_back(kafka, elastic, escrow, status):
    elastic.intercept(lambda request, forward: status and page(status),
                      when=lambda request: b"/etc/passwd" in request.body)
    kafka.send_all((f"k{n}", {"text": "/etc/passwd" if n == 1000 else "fine"}) for n in range(2100))
    escrow.start()
    escrow.wait_for(acked=2099, timeout=90)
    assert elastic.count() == 2099

    elastic.mend()
    escrow.run("replay", "--held", expect=(0, 1))
    elastic.wait_for("k1000", timeout=60)


def test_a_balancer_that_refuses_everything_pauses_the_flow(kafka, elastic, escrow):
    elastic.intercept(lambda request, forward: page(400))
    kafka.produce(*(f"k{n}" for n in range(2000)))
    escrow.start()
    escrow.wait_until(lambda: len(elastic.bulks) > 8)
    assert "HTTP 400" in escrow.run("status", expect=1).stdout
    assert escrow.status()["held"] == 0
    assert not kafka.committed()

    elastic.mend()
    escrow.wait_for(acked=2000, held=0)


def from_file(escrow, *lines):
    escrow.flow.update(file="in.ndjson", id={"field": "id"})
    escrow.write("in.ndjson", b"".join(line + b"\n" for line in lines))


def small_lines(prefix):
    return (b'{"id":"%s%d"}' % (prefix, n) for n in range(1000))


@pytest.mark.slow
def test_a_huge_document_that_always_gets_429_waits_alone(elastic, escrow):
    elastic.recording = False
    breaker = Response.of({"error": {"type": "circuit_breaking_exception", "reason": "too large"},
                           "status": 429}, 429)
    elastic.intercept(lambda request, forward: breaker,
                      when=lambda request: len(request.body) > 10 * MIB)
    from_file(escrow, *small_lines(b"a"), b'{"id":"huge","t":"%s"}' % (b"x" * 80 * MIB),
              *small_lines(b"b"))
    escrow.start()
    escrow.wait_for(read=2001, acked=2000, dropped=0, timeout=60)


@pytest.mark.slow
def test_a_line_over_the_limit_is_held_alone(elastic, escrow):
    from_file(escrow, b'{"id":"a"}', b'{"id":"huge","t":"%s"}' % (b"x" * 101 * MIB), b'{"id":"b"}')
    escrow.run_once(expect=1)
    assert escrow.counts() == {"read": 3, "acked": 2, "held": 1}
    assert elastic.ids() == ["a", "b"]


@pytest.mark.slow
def test_a_red_index_with_a_backlog_holds_up_no_other(kafka, elastic, escrow):
    red = elastic.index + "-red"
    elastic.call("PUT", f"/{red}?wait_for_active_shards=0", {"settings": {
        "number_of_replicas": 0, "routing.allocation.require._name": "no such node"}})
    elastic.recording = False
    escrow.flow.update(id="position", index=elastic.index + "-{field:to}")
    kafka.send_all((None, {"to": "red", "text": "x" * 1000}) for _ in range(30_000))
    kafka.send_all((None, {"to": "green"}) for _ in range(100))
    escrow.start()
    escrow.wait_for(acked=100, timeout=25)

    elastic.set({"routing.allocation.require._name": None}, red)
    escrow.wait_for(acked=30_100, held=0, timeout=80)
    assert elastic.count(red) == 30_000


def looping_filter(elastic, escrow):
    escrow.flow["filters"] = [("lua", {"source": "return function() while true do end end"})]


def looping_rule(elastic, escrow):
    elastic.create({"text": "integer"})
    escrow.rules('rule("loops", {}, function() while true do end end)')


def runaway_pattern(elastic, escrow):
    escrow.flow["filters"] = [
        ("gsub", {"field": "text", "pattern": r"^(\w+\s?)*$", "replacement": ""})]


def looping_script(elastic, escrow):
    escrow.flow["filters"] = [("script", {"source": "while (ctx.text != null) { ctx.n = 1 }"})]


@pytest.mark.parametrize("slow_down",
                         [looping_filter, looping_rule, runaway_pattern, looping_script])
def test_a_slow_filter_or_rule_stops_neither_other_flows_nor_status(kafka, elastic, escrow,
                                                                    slow_down):
    other = kafka.create_topic("-other")
    escrow.config["flows"].append({"name": "other", "id": "key", "index": other,
                                   "kafka": kafka.source(topics=[other], group=other)})
    slow_down(elastic, escrow)
    escrow.start()
    kafka.produce("first", topic=other)
    elastic.wait_for("first", index=other)

    kafka.send_all((f"k{n}", {"text": "word " * 20 + "!"}) for n in range(5000))
    escrow.wait_until(lambda: escrow.status()["held"])
    kafka.produce("second", topic=other)
    elastic.wait_for("second", index=other)
    assert escrow.status()["held"] < 5000
    escrow.kill()


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_records_that_inflate_a_thousandfold_take_bounded_memory(kafka, elastic, escrow, codec):
    elastic.create(mappings={"dynamic": False})
    elastic.recording = False
    kafka.produce("first")
    producer = Producer({"bootstrap.servers": kafka.brokers, "compression.type": codec})
    value = b'{"text":"%s"}' % (b"x" * 400_000)
    for n in range(2000):
        producer.produce(kafka.topic, value, f"k{n}")
        if n % 100 == 99:
            assert producer.flush(60) == 0

    elastic.refuse(503)
    daemon = escrow.start()
    escrow.wait_until(lambda: escrow.status()["pending"] > 1)
    time.sleep(3)
    assert daemon.memory("VmHWM") < 200 * MIB

    elastic.mend()
    escrow.wait_for(acked=2001, timeout=90)
    assert daemon.memory("VmHWM") < 200 * MIB


def test_what_was_read_from_a_pipe_is_delivered_after_a_kill(elastic, escrow):
    from_file(escrow)
    escrow.flow["file"] = "-"
    elastic.refuse(503)
    with escrow.start(stdin=subprocess.PIPE).process.stdin as pipe:
        os.write(pipe.fileno(), b"\n".join(small_lines(b"k")) + b"\n")
        escrow.wait_for(pending=1000)
        escrow.kill()
    elastic.mend()
    escrow.run_once()
    assert elastic.count() == 1000
