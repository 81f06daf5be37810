"""A document is its index and its ID, and no other document is ever taken for it."""
import json
import shutil

from support import ROOT
from support.verifying import report


def test_whole_numbers_as_ids_of_many_indices_stay_apart(kafka, elastic, escrow):
    """Their hashes met where only the first and last digits differed."""
    escrow.flow.update(index=elastic.index + "-{key:part}", id={"field": "n"})
    ids = [f"{first}000{last}" for first in range(1, 10) for last in range(10)]
    kafka.send_all((json.dumps({"part": part, "n": id}), {"n": id})
                   for id in ids for part in range(8))

    escrow.run_once()

    assert escrow.counts() == {"read": 720, "acked": 720}
    assert elastic.count(elastic.index + "-*") == 720
    assert report(escrow, expect=0)["checked"] == 720


def test_a_ledger_with_outdated_seals_keeps_every_identity(escrow):
    golden = ROOT / "tests/golden"
    shutil.copytree(golden / "ledger-1", escrow.ledger, copy_function=shutil.copyfile)
    escrow.ledger.chmod(0o700)
    escrow.write("empty.ndjson", "")
    escrow.config["flows"] = [{"name": "other", "file": "empty.ndjson", "id": "position",
                               "index": escrow.flow["index"]}]

    def known():
        return [escrow.run("show", "--json", "tweets", f"doc-{n}", expect=None).json()["state"]
                for n in (1, 20)]

    assert known() == ["acked", "acked"]
    escrow.run("run", "--once", expect=(0, 1))

    sealed = "0000000000000000.seg"
    assert (escrow.ledger / sealed).read_bytes() == (golden / "ledger-1b" / sealed).read_bytes()
    assert known() == ["acked", "acked"]
    assert escrow.run("ledger check", "--json").json()["problems"] == []
