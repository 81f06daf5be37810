"""Beside what Kafka Connect's sinks write: each record's offset as a strict external version."""
from support.verifying import doubts, verify


def sink_writes(elastic, offset, id, doc):
    """Fails if the cluster refuses the version."""
    query = {"version": offset, "version_type": "external"}
    elastic.put(id, doc, **query) if doc else elastic.delete(id, **query)


def test_escrow_takes_over_from_the_sink_and_the_sink_from_escrow(kafka, elastic, escrow):
    escrow.flow["version"] = "offset"
    records = [(id, {"n": n}) for n, id in enumerate("abcabcab")] + [("c", None)]
    records += [("a", {"n": 9}), ("b", None), ("c", {"n": 11})]
    kafka.send_all(records[:9])
    for offset in range(5):
        sink_writes(elastic, offset, *records[offset])
    kafka.set_commit(3)
    escrow.run_once()
    assert doubts(escrow) == ["no_anchor"]
    assert verify(escrow, "--against", "kafka", "--repair") == doubts(escrow) == []

    kafka.send_all(records[9:])
    for offset in range(kafka.committed(), len(records)):
        sink_writes(elastic, offset, *records[offset])
    assert elastic.docs() == {"a": {"n": 9}, "c": {"n": 11}}


def test_an_id_that_moves_is_held_until_offsets_are_given_up(kafka, elastic, escrow):
    escrow.flow["version"] = "offset"
    kafka.send_all([("a", {"n": 0}), ("a", {"n": 1}), ("b", {"n": 0}), ("b", {"n": 1})])
    escrow.run_once()
    kafka.set_partitions(2)
    kafka.send("a", {"n": 2}, partition=1)
    escrow.run_once(expect=1)
    assert [change["error"]["type"] for change in escrow.held()] == ["other_partition"]

    del escrow.flow["version"]
    escrow.run("accept", "--why", "no way back is wanted")
    escrow.run("replay", "--held")
    assert elastic.docs() == {"a": {"n": 2}, "b": {"n": 1}}
    assert verify(escrow) == []
