"""Elasticsearch's time series refuse an ID. For OpenSearch, which has none, the relay plays one."""
import json

import pytest


@pytest.fixture(autouse=True)
def series(elastic, escrow):
    escrow.flow["id"] = "position"
    node, *_ = elastic.call("GET", "/_nodes/_local/os")["nodes"].values()
    if int(node["version"].split(".")[0]) >= 8:
        elastic.create({"host": {"type": "keyword", "time_series_dimension": True},
                        "@timestamp": "date"},
                       settings={"index.mode": "time_series", "index.routing_path": ["host"]})
        return True

    def name_them(request, forward):
        lines = [{"create": {"_index": elastic.index,
                             "_id": item.doc["host"] + item.doc["@timestamp"]}}
                 for item in request.items]
        request.body = "".join(f"{json.dumps(line)}\n{json.dumps(item.doc)}\n"
                               for line, item in zip(lines, request.items)).encode()
        return forward(request)
    elastic.intercept(name_them, when=lambda request: request.is_bulk and not request.items[0].id)
    elastic.answer(lambda item: item.id, 400, type="document_parsing_exception",
                   reason="_id must be unset or set to [x], because it is in time_series mode")


def sample(n, value=0):
    return None, {"host": f"h{n % 7}", "@timestamp": f"2027-01-01T00:{n // 60:02}:{n % 60:02}Z",
                  "value": value}


def test_samples_land_once_and_one_that_collides_is_held(series, kafka, elastic, escrow):
    kafka.send_all([*(sample(n) for n in range(500)), sample(3, value=1)])
    escrow.run_once(expect=1)
    assert escrow.counts() == {"read": 501, "acked": 500, "held": 1}
    assert [(held["error"]["class"], held["doc"]["host"]) for held in escrow.held()] == [
        ("conflict", "h3")]

    elastic.lose_answer()
    kafka.send_all(sample(n) for n in range(500, 600))
    escrow.run_once(expect=1)
    escrow.run("replay", "--from-offset", 501)
    assert elastic.count() == 600 and escrow.counts()["held"] == 1
    if series:
        assert "is a time series" in escrow.run("verify", expect=2).stderr
