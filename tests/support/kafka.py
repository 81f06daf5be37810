"""One test's topic and consumer group on a real broker."""
import json
import socket
import struct

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from support import wait_until

LIST_OFFSETS, OFFSET_COMMIT, OFFSET_FETCH, DESCRIBE_GROUPS, DELETE_RECORDS = 2, 8, 9, 15, 21
# A topic that is compacted whenever compact() asks, and keeps a tombstone only for a moment.
COMPACTED = {"cleanup.policy": "compact,delete", "retention.ms": -1, "segment.ms": 50,
             "min.cleanable.dirty.ratio": 0, "delete.retention.ms": 200}


def encode(value):
    """Bytes and None stay as they are, text becomes UTF-8, and anything else JSON."""
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


class Kafka:
    """`topic` starts with one partition. Methods take `topic=` for one made by `create_topic`."""

    def __init__(self, brokers, name):
        self.brokers = brokers
        self.topic = self.group = name
        self._topics = set()
        self._admin = AdminClient({"bootstrap.servers": brokers, "log_level": 4})
        self._producer = None
        self._errors = []
        self.create_topic()

    def close(self):
        self._producer = None
        if self._topics:
            for deleted in self._admin.delete_topics(list(self._topics)).values():
                deleted.result()

    def reconnect(self):
        """After the broker has lost records, a producer's sequence numbers mean nothing to it."""
        self._producer = None

    def source(self, **settings):
        """The `kafka` table of a flow that reads this topic."""
        return {"brokers": self.brokers, "topics": [self.topic], "group": self.group, **settings}

    def produce(self, *keys, **options):
        """Sends the document {"key": KEY} under each key."""
        self.send_all(((key, {"key": key}) for key in keys), **options)

    def send(self, key, value, **options):
        """Sends one record; a value of None is a tombstone.

        Options: topic, partition, timestamp (ms), headers.
        """
        self.send_all([(key, value)], **options)

    def send_all(self, records, topic=None, **options):
        """Sends (key, value) pairs, and returns once the broker has them all."""
        if self._producer is None:
            self._producer = Producer({
                "bootstrap.servers": self.brokers, "linger.ms": 2, "max.in.flight": 1,
                "log_level": 4, "delivery.report.only.error": True,
                "on_delivery": lambda error, _, errors=self._errors: errors.append(error)})
        for key, value in records:
            while True:
                try:
                    self._producer.produce(topic or self.topic, encode(value), encode(key),
                                           **options)
                    break
                except BufferError:
                    self._producer.poll(0.05)
        wait_until(lambda: self._producer.flush(0.005) == 0, 60, "the broker to take the records")
        assert not any(self._errors), self._errors[:3]

    def transaction(self, key, commit):
        """Sends one document in a transaction of its own, which commits or aborts."""
        producer = self.open_transaction(key)
        (producer.commit_transaction if commit else producer.abort_transaction)(30)

    def open_transaction(self, key):
        """The same, but returns the producer with its transaction still open."""
        producer = Producer({"bootstrap.servers": self.brokers, "transactional.id": self.topic})
        producer.init_transactions(30)
        producer.begin_transaction()
        producer.produce(self.topic, encode({"key": key}), encode(key))
        producer.flush()
        return producer

    def records(self, partition=0):
        """The (offset, key) of each record that the partition has now."""
        return [(message.offset(), message.key().decode()) for message in self.messages(partition)]

    def messages(self, partition=0):
        consumer = Consumer({"bootstrap.servers": self.brokers, "group.id": "unused",
                             "enable.auto.commit": False, "enable.partition.eof": True,
                             "fetch.wait.max.ms": 5, "auto.offset.reset": "earliest"})
        consumer.assign([TopicPartition(self.topic, partition, -2)])
        found = []
        while not (message := consumer.poll(30)).error():
            found.append(message)
        consumer.close()
        return found

    def compact(self, gone, filler=("filler", {"key": "filler"}), partition=0):
        """Returns once a COMPACTED topic has no record of these keys; sends `filler` meanwhile."""
        def compacted():
            self.send(*filler, partition=partition)
            return not set(gone) & {key for _, key in self.records(partition)}
        wait_until(compacted, 60, "compaction")

    def set_commit(self, offset, metadata="", partition=0):
        """Commits for the group, which has no members, as a tool or a mirror does."""
        head = string(self.group) + struct.pack(">i", -1) + string("") + struct.pack(">q", -1)
        wait_until(lambda: self._ask_about(OFFSET_COMMIT, 2, head, None, partition, struct.pack(
            ">q", offset) + string(metadata)) == b"\0\0", what="the commit to be taken")

    def create_topic(self, suffix="", partitions=1, config=None):
        """Creates the topic named `topic` + `suffix`, and returns that name."""
        name = self.topic + suffix

        def created():
            try:
                self._admin.create_topics([NewTopic(name, partitions, 1, config=config or {})])[
                    name].result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
                return False
            return True

        wait_until(created, what=f"the old {name} to go")
        self._topics.add(name)
        self._await_leaders(name, partitions)
        return name

    def delete_topic(self, topic=None):
        topic = topic or self.topic
        self._admin.delete_topics([topic])[topic].result()
        self._topics.discard(topic)
        self._producer = None
        wait_until(lambda: self.end_offset(topic=topic) is None, what=f"{topic} to go")

    def rebuild(self, partitions=1, config=None):
        """Deletes the topic and creates it again, empty."""
        self.delete_topic()
        self.create_topic("", partitions, config)

    def set_partitions(self, total):
        """Adds partitions to the topic until it has `total`."""
        self._admin.create_partitions([NewPartitions(self.topic, total)])[self.topic].result()
        self._producer = None
        self._await_leaders(self.topic, total)

    def delete_records(self, before, partition=0, topic=None):
        """Removes the offsets below `before`, as retention does."""
        answer = self._ask_about(DELETE_RECORDS, 1, b"", topic, partition,
                                 struct.pack(">qi", before, 30000), skip=4)
        assert struct.unpack(">qh", answer) == (before, 0)

    def end_offset(self, partition=0, topic=None):
        """The offset that the next record will get; None while the partition has no leader."""
        answer = self._ask_about(LIST_OFFSETS, 1, struct.pack(">i", -1), topic, partition,
                                 struct.pack(">q", -1))
        error, _, offset = struct.unpack(">hqq", answer)
        return None if error else offset

    def committed(self, partition=0, topic=None, group=None):
        """The group's committed offset, or None."""
        return self.commit(partition, topic, group)[0]

    def commit(self, partition=0, topic=None, group=None):
        """The group's committed offset and the metadata beside it."""
        answer = self._ask_about(OFFSET_FETCH, 1, string(group or self.group), topic, partition)
        offset, length = struct.unpack_from(">qh", answer)
        return (None, b"") if offset < 0 else (offset, answer[10:10 + max(length, 0)])

    def members(self, group=None):
        """Each member's client ID by its member ID, while the group is stable; else nothing."""
        answer = Reader(self._ask(DESCRIBE_GROUPS, 0, one(string(group or self.group))))
        answer.take(6)
        _, state, _, _ = (answer.sized(2) for _ in range(4))
        members = [[answer.sized(width) for width in (2, 2, 2, 4, 4)]
                   for _ in range(answer.number(4))]
        return {id.decode(): client.decode() for id, client, *_ in members if state == b"Stable"}

    def _await_leaders(self, topic, partitions):
        wait_until(lambda: all(self.end_offset(p, topic) is not None for p in range(partitions)),
                   what=f"the leaders of {topic}")

    # Debian 12's Python client cannot delete records or read a commit's metadata, so these few
    # requests are written out. The test broker is one node, which leads and coordinates all.

    def _ask_about(self, api, version, head, topic, partition, tail=b"", skip=0):
        """Asks about one partition, and returns what follows its number in the answer."""
        topic = string(topic or self.topic)
        answer = self._ask(api, version,
                           head + one(topic + one(struct.pack(">i", partition))) + tail)
        return answer[skip + 4 + len(topic) + 8:]

    def _ask(self, api, version, body):
        request = struct.pack(">hhi", api, version, 0) + string("escrow-tests") + body
        host, port = self.brokers.rsplit(":", 1)
        with socket.create_connection((host, int(port)), 30) as link, link.makefile("rb") as stream:
            link.sendall(struct.pack(">i", len(request)) + request)
            return stream.read(struct.unpack(">i", stream.read(4))[0])[4:]


def string(text):
    return struct.pack(">h", len(text.encode())) + text.encode()


def one(element):
    return struct.pack(">i", 1) + element


class Reader:
    def __init__(self, data):
        self.data = data

    def take(self, count):
        taken, self.data = self.data[:count], self.data[count:]
        return taken

    def number(self, width):
        return int.from_bytes(self.take(width), "big", signed=True)

    def sized(self, width):
        return self.take(max(self.number(width), 0))
