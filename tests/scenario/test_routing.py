"""Documents whose routing changes, on an index of several shards."""
import random

import pytest

from support.cdc import change
from support.verifying import verify

SHARDS = 4


@pytest.fixture
def routed(elastic):
    elastic.create(settings={"number_of_shards": SHARDS}, mappings={"_routing": {"required": True}})


def places(elastic):
    return sorted((hit["_id"], hit["_routing"], hit["_source"]["n"]) for hit in elastic.hits())


class Rows:
    """A table's rows by ID, as (tenant, n), and the records that change them."""

    def __init__(self, kafka, by_key, seed):
        self.kafka, self.by_key, self.random = kafka, by_key, random.Random(seed)
        self.rows, self.n = {}, 0

    def key(self, id, tenant):
        return {"tenant": tenant, "id": id} if self.by_key else id

    def records(self, id, tenant):
        """Gives the row to that tenant; None deletes it."""
        self.n += 1
        old, _ = self.rows.pop(id, (None, None))
        records = []
        if old and (not tenant or self.by_key and tenant != old):
            records.append((self.key(id, old), None))
        if tenant:
            self.rows[id] = tenant, self.n
            records.append((self.key(id, tenant), {"id": id, "tenant": tenant, "n": self.n}))
        return self.random.sample(records, len(records))

    def send(self, changes):
        self.kafka.send_all([record for id, tenant in changes
                             for record in self.records(str(id), tenant)])

    def churn(self, count):
        tenants = [None, None] + [f"t{n}" for n in range(7)]
        self.send((self.random.randrange(150), self.random.choice(tenants)) for _ in range(count))

    def places(self):
        return sorted((id, *row) for id, row in self.rows.items())


def configure(escrow, by_key):
    escrow.flow.update({"routing": "{key:tenant}", "id": {"field": "id"}} if by_key
                       else {"routing": "{field:tenant}"})


both = pytest.mark.parametrize("by_key", [False, True], ids=["field", "key"])


@both
@pytest.mark.parametrize("partitions", [1, 4])
def test_rows_that_move_are_each_stored_once(routed, kafka, elastic, escrow, by_key, partitions):
    configure(escrow, by_key)
    if partitions > 1:
        kafka.set_partitions(partitions)
    rows = Rows(kafka, by_key, 1)
    for changes in ([(id, f"old{id % 13}") for id in range(400)],
                    [(id, f"new{id % 17}") for id in range(300)],
                    [(id, None) for id in range(250, 350)]):
        rows.send(changes)
        escrow.run_once()
        assert places(elastic) == rows.places()
        assert verify(escrow) == verify(escrow, "--against", "kafka", "--content") == []
    assert escrow.show("0")["state"] == "acked"
    escrow.run("replay", "--all")
    assert places(elastic) == rows.places()


@both
def test_two_hosts_that_crash_leave_no_copy(routed, kafka, elastic, new_escrow, by_key):
    kafka.set_partitions(4)
    hosts, rows = [new_escrow(), new_escrow()], Rows(kafka, by_key, 2)
    for host in hosts:
        configure(host, by_key)
        host.config["elastic"]["timeout"] = "1s"
        host.start()
    for turn in range(6):
        rows.churn(300)
        elastic.lose_answer()
        if turn % 2:
            hosts[turn // 2 % 2].kill()
            rows.churn(100)
            hosts[turn // 2 % 2].start()
        hosts[0].wait_until(lambda: places(elastic) == rows.places(), 90)
    hosts[0].wait_until(lambda: verify(hosts[0], "--against", "kafka", expect=(0, 2)) == [])


@both
def test_repair_removes_a_copy_that_was_put_back(routed, kafka, elastic, escrow, by_key):
    configure(escrow, by_key)
    rows = Rows(kafka, by_key, 3)
    for tenant in "old", "new":
        rows.send((id, f"{tenant}{id}") for id in range(20))
        escrow.run_once()
    for id in range(5):
        elastic.put(str(id), {"n": 0}, routing=f"old{id}")
    assert {id for _, id in verify(escrow, "--against", "kafka", "--repair")} == set("01234")
    assert places(elastic) == rows.places()
    assert verify(escrow) == []


def test_a_document_that_stays_costs_one_item(routed, kafka, elastic, escrow):
    configure(escrow, False)
    for n, tenant in enumerate("aab"):
        kafka.send("x", {"tenant": tenant, "n": n})
        escrow.run_once()
    assert len(elastic.sent("x")) == 3 + SHARDS


def test_a_write_that_fails_leaves_the_old_copy(routed, kafka, elastic, escrow):
    configure(escrow, False)
    kafka.send("x", {"tenant": "a", "n": 1})
    escrow.run_once()
    kafka.send_all([("x", {"tenant": "b", "n": "text"}), ("y", {"n": 1})])
    escrow.run_once(expect=1)
    assert sorted(escrow.held_classes().values()) == ["invalid", "mapping"]
    assert places(elastic) == [("x", "a", 1)]


def test_a_child_follows_its_parent(kafka, elastic, escrow):
    elastic.create({"tie": {"type": "join", "relations": {"post": "reply"}}},
                   settings={"number_of_shards": SHARDS})
    escrow.flow.update(format="debezium", routing="{field:post}", filters=[
        ("script", {"source": "ctx.tie = ctx.id == ctx.post ? 'post'"
                              " : ['name': 'reply', 'parent': ctx.post]"})])

    def parents():
        elastic.call("POST", f"/{elastic.index}/_refresh")
        query = {"query": {"has_child": {"type": "reply", "query": {"match_all": {}}}}}
        found = elastic.call("POST", f"/{elastic.index}/_search", query)["hits"]["hits"]
        return [hit["_id"] for hit in found]

    kafka.send_all(({"id": id}, change("c", {"id": id, "post": id})) for id in "abcdef")
    for post in "abcdef":
        kafka.send({"id": "r"}, change("u", {"id": "r", "post": post}))
        escrow.run_once()
        assert parents() == [post]
    kafka.send({"id": "r"}, change("d", before={"id": "r"}))
    escrow.run_once()
    assert elastic.ids() == list("abcdef")


def test_a_lost_ledger_still_finds_the_old_copy(routed, kafka, elastic, new_escrow):
    rows = Rows(kafka, False, 4)
    for _ in range(2):
        escrow = new_escrow()
        configure(escrow, False)
        rows.churn(400)
        escrow.run_once()
        assert places(elastic) == rows.places()


def test_an_index_whose_shards_cannot_be_reached_holds_the_move(kafka, elastic, escrow):
    elastic.create(settings={"number_of_shards": SHARDS, "routing_partition_size": 2,
                             "number_of_routing_shards": SHARDS},
                   mappings={"_routing": {"required": True}})
    configure(escrow, False)
    kafka.send("x", None)
    escrow.run_once(expect=1)
    assert "routing_partition_size" in escrow.held()[0]["error"]["reason"]


@pytest.mark.parametrize("option", [{"write": "merge"}, {"version": {"field": "n"}}])
def test_what_cannot_move_a_document_is_refused(kafka, escrow, option):
    escrow.flow.update(option, routing="{field:tenant}")
    assert "{key:tenant}" in escrow.run("check", expect=2).stderr
