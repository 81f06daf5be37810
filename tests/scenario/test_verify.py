"""`escrow verify` of a flow, against its ledger and against its topic."""
import itertools
import json
import random
import signal
import threading
import uuid

import pytest

from support import wait_until
from support.proxy import Proxy, action
from support.relay import Response
from support.verifying import bulk, findings, report, verify

KAFKA = "--against", "kafka"
both = pytest.mark.parametrize("against", [(), KAFKA], ids=["ledger", "kafka"])


@both
def test_names_what_was_tampered_with_and_repair_mends_it(against, kafka, elastic, escrow):
    kafka.produce("kept", "lost", "edited", "deleted")
    kafka.send("deleted", None)
    escrow.run_once()
    before = elastic.docs()
    assert verify(escrow, *against) == []

    elastic.delete("lost")
    elastic.put("edited", {"key": "by hand"})
    elastic.put("deleted", {"key": "revived"})
    elastic.put("foreign", {})
    wrong = [("differs", "edited"), ("extra", "deleted"), ("extra", "foreign"), ("missing", "lost")]
    assert verify(escrow, *against) == wrong
    assert verify(escrow, *against, "--repair", "--dry-run", expect=1) == wrong
    assert elastic.get("foreign") == {}

    assert verify(escrow, *against, "--repair", expect=0) == wrong
    assert elastic.docs() == before
    assert verify(escrow) == verify(escrow, "--content") == []


@both
def test_a_version_far_ahead_is_mended_and_later_changes_land(against, kafka, elastic, escrow):
    kafka.produce("a")
    escrow.start()
    escrow.wait_for(acked=1)
    elastic.put("a", {"key": "by hand"}, version=1 << 62, version_type="external")

    assert verify(escrow, *against, "--repair", expect=0) == [("differs", "a")]
    assert elastic.get("a") == {"key": "a"}
    kafka.send("a", {"key": "later"})
    escrow.wait_until(lambda: elastic.get("a") == {"key": "later"})
    assert verify(escrow, *against) == []


@both
def test_repair_carries_out_a_change_that_was_held_as_a_conflict(against, kafka, elastic, escrow):
    escrow.flow["version"] = {"field": "rev"}
    kafka.send_all((key, {"rev": 1}) for key in "ab")
    escrow.run_once()
    elastic.put("a", {"key": "by hand"}, version=1 << 62, version_type="external")
    kafka.send("a", {"rev": 2})
    escrow.run_once(expect=1)

    verify(escrow, *against, "--repair", expect=0)
    assert elastic.get("a") == {"rev": 2} and escrow.held() == []


def load_at_random(dice, kafka, elastic, escrow, routed):
    """Nested documents with Unicode IDs, some updated and some deleted. Returns the live ones."""
    kafka.set_partitions(3)
    elastic.create({"items": "nested"}, settings={"number_of_shards": dice.choice([2, 3, 5])})
    if routed:
        escrow.flow["routing"] = "r-{key}"
    ids = [dice.choice(["", "é", "日本語", "😀", 'a "b"/']) + str(uuid.UUID(int=dice.getrandbits(128)))
           for _ in range(20000)]
    docs = {}
    for some in ids, dice.sample(ids, 2000), dice.sample(ids, 1000):
        changes = [(id, None if len(some) == 1000 else {"items": [{"n": dice.random()}] * 2})
                   for id in some]
        kafka.send_all(changes)
        docs.update(changes)
        escrow.run_once()
    return {id: doc for id, doc in docs.items() if doc}, [id for id in docs if not docs[id]]


