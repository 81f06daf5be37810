"""Real clients through the proxy, and the requests of Logstash and Filebeat."""
import gzip
import subprocess
import zlib

import pytest
from elasticsearch import Elasticsearch, helpers
from support import ROOT, wait_until
from support.proxy import LOGSTASH_FILTER, Proxy, action, ndjson, statuses
from support.relay import Response

MEND = """
rule("no number", { class = "mapping", field = "n" }, function(failure)
  if failure.doc:get("n") == "mend" then
    failure.doc:set("n", 0)
    return resend()
  end
end)
"""
RSYSLOG = """
global(workDirectory="{folder}")
module(load="imfile")
module(load="omelasticsearch")
template(name="body" type="list") {{ property(name="msg") }}
input(type="imfile" file="{folder}/events" tag="events" ruleset="ship")
ruleset(name="ship") {{
    action(type="omelasticsearch" server="{url}" searchIndex="{index}" searchType=""
           esVersion.major="8" template="body" bulkmode="{bulk}")
}}
"""
NUMBERS = [1, "mend", "hold", 4]


@pytest.fixture
def proxy(escrow, elastic):
    escrow.rules(MEND)
    return Proxy(escrow, elastic.create({"n": "integer"}))


@pytest.fixture
def branded(elastic):
    """Has the relay speak as Elasticsearch does, which Elastic's clients insist on."""
    def brand(request, forward):
        for name in "Accept", "Content-Type":
            if "vnd.elasticsearch" in request.headers.get(name, ""):
                request.headers.replace_header(name, "application/json")
        response = Response.of({"version": {"number": "8.15.0"}}) if request.path == "/" else \
            Response.of({"license": {"status": "active"}}) if request.path == "/_license" else \
            forward(request)
        response.headers["X-Elastic-Product"] = "Elasticsearch"
        return response
    elastic.intercept(brand, when=lambda request: True)


def assert_mended_and_held(escrow, elastic):
    assert sorted(doc["n"] for doc in elastic.docs().values()) == [0, 1, 4]
    assert [held["doc"]["n"] for held in escrow.held()] == ["hold"]


@pytest.mark.parametrize("bulk", ["on", "off"])
def test_rsyslog(proxy, escrow, elastic, bulk):
    escrow.write("events", ndjson(*({"n": n} for n in NUMBERS)))
    config = escrow.write("rsyslog.conf", RSYSLOG.format(
        folder=escrow.folder, url=proxy.url, index=elastic.index, bulk=bulk))
    with subprocess.Popen(["/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", config]) as rsyslog:
        try:
            wait_until(lambda: elastic.count() == 3 and escrow.held())
        finally:
            rsyslog.terminate()
    assert_mended_and_held(escrow, elastic)


@pytest.mark.usefixtures("branded")
def test_the_official_python_clients_bulk_helper(proxy, escrow, elastic):
    elastic.answer_once("3", 429)
    with Elasticsearch(proxy.url, http_compress=True) as client:
        results = list(helpers.streaming_bulk(
            client, ({"_index": elastic.index, "_id": str(id), "n": n}
                     for id, n in enumerate(NUMBERS)),
            raise_on_error=False, max_retries=1, initial_backoff=0))
        assert client.get(index=elastic.index, id="1")["_source"] == {"n": 0}
    assert [(ok, item["index"]["_id"]) for ok, item in results] == [
        (True, "0"), (True, "1"), (False, "2"), (True, "3")]
    assert_mended_and_held(escrow, elastic)


@pytest.mark.usefixtures("branded")
@pytest.mark.parametrize("op, asks", [
    pytest.param("index", ["HEAD /", "GET /", "GET /_license", "GET /_nodes/http"], id="logstash"),
    pytest.param("create", ["GET /", "GET /_license", "GET /_ingest/pipeline"], id="filebeat")])
def test_a_shippers_sequence_of_requests(proxy, escrow, elastic, op, asks):
    link = proxy.connect()

    def send(method, target, body=None, headers=None):
        answer = proxy.send(method, target, body, headers, link)
        assert answer.headers["X-Elastic-Product"] == "Elasticsearch"
        assert answer.headers["Content-Type"].startswith("application/json")
        return answer

    for ask in asks:
        assert send(*ask.split()).status in (200, 404)
    assert send("GET", "/_license").json() == {"license": {"status": "active"}}
    template = f"/_index_template/{elastic.index}"
    assert send("GET", template).status == 404
    assert send("PUT", template, {"index_patterns": [elastic.index + "-*"]}).status == 200

    def bulk(numbers):
        body = ndjson(*(line for n in numbers for line in (
            {op: {"_id": None, "_index": elastic.index, "routing": None}} if op == "index"
            else action(op, _index=elastic.index), {"n": n})))
        return send("POST", f"/_bulk?{LOGSTASH_FILTER}", iter([gzip.compress(body)]),
                    {"Content-Encoding": "gzip", "Accept-Encoding": "gzip,deflate"}).json()

    elastic.answer_once(lambda item: item.doc["n"] == 4, 429)
    first = bulk(NUMBERS)
    assert (first["errors"], [item[op]["status"] for item in first["items"]]) == (
        True, [201, 201, 400, 429])
    assert len(escrow.held()) == 2
    assert bulk([4]) == {"errors": False, "items": [{op: {"status": 201}}]}
    assert_mended_and_held(escrow, elastic)


def test_the_logstash_example_is_valid(escrow):
    assert "a proxy" in escrow.invoke("check", "-c", ROOT / "examples/logstash/escrow.lua").stdout


def test_a_gzip_body_that_is_flushed_but_not_finished(proxy, elastic, escrow):
    escrow.config["elastic"]["urls"] = [elastic.cluster_url]  # the relay wants whole gzip
    packer = zlib.compressobj(wbits=31)
    body = packer.compress(b'{"index":{"_id":"a"}}\n{"n":1}\n') + packer.flush(zlib.Z_SYNC_FLUSH)
    answer = proxy.send("POST", f"/{elastic.index}/_bulk", body, {"Content-Encoding": "gzip"})
    assert answer.status == 200 and elastic.docs() == {"a": {"n": 1}}
    assert escrow.counts() == {"read": 1, "acked": 1}


def test_a_client_that_resends_whole_batches_hears_success_for_what_is_held(proxy, escrow, elastic):
    proxy.options["answer_held"] = "success"
    lines = [line for n in NUMBERS for line in (action("create"), {"n": n})]
    answer = proxy.bulk(*lines)
    escrow.kill()
    assert not answer.json()["errors"] and statuses(answer) == [201, 201, 200, 201]
    assert_mended_and_held(escrow, elastic)

    elastic.set({"blocks.write": True})
    assert statuses(proxy.bulk(*lines)) == [403] * 4
