"""Half an hour of steady work on a fixed set of keys: does anything grow?"""
import dataclasses
import os
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence

from harness import MIB, Bench, note, table, verdict
from support.elastic import Elastic
from support.escrow import Escrow

ON_REQUEST = True
PER_SECOND, BURST, ROWS = 2000, 20_000, 10
RULE = """
rule("empty count", { class = "mapping", field = "count" }, function(failure)
  failure.doc:set("count", 0)
  return resend()
end)
"""


@dataclasses.dataclass(frozen=True)
class Sample:
    second: int
    memory: int
    descriptors: int
    ledger: int
    segment: int  # the address at which the oldest begins; it moves with each compaction


def changes(keys: int, model: dict[str, int | None]) -> Iterator[tuple[str, bytes | None]]:
    """One in 10 is a delete, one in 200 is mended by the rule, and one in 500 is held."""
    dice = random.Random(1)
    n = 0
    while True:
        n += 1
        key, kind = f"k{dice.randrange(100 if dice.random() < 0.2 else keys)}", dice.random()
        model[key] = None if kind < 0.1 else n
        fault = b',"count":"none"' if kind > 0.995 else b',"size":"big"' if kind > 0.993 else b""
        yield key, None if kind < 0.1 else b'{"n":%d%s}' % (n, fault)


def sample(escrow: Escrow, second: int) -> Sample:
    sizes = {}
    for path in escrow.ledger.glob("*.seg"):
        try:
            sizes[int(path.stem, 16)] = path.stat().st_size
        except FileNotFoundError:
            pass
    return Sample(second, escrow.daemon.memory(), len(os.listdir(f"/proc/{escrow.daemon.pid}/fd")),
                  sum(sizes.values()), min(sizes))


def replay_into_lenient_index(escrow: Escrow, elastic: Elastic) -> None:
    for lenient in (True, False):
        elastic.call("PUT", f"/{elastic.index}/_mapping",
                     {"properties": {"size": {"type": "integer", "ignore_malformed": lenient}}})
        if lenient:
            escrow.run("replay", "--held", expect=(0, 1))


def report(samples: Sequence[Sample], work: str) -> None:
    step = len(samples) // ROWS
    measures: dict[str, tuple[Callable[[Sample], float], str]] = {
        "memory": (lambda at: at.memory / MIB, "{:.1f} MiB"),
        "descriptors": (lambda at: at.descriptors, "{:.0f}"),
        "ledger": (lambda at: at.ledger / MIB, "{:.1f} MiB")}

    def peaks(span: Sequence[Sample]) -> list[float]:
        return [max(map(read, span)) for read, _ in measures.values()]

    def shown(values: Sequence[float]) -> list[str]:
        return [form.format(value) for (_, form), value in zip(measures.values(), values)]

    compactions = len({at.segment for at in samples}) - 1
    table(f"Soak: {work}, {compactions} compactions; the peak of each period", ["until", *measures],
          [[f"{samples[end - 1].second // 60}:{samples[end - 1].second % 60:02}",
            *shown(peaks(samples[end - step:end]))] for end in range(step, len(samples) + 1, step)])
    third = len(samples) // 3
    middle, last = peaks(samples[third:2 * third]), peaks(samples[2 * third:])
    table("Flat: the peak of the last third is within 5% of that of the middle third",
          ["measure", "middle third", "last third", ""],
          zip(measures, shown(middle), shown(last),
              (verdict(after <= before * 1.05) for before, after in zip(middle, last))))


def run(bench: Bench) -> None:
    keys, rounds, round_s = (2000, 3, 10) if bench.quick else (50_000, 30, 60)
    kafka, elastic = bench.topic(), bench.elastic()
    index = elastic.create({"n": "long", "count": "integer", "size": "integer"},
                           settings={"refresh_interval": "30s"})
    escrow = bench.escrow(elastic.cluster_url, kafka, index=index)
    escrow.rules(RULE)
    if bench.quick:
        escrow.config["ledger"] = {"segment_bytes": "256KiB"}
    escrow.start()
    escrow.wait_until(lambda: kafka.members(escrow.flow["kafka"]["group"]))

    model: dict[str, int | None] = {}
    stream = changes(keys, model)

    def burst() -> None:
        """Buffers keep the size of their largest backlog; a chance one would look like growth."""
        escrow.signal(signal.SIGSTOP)
        try:
            kafka.send_all(next(stream) for _ in range(BURST))
        finally:
            escrow.signal(signal.SIGCONT)

    # What an operator and the cluster do in each round, by the second.
    events: dict[int, Callable[[], object]] = {
        0: lambda: escrow.run("replay", "--held", expect=(0, 1)),  # they fail again
        1: lambda: elastic.set({"blocks.write": True}),
        2: lambda: elastic.set({"blocks.write": False}),
        3: escrow.reload,
        4: escrow.held,
        round_s // 2: burst,
        round_s - 1: lambda: replay_into_lenient_index(escrow, elastic)}
    samples, began = [], time.monotonic()
    for second in range(rounds * round_s):
        kafka.send_all(next(stream) for _ in range(PER_SECOND))
        events.get(second % round_s, escrow.status)()
        time.sleep(max(0, began + second + 1 - time.monotonic()))
        samples.append(sample(escrow, round(time.monotonic() - began)))
        if second % round_s == round_s - 1:
            note(f"{samples[-1]} {escrow.counts()}")

    total = len(samples) * PER_SECOND + rounds * BURST
    report(samples, f"{total:,} changes of {keys:,} keys, {2 * rounds} replays")
    escrow.wait_for(read=total, pending=0, timeout=120)
    replay_into_lenient_index(escrow, elastic)
    escrow.wait_for(held=0, pending=0, timeout=120)
    stored = {id: doc["n"] for id, doc in elastic.docs().items()}
    if stored != {key: n for key, n in model.items() if n}:
        raise RuntimeError("after the soak, the index differs from the model")
    escrow.run("ledger check")
    print("At the end the index equals the model, and the ledger is intact.\n")
