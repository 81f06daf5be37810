"""`escrow verify` and the replays of a watch flow, whose documents another shipper wrote."""
import pytest

from support.verifying import findings, report, verify
from test_watch import shipper, wait_for  # noqa: F401


@pytest.fixture
def shipped(kafka, escrow, shipper):  # noqa: F811
    """The shipper has written a, b and c, and the daemon has seen that."""
    kafka.produce("a", "b", "c")
    shipper.start_escrow()
    shipper.write("a", "b", "c")
    shipper.commit()
    wait_for(escrow, acked=3)
    escrow.wait_until(lambda: kafka.committed() == 3)
    return shipper


def test_a_lost_document_is_found_though_its_ack_is_the_proxys(elastic, escrow, shipped):
    elastic.delete("b")

    result = report(escrow, expect=1)
    assert (result["against"], result["checked"], result["missing"]) == ("kafka", 3, 1)
    assert "verify proxy" in escrow.run("verify", "main", "--against", "ledger", expect=2).stderr


@pytest.mark.parametrize("running", [True, False])
def test_repair_mends_what_the_shipper_wrote(running, elastic, escrow, shipped):
    before = elastic.docs()
    elastic.put("a", {"key": "edited"})
    elastic.delete("b")
    elastic.put("z", {})
    if not running:
        escrow.stop()

    assert verify(escrow, "--content", "--repair", expect=0) == [
        ("differs", "a"), ("extra", "z"), ("missing", "b")]
    assert elastic.docs() == before
    assert verify(escrow, "--content") == []


def test_the_shipper_can_go_on_writing_a_mended_document(kafka, elastic, escrow, shipped):
    elastic.delete("b")
    assert verify(escrow, "--repair", expect=0) == [("missing", "b")]

    kafka.send("b", {"n": 2})
    shipped.write(("b", {"n": 2}))
    shipped.commit()

    escrow.wait_until(lambda: kafka.committed() == 4)
    assert (elastic.get("b"), escrow.held(), verify(escrow, "--content")) == ({"n": 2}, [], [])


def test_a_delete_that_the_shipper_missed_is_an_extra(kafka, elastic, escrow, shipped):
    kafka.send("b", None)
    shipped.commit()
    wait_for(escrow, acked=3, held=1)

    found = escrow.run("verify", "main", expect=1)
    assert findings(found) == [("extra", "b")] and "note=held" in found.stdout


def test_ids_are_checked_and_sent_again(elastic, escrow, shipped):
    elastic.delete("a")
    elastic.delete("b")
    elastic.put("c", {"key": "edited"})
    ids = escrow.write("ids", "b\nc\n")

    assert verify(escrow, "--ids", ids) == [("missing", "b")]
    assert verify(escrow, "--ids", ids, "--content") == [("differs", "c"), ("missing", "b")]
    escrow.run("replay", "--ids", ids)
    assert elastic.docs() == {"b": {"key": "b"}, "c": {"key": "c"}}
