"""Three hosts, a broker and a three-node cluster, with faults in all of them, against a model.

The seed fixes the changes, the order of the faults and their victims; not their timing.
"""
import contextlib
import dataclasses
import json
import random
import re
import shutil
import signal
import sys
import time

from support import wait_until
from support.broker import cut_log
from support.elastic import Elastic
from support.escrow import Escrow
from support.kafka import Kafka
from support.servers import Servers
from support.verifying import verify

HOSTS, FIRST_PARTITIONS, HOT_KEYS = "abc", 6, 1000
FAULTS = ("kill", "kill", "freeze", "wipe_ledger", "restart_broker", "lose_node", "add_partitions",
          "cut_log")
PATIENCE_S, TIMEOUT_S = 240, 10


class Model:
    """Of the changes 70% go to hot keys, 10% are deletes, and the index refuses 0.2%."""

    def __init__(self, seed, keys):
        self._dice, self._keys = random.Random(seed), keys
        self.count = 0
        self.stored = {}  # by ID, the number of the last write that the index can take
        self.bad = {}  # by ID, the number of its newest change, if the index refuses that

    def changes(self, count):
        for n in range(self.count, self.count + count):
            key = f"k{self._dice.randrange(HOT_KEYS if self._dice.random() < 0.7 else self._keys)}"
            kind = self._dice.random()
            self.bad.pop(key, None)
            if kind < 0.1:
                self.stored.pop(key, None)
                yield key, None
            elif kind < 0.102:
                self.bad[key] = n
                yield key, b'{"n":"bad %d"}' % n
            else:
                self.stored[key] = n
                yield key, b'{"n":%d}' % n
        self.count += count


def bad_number(change):
    return int(re.search(r"bad (\d+)", json.dumps(change))[1])


@dataclasses.dataclass
class Outcome:
    faults: list  # (name, the changes that were not yet committed when it struck, seconds)
    documents: int
    bad: int
    wrong: dict  # the IDs, by what is wrong with them


