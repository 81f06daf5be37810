"""A keyed flow with `deletes = false`, whose index depends on the filtered document."""
import pytest

from support.verifying import verify


@pytest.fixture(autouse=True)
def dated(escrow, elastic):
    escrow.flow.update(deletes=False, index=elastic.index + "-{date:%d}", filters=[
        ("drop", {"if": "ctx.spam == true"}),
        ("date", {"field": "day", "formats": ["yyyy-MM-dd"]})])


def stored(elastic):
    return {(hit["_index"][-2:], hit["_id"]): hit["_source"].get("n")
            for hit in elastic.hits(elastic.index + "-*")}


def test_an_id_is_updated_within_its_day_and_never_deleted(kafka, elastic, escrow):
    kafka.send_all([("a", {"day": "2020-01-01", "n": 1}), ("a", {"day": "2020-01-02", "n": 2}),
                    ("a", {"day": "2020-01-01", "n": 3}), ("a", None),
                    ("a", {"day": "2020-01-01", "spam": True})])
    escrow.run_once(expect=1)
    assert stored(elastic) == {("01", "a"): 3, ("02", "a"): 2}
    assert [change["error"]["type"] for change in escrow.held()] == ["refused_delete"]
    assert escrow.show("a", elastic.index + "-02")["state"] == "acked"
    escrow.run("replay", "--held", expect=1)
    assert verify(escrow) == verify(escrow, "--against", "kafka") == []
    assert stored(elastic) == {("01", "a"): 3, ("02", "a"): 2}


def test_a_change_whose_day_was_unknown_goes_over_no_later_one(kafka, elastic, escrow):
    kafka.send_all([("a", {"day": "1.1.2020", "n": 1}), ("a", {"day": "2.1.2020", "n": 2}),
                    ("a", {"day": "2020-01-01", "n": 3})], timestamp=1577880000000)
    escrow.run_once(expect=1)
    assert escrow.counts() == {"read": 3, "acked": 1, "held": 2}
    escrow.flow["filters"][1][1]["formats"].append("d.M.yyyy")
    escrow.run("replay", "--held")
    assert stored(elastic) == {("01", "a"): 3, ("02", "a"): 2}
    assert escrow.counts() == {"read": 3, "acked": 2, "superseded": 1}


def test_repair_writes_what_is_missing_and_deletes_nothing(kafka, elastic, escrow):
    kafka.send_all([("a", {"day": "2020-01-01", "n": 1}), ("a", {"day": "2020-01-02", "n": 2})])
    escrow.run_once()
    elastic.delete("a", elastic.index + "-02")
    elastic.put("foreign", {"n": 0}, elastic.index + "-01")
    assert verify(escrow) == [("extra", "foreign"), ("missing", "a")]
    assert "deletes = false" in escrow.run("verify", "--repair", expect=2).stderr
    assert stored(elastic) == {("01", "a"): 1, ("02", "a"): 2, ("01", "foreign"): 0}
