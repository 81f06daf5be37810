"""The manual's walk-throughs, typed as they are written."""
import contextlib
import json

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition

from support import dead_letters, wait_until
from support.manual import Reader
from support.verifying import doubts

pytestmark = pytest.mark.full_cluster
OPERATIONS, LOGSTASH = "docs/operations.md", "docs/logstash.md"


@pytest.fixture
def reader(escrow, kafka, elastic):
    return Reader(escrow, kafka, elastic)


@pytest.fixture
def service(reader, escrow, kafka, elastic):
    """The daemon that docs/operations.md assumes, not yet started."""
    escrow.config["elastic"]["urls"] = [elastic.cluster_url]
    escrow.flow["name"] = kafka.topic
    escrow.write_config()
    return reader


def deliver(service):
    service.type("systemctl start escrow")
    service.catch_up()


def test_getting_started(reader, elastic):
    reader.follow("docs/getting-started.md")
    assert elastic.get("3") == {"lang": "DE", "retweets": 0}


def test_a_field_that_the_mapping_lacked_is_cleared(service, kafka, elastic, escrow):
    elastic.create(mappings={"dynamic": "strict"})
    docs = {str(n): {"poll": "tea"} for n in range(300)}
    kafka.send_all(docs.items())
    deliver(service)
    assert escrow.counts() == {"read": 300, "held": 300}
    service.follow(OPERATIONS, "Day to day", "Clearing held changes")
    assert elastic.docs() == docs and escrow.counts() == {"read": 300, "acked": 300}


def test_a_ledger_from_a_backup_revives_no_deleted_document(service, kafka, elastic, escrow):
    elastic.create({"n": "long"}, settings={"gc_deletes": "0s"})
    kafka.send_all([("deleted", {"n": "bad"}), ("kept", {"n": "bad"})])
    deliver(service)
    service.follow(OPERATIONS, "Backing up the ledger")
    kafka.send("deleted", None)
    service.catch_up()
    escrow.stop()
    elastic.forget_deletes()

    service.type("rm -r ledger && tar -xzf ledger.tar.gz")
    escrow.flow["filters"] = [("set", {"field": "n", "value": 0})]
    escrow.run("replay", "--held")
    assert elastic.docs() == {"kept": {"n": 0}}


@pytest.mark.parametrize("way", [(OPERATIONS, "Copied from the old one"),
                                 ("docs/rebuild.md", "Rebuilding an index")])
def test_a_field_of_the_wrong_type_is_cleared(way, service, kafka, elastic, escrow):
    elastic.create({"zip": "long"})
    changes = [(str(n), {"zip": f"AB{n}" if n % 10 else n}) for n in range(300)]
    changes += [("0", {"zip": "held, over a stored one"}), ("1", {"zip": 1}), ("2", None)]
    for part in changes[:300], changes[300:]:
        kafka.send_all(part)
        escrow.run_once(expect=1)
    deliver(service)
    assert escrow.counts()["held"] == 269
    escrow.write("index.json", '{"mappings": {"properties": {"zip": {"type": "keyword"}}}}')

    results = service.follow(*way) + [escrow.run("replay", "--held")]

    assert [result for result in results if result.code] == []
    kafka.send("3", None)
    service.catch_up()
    assert elastic.docs() == {id: doc for id, doc in dict(changes).items() if doc and id != "3"}
    assert "held" not in escrow.counts()


def test_an_index_from_an_old_snapshot_is_brought_up_to_date(service, kafka, elastic, escrow):
    elastic.create(settings={"number_of_shards": 2})
    kafka.send_all((f"k{n}", {"n": n}) for n in range(100))
    deliver(service)
    elastic.snapshot("monday")
    kafka.send_all([("k0", {"n": -1}), ("new", {}), *((f"k{n}", None) for n in range(1, 21))])
    service.catch_up()
    latest = elastic.docs()

    *_, counted, repaired = service.follow(OPERATIONS, "After restoring a snapshot")

    assert counted.stdout.split() == ["1", "differs", "20", "extra", "1", "missing"]
    assert repaired.code == 0 and elastic.docs() == latest
    escrow.run("verify")


