"""Filters in a flow. test_filters_differential.py compares their results with the cluster's."""
import datetime
import json
import zoneinfo

import pytest

TWEETS = {"1": {"retweets": "4", "lang": "en"}, "2": {"retweets": "32", "lang": "fr"},
          "3": {"retweets": "", "lang": "nl"}}
MENDED = {"1": {"retweets": 4, "lang": "EN"}, "2": {"retweets": 32, "lang": "FR"},
          "3": {"retweets": 0, "lang": "NL"}}
CONVERT = {"field": "retweets", "type": "integer"}
ZERO = {"field": "retweets", "value": 0}
TWEET_PROCESSORS = [{"convert": {**CONVERT, "on_failure": [{"set": ZERO}]}},
                    {"uppercase": {"field": "lang"}}]
ADVICE = "leave it in the cluster"


def offline(escrow, filters, **flow):
    escrow.flow.update({"file": "unread", "id": "position", "filters": filters, **flow})


def changes(escrow, *values):
    cases = "".join(json.dumps({"value": value}) + "\n" for value in values)
    report = escrow.run("test", "--json", input=cases).json()
    return [case["changes"][0] for case in report["results"]]


def results(escrow, *values):
    """The document for each value, or else why there is none."""
    return [change["doc"] if change["outcome"] == "index" else change["error"]["reason"]
            for change in changes(escrow, *values)]


def test_the_tweet_pipeline_as_local_filters(kafka, elastic, escrow):
    escrow.flow["filters"] = [("convert", {**CONVERT, "on_failure": [("set", ZERO)]}),
                              ("uppercase", {"field": "lang"})]
    kafka.send_all(TWEETS.items())
    escrow.run_once()
    assert elastic.docs() == MENDED


@pytest.mark.full_cluster
def test_the_tweet_pipeline_in_the_cluster(kafka, elastic, escrow):
    escrow.flow["pipeline"] = elastic.pipeline(*TWEET_PROCESSORS)
    kafka.send_all(TWEETS.items())
    escrow.run_once()
    assert elastic.docs() == MENDED


def test_the_tweet_pipeline_with_a_rule_in_place_of_on_failure(kafka, elastic, escrow):
    escrow.flow["filters"] = [("convert", CONVERT), ("uppercase", {"field": "lang"})]
    escrow.rules("""
        rule("empty retweets", { class = "filter", field = "retweets" }, function(failure)
          failure.doc:set("retweets", 0)
          return resend()
        end)""")
    kafka.send_all(TWEETS.items())
    escrow.run_once()
    assert elastic.docs() == MENDED


@pytest.mark.full_cluster
def test_a_pipeline_fetched_from_the_cluster_runs_as_filters(elastic, escrow):
    name = elastic.pipeline(*TWEET_PROCESSORS, description="tweets", version=3)
    escrow.write("tweets.json", elastic.exchange("GET", f"/_ingest/pipeline/{name}?pretty")[1])
    offline(escrow, "tweets.json")
    assert results(escrow, *TWEETS.values()) == list(MENDED.values())


def test_a_pipeline_file_may_have_a_bom_and_crlf(escrow):
    text = json.dumps({"processors": TWEET_PROCESSORS}, indent="\t")
    offline(escrow, escrow.write("tweets.json", "\ufeff\r\n" + text.replace("\n", "\r\n\r\n")))
    assert results(escrow, *TWEETS.values()) == list(MENDED.values())


def test_an_unhandled_failure_is_held_and_replays_once_it_is_handled(kafka, elastic, escrow):
    escrow.flow["filters"] = [("uppercase", {"field": "lang"}), ("convert", CONVERT)]
    kafka.send_all(TWEETS.items())
    escrow.run_once(expect=1)
    [held] = escrow.held()
    assert held["id"] == "3"
    assert held["error"].items() >= {"class": "filter", "processor": "convert", "field": "retweets",
                                     "reason": "unable to convert [] to integer"}.items()

    escrow.flow["on_failure"] = [("set", ZERO)]
    escrow.run("replay", "--held")
    assert elastic.docs() == MENDED


