"""write = "merge": several writers of one document."""
import random

import pytest

from support.verifying import findings, verify

pytestmark = pytest.mark.full_cluster


@pytest.fixture(autouse=True)
def merging(escrow):
    escrow.flow["write"] = "merge"
    escrow.config["elastic"]["timeout"] = "1s"


@pytest.fixture
def prices(kafka, escrow):
    """A second flow. Gives its topic."""
    topic = kafka.create_topic("-prices")
    escrow.config["flows"].append(escrow.flow | {
        "name": "prices", "kafka": kafka.source() | {"topics": [topic]}})
    return topic


def update(elastic, id, doc):
    elastic.call("POST", f"/{elastic.index}/_update/{id}", {"doc": doc, "doc_as_upsert": True})


def test_each_writers_fields_stay_through_verify_and_repair(prices, kafka, elastic, escrow):
    kafka.send_all([("a", {"title": "a", "size": {"w": 1, "h": 2}}), ("b", {"title": "b"})])
    kafka.send_all([("a", {"price": 3}), ("b", {"price": 4})], topic=prices)
    escrow.run_once()
    update(elastic, "a", {"rank": 1})
    kafka.send("a", {"size": {"w": 5}})
    kafka.send("b", None, topic=prices)
    escrow.run_once()
    right = {"a": {"title": "a", "size": {"w": 5}, "price": 3, "rank": 1}, "b": {"title": "b"}}
    assert elastic.docs() == right
    assert verify(escrow) == findings(escrow.run("verify", "prices")) == []

    update(elastic, "a", {"title": "edited"})
    update(elastic, "b", {"price": 9})
    assert verify(escrow, "--repair") == [("differs", "a")]
    assert findings(escrow.run("verify", "prices", "--repair", expect=(0, 1))) == [("extra", "b")]
    escrow.run("replay", "--all", "--flow", "main")
    assert elastic.docs() == right
    assert escrow.show("a", f"prices:{elastic.index}")["flow"] == "prices"


def test_only_the_owner_deletes_a_document_and_no_repair_revives_it(prices, kafka, elastic, escrow):
    escrow.flow["owns_document"] = True
    kafka.send("a", {"title": "a"})
    kafka.send("a", {"price": 3}, topic=prices)
    escrow.run_once()
    kafka.send("a", None)
    escrow.run_once()
    escrow.run("verify", "prices", "--repair")
    escrow.run("replay", "--all", "--flow", "prices")
    assert elastic.docs() == {}


def test_a_bad_change_is_held_alone_and_its_replay_undoes_nothing(kafka, elastic, escrow):
    elastic.create(mappings={"dynamic": "strict", "properties": {"a": {"type": "long"},
                                                                 "b": {"type": "long"}}})
    kafka.send_all([("x", {"a": 1}), ("x", {"b": 2, "new": 2}), ("x", {"b": 3}),
                    ("y", {"a": "bad"}), ("y", {"a": 1})])
    escrow.run_once(expect=1)
    assert elastic.docs() == {"x": {"a": 1, "b": 3}, "y": {"a": 1}}
    assert list(escrow.held_classes()) == ["x"] and verify(escrow) == [("differs", "x")]
    elastic.call("PUT", f"/{elastic.index}/_mapping", {"dynamic": True})
    escrow.run("replay", "--held")
    assert elastic.get("x") == {"a": 1, "b": 3, "new": 2}


@pytest.mark.parametrize("seed", [1, 2])
def test_no_field_goes_backwards_through_faults_and_replays(seed, kafka, elastic, escrow):
    dice, model, highest, backwards = random.Random(seed), {}, {}, []

    def watch(request, forward):
        response = forward(request)
        for id in "abcde":
            for name, n in (elastic.get(id) or {}).items():
                if n < highest.setdefault((id, name), n):
                    backwards.append((id, name, n))
                highest[id, name] = max(n, highest[id, name])
        return response
    escrow.config["elastic"]["concurrency"] = 1
    escrow.flow["fields"] = list("pqr")
    elastic.create()
    for round in range(6):
        elastic.mend()
        elastic.intercept(watch)
        escrow.start()
        for step in range(4):
            records = [(dice.choice("abcde"), None if dice.random() < 0.1 else {
                name: (round * 4 + step) * 20 + n
                for name in dice.sample("pqr", dice.randint(1, 2))})
                for n in range(20)]
            for id, doc in records:
                model[id] = model.get(id, {}) | doc if doc else {}
            dice.choice([elastic.lose_answer, lambda: elastic.refuse(503, times=1),
                         lambda: elastic.answer_once(dice.choice("abcde"), 429)])()
            sent = len(elastic.bulks)
            kafka.send_all(records)
            if step < 2:
                escrow.wait_until(lambda: len(elastic.bulks) > sent)
        if round % 2:
            escrow.run("replay", "--all")
        escrow.kill() if dice.random() < 0.5 else escrow.stop()
        if round == 3:
            escrow.run_once()
            kafka.set_commit(0)
    escrow.run_once()
    assert elastic.docs() == {id: doc for id, doc in model.items() if doc}
    assert backwards == [] and verify(escrow) == []


def test_a_host_that_has_not_seen_the_fields_holds_a_tombstone(kafka, elastic, escrow, new_escrow):
    kafka.send("a", {"price": 1})
    escrow.run_once()
    update(elastic, "a", {"rank": 1})
    other = new_escrow()
    other.flow["write"] = "merge"
    kafka.send("a", None)
    other.run_once(expect=1)
    other.flow["fields"] = ["price"]
    other.run("replay", "--held")
    assert elastic.docs() == {"a": {"rank": 1}}


def test_an_id_in_a_second_partition_is_held(kafka, elastic, escrow):
    kafka.send("a", {"n": 1})
    escrow.run_once()
    kafka.set_partitions(2)
    kafka.send("a", {"n": 2}, partition=1)
    escrow.run_once(expect=1)
    verify(escrow, expect=2)
    escrow.run("replay", "--held", "--unchecked")
    assert elastic.docs() == {"a": {"n": 2}}


def test_a_merge_never_erases_a_field_that_source_leaves_out(kafka, elastic, escrow):
    elastic.create(mappings={"_source": {"excludes": ["vector"]}})
    kafka.send("a", {"price": 1})
    escrow.run_once(expect=1)
    assert [change["error"]["type"] for change in escrow.held()] == ["unsafe_merge"]


def test_a_table_merges_its_columns(postgres, elastic, escrow):
    postgres.execute("CREATE TABLE stock (id int PRIMARY KEY, amount int); "
                     "INSERT INTO stock VALUES (1, 5), (2, 6)")
    escrow.flow["sql"] = {"url": postgres.url, "table": "stock", "key": "id"}
    for id in "12":
        elastic.put(id, {"title": id})
    escrow.run_once()
    postgres.execute("DELETE FROM stock WHERE id = 2; UPDATE stock SET amount = NULL")
    escrow.run_once()
    right = {"1": {"title": "1", "id": 1, "amount": None}, "2": {"title": "2"}}
    assert elastic.docs() == right and verify(escrow) == []
    update(elastic, "1", {"amount": 7})
    assert verify(escrow, "--repair") == [("differs", "1")] and elastic.docs() == right


def test_a_flow_that_would_wipe_merged_fields_is_refused(prices, kafka, escrow):
    escrow.flow["write"] = "replace"
    assert "would wipe" in escrow.run("check", expect=2).stderr
