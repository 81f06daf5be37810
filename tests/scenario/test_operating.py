"""What an operator does about a flow: status, show, held, replay and reloading the rules."""
import stat

import pytest

MEND = """
    rule("zero", { class = "mapping" }, function(failure)
      failure.doc:set("n", 0)
      return resend()
    end)"""


@pytest.fixture(params=["with the daemon", "without the daemon"])
def two_held(request, kafka, elastic, escrow):
    """`a` is acked; `b` and `c` are held, as the mapping does not know their field."""
    elastic.create(mappings={"dynamic": "strict"})
    kafka.send_all([("a", {}), ("b", {"n": 1}), ("c", {"n": 2})])
    if request.param == "with the daemon":
        escrow.start()
        escrow.wait_for(acked=1, held=2)
    else:
        escrow.run_once(expect=1)


def mend_mapping(elastic):
    elastic.call("PUT", f"/{elastic.index}/_mapping", {"dynamic": True})


def test_status_show_and_held_tell_what_happened(kafka, elastic, escrow, two_held):
    assert escrow.counts() == {"read": 3, "acked": 1, "held": 2}
    assert "main" in escrow.run("status", expect=(0, 1)).stdout

    acked, held = escrow.show("a"), escrow.show("b")
    assert (acked["state"], acked["attempts"]) == ("acked", 1)
    assert acked["version"] == elastic.hit("a")["_version"]
    assert kafka.topic in str(acked["position"])
    assert (held["state"], held["error"]["type"]) == ("held", "strict_dynamic_mapping_exception")
    assert escrow.show("nobody")["state"] not in ("acked", "held")

    assert escrow.held_classes() == {"b": "mapping", "c": "mapping"}
    assert escrow.run("held", expect=1).stdout.count("strict_dynamic_mapping_exception") == 1


def test_replay_delivers_what_was_held_once_the_mapping_is_mended(elastic, escrow, two_held):
    escrow.run("replay", "--held", expect=1)
    assert escrow.counts() == {"read": 3, "acked": 1, "held": 2}
    mend_mapping(elastic)
    escrow.run("replay", "--held")
    assert elastic.docs() == {"a": {}, "b": {"n": 1}, "c": {"n": 2}}
    assert escrow.counts() == {"read": 3, "acked": 3}
    escrow.run("held", expect=0)


def test_a_dry_run_sends_nothing(elastic, escrow, two_held):
    mend_mapping(elastic)
    escrow.run("replay", "--held", "--dry-run", expect=(0, 1))
    assert elastic.ids() == ["a"]
    assert escrow.counts()["held"] == 2


def test_an_operator_can_drop_a_held_change(escrow, two_held):
    escrow.run("held", "--drop", "--id", "b", expect=(0, 1))
    assert escrow.show("b")["state"] == "dropped"
    assert escrow.counts() == {"read": 3, "acked": 1, "dropped": 1, "held": 1}


def test_a_held_change_outlives_its_record_in_kafka(kafka, elastic, escrow, two_held):
    kafka.delete_records(before=3)
    mend_mapping(elastic)
    escrow.run("replay", "--held")
    assert elastic.ids() == ["a", "b", "c"]


def test_show_and_status_know_what_is_pending(kafka, elastic, escrow):
    elastic.answer("a", status=429)
    kafka.produce("a")
    escrow.start()
    escrow.wait_until(lambda: len(elastic.sent()) >= 2)
    pending = escrow.show("a")
    assert (pending["state"], pending["error"]["class"]) == ("pending", "overload")
    assert escrow.counts() == {"read": 1, "pending": 1}


def test_reports_keep_control_characters_out_of_the_terminal(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    kafka.send("\x1b[2Jid", {"n": "\x1b[2Jvalue"})
    results = [escrow.run_once(expect=1), escrow.run("held", expect=1),
               escrow.run("held", "--list", expect=1),
               escrow.run("show", elastic.index, "\x1b[2Jid", expect=(0, 1))]
    assert "\x1b" not in "".join(result.stdout + result.stderr for result in results)


def test_sighup_loads_new_rules_and_keeps_them_when_the_next_are_broken(kafka, elastic, escrow):
    elastic.create({"n": "integer"})
    escrow.rules("")
    kafka.send("before", {"n": "bad"})
    escrow.start()
    escrow.wait_for(held=1)

    escrow.rules(MEND)
    escrow.reload()
    escrow.wait_for_log("(?i)reloaded")
    kafka.send("after", {"n": "bad"})
    elastic.wait_for("after")

    escrow.rules("rule(")
    escrow.reload()
    escrow.wait_for_log(r"rules\.lua:1")
    kafka.send("after the broken file", {"n": "bad"})
    escrow.wait_for(acked=2, held=1)

    escrow.run("replay", "--held")
    assert list(elastic.docs().values()) == [{"n": 0}] * 3


def test_only_one_process_runs_on_a_ledger(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.start()
    escrow.wait_for(acked=1)
    assert "ledger" in escrow.run_once(expect=2).stderr
    kafka.produce("b")
    escrow.wait_for(acked=2)


def test_the_ledger_is_private_to_its_user(kafka, escrow):
    kafka.produce("a")
    escrow.start()
    escrow.wait_for(acked=1)
    paths = [escrow.ledger, *escrow.ledger.rglob("*")]
    assert len(paths) > 1
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_an_id_that_starts_with_a_dash_can_be_shown(kafka, elastic, escrow):
    kafka.produce("-k-g3q")
    escrow.run_once()
    assert "put -- before" in escrow.run("show", elastic.index, "-k-g3q", expect=2).stderr
    assert "acked" in escrow.run("show", "--", elastic.index, "-k-g3q").stdout