def test_untouched_fields_keep_their_bytes(kafka, elastic, escrow):
    escrow.flow["filters"] = [("uppercase", {"field": "in.lang"}),
                              ("set", {"field": "price", "value": 19.99})]
    body = b'{"z": 98765432109876543.21, "in": {"s":"\\u00e9\\/", "lang":"%s", "n":1.10E0}%s}'
    kafka.send_all([("1", body % (b"en", b""))])
    escrow.run_once()
    assert elastic.raw("1") == body % (b"EN", b',"price":19.99')


@pytest.mark.parametrize("setting, left", [({}, {}), ({"on_drop": "keep"}, {"1": {"spam": False}})])
def test_dropping_a_keyed_change_deletes_its_older_version(kafka, elastic, escrow, setting, left):
    escrow.flow.update(filters=[("drop", {"if": "ctx.spam"})], **setting)
    kafka.send_all([("1", {"spam": False})])
    escrow.run_once()
    kafka.send_all([("1", {"spam": True})])
    escrow.run_once()
    assert elastic.docs() == left
    assert escrow.counts() == {"read": 2, "acked": 1, "dropped": 1}


def test_each_filter_has_counters(kafka, escrow):
    escrow.flow["filters"] = [("convert", {**CONVERT, "tag": "n", "on_failure": [["drop"]]}),
                              ("uppercase", {"field": "lang", "if": "ctx.retweets > 9"})]
    kafka.send_all(TWEETS.items())
    escrow.start()
    escrow.wait_for(read=3, pending=0)
    assert escrow.status()["flows"][0]["filters"] == [
        {"filter": "convert", "tag": "n", "applied": 3, "failed": 1, "dropped": 0},
        {"filter": "drop", "tag": None, "applied": 1, "failed": 0, "dropped": 1},
        {"filter": "uppercase", "tag": None, "applied": 1, "failed": 0, "dropped": 0}]


def test_a_failure_passes_through_every_handler_to_the_flows_own(escrow):
    def adding(word, **more):
        return {"fail": {"message": "{{{_ingest.on_failure_message}}}" + word, **more}}
    nested = adding("!")
    for _ in range(40):
        nested = adding("!", on_failure=[nested])
    pipeline = {"processors": [{"convert": {**CONVERT, "on_failure": [nested]}}, {"drop": {}}],
                "on_failure": [adding("?", tag="last")]}
    told = "{{_ingest.on_failure_processor_%s}}"
    offline(escrow, escrow.write("deep.json", json.dumps(pipeline)), on_failure=[("set", {
        "field": "why", "value": ["{{_ingest.on_failure_message}}", told % "type", told % "tag"]})])
    message = "unable to convert [x] to integer" + "!" * 41 + "?"
    assert results(escrow, {"retweets": "x"}) == [
        {"retweets": "x", "why": [message, "fail", "last"]}]


@pytest.mark.parametrize("filter, held", [
    (("uppercase", {"field": "body", "ignore_missing": True}), True),
    (("remove", {"field": "body.text", "ignore_failure": True}), True),
    (("remove", {"field": "body"}), False),
    (("trim", {"field": "body", "on_failure": [["drop"]]}), True),
    (("set", {"field": "summary", "value": "{{body}}"}), True),
    (("set", {"field": "body.seen", "value": True}), True),
    (("drop", {"if": "ctx.body == null"}), True),
    (("remove", {"keep": "id"}), True),
    (("uppercase", {"field": "title", "if": "ctx.containsKey('id')"}), False),
    (("set", {"field": "summary", "value": "{{title}}"}), False),
])
def test_a_filter_that_needs_an_unchanged_column_holds_the_change(kafka, escrow, filter, held):
    escrow.flow.update(format="debezium", filters=[filter], on_failure=[["drop"]])
    after = {"id": 1, "title": "new", "body": "__debezium_unavailable_value"}
    case = {"key": {"id": 1}, "value": {"op": "u", "before": None, "after": after, "source": {}}}
    [change] = escrow.run("test", "--json", input=json.dumps(case)).json()["results"][0]["changes"]
    assert change["outcome"] == ("hold" if held else "index")
    assert not held or "REPLICA IDENTITY FULL" in change["error"]["reason"]


