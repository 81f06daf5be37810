"""The programs that escrow is measured against, each set up to run at its fastest."""
from collections.abc import Callable

from harness import Bench, Usage, measure, unique_name
from support.kafka import Kafka

RSYSLOG = """
global(workDirectory="{folder}" maxMessageSize="64k")
main_queue(queue.type="FixedArray" queue.size="10000" queue.workerThreads="{workers}"
           queue.workerThreadMinimumMessages="{batch}" queue.dequeueBatchSize="{batch}")
module(load="imkafka")
module(load="omelasticsearch")
module(load="mmjsonparse")
module(load="mmnormalize")
template(name="id" type="list") {{ property(name="syslogtag") }}
template(name="body" type="list") {{ property(name="{body}") }}
input(type="imkafka" broker="{brokers}" topic="{topic}" consumergroup="{group}"
      confParam=["auto.offset.reset=earliest"] ruleset="ship")
action(type="omfile" file="/dev/stderr")
ruleset(name="ship") {{
    {parse}
    action(type="omelasticsearch" server="{url}" searchIndex="{index}" searchType=""
           esVersion.major="8" template="body" bulkmode="on" bulkid="id" dynbulkid="on")
}}
"""


def kcat(kafka: Kafka) -> Usage:
    """Only consumes: the floor for anything built on librdkafka."""
    return measure(["kcat", "-C", "-q", "-e", "-o", "beginning", "-b", kafka.brokers,
                    "-t", kafka.topic])


def rsyslog(bench: Bench, kafka: Kafka, events: int, parse: str | None = None,
            url: str | None = None, index: str = "bench",
            delivered: Callable[[], int] | None = None, workers: int = 1,
            parser: str = 'type="mmjsonparse" cookie=""') -> Usage:
    """imkafka to omelasticsearch, until `events` have arrived.

    With `parse`, `parser` reads each event and that property is sent: "$!" for the whole,
    "$!after" for one member. The target is the stand-in, unless `url` names another and
    `delivered` counts what that has received. Each of the `workers` has one request in flight.
    """
    count = delivered or bench.standin.count
    group = unique_name()
    config = bench.folder / f"{group}.conf"
    config.write_text(RSYSLOG.format(
        folder=bench.folder, brokers=kafka.brokers, topic=kafka.topic, group=group,
        url=url or bench.standin.url, index=index, batch=512 if parse else 1024,
        workers=workers, body=parse or "rawmsg",
        parse=f'action({parser} useRawMsg="on")' if parse else ""))
    goal = count() + events
    return measure(["/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", config],
                   until=lambda: count() >= goal)