class Chaos:
    """A context manager. `cluster` is a running support.cluster.Cluster."""

    def __init__(self, cluster, folder, name, seed, keys, behind_s=5):
        self._behind_s = behind_s
        self._cluster, self._dice = cluster, random.Random(-seed - 1)
        self._model = Model(seed, keys)
        self._partitions = FIRST_PARTITIONS
        with contextlib.ExitStack() as stack:
            self._servers = stack.enter_context(Servers())
            self._kafka = Kafka(self._servers.start("kafka"), name)
            self._kafka.set_partitions(self._partitions)
            self._elastic = stack.enter_context(contextlib.closing(Elastic(cluster.url, name)))
            self._index = self._elastic.create({"n": "long"}, settings={
                "number_of_shards": 3, "number_of_replicas": 1, "refresh_interval": "2s"})
            stack.callback(cluster.revive)
            self.hosts = [stack.enter_context(contextlib.closing(self._new_host(folder / host)))
                          for host in HOSTS]
            self._stack = stack.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, changes, rounds):
        """Sends the changes, and meanwhile makes each of FAULTS `rounds` times."""
        faults = self._dice.sample(FAULTS * rounds, len(FAULTS) * rounds)
        self._share = changes // (2 * len(faults) + rounds + 1)
        self._cluster.wait_for(self._index)
        for host in self.hosts:
            host.start()
        log = []
        for fault in faults:
            began = time.monotonic()
            self._wait(lambda: self._members() == set(HOSTS), "all hosts to be in the group")
            self._catch_up(self._share // 2)
            self._send()
            backlog = self._backlog()
            getattr(self, "_" + fault)(self._dice.choice(self.hosts))
            log.append((fault.replace("_", " "), backlog, round(time.monotonic() - began)))
            print(f"chaos: {log[-1]}", file=sys.stderr, flush=True)
        self._kafka.send_all(self._model.changes(changes - self._model.count))
        wrong = self._judge(self._settle())
        return Outcome(log, len(self._model.stored), len(self._model.bad), wrong)

    # Each fault sends a second share of the changes while it lasts.

    def _kill(self, host):
        host.kill()
        self._send()
        host.start()

    def _freeze(self, host):
        host.signal(signal.SIGSTOP)
        try:
            self._send()
            self._wait(lambda: self._members() == set(HOSTS) - {host.folder.name}, "an eviction")
            self._catch_up()
        finally:
            host.signal(signal.SIGCONT)

    def _wipe_ledger(self, host):
        host.kill()
        shutil.rmtree(host.ledger)
        self._send()
        host.start()

    def _restart_broker(self, _):
        self._servers.restart("kafka")
        self._send()

    def _lose_node(self, _):
        self._cluster.kill(self._cluster.primaries(self._index)[self._dice.randrange(3)])
        self._send()
        self._catch_up()
        self._cluster.revive()
        self._cluster.wait_for(self._index, timeout=PATIENCE_S)

    def _add_partitions(self, host):
        """The host hardly runs, so that its keys' later changes land long before its backlog."""
        host.signal(signal.SIGSTOP)
        try:
            self._send()
            self._partitions += 2
            self._kafka.set_partitions(self._partitions)
            self._send()
            for _ in range(self._behind_s // 2):
                host.signal(signal.SIGCONT)
                time.sleep(0.003)
                host.signal(signal.SIGSTOP)
                time.sleep(2)
        finally:
            host.signal(signal.SIGCONT)

    def _cut_log(self, _):
        """Only IDs of their own are lost, so that the model holds for all the others."""
        end = self._kafka.end_offset()
        self._kafka.send_all(((f"lost{n}", {"n": 0}) for n in range(20)), partition=0)
        self._catch_up()
        self._servers.kill("kafka")
        cut_log(self._servers, self._kafka.topic, 0, end)
        self._servers.start("kafka")
        self._kafka.reconnect()
        self._send()

    def _new_host(self, folder):
        """All but the last send straight to the primaries."""
        properties = {"client.id": folder.name, "session.timeout.ms": 6000}
        elastic = {"urls": list(self._cluster.urls.values()), "timeout": f"{TIMEOUT_S}s"}
        if folder.name != HOSTS[-1]:
            elastic["discover"] = ["127.0.0.1"]
        return Escrow(folder, {"elastic": elastic, "flows": [{
            "name": "main", "index": self._index, "id": "key",
            "kafka": self._kafka.source(properties=properties)}]})

    def _send(self):
        self._kafka.send_all(self._model.changes(self._share))
        self._model.stored["fast"] = self._model.count
        self._kafka.send("fast", {"n": self._model.count}, partition=0,
                         timestamp=time.time_ns() // 1_000_000 + 7_200_000)

    def _members(self):
        members = list(self._kafka.members().values())
        return set(members) if len(set(members)) == len(members) else None

    def _backlog(self):
        return sum((self._kafka.end_offset(partition) or 0) -
                   (self._kafka.committed(partition) or 0) for partition in range(self._partitions))

    def _catch_up(self, backlog=0):
        self._wait(lambda: self._backlog() <= backlog, "the hosts to catch up")

    def _wait(self, condition, what):
        def met():
            for host in self.hosts:
                assert host.daemon.alive, f"escrow ended:\n{host.log[-4000:]}"
            return condition()
        return wait_until(met, PATIENCE_S, what)

    def _owners(self):
        """Each partition's host, once they are spread, with nothing pending or inherited."""
        owners = {}
        for host in self.hosts:
            flow, = host.status()["flows"]
            sources = [source for source in flow["sources"] if not source["elsewhere"]]
            if flow["pending"] or len(sources) < self._partitions // len(HOSTS) or \
                    any(source["inherited"] for source in sources):
                return None
            owners.update((source["name"], host) for source in sources)
        return len(owners) == self._partitions and owners

    def _settle(self):
        """Returns each partition's host."""
        self._wait(lambda: self._members() == set(HOSTS), "all hosts to be in the group")
        self._catch_up()
        owners = self._wait(self._owners, "the hosts to take over what they inherited")
        for host in self.hosts:
            self._wait(lambda: not any(cause["retrying"] for cause in host.run(
                "held", "--json", expect=(0, 1)).json()["causes"]), "the retries to end")
        return owners

    def _judge(self, owners):
        # Where the newest change is held, those before it may have been superseded unsent.
        model = self._model
        wrong = {what: ids - model.bad.keys() for what, ids in self._compare(model.stored).items()}
        wrong["bad, but not held by the owner"] = model.bad.keys() - {
            change["id"] for host in self.hosts for change in host.held("--class", "mapping")
            if model.bad.get(change["id"]) == bad_number(change) and
            owners[f"{self._kafka.topic}[{change['position']['partition']}]"] is host}

        # A document whose newest change is held is not what the topic says; all the others are.
        found = {id for _, id in verify(self.hosts[0], "--against", "kafka")
                 if not id.startswith("lost")}
        wrong["verify disagrees with the model"] = found ^ model.bad.keys()

        # Now the index takes bad changes: also those that former owners still hold, and that others
        # have since delivered later ones of.
        self._elastic.call("PUT", f"/{self._index}/_mapping",
                           {"properties": {"n": {"type": "long", "ignore_malformed": True}}})
        self._elastic.set({"gc_deletes": "0s"})
        self._elastic.forget_deletes()
        for host in self.hosts:
            host.run("replay", "--held", expect=(0, 1))
        newest = model.stored | {id: f"bad {n}" for id, n in model.bad.items()}
        wrong["not the newest, once mended and replayed on every host"] = set().union(
            *self._compare(newest).values())
        # Only in the cut partition can a former owner not tell that its copy was taken over.
        wrong["still held after that"] = {
            change["id"] for host in self.hosts for change in host.held()
            if change["position"]["partition"] != 0 or host is owners[f"{self._kafka.topic}[0]"] or
            model.bad.get(change["id"]) != bad_number(change)}
        for host in self.hosts:
            host.run("ledger check")
        return {what: sorted(ids) for what, ids in wrong.items()}

    def _compare(self, model):
        stored = {hit["_id"]: hit["_source"]["n"] for hit in self._elastic.hits()
                  if not hit["_id"].startswith("lost")}
        return {"lost": model.keys() - stored.keys(), "resurrected": stored.keys() - model.keys(),
                "stale": {id for id, n in model.items() if stored.get(id, n) != n}}
