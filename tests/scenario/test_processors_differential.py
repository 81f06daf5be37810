"""The processors that read text against the cluster's own, on the same options and documents."""
import collections
import json
import os
import pathlib

import pytest

from support.processors import PROCESSORS, STANDARD, ProcessorDice
from test_filters_differential import by_escrow, by_the_cluster, canonical

pytestmark = pytest.mark.full_cluster
SEED = int(os.environ.get("ESCROW_TEST_SEED", 1))


def module(elastic, name):
    """The folder of one of the cluster's modules, whose data files escrow is given too."""
    node, = elastic.call("GET", "/_nodes/_local/settings")["nodes"].values()
    return pathlib.Path(node["settings"]["path"]["home"]) / "modules" / name


def compare(elastic, escrow, cases, ours=lambda processor: processor):
    """Requires the same outcomes, and counts them."""
    changes = iter(by_escrow(escrow, [({"processors": [ours(p)]}, docs) for p, docs in cases]))
    outcomes, differences = collections.Counter(), []
    for processor, docs in cases:
        results = by_the_cluster(elastic, {"processors": [processor]}, docs)
        for doc, (outcome, detail) in zip(docs, results):
            change = next(changes)
            got = canonical(change["doc"]) if change["outcome"] == "index" else change["error"]
            outcomes[outcome if detail != canonical(doc) else "untouched"] += 1
            if change["outcome"] != outcome or (outcome == "index" and got != detail):
                differences.append(f"{json.dumps(processor)}\n  on {canonical(doc)}\n"
                                   f"  cluster: {outcome} {detail}\n  escrow:  {got}")
    assert not differences, f"{len(differences)} differ:\n" + "\n".join(differences[:5])
    return outcomes


@pytest.mark.parametrize("name", PROCESSORS)
def test_a_processor_gives_what_the_cluster_gives(name, elastic, escrow):
    escrow.config["geoip_dirs"] = [str(module(elastic, "ingest-geoip"))]
    dice = ProcessorDice(f"{SEED} {name}")
    outcomes = compare(elastic, escrow, [getattr(dice, name)(20) for _ in range(40)])
    assert outcomes.total() == 800 and outcomes["index"] >= 80, outcomes


@pytest.mark.parametrize("names", STANDARD, ids=lambda names: names.split()[0])
def test_the_standard_patterns_match_what_the_clusters_match(names, elastic, escrow):
    dice = ProcessorDice(f"{SEED} {names}")
    cases = [case for name in names.split() for case in dice.standard(name, STANDARD[names], 15)]
    outcomes = compare(elastic, escrow, cases)
    assert outcomes["index"] >= 2 * len(names.split()) and outcomes["hold"], outcomes