@pytest.mark.parametrize("seed, routed", [(1, False), (2, True)])
def test_every_method_finds_exactly_the_random_damage(seed, routed, kafka, elastic, escrow):
    dice = random.Random(seed)
    docs, deleted = load_at_random(dice, kafka, elastic, escrow, routed)
    if routed:
        assert report(escrow, expect=0)["fetched"] < len(docs) / 2
    verify(escrow, *KAFKA, "--incremental", expect=0)

    def place(id, **more):
        return {"_id": id, **({"routing": f"r-{id}"} if routed else {}), **more}
    victims = iter(dice.sample(sorted(docs), 12))
    lost, edited, in_place, doubled = (list(itertools.islice(victims, n)) for n in (5, 3, 2, 2))
    foreign, revived = [f"foreign-é{n}" for n in range(5)], dice.sample(deleted, 2)
    bulk(elastic, [(place(id), None) for id in lost] +
         [(place(id), {"items": [{"n": 2}]}) for id in edited + foreign + revived] +
         [(place(id, version=elastic.hit(id)["_version"],
                 version_type="external_gte"), {}) for id in in_place if not routed])
    in_place = [] if routed else in_place
    for id in doubled:
        next(n for n in range(99)
             if not elastic.hit(id, routing=n) and elastic.put(id, {}, routing=n))
    # Later writes leave the strangers among the acked sequence numbers.
    later = {f"later-{n}": {"n": n} for n in range(6000)}
    kafka.send_all(later.items())
    escrow.run_once()
    by_version = sorted([("missing", id) for id in lost] + [("differs", id) for id in edited] +
                        [("extra", id) for id in foreign + revived + doubled])
    everything = sorted(by_version + [("differs", id) for id in in_place])

    assert verify(escrow, "--method", "proof") == everything
    assert verify(escrow, "--method", "proof") == everything
    assert verify(escrow, "--method", "scan", "--memory", "1MiB") == everything
    assert verify(escrow, *KAFKA) == by_version
    assert verify(escrow, *KAFKA, "--incremental") == by_version
    assert verify(escrow, "--content") == everything
    listed = {lost[0], edited[0], foreign[0], next(iter(later)), "unheard-of"}
    escrow.write("ids", "\n".join(listed))
    for against in (), KAFKA:
        assert verify(escrow, *against, "--ids", "ids") == [
            one for one in everything if one[1] in listed]

    assert verify(escrow, "--repair", expect=0) == everything
    assert elastic.docs() == docs | later and elastic.count() == len(docs | later)
    assert verify(escrow, "--method", "proof") == verify(escrow, "--content") == []


def test_steady_writes_are_no_findings(kafka, elastic, escrow):
    kafka.set_partitions(3)
    elastic.create(settings={"number_of_shards": 2})
    dice, stop = random.Random(3), threading.Event()

    def write():
        while not stop.wait(0.005):
            kafka.send_all((f"k{dice.randrange(3000)}",
                            {"n": dice.random()} if dice.random() < 0.8 else None)
                           for _ in range(20))
    writer = threading.Thread(target=write)
    escrow.start()
    writer.start()
    try:
        escrow.wait_until(lambda: escrow.status()["acked"] > 2000 and kafka.committed())
        for flags in [(), ("--method", "scan"), KAFKA, ("--content", "--incremental"),
                      ("--content", "--incremental"), ("--repair",)]:
            assert verify(escrow, *flags, expect=0) == []
    finally:
        stop.set()
        writer.join()


@both
def test_a_write_whose_answer_is_on_its_way_is_no_finding(against, kafka, elastic, escrow):
    kafka.produce("a", "b")
    escrow.start()
    escrow.wait_for(acked=2, pending=0)
    escrow.signal(signal.SIGSTOP)
    kafka.send_all([("a", {"n": 2}), ("b", None), ("c", {})])
    gate = elastic.delay_answer()
    escrow.signal(signal.SIGCONT)
    gate.wait()

    assert verify(escrow, *against, "--settle", "0.1", "--repair", expect=0) == []
    gate.release()


def test_a_flow_that_is_far_behind_is_not_called_clean(kafka, elastic, escrow):
    kafka.produce("a", timestamp=1000)
    escrow.run_once()
    kafka.produce("b", timestamp=2000)

    assert report(escrow, *KAFKA, expect=2)["unchecked"] == {"behind": 1}
    assert verify(escrow, *KAFKA, "--idle") == [("missing", "b")]


