"""Verify, repair and replay against a model, while both sides are damaged at random."""
import collections
import os

import pytest

from support.broker import Broker
from support.damage import Damage

SEED = int(os.environ.get("ESCROW_TEST_SEED", "1"))
ROUNDS = 25


@pytest.mark.parametrize("seed", range(SEED, SEED + 3))
def test_a_few_rounds(seed, kafka_server, elastic_server, tmp_path, name):
    with Damage(seed, kafka_server, elastic_server, tmp_path / "a", name) as damage:
        for _ in range(8):
            damage.round()


@pytest.mark.long
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("part", range(8))
def test_two_thousand_rounds_with_cuts(part, elastic_server, tmp_path, name):
    seen = collections.Counter()
    with Broker() as broker:
        for seed in range(SEED * 1000 + part * 10, SEED * 1000 + part * 10 + 10):
            print("seed", seed)
            with Damage(seed, broker.address, elastic_server, tmp_path / str(seed),
                        f"{name}-{seed}", broker) as damage:
                for _ in range(ROUNDS):
                    damage.round()
            seen += damage.seen
    print(dict(seen))
    assert all(seen[f"exit {code}"] for code in range(3))
