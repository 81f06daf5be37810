"""`escrow ledger`, on the golden files of format 1 and on a daemon's own ledger."""
import os
import shutil

import pytest

from support import ROOT

GOLDEN = ROOT / "tests/golden/ledger-1"
SEALED, LAST = sorted(path.name for path in GOLDEN.glob("*.seg"))


@pytest.fixture
def golden(escrow):
    escrow.config["flows"] = []
    shutil.copytree(GOLDEN, escrow.ledger, copy_function=shutil.copyfile)
    escrow.ledger.chmod(0o700)
    return escrow


def spoil(path, text):
    path.write_bytes(path.read_bytes().replace(text, text.upper(), 1))


def dumped(escrow, kind, expect=0):
    records = escrow.run("ledger dump", "--json", expect=expect).json_lines()
    return [record for record in records if record["type"] == kind]


def files(escrow):
    return {path.name: path.read_bytes() for path in escrow.ledger.iterdir()}


def test_check_and_dump_read_format_1_and_change_nothing(golden):
    before = files(golden)
    assert "sound" in golden.run("ledger check").stdout
    acks = dumped(golden, "ack")
    assert [ack["id"] for ack in acks] == [f"doc-{n}" for n in range(1, 21)]
    assert acks[1]["deleted"] and acks[2]["routing"] == "user\t7"
    assert dumped(golden, "drop")[0]["reason"] == "spam"
    assert 'id="doc-3" routing="user\\t7"' in golden.run("ledger dump").stdout
    assert files(golden) == before


def test_a_torn_tail_is_no_damage(golden):
    with open(golden.ledger / LAST, "ab") as segment:
        segment.write(b"half a frame")
    report = golden.run("ledger check", "--json").json()
    assert [(p["kind"], p["bytes"]) for p in report["problems"]] == [("torn_tail", 12)]


def test_damage_is_refused_until_repair_sets_it_aside(golden):
    spoil(golden.ledger / LAST, b"doc-20")
    assert "escrow ledger repair" in golden.run("ledger compact", expect=2).stderr
    assert LAST in golden.run("ledger check", expect=1).stdout
    assert len(dumped(golden, "ack", expect=1)) == 19

    said = golden.run("ledger repair", expect=1).stdout
    [aside] = golden.ledger.glob("damaged-*")
    assert b"DOC-20" in aside.read_bytes()
    assert aside.name in said and "escrow verify" in said
    assert golden.run("ledger check", "--json").json()["problems"] == []
    assert len(dumped(golden, "ack")) == 19
    golden.run("ledger repair")


def test_repair_names_a_held_change_that_was_lost(golden):
    segment = golden.ledger / SEALED
    head, _, tail = segment.read_bytes().rpartition(b"retweets")
    segment.write_bytes(head + b"RETWEETS" + tail)
    report = golden.run("ledger repair", "--json", expect=1).json()
    assert report["lost_held"] == [{"flow": "main", "source": "tweets/0", "offset": 306}]


def test_compact_keeps_what_is_live_and_leaves_other_files_alone(golden):
    (golden.ledger / "notes.seg").write_text("mine")
    report = golden.run("ledger compact", "--json").json()
    # The delete and the expiring ack are years old.
    assert (report["ids"], report["held"]) == (18, 1)
    assert report["disk_bytes"] < report["disk_bytes_before"] / 2
    assert [held["offset"] for held in dumped(golden, "held")] == [306]
    assert (golden.ledger / "notes.seg").read_text() == "mine"


@pytest.mark.parametrize("job", ["check", "repair", "compact"])
def test_a_missing_ledger_is_not_made(escrow, job):
    escrow.config["flows"] = []
    assert "no ledger" in escrow.run(f"ledger {job}").stdout
    assert not escrow.ledger.exists()


def test_a_mistyped_job_gets_the_nearest(golden):
    assert '"repair"' in golden.run("ledger repiar", expect=2).stderr


def test_only_check_and_dump_work_beside_the_daemon(kafka, escrow):
    kafka.produce("a")
    daemon = escrow.start()
    escrow.wait_until(lambda: dumped(escrow, "ack"))
    escrow.run("ledger check")
    for job in ("repair", "compact"):
        assert f"process {daemon.pid}" in escrow.run(f"ledger {job}", expect=2).stderr


def test_root_makes_no_files_in_another_users_ledger(elastic, escrow):
    escrow.write("in.ndjson", '{"id": 1}\n')
    escrow.flow.update(file="in.ndjson", id={"field": "id"})
    escrow.run_once()
    is_root = os.geteuid() == 0
    if is_root:
        os.chown(escrow.ledger / "lock", 65534, 65534)

    for command in ("ledger compact", "verify"):
        result = escrow.run(command, expect=2 if is_root else 0)
        assert ("belongs to another user" in result.stderr) == is_root
    assert escrow.counts() == {"read": 1, "acked": 1}
