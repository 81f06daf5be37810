"""The proxy as an HTTP server: what passes through, its limits, TLS, starting and stopping."""
import concurrent.futures
import gzip
import json
import random
import re
import signal
import ssl
import subprocess

import pytest
from support import wait_until
from support.escrow import BINARY, Daemon
from support.proxy import Proxy, action, ndjson, statuses
from support.relay import Response

WRITE = action("index", "a"), {"n": 1}


@pytest.fixture
def proxy(escrow, elastic):
    return Proxy(escrow, elastic.index)


def test_other_requests_pass_unchanged(proxy, escrow, elastic):
    elastic.create()
    elastic.put("a/b", {"n": 1}, refresh="true")
    link = proxy.connect()
    for method, target, body in [
            ("GET", "/", None), ("GET", f"/{elastic.index}/_doc/a%2Fb?_source=false", None),
            ("HEAD", f"/{elastic.index}", None), ("HEAD", f"/{elastic.index}-none", None),
            ("GET", f"/{elastic.index}/_count", b'{"query":{"match_none":{}}}'),
            ("DELETE", f"/{elastic.index}-none", None), ("GET", "/_bulk", None)]:
        answer = proxy.send(method, target, body, {"X-Opaque-Id": "mine"}, link)
        assert (answer.status, answer.body) == elastic.exchange(method, target, body)
        seen = elastic.log[-1]
        assert (seen.method, seen.target, seen.body) == (method, target, body or b"")
        assert (answer.headers["X-Opaque-Id"], seen.headers["User-Agent"]) == ("mine", None)
    zipped = proxy.send("GET", "/", headers={"Accept-Encoding": "gzip"}, link=link)
    assert "version" in json.loads(gzip.decompress(zipped.body))
    assert escrow.counts() == {}


def test_large_bodies_stream_in_bounded_memory(proxy, escrow, elastic):
    escrow.env["ASAN_OPTIONS"] = "quarantine_size_mb=1"
    elastic.intercept(lambda request, forward: Response(200, request.body), when=lambda _: True)
    body = random.Random(1).randbytes(48 << 20)
    assert proxy.send("POST", "/_echo", body[:1 << 20]).body == body[:1 << 20]
    before = escrow.daemon.memory("VmHWM")
    assert proxy.send("POST", "/_echo", body).body == body
    assert escrow.daemon.memory("VmHWM") - before < len(body) / 2


def test_a_long_chunked_body_passes(proxy, escrow, elastic):
    escrow.config["elastic"]["urls"] = [elastic.cluster_url]
    elastic.create()
    chunks = [b'{"query":', *[b" " * 100_000] * 20, b'{"match_all":{}}}']
    assert proxy.send("POST", f"/{elastic.index}/_count", iter(chunks)).json()["count"] == 0


def test_a_node_that_is_down_is_passed_over(proxy, escrow, elastic):
    escrow.config["elastic"]["urls"].append(elastic.add_node().url)
    elastic.go_down()
    assert [proxy.bulk(*WRITE).status, proxy.send("GET", "/").status] == [200, 200]


def test_a_silent_cluster_gives_502(proxy, elastic):
    proxy.options["timeout"] = "1s"
    elastic.delay_answer()
    assert proxy.bulk(*WRITE).status == 502


def test_a_target_that_is_no_path_is_refused(proxy, elastic):
    assert proxy.send("GET", "_cat").status == 400
    assert not elastic.log


def test_bodies_past_the_limits_get_413(proxy, elastic):
    proxy.options.update(max_body="64KiB", max_inflated="1MiB")
    big = ndjson(action("index", "a"), {"s": "x" * (2 << 20)})
    answers = [proxy.send("POST", "/_bulk", big), proxy.send("POST", "/_bulk", iter([big])),
               proxy.send("POST", "/_bulk", gzip.compress(big), {"Content-Encoding": "gzip"})]
    assert [(each.status, each.json()["error"]["reason"].split()[-1]) for each in answers] == [
        (413, "proxy.max_body"), (413, "proxy.max_body"), (413, "proxy.max_inflated")]
    cut = gzip.compress(ndjson(*WRITE))[:-9]
    assert proxy.send("POST", "/_bulk", cut, {"Content-Encoding": "gzip"}).status == 400
    assert not elastic.log


