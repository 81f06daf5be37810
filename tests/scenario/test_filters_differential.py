"""The filters against the cluster's own processors, on the same pipelines and documents."""
import collections
import datetime
import json
import os
import re

import pytest

from support.pipelines import FILTERS, Dice

SEED = int(os.environ.get("ESCROW_TEST_SEED", 1))
PIPELINES, DOCS = 50, 14  # for each of 15 filters: 10,500 cases
SAME_MESSAGE = re.compile(r"no: |unable to parse date|unable to convert \[[^{]*$|"
                          r"field \[[\w.]+\] (already exists|doesn't exist|not present)")


def canonical(doc):
    """Unlike ==, tells 1 from 1.0 and from true."""
    return json.dumps(doc, sort_keys=True, ensure_ascii=False)


def by_the_cluster(elastic, pipeline, docs):
    answer = elastic.call("POST", "/_ingest/pipeline/_simulate",
                          {"pipeline": pipeline, "docs": [{"_source": doc} for doc in docs]})
    for result in answer["docs"]:
        if result is None:
            yield "drop", None
        elif "doc" in result:
            yield "index", canonical(result["doc"]["_source"])
        else:
            reason = result["error"]["reason"] or ""
            yield "hold", reason if SAME_MESSAGE.match(reason) else None


def by_escrow(escrow, cases):
    """One run for all of them, with a flow for each pipeline."""
    escrow.config["flows"] = [
        {"name": f"p{n}", "file": "unread", "id": "position", "index": "events",
         "filters": escrow.write(f"p{n}.json", json.dumps(pipeline))}
        for n, (pipeline, _) in enumerate(cases)]
    # Seen from the middle of this year, a date without a year is in it, as it is for the cluster.
    start = datetime.datetime(datetime.date.today().year, 1, 1)
    middle = f"{start + (start.replace(start.year + 1) - start) / 2:%FT%TZ}"
    lines = "".join(json.dumps({"flow": f"p{n}", "value": doc, "time": middle}) + "\n"
                    for n, (_, docs) in enumerate(cases) for doc in docs)
    return [result["changes"][0]
            for result in escrow.run("test", "--json", input=lines).json()["results"]]


@pytest.mark.full_cluster
@pytest.mark.parametrize("filter", FILTERS)
def test_a_filter_gives_what_the_cluster_gives(filter, elastic, escrow):
    dice = Dice(f"{SEED} {filter}")
    cases = [dice.case(filter, DOCS) for _ in range(PIPELINES)]
    changes = iter(by_escrow(escrow, cases))
    outcomes, differences = collections.Counter(), []

    for pipeline, docs in cases:
        for doc, (outcome, detail) in zip(docs, by_the_cluster(elastic, pipeline, docs)):
            change = next(changes)
            ours = change["error"]["reason"] if change["outcome"] == "hold" \
                else canonical(change.get("doc"))
            outcomes[outcome if detail != canonical(doc) else "untouched"] += 1
            if change["outcome"] != outcome or detail not in (None, ours):
                differences.append(f"{json.dumps(pipeline)}\n  on {canonical(doc)}\n"
                                   f"  cluster: {outcome} {detail}\n"
                                   f"  escrow:  {change['outcome']} {ours}")

    assert not differences, f"{len(differences)} differ:\n" + "\n".join(differences[:5])
    assert outcomes.total() == PIPELINES * DOCS
    assert outcomes["hold"] and outcomes["index"] + outcomes["drop"] >= 70, outcomes


@pytest.mark.full_cluster
@pytest.mark.parametrize("format, shape", [
    ("week_date", "%G-W%V-%u"), ("strict_weekyear_week", "%G-W%V"), ("YYYY/w/e", "%G/%-V/%u"),
    ("weekyear_week_day", "%G-W%V-%u"), ("week_date_time", "%G-W%V-%uT01:02:03.004Z"),
    ("week_date_time_no_millis", "%G-W%V-%uT01:02:03Z"), ("basic_week_date", "%GW%V%u"),
    ("basic_week_date_time", "%GW%V%uT010203.004Z"),
    ("basic_week_date_time_no_millis", "%GW%V%uT010203Z")])
def test_week_dates_are_the_clusters_around_new_year(format, shape, elastic, escrow):
    days = [datetime.date(year, 1, 1) + datetime.timedelta(n)
            for year in range(2015, 2029) for n in range(-5, 6)]
    docs = [{"a": day.strftime(shape), "b": str(day)} for day in days]
    pipeline = {"processors": [
        {"date": {"field": "a", "formats": [format]}},
        {"date": {"field": "b", "formats": ["ISO8601"], "target_field": "b",
                  "output_format": format}}]}
    assert [("index", canonical(change.get("doc"))) for change in by_escrow(
        escrow, [(pipeline, docs)])] == list(by_the_cluster(elastic, pipeline, docs))