def test_any_host_can_verify_against_the_topic(kafka, elastic, escrow, new_escrow):
    escrow.flow["filters"] = [("uppercase", {"field": "key"})]
    kafka.produce("a", "b")
    escrow.run_once()
    elastic.put("b", {"key": "b", "more": {"x": 1}})
    other = new_escrow()
    other.flow["filters"] = escrow.flow["filters"]

    assert "knows nothing" in other.run("verify", expect=2).stderr
    assert report(other, *KAFKA)["findings"][0]["fields"] == ["key", "more"]
    assert not other.ledger.exists()
    verify(other, *KAFKA, "--repair", expect=0)
    assert elastic.get("b") == {"key": "B"}
    assert verify(other, *KAFKA) == []


def test_a_ledger_does_not_judge_what_another_host_delivered(kafka, elastic, escrow, new_escrow):
    kafka.produce("a", "b")
    escrow.run_once()
    kafka.send_all([("a", None), ("b", {"n": 2}), ("c", {})])
    other = new_escrow()
    other.config["elastic"]["timeout"] = "500ms"
    other.run_once()

    result = report(escrow, "--repair", expect=2)
    assert (result["findings"], result["unchecked"]) == ([], {"elsewhere": 3})
    assert elastic.docs() == {"b": {"n": 2}, "c": {}}
    assert verify(escrow, *KAFKA) == []


@pytest.mark.parametrize("marked", [True, False])
def test_an_older_copy_of_the_index_shows_just_the_lost_changes(marked, kafka, elastic, escrow):
    elastic.create(settings={"number_of_shards": 2})
    kafka.send_all((f"k{n}", {"n": n}) for n in range(3000))
    escrow.run_once()
    elastic.snapshot("old")
    kafka.send_all([("k1", {"n": -1}), ("k2", None), ("new", {})])
    escrow.run_once()
    latest = elastic.docs()
    if marked:
        verify(escrow, expect=0)
    elastic.restore("old")
    kafka.produce("after")
    escrow.run_once()

    lost = [("differs", "k1"), ("extra", "k2"), ("missing", "new")]
    assert verify(escrow) == verify(escrow, *KAFKA) == lost
    assert verify(escrow, "--repair", expect=0) == lost
    assert elastic.docs() == latest | {"after": {"key": "after"}}
    assert verify(escrow, "--method", "proof") == verify(escrow, "--method", "proof") == []


def test_neighbours_that_are_lost_together_are_all_named(kafka, elastic, escrow):
    kafka.send_all((f"k{n}", {}) for n in range(6000))
    escrow.run_once()
    lost = [f"k{n}" for n in (*range(600, 5000), 5500)]
    bulk(elastic, [({"_id": id}, None) for id in lost])

    assert verify(escrow, "--method", "proof", "--repair", expect=0) == sorted(
        ("missing", id) for id in lost)
    assert elastic.count() == 6000


def test_strangers_under_the_same_sequence_numbers_do_not_pass(kafka, elastic, escrow):
    kafka.send_all((f"k{n}", {}) for n in range(2000))
    escrow.run_once()
    elastic.call("DELETE", f"/{elastic.index}")
    assert report(escrow)["missing"] == 2000
    bulk(elastic, [({"_id": f"other{n}"}, {}) for n in range(2000)])

    result = report(escrow, "--memory", "1MiB")
    assert (result["method"], result["missing"], result["extra"]) == ("scan", 2000, 2000)


def test_scans_when_the_routing_hash_disagrees(kafka, elastic, escrow):
    elastic.create(settings={"number_of_shards": 3})
    kafka.produce("a", "b")
    escrow.run_once()
    elastic.delete("a")
    elastic.edit_answer(lambda answer: answer["shards"][0][0].update(shard=0),
                        when=lambda request: request.path.endswith("_search_shards"))

    result = escrow.run("verify", expect=1)
    assert findings(result) == [("missing", "a")] and "by scan: the routing hash" in result.stderr