def test_writes_past_the_memory_limit_get_429(proxy, elastic):
    proxy.options["memory"] = "64KiB"
    big = action("index", "a"), {"s": "x" * 100_000}
    gate = elastic.delay_answer()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        first = pool.submit(proxy.bulk, *big)
        gate.wait()
        assert proxy.bulk(*big).status == 429
        gate.release()
        assert first.result().status == 200
    assert proxy.bulk(*big).status == 200


def test_connections_past_the_limit_get_429_and_idle_ones_are_closed(proxy):
    proxy.options.update(connections=1, idle="2s")
    link = proxy.connect()
    assert proxy.send("GET", "/", link=link).status == 200
    assert proxy.send("GET", "/").status == 429
    assert link.sock.recv(1) == b""
    wait_until(lambda: proxy.send("GET", "/").status == 200)


def test_a_write_is_recorded_even_if_its_client_has_left(proxy, escrow, elastic):
    gate = elastic.delay_answer()
    link = proxy.connect()
    link.request("POST", f"/{elastic.index}/_bulk", ndjson(*WRITE),
                 {"Content-Type": "application/json"})
    gate.wait()
    link.close()
    gate.release()
    escrow.wait_for(acked=1)


def test_it_serves_tls(proxy, escrow):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=proxy", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"],
                   cwd=escrow.folder, check=True, capture_output=True)
    proxy.options.update(cert_file="cert.pem", key_file="cert.pem")
    assert "a pair" in escrow.run("run", expect=2).stderr
    proxy.options.update(key_file="key.pem")
    proxy.tls = ssl.create_default_context(cafile=escrow.folder / "cert.pem")
    assert statuses(proxy.bulk(action("index", "a"), {"s": "x" * 1_000_000})) == [201]


def test_a_request_under_way_is_finished_before_stopping(proxy, escrow, elastic):
    gate = elastic.delay_answer()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        link = proxy.connect()
        writing = pool.submit(proxy.bulk, *WRITE)
        gate.wait()
        escrow.signal(signal.SIGTERM)
        escrow.wait_for_log("stopping")
        assert proxy.send("GET", "/", link=link).status == 503
        gate.release()
        assert statuses(writing.result()) == [201]
    assert (escrow.daemon.wait(), escrow.counts()["acked"]) == (0, 1)


def test_the_proxy_outlives_a_flow_that_ends(proxy, escrow, elastic):
    escrow.config["flows"] = [{"name": "main", "index": elastic.index, "id": "position",
                               "file": "-"}]
    escrow.start()
    escrow.wait_until(lambda: escrow.status()["flows"][0]["state"] == "ended")
    assert statuses(proxy.bulk(*WRITE)) == [201]


def test_it_runs_without_a_config_file(proxy, escrow, elastic):
    escrow.daemon = Daemon([BINARY, "proxy", "--listen", "127.0.0.1:0", "--url", elastic.url],
                           cwd=escrow.folder)
    try:
        assert statuses(proxy.bulk(*WRITE)) == [201]
    finally:
        escrow.stop()
    assert proxy.show("a")["state"] == "acked"


@pytest.mark.parametrize("options, says", [
    ({"listen": "9201"}, "an address and port"), ({"cert_file": "c.pem"}, "both"),
    ({"filters": [("uppercas", {})]}, "uppercase"),
    ({"observe": True, "filters": [("drop", {})]}, "changes nothing")])
def test_check_names_a_mistake_in_the_proxys_options(proxy, escrow, options, says):
    assert "a proxy" in escrow.run("check").stdout
    proxy.options.update(options)
    assert re.search(says, escrow.run("check", expect=2).stderr)


def test_a_compressed_body_is_read_to_its_last_member_or_refused(proxy, escrow, elastic):
    dice = random.Random(2)
    members = [gzip.compress(ndjson(action("index", str(n)), {"s": dice.randbytes(size).hex()}))
               for n, size in enumerate((1, 400_000, 7))]
    body, target = b"".join(members), f"/{elastic.index}/_bulk"
    damaged = body[:-6] + bytes([body[-6] ^ 1]) + body[-5:]
    for bad in [b"", b"plain", damaged, body + b"x", *(body[:-cut] for cut in (1, 8, 9, 5000))]:
        assert "damaged" in proxy.send("POST", target, bad, {"Content-Encoding": "gzip"}).json()[
            "error"]["reason"]
    assert statuses(proxy.send("POST", target, body, {"Content-Encoding": "gzip"})) == [201] * 3
    assert escrow.counts() == {"read": 3, "acked": 3}
