"""Decoding and filtering on worker threads.

scripts/test also runs those without Kafka under ThreadSanitizer, which cannot follow the C11
threads of librdkafka.
"""
import json
import pathlib
import random
import subprocess

import pytest

from support.cdc import change
from support.verifying import verify

SLOW = "for i = 1, 2000 do end\n"


def lua(source=""):
    return {"lua": {"source": f"return function(doc)\n{SLOW}{source}\nend"}}


def workers(escrow):
    tasks = pathlib.Path(f"/proc/{escrow.daemon.pid}/task")
    return sum((task / "comm").read_text() == "escrow-filters\n" for task in tasks.iterdir())


def from_file(escrow, records):
    escrow.flow.pop("kafka", None)
    escrow.flow["file"] = "in"
    escrow.write("in", "".join(json.dumps(each) + "\n" for each in records))


@pytest.mark.parametrize("source, threads", [("kafka", 1), ("kafka", 3), ("file", 4)])
def test_every_outcome_is_that_of_one_thread(source, threads, kafka, elastic, escrow):
    dice = random.Random(threads)
    escrow.config["threads"] = threads
    escrow.flow.update(format="debezium", filters=[
        lua(), {"drop": {"if": "ctx.kind == 'dropped'"}},
        {"grok": {"field": "text", "patterns": ["^%{INT:n:int} ok"]}},
        {"script": {"source": "ctx.twice = ctx.n * 2"}}])
    escrow.rules("""
        rule("mend", { class = "filter" }, function(failure)
          if failure.doc:get("kind") ~= "mended" then return hold("as planned") end
          failure.doc:set("text", failure.doc:get("text") .. " ok")
          return resend()
        end)""")
    records, model, held = [], {}, set()
    for n in range(6000):
        id = dice.randrange(1500)
        kind = dice.choice(["good"] * 6 + ["deleted", "dropped", "mended"] + ["held"] * (n > 5900))
        row = {"id": id, "kind": kind, "text": f"{n} ok" if kind == "good" else str(n)}
        if id in held:
            continue
        event = change("d", before=row) if kind == "deleted" else change("c", row)
        records.append(({"id": id}, event))
        if kind == "held":
            held.add(id)
        elif kind in ("good", "mended"):
            model[str(id)] = {**row, "text": f"{n} ok", "n": n, "twice": 2 * n}
        else:
            model.pop(str(id), None)
    if source == "kafka":
        kafka.rebuild(partitions=3)
        kafka.send_all(records)
    else:
        escrow.flow["id"] = {"field": "id"}
        from_file(escrow, (event for _, event in records))

    escrow.start()
    escrow.wait_for(timeout=120, read=len(records), pending=0)

    assert bool(workers(escrow)) == (threads > 1) and workers(escrow) <= threads
    assert {change["id"] for change in escrow.held()} == {str(id) for id in held}
    docs = elastic.docs()
    assert all(docs.get(id) == model.get(id) for id in {*docs, *model} if int(id) not in held)


def test_exploded_records_keep_their_ids_and_the_counters_add_up(elastic, escrow):
    escrow.config["threads"] = 4
    escrow.flow.update(id="position", explode="all", filters=[lua("doc:set('seen', true)")])
    from_file(escrow, ({"all": [{"n": 5 * n + i} for i in range(5)]} for n in range(1000)))
    escrow.start()
    escrow.wait_for(timeout=120, acked=5000)
    assert workers(escrow)
    assert [each["applied"] for each in escrow.status()["flows"][0]["filters"]] == [5000]
    assert verify(escrow, "--against", "file", "--content") == []


def test_a_filter_that_is_edited_before_kafka_has_records_is_not_half_used(kafka, elastic, escrow):
    escrow.config["threads"] = 2
    escrow.write("f.lua", f"return function(doc) {SLOW} doc:set('by', 'old') end")
    escrow.flow["filters"] = [{"lua": {"file": "f.lua"}}]
    escrow.start()
    escrow.wait_until(kafka.members)
    escrow.write("f.lua", "return function(doc) doc:set('by', 'new') end")
    kafka.send_all((str(n), {}) for n in range(500))
    escrow.wait_for(acked=500)
    assert {doc["by"] for doc in elastic.docs().values()} == {"old"}
    assert "have changed since the start" in escrow.log


def test_a_stop_loses_no_line_that_the_workers_have(elastic, escrow):
    escrow.config["threads"] = 2
    escrow.flow.update(file="-", id={"field": "n"}, filters=[lua("for i = 1, 200000 do end")])
    pipe = escrow.start(stdin=subprocess.PIPE).process.stdin
    pipe.write("".join(json.dumps({"n": n}) + "\n" for n in range(1500)).encode())
    pipe.flush()
    escrow.wait_until(lambda: workers(escrow))
    escrow.stop()
    pipe.close()
    escrow.run_once()
    assert len(elastic.ids()) == 1500
