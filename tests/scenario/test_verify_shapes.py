"""Verify on inputs of other shapes than one index of small documents from one partition."""
import json

import pytest

from support.relay import Response
from support.verifying import bulk, findings, report, verify

KAFKA = "--against", "kafka"
both = pytest.mark.parametrize("against", [(), KAFKA], ids=["ledger", "kafka"])


@pytest.fixture
def indices(kafka, elastic, escrow):
    """Three indices of two documents: 0 and 3 in the first, 1 and 4, 2 and 5."""
    escrow.flow.update(index=elastic.index + "-{key:part}", id={"field": "n"})
    kafka.send_all((json.dumps({"part": n % 3, "n": n}), {"n": n}) for n in range(6))
    escrow.run_once()
    return [f"{elastic.index}-{part}" for part in range(3)]


@both
@pytest.mark.parametrize("method", [(), ("--method", "mget")], ids=["scanned", "searched"])
def test_listed_ids_are_found_in_whichever_index(against, method, indices, elastic, escrow):
    elastic.delete("0", indices[0])
    elastic.delete("3", indices[0])
    elastic.put("1", {"n": -1}, indices[1])
    elastic.put("2", {}, indices[0])

    ids = escrow.write("ids", "0\n1\n2\n4\nnone\n")
    assert verify(escrow, *against, *method, "--ids", ids) == [
        ("differs", "1"), ("extra", "2"), ("missing", "0")]


def test_a_listed_id_need_not_be_in_every_index(indices, elastic, escrow):
    elastic.delete("1", indices[1])

    escrow.run("replay", "--ids", escrow.write("ids", "1\n2\n"))
    assert elastic.ids(indices[1]) == ["1", "4"]
    refusal = escrow.run("replay", "--ids", escrow.write("ids", "1\nnone\n"), expect=2).stderr
    assert "could not mend 1 documents" in refusal


def test_incremental_scans_only_the_index_that_was_made_anew(indices, elastic, escrow):
    assert verify(escrow, *KAFKA, "--incremental") == []
    elastic.call("DELETE", f"/{indices[1]}")
    elastic.put("stranger", {}, indices[1])
    elastic.delete("5", indices[2])

    result = escrow.run("verify", "main", *KAFKA, "--incremental", expect=1)
    assert findings(result) == [
        ("extra", "stranger"), ("missing", "1"), ("missing", "4"), ("missing", "5")]
    assert [index for index in indices if f"{index} has another history" in result.stderr] == [
        indices[1]]


def test_the_proof_takes_the_latest_of_many_acks_in_many_segments(kafka, elastic, escrow):
    escrow.config["ledger"]["segment_bytes"] = "64KiB"
    elastic.create(settings={"number_of_shards": 3})
    ids = [f"{'é' * (n % 50 == 0)}document-{n}" for n in range(3000)]
    for step in (1, 2, 3):
        kafka.send_all((id, {"step": step}) for id in ids[::step])
        escrow.run_once()
    assert len(list(escrow.ledger.glob("*.seg"))) > 1
    assert report(escrow, "--method", "proof", expect=0)["checked"] == 3000

    elastic.delete(ids[1500])
    elastic.put(ids[1001], {})
    assert verify(escrow, "--method", "proof") == [("differs", ids[1001]), ("missing", ids[1500])]


def test_a_files_acked_lines_tell_a_rewrite_from_an_edit(elastic, escrow):
    escrow.write("in.ndjson", "\n\n".join(json.dumps({"id": n % 50, "v": n}) for n in range(100)))
    escrow.flow.update(file="in.ndjson", id={"field": "id"}, version={"field": "v"})
    escrow.run_once()
    bulk(elastic, [({"_id": str(id), "version": id + 50, "version_type": "external_gte"},
                    {"id": id, "v": id + 50, **more})
                   for id, more in ((0, {}), (7, {"edited": True}), (49, {}))])

    assert [(found["id"], found["fields"]) for found in report(escrow)["findings"]] == [
        ("7", ["edited"])]


def test_large_documents_come_in_small_pages(kafka, elastic, escrow):
    elastic.create(mappings={"dynamic": False})
    kafka.send_all((f"k{n}", {"text": "x" * 500_000}) for n in range(30))
    escrow.run_once()
    pages = []

    def measure(request, forward):
        response = forward(request)
        pages.append(len(response.body))
        return response
    elastic.intercept(measure, when=lambda request: "_search" in request.path)

    assert report(escrow, "--content", expect=0)["fetched"] == 30
    assert 500_000 < max(pages) < 8_000_000


def test_many_gaps_take_few_requests(elastic, escrow):
    keys = range(0, 6000, 2)
    bulk(elastic, [({}, {"n": key}) for key in keys])

    found = escrow.invoke("verify", "--url", elastic.url, "--index", elastic.index, "--gaps", "n",
                          "--idle", expect=1)
    assert findings(found) == sorted(("missing", str(key + 1)) for key in keys[:-1])
    assert len(elastic.log) < 15


def test_findings_end_with_what_to_do_next(kafka, elastic, escrow):
    kafka.produce("a", "b")
    escrow.run_once()
    elastic.call("DELETE", f"/{elastic.index}")
    elastic.put("a", {"key": "a", "@version": "1"})
    elastic.put("b", {"key": "b"})

    advice = escrow.run("verify", "main", *KAFKA, expect=1).stderr
    assert "1 of the differing have another writer's versions" in advice and "--repair" in advice
    assert verify(escrow, *KAFKA, "--ignore", "@version") == []
    assert "--repair" not in escrow.run("verify", "main", *KAFKA, "--repair").stderr


def test_a_copy_by_reindex_is_compared_with_the_originals_acks(kafka, elastic, escrow):
    kafka.produce("a", "b", "c", "gone")
    escrow.run_once()
    copy = elastic.index + "-2"
    assert elastic.count() == 4
    elastic.call("POST", "/_reindex", {"source": {"index": elastic.index},
                                       "dest": {"index": copy, "version_type": "external"}})
    assert report(escrow, "--index", copy, expect=0)["checked"] == 4

    kafka.send_all([("a", {"n": 2}), ("gone", None), ("new", {})])
    escrow.run_once()

    assert verify(escrow, "--index", copy) == [
        ("differs", "a"), ("extra", "gone"), ("missing", "new")]
    assert "--against kafka" in escrow.run("verify", "--index", copy, "--repair", expect=2).stderr


def test_a_loss_costs_the_fetch_of_its_neighbours_only(kafka, elastic, escrow):
    kafka.send_all((f"k{n}", {}) for n in range(6000))
    escrow.run_once()
    usual = report(escrow, expect=0)["fetched"]
    elastic.delete("k2000")
    elastic.delete("k4000")
    elastic.intercept(lambda request, forward: Response.of({"error": "busy"}, 429),
                      when=lambda request: b"histogram" in request.body, times=2)

    result = report(escrow, expect=1)
    assert sorted(found["id"] for found in result["findings"]) == ["k2000", "k4000"]
    assert result["fetched"] <= usual + 2 * 63