@pytest.mark.parametrize("processor, named", [
    ({"enrich": {"field": "a"}}, '"enrich"'),
    ({"remove": {"except": "a"}}, '"except"'),
    ({"drop": {"if": "ctx.a instanceof UUID"}}, "[UUID]"),
    ({"drop": {"if": "!(" * 200 + "true" + ")" * 200}}, "nested more than 200"),
    ({"drop": {"if": {"id": "stored"}}}, '"id"'),
    ({"gsub": {"field": "a", "pattern": "(a)", "replacement": "$2"}}, "names no group"),
    ({"date": {"field": "a", "formats": ["yyyy-QQ"]}}, "`QQ`"),
    ({"date": {"field": "a", "formats": ["yyyy-ww"]}}, "needs `Y`"),
    ({"date": {"field": "a", "formats": ["YYYY-ww"], "locale": "en-US"}}, "ISO 8601"),
    ({"date": {"field": "a", "formats": ["MMM"], "locale": "fr"}}, '"fr"'),
    ({"date": {"field": "a", "formats": ["UNIX"], "timezone": "Mars/Base"}}, "[Mars/Base]"),
])
def test_what_cannot_run_here_is_refused_by_name(escrow, processor, named):
    pipeline = {"processors": [{"drop": {}}, processor]}
    offline(escrow, escrow.write("theirs.json", json.dumps(pipeline)))
    refusal = escrow.run("check", expect=2).stderr
    assert "theirs.json: processors[2]" in refusal and named in refusal and ADVICE in refusal


@pytest.mark.parametrize("text, message", [
    ('{"processors":\n[}', "line 2: invalid JSON at byte 17"),
    ('{"a": {"processors": []}, "b": {"processors": []}}', "holds 2 pipelines"),
    ("", "must hold an ingest pipeline"),
])
def test_a_file_that_is_not_one_pipeline_is_refused(escrow, text, message):
    offline(escrow, escrow.write("theirs.json", text))
    assert message in escrow.run("check", expect=2).stderr


DATE = {"field": "a", "target_field": "a"}


@pytest.mark.parametrize("name, options, before, after", [
    # Options that only Elasticsearch has, or only one of the two.
    ("set", {"field": "b", "copy_from": "a"}, {"a": [1]}, {"a": [1], "b": [1]}),
    ("set", {"field": "b", "copy_from": "a", "ignore_empty_value": True}, {}, {}),
    ("set", {"field": "a", "value": "{{a}}!", "media_type": "text/plain"}, {"a": '"'}, {"a": '"!'}),
    ("rename", {"field": "a", "target_field": "b", "override": True}, {"a": 1, "b": 2}, {"b": 1}),
    ("remove", {"keep": ["a.x", "b"]}, {"a": {"x": 1, "xx": 2}, "b": {"y": 3}, "c": 4},
     {"a": {"x": 1}, "b": {"y": 3}}),
    ("json", {"field": "j.t", "add_to_root": True, "add_to_root_conflict_strategy": "merge"},
     {"j": {"t": '{"j":{"t":0,"u":1}}', "v": 2}}, {"j": {"t": 0, "u": 1, "v": 2}}),
    ("json", {"field": "a", "allow_duplicate_keys": True}, {"a": '{"x":1,"x":2}'}, {"a": {"x": 2}}),
    ("json", {"field": "a", "strict_json_parsing": False}, {"a": "1 x"}, {"a": 1}),
    # The differences that docs/filters.md lists.
    ("json", {"field": "a"}, {"a": "1 x"}, "invalid JSON at byte 3: more follows the value"),
    ("json", {"field": "a", "add_to_root": True}, {"a": '{"_id":1}'},
     "[_id] is metadata, which only a pipeline in the cluster can set"),
    ("rename", {"field": "_source._id", "target_field": "id"}, {"_id": 1}, {"id": 1}),
    ("rename", {"field": "a.0", "target_field": "b.x", "ignore_failure": True},
     {"a": [1, 2], "b": 3}, {"a": [1, 2], "b": 3}),
    ("set", {"field": "a", "value": "{{a.0}}|{{a.1}}"}, {"a": [7]}, {"a": "7|"}),
    ("convert", {"field": "a", "type": "string"}, {"a": {"b": 1, "a": 2}}, {"a": "{b=1, a=2}"}),
    ("remove", {"field": "b", "if": "ctx.a == ctx.b"}, {"a": [1], "b": [1]}, {"a": [1]}),
    ("date", {**DATE, "formats": ["yyyy HH:mmXXX"], "timezone": "+02:00"}, {"a": "2024 10:00Z"},
     {"a": "2024-01-01T12:00:00.000+02:00"}),
    ("date", {**DATE, "formats": ["UNIX", "ISO8601"]}, {"a": 2024},
     {"a": "1970-01-01T00:33:44.000Z"}),
    ("date", {**DATE, "formats": ["UNIX"]}, {"a": 1700000000000},
     "the date [1700000000000] is outside the years 1 to 9999"),
    ("date", {**DATE, "formats": ["TAI64N"]}, {"a": "@4000000050d506482dbdf024"},
     {"a": "2012-12-22T01:00:46.767Z"}),
    ("date", {**DATE, "formats": ["UNIX"], "timezone": "{{z}}"}, {"a": 0, "z": "../zoneinfo/UTC"},
     "the time zone [../zoneinfo/UTC] is no offset, and is not in /usr/share/zoneinfo"),
    ("gsub", {"field": "a", "pattern": "^(a|aa)+$", "replacement": ""}, {"a": "a" * 99 + "b"},
     "the regular expression is too costly for this text: match limit exceeded"),
])
def test_results_that_opensearch_cannot_confirm(escrow, name, options, before, after):
    offline(escrow, [(name, options)])
    assert results(escrow, before) == [after]


