"""escrow rebuild."""
import contextlib
import itertools
import json
import random
import threading
import time

import pytest

from support.escrow import BINARY, Daemon
from support.shop import documents, open_shop
from support.verifying import verify

pytestmark = pytest.mark.full_cluster


def index_file(escrow, **fields):
    return escrow.write("index.json", json.dumps({
        "settings": {"number_of_shards": 2, "number_of_replicas": 0},
        "mappings": {"properties": {name: {"type": kind} for name, kind in fields.items()}}}))


def rebuild(escrow, *flags, **options):
    return escrow.run("rebuild", "main", *flags, **options)


def behind(elastic):
    [index] = elastic.call("GET", f"/{elastic.index}/_alias")
    return index


@contextlib.contextmanager
def beside(step):
    """Runs `step` over and over on another thread."""
    stop, failures = threading.Event(), []

    def repeat():
        try:
            while not stop.is_set():
                step()
        except AssertionError as failure:
            failures.append(failure)
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not failures, failures


class Reader:
    """Polls the alias. A document's `n` only rises, and one that was seen gone has a higher one."""

    def __init__(self, elastic, ids):
        self.elastic, self.ids, self.seen, self.gone, self.indices = elastic, ids, {}, set(), set()

    def poll(self):
        for hit in self.elastic.call("POST", f"/{self.elastic.index}/_mget",
                                     {"ids": self.ids})["docs"]:
            id = hit["_id"]
            self.indices.add(hit["_index"])
            if hit.get("found"):
                least = self.seen.get(id, -1) + (id in self.gone)
                assert hit["_source"]["n"] >= least, f"{hit} after n={self.seen[id]}"
                self.seen[id] = hit["_source"]["n"]
                self.gone.discard(id)
            elif "found" in hit and id in self.seen:
                self.gone.add(id)
        time.sleep(0.02)


@pytest.mark.parametrize("end", ["--finish", "--rollback"])
def test_a_reader_never_sees_a_stale_or_deleted_document(end, kafka, elastic, escrow):
    dice, counter, model = random.Random(1), itertools.count(), {}
    ids = [str(n) for n in range(100)]

    def produce():
        records = [(dice.choice(ids), None if dice.random() < 0.2 else {"n": next(counter)})
                   for _ in range(10)]
        kafka.send_all(records)
        model.update(records)
        time.sleep(0.05)
    kafka.set_partitions(3)
    old = elastic.create(suffix="-1", aliases={elastic.index: {}, elastic.index + "-too": {}})
    escrow.start()
    reader = Reader(elastic, ids)
    with beside(reader.poll), beside(produce):
        escrow.wait_until(lambda: len(reader.seen) > 50)
        rebuild(escrow, "--index-file", index_file(escrow, n="keyword"))
        new = behind(elastic)
        escrow.stop()
        escrow.start()
        escrow.wait_for_log("running, with")
        time.sleep(1)
        rebuild(escrow, end)
        time.sleep(1)
    escrow.wait_until(lambda: elastic.docs() == {id: doc for id, doc in model.items() if doc})
    assert reader.indices == {old, new}
    assert behind(elastic) == (new if end == "--finish" else old)
    assert list(elastic.call("GET", f"/{elastic.index}-too/_alias")) == [behind(elastic)]
    assert [flow["name"] for flow in escrow.status()["flows"]] == ["main"]
    assert verify(escrow, "--method", "proof") == verify(escrow, "--against", "kafka") == []


def test_the_alias_stays_until_the_new_index_is_proved(kafka, elastic, escrow):
    elastic.create({"n": "keyword"})
    kafka.send_all([("a", {"n": 1}), ("b", {"n": "two"})])
    escrow.start()
    escrow.wait_for(acked=2)
    result = rebuild(escrow, "--index-file", index_file(escrow, n="long"), expect=2)
    assert "the alias stays" in result.stderr and "-before-" in behind(elastic)
    assert "still stands for the old" in rebuild(escrow, "--finish", expect=2).stderr

    kafka.send("b", {"n": 2})
    elastic.put("foreign", {})
    assert "--allow-fewer" in rebuild(escrow, expect=2).stderr
    rebuild(escrow, "--allow-fewer")
    assert elastic.docs() == {"a": {"n": 1}, "b": {"n": 2}}


def test_a_topic_that_lacks_its_start_is_not_swapped_in(kafka, elastic, escrow):
    kafka.produce("a", "b", "c")
    escrow.start()
    escrow.wait_for(acked=3)
    kafka.delete_records(1)
    rebuild(escrow, "--index-file", index_file(escrow), expect=2)
    rebuild(escrow, "--rollback")
    kafka.produce("d")
    escrow.wait_until(lambda: elastic.ids() == ["a", "b", "c", "d"])


def test_a_killed_command_and_a_killed_daemon_go_on(kafka, elastic, escrow):
    kafka.produce("a", "b")
    escrow.start()
    escrow.wait_for(acked=2)
    elastic.answer("b", 429)
    command = Daemon([BINARY, "rebuild", "-c", escrow.config_file, "main", "--index-file",
                      index_file(escrow)], **escrow.where())
    escrow.wait_for(acked=3)
    command.process.kill()
    escrow.kill()
    elastic.mend()
    escrow.start()
    escrow.wait_for_log("running, with")
    rebuild(escrow)
    assert "-before-" not in behind(elastic) and elastic.ids() == ["a", "b"]


def test_a_joined_flow_is_rebuilt_and_goes_on(postgres, elastic, escrow):
    escrow.flow["sql"] = open_shop(postgres, 200)
    dice = random.Random(1)

    def edit():
        postgres.execute("UPDATE products SET title = %s WHERE id = %s",
                         dice.choice("ab"), dice.randint(1, 5))
        time.sleep(0.01)
    escrow.start()
    escrow.wait_for(acked=200)
    with beside(edit):
        rebuild(escrow, "--index-file", index_file(escrow, title="keyword"))
        rebuild(escrow, "--finish")
    postgres.execute("DELETE FROM products WHERE id = 9")
    escrow.wait_until(lambda: elastic.docs() == documents(postgres))
    assert verify(escrow, "--method", "proof") == verify(escrow, "--against", "sql") == []
    escrow.wait_until(lambda: postgres.execute(
        "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()") == [(1,)])


@pytest.mark.parametrize("edit, flags, said", [
    ({"index": "a-{key}"}, [], "into one index"),
    ({}, [], "needs the daemon"),
    ({}, ["--finish", "--rollback"], "only one of"),
])
def test_what_cannot_be_rebuilt_is_refused(edit, flags, said, kafka, escrow):
    escrow.flow.update(edit)
    assert said in rebuild(escrow, *flags, expect=2).stderr
