"""What a cluster hides: fields of _source, its shards, its sequence numbers.

The relay plays the clusters that cannot be had here.
"""
import json

import pytest

from support.cdc import PLACEHOLDER, change
from support.relay import Response
from support.verifying import report, verify

KAFKA = "--against", "kafka"


def edit_description(elastic, edit):
    def edit_each(answer):
        for about in answer.values():
            edit(about)
    elastic.edit_answer(edit_each, when=lambda request: request.method == "GET" and
                        request.path == f"/{elastic.index}")


def edit_text(elastic, edit):
    """Of every answer that has documents."""
    def fault(request, forward):
        answer = forward(request)
        return Response.of(json.loads(edit(json.dumps(answer.json()))), answer.status)
    elastic.intercept(fault, when=lambda request: "_search" in request.path or
                      "_mget" in request.path)


def test_the_fields_that_source_keeps_are_compared_and_the_rest_named(kafka, elastic, escrow):
    elastic.create(mappings={"_source": {"excludes": ["meta.secret"]}})
    kafka.send_all((key, {"n": 1, "meta": {"secret": 1, "open": 2}}) for key in "ab")
    escrow.run_once()

    assert report(escrow, "--content", expect=2)["unchecked"] == {"content": 2}
    assert verify(escrow, "--content", "--ignore", "meta.secret") == []
    elastic.put("a", {"n": 2, "meta": {"open": 2}})
    finding, = report(escrow, "--content", expect=2)["findings"]
    assert (finding["id"], finding["fields"]) == ("a", ["n"])


@pytest.mark.parametrize("hide", ["synthetic", "vectors"])
def test_a_source_that_is_not_given_back_as_it_was_sent_is_no_finding(hide, kafka, elastic, escrow):
    def describe(about):
        if hide == "synthetic":
            about["settings"]["index.mode"] = "logsdb"
        elif "mappings" in about:
            about["mappings"]["properties"]["v"] = {"type": "dense_vector"}
    kafka.send("a", {"n": 1, "v": [2, 1]})
    escrow.run_once()
    edit_description(elastic, describe)
    edit_text(elastic, lambda text: text.replace(
        ', "v": [2, 1]', ', "v": [1, 2]' if hide == "synthetic" else ""))

    found = report(escrow, "--content", "--repair", expect=2)
    assert (found["findings"], found["unchecked"]) == ([], {"content": 1})
    assert verify(escrow, *KAFKA) == verify(escrow, "--content", "--ignore", "v") == []


@pytest.mark.parametrize("flags", [(), KAFKA, (*KAFKA, "--incremental")],
                         ids=["ledger", "kafka", "incremental"])
@pytest.mark.parametrize("hide", ["shards", "sequence numbers"])
def test_an_index_that_allows_no_proof_is_scanned_whole(hide, flags, kafka, elastic, escrow):
    elastic.create(settings={"number_of_shards": 4})
    if hide == "shards":
        edit_description(elastic, lambda about: about["settings"].pop("index.number_of_shards"))
    else:
        edit_description(elastic, lambda about: about["settings"].update(
            {"index.disable_sequence_numbers": "true"}))
        edit_text(elastic, lambda text: text.replace('"_seq_no"', '"gone"'))
        elastic.edit_answer(lambda answer: [item["index"].update(_seq_no=-2)
                                            for item in answer["items"]])
    kafka.produce(*map(str, range(20)))
    escrow.run_once()
    assert verify(escrow, *flags) == []
    for n in range(12):
        elastic.put(f"x{n}", {})
    elastic.delete("3")
    assert verify(escrow, *flags) == sorted([("extra", f"x{n}") for n in range(12)] +
                                            [("missing", "3")])


@pytest.mark.parametrize("excludes, is_held", [("big.secret", True), ("title", False)])
def test_unchanged_columns_never_come_from_a_source_that_lacks_a_part(excludes, is_held, kafka,
                                                                      elastic, escrow):
    escrow.flow["format"] = "debezium"
    elastic.create(mappings={"_source": {"excludes": [excludes]}})
    kafka.send({"id": 1}, change("c", {"id": 1, "title": "a", "big": {"secret": 1, "open": 2}}))
    escrow.run_once()
    kafka.send({"id": 1}, change("u", {"id": 1, "title": "b", "big": PLACEHOLDER}))
    escrow.run_once(expect=int(is_held))
    assert [item.doc["big"] for item in elastic.sent()] == \
        [{"secret": 1, "open": 2}] * (1 if is_held else 2)
