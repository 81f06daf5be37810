"""Damages an index and its topic at random, and holds verify, repair and replay to a model.

The model knows only what was produced: each ID's last row, and which rows a cut took away.
"""
import collections
import contextlib
import random
import time

from support.cdc import change
from support.elastic import Elastic
from support.escrow import Escrow
from support.kafka import COMPACTED, Kafka
from support.verifying import doubts

KEYS, KAFKA = 25, ("--against", "kafka")
CHECKS = [(), ("--method", "scan"), KAFKA, (*KAFKA, "--incremental"), ("--content",),
          ("--content", "--incremental")]
Record = collections.namedtuple("Record", "partition offset id value")  # no ID: a truncate


class Damage:
    """A context manager: one topic, one index and one ledger. `broker` is a Broker, or None."""

    def __init__(self, seed, kafka_address, elastic_url, folder, name, broker=None):
        self._dice, self._broker = random.Random(seed), broker
        self._log, self._lost, self._story = [], collections.defaultdict(set), []
        self._is_compacted = seed % 3 == 0
        self._partitions, self._snapshots, self._count = 1, 0, 0
        self._low = collections.Counter()
        self.seen = collections.Counter()
        with contextlib.ExitStack() as stack:
            self._kafka = stack.enter_context(contextlib.closing(Kafka(kafka_address, name)))
            self._elastic = stack.enter_context(contextlib.closing(Elastic(elastic_url, name)))
            if self._is_compacted:
                self._kafka.rebuild(config=COMPACTED)
            self._elastic.create(settings={"number_of_shards": 2})
            self._escrow = stack.enter_context(contextlib.closing(Escrow(folder, {
                "elastic": {"urls": [elastic_url], "timeout": "2s"},
                "flows": [{"name": "main", "index": name, "format": "debezium",
                           "kafka": self._kafka.source()}]})))
            self._stack = stack.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if failure:
            print("\n".join(self._story))
        self._stack.close()

    def round(self):
        self._produce()
        self._deliver()
        on_index = [self._edit, self._delete, self._add, self._restore]
        on_topic = [self._trim, self._grow, self._truncate, self._compact, self._cut]
        for harm in self._dice.sample(on_topic, self._dice.choice([0, 0, 1])):
            harm()
            self._deliver()
        for harm in self._dice.choices(on_index, k=self._dice.choice([0, 1, 1, 2])):
            harm()
        self._check(*self._dice.choice(CHECKS))
        self._mend(*self._dice.choice([
            ("verify", "--repair"), ("verify", *KAFKA, "--repair", "--allow-mass-delete"),
            ("verify", *KAFKA, "--repair", "--incremental"), ("verify", "--content", "--repair"),
            ("replay", "--all"), ("replay", "--missing"), ("replay", "--since", "1h"),
            ("replay", "--held")]))
        if self._dice.random() < 0.3:
            self._recover()

    # ---- The model ----

    def _wanted(self):
        rows = {}
        for record in self._log:
            if record.id is None:
                rows.clear()
            else:
                rows[record.id] = record.value
        return rows

    def _stored(self):
        return {id: doc["n"] for id, doc in self._elastic.docs().items()}

    def _judge(self):
        """The IDs that are wrong, and those that are as a lost record left them."""
        wanted, stored = self._wanted(), self._stored()
        differing = {id for id in {*wanted, *stored} if wanted.get(id) != stored.get(id)}
        as_lost = {id for id in self._lost if stored.get(id) in self._lost[id]}
        return differing - as_lost, set(self._lost)

    def _note(self, what, *more):
        self._story.append(" ".join(map(str, (what, *more))))
        self.seen[what] += 1

    def _send(self, id, value, partition=None):
        if partition is None:
            partition = int(id) % self._partitions
        time.sleep(0.002)  # between partitions there is no order within a millisecond
        self._log.append(Record(partition, self._kafka.end_offset(partition), id, value))
        self._lost.pop(id, None)
        body = change("t") if id is None else value and change("u", {"id": int(id), "n": value})
        self._kafka.send(id and {"id": int(id)}, body, partition=partition)
        self._story.append(f"  {self._log[-1]}")

    def _produce(self):
        for _ in range(self._dice.randrange(1, 8)):
            self._count += 1
            self._send(str(self._dice.randrange(KEYS)),
                       None if self._dice.random() < 0.2 else self._count)

    def _deliver(self):
        self._escrow.run_once(expect=(0, 1))

    # ---- Harm ----

    def _any_stored(self):
        return self._dice.choice(sorted(self._stored()) or ["0"])

    def _edit(self):
        id = self._any_stored()
        self._note("edited", id)
        self._elastic.put(id, {"id": int(id), "n": -1})

    def _delete(self):
        id = self._any_stored()
        self._note("deleted", id)
        self._elastic.exchange("DELETE", f"/{self._elastic.index}/_doc/{id}")

    def _add(self):
        id = str(self._dice.randrange(KEYS + 5))
        if not self._elastic.hit(id):
            self._note("added", id)
            self._elastic.put(id, {"id": int(id), "n": -2})

    def _restore(self):
        if self._snapshots and self._dice.random() < 0.5:
            self._note("restored")
            self._elastic.restore(f"s{self._snapshots}")
        elif self._snapshots < 2:
            self._snapshots += 1
            self._elastic.snapshot(f"s{self._snapshots}")

    def _trim(self):
        """As retention does, in every partition up to one time; perhaps past what was read."""
        if self._dice.random() < 0.3:
            self._produce()
        for record in self._log[:self._dice.randint(len(self._log) // 2, len(self._log))]:
            self._low[record.partition] = max(self._low[record.partition], record.offset + 1)
        self._note("trimmed", dict(self._low))
        for partition, low in self._low.items():
            self._kafka.delete_records(low, partition)

    def _grow(self):
        if self._partitions < 4 and not self._is_compacted:
            self._partitions += 1
            self._note("grown")
            self._kafka.set_partitions(self._partitions)

    def _truncate(self):
        if not self._is_compacted:
            self._note("truncated")
            self._send(None, None, self._dice.randrange(self._partitions))

    def _compact(self):
        if self._is_compacted:
            id = str(self._dice.randrange(1, KEYS))
            self._note("compacted", id)
            self._send(id, None)
            self._count += 1
            self._kafka.compact([f'{{"id": {id}}}'],
                                ({"id": 0}, change("u", {"id": 0, "n": self._count})))
            self._send("0", self._count)

    def _cut(self):
        if not self._broker or self._is_compacted or self._dice.random() < 0.7:
            return
        self._produce()
        self._deliver()
        last = self._log[-1]
        end = max(last.offset - self._dice.randrange(3), self._low[last.partition])
        end = self._broker.cut(self._kafka, end, last.partition)
        self._note("cut", last.partition, end)
        before = self._wanted()
        self._log = [record for record in self._log
                     if record.partition != last.partition or record.offset < end]
        after = self._wanted()
        for id in {*before, *after}:
            if before.get(id) != after.get(id):
                self._lost[id].add(before.get(id))
        if self._dice.random() < 0.5:
            self._produce()

    # ---- The promises ----

    def _run(self, command, *flags):
        result = self._escrow.run(command, "--json", *flags, expect=None)
        self._story.append(f"{command} {flags}: {result.code} {result.stdout}{result.stderr}")
        answer = result.json() if result.stdout else {}
        assert answer.get("state") != "failed" or "delete" in answer["error"], answer
        return result.code, {finding["id"] for finding in answer.get("findings", [])}

    def _check(self, *flags):
        wrong, either = self._judge()
        code, found = self._run("verify", *flags)
        self.seen[f"exit {code}"] += 1
        assert code or not wrong, f"clean, though {wrong} are wrong"
        assert found <= wrong | either, f"{found - wrong} are right"
        return code

    def _mend(self, command, *flags):
        before, either = self._judge()
        code, _ = self._run(command, *flags)
        after, _ = self._judge()
        assert after <= before | either, f"{after - before} were right"
        assert code or command != "verify" or not after, f"mended, though {after} are wrong"

    def _recover(self):
        """As an operator does: it must always be possible to come back to clean."""
        self._mend("verify", *KAFKA, "--repair", "--allow-mass-delete")
        if self._check(*KAFKA) == 0:
            assert doubts(self._escrow) == []
            return
        self._note("produced again")
        wanted = self._wanted()
        for id in sorted({*wanted, *self._stored(), *map(str, range(KEYS))}):
            self._count += 1
            self._send(id, wanted.get(id) and self._count)
            if self._is_compacted and not wanted.get(id):
                self._deliver()  # the next record lets the tombstone expire
        self._deliver()
        self._escrow.run("accept", "--why", "everything was produced again")
        self._escrow.run("held", "--drop", "--all", expect=(0, 1))
        assert self._check(*KAFKA) == 0
