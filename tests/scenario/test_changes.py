"""A record with several changes."""
import signal
import subprocess

import pytest

from support import wait_until
from support.cdc import change
from support.escrow import BINARY, Daemon
from support.verifying import verify


def maxwell(kind, data, **more):
    return ({"database": "d", "table": "t", "pk.id": data["id"]},
            {"database": "d", "table": "t", "type": kind, "data": data, **more})


MOVE = maxwell("update", {"id": 2, "n": 2}, old={"id": 1})


def test_a_key_change_whose_write_fails_keeps_the_document_of_its_id(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    escrow.flow.update(format="maxwell", id={"field": "sku"})
    kafka.send(*maxwell("insert", {"id": 1, "sku": "s", "n": 1}))
    escrow.run_once()
    kafka.send(*maxwell("update", {"id": 2, "sku": "s", "n": "bad"}, old={"id": 1, "n": 1}))
    escrow.run_once(expect=1)
    assert escrow.held_classes() == {"s": "mapping"}
    assert elastic.get("s") == {"id": 1, "sku": "s", "n": 1}


@pytest.fixture
def held_move(kafka, elastic, escrow):
    """It was read under the wrong format."""
    elastic.put("d:t:1", {"id": 1})
    escrow.flow["format"] = "debezium"
    kafka.send(*MOVE)
    escrow.run_once(expect=1)
    escrow.flow["format"] = "maxwell"


def test_a_held_record_is_replayed_as_all_its_changes(held_move, elastic, escrow):
    escrow.run("replay", "--held")
    assert elastic.ids() == ["d:t:2"] and escrow.held() == []


def test_a_replay_that_is_stopped_halfway_leaves_the_record_held(held_move, elastic, escrow):
    elastic.answer("d:t:2", 429)
    escrow.write_config()
    replay = Daemon([BINARY, "replay", "--held", "-c", escrow.config_file],
                    stdin=subprocess.DEVNULL, **escrow.where())
    wait_until(lambda: len(elastic.sent("d:t:2")) > 1 and not elastic.get("d:t:1"))
    replay.process.send_signal(signal.SIGINT)
    replay.wait()
    assert len(escrow.held()) == 1
    elastic.mend()
    escrow.run("replay", "--held")
    assert elastic.ids() == ["d:t:2"]


def test_an_event_that_a_rule_mends_and_a_later_filter_drops_is_dropped(kafka, elastic, escrow):
    escrow.flow.update(id="position", filters=[
        {"convert": {"field": "n", "type": "integer"}}, {"drop": {"if": "ctx.n == 0"}}])
    escrow.rules(f"""rule("zero", {{ class = "filter" }}, function(failure)
        failure.doc:set("n", 0)
        return resend {{ index = "{elastic.index}-other" }}
    end)""")
    kafka.send(None, {"n": "x"})
    escrow.run_once()
    assert escrow.counts() == {"read": 1, "dropped": 1}


OLD, NEW = {"id": 1, "sku": "old"}, {"id": 1, "sku": "new"}


def wal2json(action, row, **more):
    def columns(values):
        return [{"name": name, "type": "text", "value": value} for name, value in values.items()]
    return None, {"action": action, "schema": "s", "table": "t", "columns": columns(row),
                  "pk": [{"name": "id"}], **{name: columns(old) for name, old in more.items()}}


def canal(kind, row, old=None):
    return None, {"database": "d", "table": "t", "type": kind, "isDdl": False, "pkNames": ["id"],
                  "mysqlType": {"id": "int", "sku": "text"}, "old": old and [old],
                  "data": [{name: str(value) for name, value in row.items()}]}


@pytest.mark.parametrize("format, records", [
    ("debezium", [({"id": 1}, change("c", OLD)), ({"id": 1}, change("u", NEW, OLD))]),
    ("maxwell", [maxwell("insert", OLD), maxwell("update", NEW, old={"sku": "old"})]),
    ("wal2json", [wal2json("I", OLD), wal2json("U", NEW, identity=OLD)]),
    ("canal", [canal("INSERT", OLD), canal("UPDATE", NEW, {"sku": "old"})]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_an_update_of_the_id_field_moves_the_document(format, records, kafka, elastic, escrow):
    escrow.flow.update(format=format, id={"field": "sku"})
    escrow.start()
    for record, id in zip(records, ("old", "new")):
        kafka.send(*record)
        elastic.wait_for(id)
    escrow.wait_for(acked=3)
    assert elastic.ids() == ["new"]
    elastic.put("old", OLD)
    assert verify(escrow, "--against", "kafka") == [("extra", "old")]
