"""What is in the ledger's files, byte for byte."""
import contextlib

import pytest

from support.verifying import verify


def on_disk(escrow, text):
    for path in escrow.ledger.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            if path.is_file() and text.encode() in path.read_bytes():
                return True
    return False


@pytest.fixture
def secret(kafka, elastic, escrow):
    elastic.create({"n": "long"})
    kafka.send_all([("person", {"n": 1}), ("other", {"n": "stays"}), ("fine", {"n": 1})])
    escrow.run_once(expect=1)
    kafka.send("person", {"n": "a secret"})
    escrow.run_once(expect=1)
    assert on_disk(escrow, "a secret")


@pytest.mark.parametrize("crashes", [False, True])
def test_a_deleted_documents_held_bytes_leave_in_time(secret, kafka, escrow, crashes):
    escrow.config["ledger"]["purge_after"] = "2s"
    escrow.start()
    kafka.send("person", None)
    escrow.wait_for(held=1)
    if crashes:
        escrow.kill()
        escrow.start()
    escrow.wait_until(lambda: not on_disk(escrow, "a secret"), 10)
    assert [change["doc"] for change in escrow.held()] == [{"n": "stays"}]


@pytest.mark.parametrize("runs", [False, True])
def test_erase_leaves_nothing_of_an_id(secret, kafka, elastic, escrow, runs):
    if runs:
        escrow.start()
        escrow.wait_for_log("running")
    elastic.delete("person")
    escrow.run("erase", elastic.index, "person")
    assert not on_disk(escrow, "a secret") and not on_disk(escrow, "person")
    if runs:
        escrow.kill()
    escrow.run("ledger check")
    assert [escrow.show(id)["state"] for id in ("person", "other", "fine")] == [
        "unknown", "held", "acked"]
    assert verify(escrow) == []
    escrow.run("erase", elastic.index, "person", expect=1)
