"""A million changes through crashes, a cluster restart and rejections."""
import contextlib
import os
import random

import pytest

from support.elastic import Elastic
from support.servers import Servers

SEED = int(os.environ.get("ESCROW_TEST_SEED", "1"))
CHANGES, KILLS = 1_000_000, 20
HOT_KEYS, COLD_KEYS = 100, 100_000


@pytest.fixture
def own_servers():
    with Servers() as servers:
        yield servers


@pytest.fixture
def elastic(own_servers, name):
    """A cluster of this test's own, which it may restart."""
    with contextlib.closing(Elastic(own_servers.start("opensearch"), name)) as cluster:
        yield cluster


def changes(dice):
    """Half go to a few hot keys, and one in ten is a delete."""
    for n in range(CHANGES):
        key = dice.randrange(HOT_KEYS if dice.random() < 0.5 else COLD_KEYS)
        yield f"k{key}", None if dice.random() < 0.1 else b'{"n":%d}' % n


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_index_equals_the_model_after_chaos(kafka, elastic, escrow, own_servers):
    dice, faults = random.Random(SEED), random.Random(-SEED - 1)
    history = list(changes(dice))
    elastic.create({"n": "long"}, settings={"number_of_shards": 2, "refresh_interval": "10s"})
    elastic.recording = False
    elastic.answer(lambda item: faults.random() < 0.05, status=429)
    kafka.set_partitions(4)

    # Each life gets a share of the changes, and is killed somewhere in the midst of them.
    share = CHANGES // (KILLS + 1)
    for life in range(KILLS):
        kafka.send_all(history[life * share:(life + 1) * share])
        escrow.start()
        goal = life * share + dice.randrange(share * 9 // 10)
        if life == KILLS // 2:
            escrow.wait_until(lambda: escrow.status()["pending"])
            own_servers.restart("opensearch")
        escrow.wait_until(lambda: settled(escrow) > goal, 180, f"{goal} outcomes in life {life}")
        escrow.kill()
    kafka.send_all(history[KILLS * share:])
    escrow.run_once(timeout=300)

    model = {key: int(body[5:-1]) for key, body in dict(history).items() if body}
    stored = {id: doc["n"] for id, doc in elastic.docs().items()}
    assert {
        "lost": sorted(model.keys() - stored.keys())[:10],
        "resurrected": sorted(stored.keys() - model.keys())[:10],
        "stale": sorted(key for key, n in model.items() if stored.get(key, n) != n)[:10],
    } == {"lost": [], "resurrected": [], "stale": []}
    counts = escrow.counts()
    assert counts["read"] == counts["acked"] + counts["superseded"] == CHANGES
    assert sum(kafka.committed(partition) for partition in range(4)) == CHANGES
    escrow.run("ledger check")


def settled(escrow):
    status = escrow.status()
    return status["read"] - status["pending"]