def test_a_topic_that_was_made_anew_is_settled(service, kafka, elastic, escrow):
    kafka.produce("kept", "lost")
    escrow.run_once()
    kafka.rebuild()
    kafka.produce("kept", "new")
    deliver(service)
    assert doubts(escrow) == ["cut"]

    found, repaired, _ = service.follow(OPERATIONS, "After Kafka has lost records")

    assert found.stdout.split("\t")[:2] == ["extra", "lost"] and repaired.code == 0
    assert elastic.ids() == ["kept", "new"] and doubts(escrow) == []


class Logstash:
    """Does what the pipeline in docs/logstash.md does, for records that the test hands it."""

    def __init__(self, kafka, elastic):
        self.kafka, self.elastic = kafka, elastic
        self.records = []

    def produce(self, *orders):
        """Each is an ID, a day in January and a number of items."""
        records = [{"order_id": id, "status": "TEST" if id == "test" else "NEW", "name": "Ada",
                    "items": str(items), "created": f"2027-01-0{day} 10:00:00"}
                   for id, day, items in orders]
        self.records += records
        self.kafka.send_all((None, record) for record in records)

    def index_of(self, record):
        return f"{self.elastic.index}-{record['created'][:10].replace('-', '.')}"

    def event_of(self, record):
        event = {**record, "status": "new", "customer": {"name": "Ada"}, "@version": "1",
                 "items": int(record["items"]), "event": {"original": json.dumps(record)},
                 "@timestamp": record["created"].replace(" ", "T") + ".000Z"}
        del event["name"]
        return event | ({"tags": ["large"]} if event["items"] > 10 else {})

    def run(self, losing=()):
        """From the group's offset to the topic's end, with the cluster's own versions."""
        for record in self.records[self.kafka.committed() or 0:]:
            if record["order_id"] not in ("test", *losing):
                self.elastic.put(record["order_id"], self.event_of(record), self.index_of(record))
        member = Consumer({"bootstrap.servers": self.kafka.brokers, "group.id": self.kafka.group})

        def commit():
            """The broker refuses it until it has seen escrow leave the group."""
            with contextlib.suppress(KafkaException):
                member.commit(offsets=[TopicPartition(self.kafka.topic, 0, len(self.records))],
                              asynchronous=False)
            return self.kafka.committed() == len(self.records)
        wait_until(commit)
        member.close()

    def assert_indexed(self):
        """The indices are as if Logstash had run alone and lost nothing."""
        def core(doc):
            return {name: doc[name] for name in doc if name not in ("@version", "event")}
        assert {(hit["_index"], hit["_id"]): core(hit["_source"])
                for hit in self.elastic.hits(self.elastic.index + "-*")} == {
            (self.index_of(record), record["order_id"]): core(self.event_of(record))
            for record in self.records if record["order_id"] != "test"}


def test_a_logstash_pipeline_moves_over_and_back(reader, kafka, elastic, escrow):
    logstash = Logstash(kafka, elastic)
    logstash.produce(("a", 1, 1), ("a", 1, 2), ("b", 2, 20), ("test", 2, 1), ("dead", 1, 1),
                     ("lost", 2, 1))
    logstash.run(losing=("dead", "lost"))
    dead = logstash.records[4]
    (escrow.folder / "dead_letter_queue/main").mkdir(parents=True)
    event = logstash.event_of(dead)
    escrow.write("dead_letter_queue/main/1.log", dead_letters.segment([dead_letters.entry(
        event, dead_letters.reason(logstash.index_of(dead), event, id="dead"))]))
    logstash.produce(("a", 1, 30), ("c", 2, 1), ("b", 3, 1), ("test", 3, 1))

    reader.follow(LOGSTASH, "A pipeline, before and after")
    *_, found, repaired = reader.follow(LOGSTASH, "The cut-over")

    assert [line.split("\t")[:2] for line in found.stdout.splitlines()] == [["missing", "lost"]]
    assert repaired.code == 0
    reader.catch_up()
    logstash.assert_indexed()
    assert elastic.hit("b", logstash.index_of(logstash.records[2]))["_version"] == 1

    reader.follow(LOGSTASH, "The way back")
    assert kafka.committed() == 10
    logstash.produce(("a", 1, 4), ("d", 3, 1))
    logstash.run()
    logstash.assert_indexed()

    logstash.produce(("a", 1, 5), ("d", 3, 2))
    deliver(reader)
    logstash.assert_indexed()
