"""A document is its index and its ID, and no other document is ever taken for it."""
import json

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