def test_the_ingest_timestamp_is_the_time_of_filtering(escrow):
    offline(escrow, [("set", {"field": "at", "value": "{{_ingest.timestamp}}"})])
    began = datetime.datetime.now(datetime.timezone.utc).replace(microsecond=0)
    [doc] = results(escrow, {})
    ended = datetime.datetime.now(datetime.timezone.utc)
    assert began <= datetime.datetime.fromisoformat(doc["at"]) <= ended


def test_every_time_zone_agrees_with_pythons_reading_of_the_database(escrow):
    offline(escrow, [("date", {**DATE, "formats": ["UNIX"], "timezone": "{{z}}",
                               "output_format": "yyyy-MM-dd'T'HH:mm:ss"})])
    zones = sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)
    docs = [{"a": time + n * 86399, "z": zone} for n, zone in enumerate(zones)
            for time in range(-2_000_000_000, 4_000_000_000, 500_000_000)]
    assert len(zones) > 300
    assert [doc["a"] for doc in results(escrow, *docs)] == [
        datetime.datetime.fromtimestamp(doc["a"], zoneinfo.ZoneInfo(doc["z"])).isoformat()[:19]
        for doc in docs]


def test_a_large_object_is_added_to_the_root_whole(escrow):
    offline(escrow, [("json", {"field": "a", "add_to_root": True})])
    members = {f"k{n}": n for n in range(100_000)}
    assert results(escrow, {"a": json.dumps({**members, "a": 0})}) == [{**members, "a": 0}]


@pytest.mark.parametrize("sent, text, year", [
    ("2025-01-02T00:00:00Z", "Dec 31 23:59:50", "2024"),
    ("2024-12-31T23:59:58Z", "Jan 1 00:00:03", "2025"),
    ("2021-06-01T00:00:00Z", "Mar 14 09:00:00", "2021")])
def test_a_date_without_a_year_is_the_nearest_to_its_record(escrow, sent, text, year):
    offline(escrow, [("date", {"field": "a", "formats": ["MMM d HH:mm:ss"],
                               "output_format": "yyyy"})])
    escrow.run("test", input=json.dumps({
        "time": sent, "value": {"a": text}, "expect": {"doc": {"a": text, "@timestamp": year}}}))