@both
def test_a_failing_shard_deletes_nothing(against, kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    elastic.put("foreign", {})
    elastic.edit_answer(lambda page: page["_shards"].update(failed=1),
                        when=lambda request: "scroll" in request.query)

    assert report(escrow, *against, "--repair", expect=2)["state"] == "failed"
    assert elastic.ids() == ["a", "foreign"]


@both
def test_refuses_a_mass_deletion_but_mends_the_rest(against, kafka, elastic, escrow):
    kafka.send_all((f"k{n}", {}) for n in range(200))
    escrow.run_once()
    bulk(elastic, [({"_id": f"foreign{n}"}, {}) for n in range(20)] + [({"_id": "k1"}, None)])

    assert "--allow-mass-delete" in escrow.run("verify", *against, "--repair", expect=2).stderr
    assert elastic.count() == 220
    verify(escrow, *against, "--repair", "--allow-mass-delete", expect=0)
    assert elastic.count() == 200


def test_retention_leaves_doubt_and_nothing_is_deleted(kafka, elastic, escrow, new_escrow):
    kafka.produce("old", "older", "new")
    escrow.run_once()
    kafka.delete_records(before=2)
    assert verify(escrow, *KAFKA) == []

    assert report(new_escrow(), *KAFKA, "--repair", expect=2)["unchecked"] == {"trimmed": 2}
    assert report(escrow, "--content", expect=2)["unchecked"] == {"content": 2}
    elastic.delete("old")
    assert verify(escrow, *KAFKA) == [("missing", "old")]
    elastic.put("foreign", {})
    result = report(escrow, "--repair", expect=2)
    assert (result["missing"], result["extra"]) == (1, 1)
    assert result["repair"]["unmended"] == {"no_record": 1, "not_shown": 1}
    assert elastic.ids() == ["foreign", "new", "older"]


def test_a_partition_added_during_the_run_deletes_nothing(kafka, elastic, escrow, new_escrow):
    kafka.produce("a")
    escrow.run_once()

    def grow(request, forward):
        kafka.set_partitions(2)
        kafka.produce("b", partition=1)
        escrow.run_once()
        return forward(request)
    elastic.intercept(grow, when=lambda request: request.path.endswith("_refresh"), times=1)

    assert "partitions changed" in new_escrow().run("verify", *KAFKA, "--repair", expect=2).stderr
    assert elastic.ids() == ["a", "b"]


def test_a_wrong_decoder_does_not_make_everything_extra(kafka, elastic, escrow, new_escrow):
    kafka.produce("a", "b")
    escrow.run_once()
    other = new_escrow()
    other.flow["id"] = {"field": "absent"}

    assert verify(other, *KAFKA, "--repair", expect=2) == []
    assert elastic.ids() == ["a", "b"]


def test_held_dropped_and_mended_changes_are_accounted_for(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    escrow.rules("""
        rule("mend", { class = "mapping" }, function(failure)
          if failure.id == "dropped" then return drop("junk") end
          if failure.id == "mended" then failure.doc:set("n", 0); return resend() end
        end)""")
    kafka.send_all((id, {"n": "junk"}) for id in ("held", "dropped", "mended"))
    kafka.send(None, "no key, and not JSON")
    escrow.run_once(expect=1)

    assert report(escrow, expect=0)["held"] == 2
    result = report(escrow, "--content", "--repair", expect=1)
    assert [(one["id"], one["note"]) for one in result["findings"]] == [("held", "held")]
    assert (result["dropped"], result["edited_by_rule"], result["repair"]["writes"]) == (1, 1, 0)

    elastic.delete("mended")
    assert verify(escrow, "--repair", expect=0) == [("missing", "mended")]
    assert elastic.get("mended") == {"n": 0}


def test_a_repair_that_does_not_take_says_so(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.run_once()
    elastic.delete("a")
    elastic.intercept(lambda request, forward: Response.of({"errors": False, "items": [
        {"index": {"_index": elastic.index, "_id": "a", "status": 201, "_seq_no": 0,
                   "_primary_term": 1}}]}))

    assert "not mended: missing\ta" in escrow.run("verify", "--repair", expect=1).stderr


def test_content_sees_every_digit_but_not_the_spelling(kafka, elastic, escrow):
    elastic.create(mappings={"dynamic": False})
    kafka.send_all((id, '{"a":{"big":98765432109876543.21,"s":"é"},"p":1.10,"at":1}')
                   for id in ("spelt", "edited"))
    escrow.run_once()
    for id, body in (("spelt", '{"at":2,"p":1.1,"a":{"s":"\\u00e9","big":9876543210987654321e-2}}'),
                     ("edited", '{"a":{"big":98765432109876543.22,"s":"é"},"p":1.10,"at":1}')):
        elastic.put(id, body, version=elastic.hit(id)["_version"], version_type="external_gte")

    assert verify(escrow, *KAFKA) == []
    found = report(escrow, "--content", "--ignore", "at")["findings"]
    assert [(one["id"], one["fields"]) for one in found] == [("edited", ["a.big"])]


@pytest.mark.full_cluster
def test_content_follows_the_ingest_pipeline(kafka, elastic, escrow, new_escrow):
    escrow.flow["pipeline"] = elastic.pipeline({"drop": {"if": "ctx.key == 'junk'"}},
                                               {"uppercase": {"field": "key"}})
    kafka.produce("a", "b", "junk")
    escrow.run_once()
    elastic.put("b", {"key": "b"}, version=elastic.hit("b")["_version"],
                version_type="external_gte")
    other = new_escrow()
    other.flow["pipeline"] = escrow.flow["pipeline"]

    assert verify(other, "--content", "--repair", expect=0) == [("differs", "b")]
    assert elastic.docs() == {"a": {"key": "A"}, "b": {"key": "B"}}


@both
def test_repair_takes_unchanged_columns_from_earlier_records(against, kafka, elastic, escrow):
    escrow.flow.update(format="debezium")
    for op, title, body in ("c", "first", "long"), ("u", "second", "__debezium_unavailable_value"):
        kafka.send({"id": 1}, {"op": op, "before": None, "source": {},
                               "after": {"id": 1, "title": title, "body": body}})
    escrow.run_once()
    assert verify(escrow, "--content") == []
    elastic.put("1", {"id": 1, "title": "second", "body": "by hand"})

    assert verify(escrow, *against, "--repair", expect=0) == [("differs", "1")]
    assert elastic.get("1") == {"id": 1, "title": "second", "body": "long"}


@both
def test_a_version_field_decides_what_is_newest(against, kafka, elastic, escrow):
    escrow.flow["version"] = {"field": "rev"}
    kafka.send_all([("a", {"rev": 5}), ("b", {"rev": 1}), ("c", {"rev": 7}), ("c", None)])
    escrow.run_once()
    assert verify(escrow, *against) == []
    elastic.put("a", {"rev": 0})
    elastic.delete("b")
    elastic.put("c", {"rev": 7})

    assert verify(escrow, *against, "--repair", expect=0) == [
        ("differs", "a"), ("extra", "c"), ("missing", "b")]
    assert elastic.docs() == {"a": {"rev": 5}, "b": {"rev": 1}}
    assert verify(escrow, *against) == []


def test_expired_acks_are_not_taken_for_extras(kafka, elastic, escrow):
    escrow.flow["id"] = "position"
    escrow.config["ledger"].update(expire_above=100, segment_bytes="4KiB")
    kafka.send_all((None, {"n": n}) for n in range(3000))
    escrow.run_once()
    escrow.run("ledger compact")

    result = report(escrow, "--repair", expect=2)
    assert result["findings"] == [] and result["unchecked"]["expired"] > 2000
    assert verify(escrow, "--incremental") == verify(escrow, *KAFKA) == []


@both
def test_another_flows_documents_are_left_alone(against, kafka, elastic, escrow):
    topic = kafka.create_topic("-other")
    escrow.flow["id_prefix"] = "main:"
    escrow.config["flows"].append({**escrow.flow, "name": "other", "id_prefix": "other:",
                                   "kafka": kafka.source(topics=[topic], group=topic)})
    kafka.produce("a")
    kafka.produce("b", topic=topic)
    escrow.run_once()
    elastic.put("main:foreign", {})

    assert verify(escrow, *against, "--repair", expect=0) == [("extra", "main:foreign")]
    assert elastic.ids() == ["main:a", "other:b"]


def test_incremental_reads_only_changes_and_notices_deletes(kafka, elastic, escrow):
    kafka.send_all((f"k{n}", {"n": n}) for n in range(10000))
    escrow.run_once()
    flags = "--content", "--incremental"
    assert report(escrow, *flags, expect=0)["fetched"] == 10000
    kafka.send_all([("k1", None), ("k2", {"n": -2}), ("new", {})])
    escrow.run_once()
    elastic.delete("k5000")
    elastic.put("k1", {"n": 1})
    # The earlier records are not needed again.
    kafka.delete_records(before=9000)

    result = report(escrow, *flags, expect=1)
    assert [(one["kind"], one["id"]) for one in result["findings"]] == [
        ("extra", "k1"), ("missing", "k5000")]
    assert result["fetched"] < 2000 and result["checked"] == 10001


def test_incremental_starts_afresh_after_damage_or_a_rebuilt_topic(kafka, elastic, escrow):
    kafka.produce("a", "b")
    escrow.run_once()
    flags = *KAFKA, "--incremental", "--idle"
    verify(escrow, *flags, expect=0)
    image, = (escrow.ledger / "verify").glob("*.versions")
    image.write_bytes(image.read_bytes().replace(b"a", b"z", 1))
    verify(escrow, *flags, expect=0)

    kafka.rebuild()
    kafka.produce("c", "d", "e")
    assert verify(escrow, *flags) == [("extra", "a"), ("extra", "b"),
                                      *(("missing", id) for id in "cde")]


@pytest.mark.parametrize("against", ["ledger", "file"])
def test_a_file_flow_is_verified_and_mended(against, elastic, escrow):
    escrow.write("in.ndjson", "".join(json.dumps({"id": id, "n": n}) + "\r\n"
                                      for n, id in enumerate("abca")))
    escrow.flow.update(file="in.ndjson", id={"field": "id"})
    escrow.run_once()
    before = elastic.docs()
    elastic.put("a", {"id": "a", "n": 0})
    elastic.delete("b")
    elastic.put("z", {})

    assert verify(escrow, "--against", against, "--repair", expect=0) == [
        ("differs", "a"), ("extra", "z"), ("missing", "b")]
    assert elastic.docs() == before


def test_the_proxy_is_compared_with_its_ledger(elastic, escrow):
    proxy = Proxy(escrow, elastic.index)
    proxy.bulk(action("index", "a"), {}, action("index", "b"), {}, action("index"), {},
               action("update", "a"), {"doc": {"n": 1}})
    escrow.stop()
    escrow.run("verify")
    elastic.put("a", {})
    elastic.delete("b")

    assert findings(escrow.run("verify", "proxy", expect=1)) == [("differs", "a"), ("missing", "b")]
    assert "no source" in escrow.run("verify", "--repair", expect=2).stderr


def test_the_daemon_verifies_on_a_schedule(kafka, elastic, escrow):
    escrow.flow["verify"] = {"every": "1s"}
    kafka.produce("a", "b")
    escrow.start()

    def last():
        return escrow.status()["flows"][0].get("verify") or {}
    escrow.wait_until(lambda: last().get("checked") == 2 and last()["state"] == "clean")
    elastic.delete("a")
    escrow.wait_until(lambda: last()["state"] == "findings")
    assert [one["id"] for one in last()["first_findings"]] == ["a"]

    escrow.stop()
    assert "1 missing" in escrow.run("status").stdout
    escrow.flow["verify"]["repair"] = True
    escrow.start()
    wait_until(lambda: elastic.get("a"))
