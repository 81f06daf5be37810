"""The processors that read text against the cluster's own, on the same options and documents."""
import collections
import json
import os
import pathlib
import re
import zipfile

import pytest
import yaml

from support.processors import PROCESSORS, STANDARD, ProcessorDice
from test_filters_differential import by_escrow, by_the_cluster, canonical

pytestmark = pytest.mark.full_cluster
SEED = int(os.environ.get("ESCROW_TEST_SEED", 1))
UAP_TESTS = pathlib.Path("/usr/share/uap-core/tests")


def module(elastic, name):
    """The folder of one of the cluster's modules, whose data files escrow is given too."""
    node, = elastic.call("GET", "/_nodes/_local/settings")["nodes"].values()
    return pathlib.Path(node["settings"]["path"]["home"]) / "modules" / name


def compare(elastic, escrow, cases, ours=lambda processor: processor, excused=None):
    """Requires the same outcomes, unless the cluster's matches `excused`, and counts them."""
    changes = iter(by_escrow(escrow, [({"processors": [ours(p)]}, docs) for p, docs in cases]))
    outcomes, differences = collections.Counter(), []
    for processor, docs in cases:
        results = by_the_cluster(elastic, {"processors": [processor]}, docs)
        for doc, (outcome, detail) in zip(docs, results):
            change = next(changes)
            if excused and re.search(excused, detail or ""):
                continue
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
    assert outcomes["index"] >= len(names.split()) and outcomes["hold"], outcomes


def test_user_agent_gives_what_the_cluster_gives_by_the_same_rules(elastic, escrow):
    jar, = module(elastic, "ingest-user-agent").glob("ingest-user-agent*.jar")
    rules = zipfile.ZipFile(jar).read("regexes.yml").decode()
    path = str(escrow.write("regexes.yml", rules))
    dice = ProcessorDice(f"{SEED} user_agent")
    agents = [case["user_agent_string"] for name in ("ua", "os")
              for case in yaml.load((UAP_TESTS / f"test_{name}.yaml").read_text(),
                                    yaml.CSafeLoader)["test_cases"]]
    docs = [{"a": agent} for agent in dice.sample(agents, 600)]
    cases = [({"user_agent": {"field": "a"}}, docs + docs[:50] + [{"a": ""}, {"a": 1}, {}]),
             ({"user_agent": {"field": "a", "properties": ["os", "NAME"], "target_field": "t",
                              "ignore_missing": True}}, docs[:50] + [{}])]
    # The cluster fills in only the first $1 of a name.
    outcomes = compare(elastic, escrow, cases,
                       lambda p: {"user_agent": {**p["user_agent"], "regex_file": path}}, r"\$\d")
    assert outcomes["index"] >= 600, outcomes
