"""A Kafka broker of one's own, whose files can be damaged while it is down."""
import contextlib
import pathlib
import struct

from support import wait_until
from support.servers import Servers


class Broker:
    """A context manager."""

    def __enter__(self):
        self._servers = Servers()
        self.address = self._servers.start("kafka")
        return self

    def __exit__(self, *failure):
        self._servers.kill("kafka")
        self._servers.__exit__(*failure)

    def cut(self, kafka, end, partition=0):
        """Crashes it, losing every batch that reaches offset `end`. Returns the new end."""
        with self.down(kafka):
            cut_log(self._servers, kafka.topic, partition, end)
        return kafka.end_offset(partition)

    def replace(self, kafka, old, new):
        """Changes bytes in partition 0 under the running broker, as a failing disk does."""
        segment, = segments(self._servers, kafka.topic, 0)
        with open(segment, "r+b") as file:
            file.seek(file.read().index(old))
            file.write(new)

    @contextlib.contextmanager
    def down(self, kafka):
        self._servers.kill("kafka")
        yield
        self._servers.start("kafka")
        kafka.reconnect()
        wait_until(lambda: kafka.end_offset() is not None, 60, "the partition's leader")


def segments(servers, topic, partition):
    return sorted(pathlib.Path(servers.folder).glob(f"**/{topic}-{partition}/*.log"))


def cut_log(servers, topic, partition, end):
    """The broker must have been killed, so that it checks its files as it starts."""
    for segment in segments(servers, topic, partition):
        data, at = segment.read_bytes(), 0
        while at < len(data):
            first, length, last = struct.unpack_from(">qi11xi", data, at)
            if first + last >= end:
                break
            at += 12 + length
        if at < len(data):
            segment.write_bytes(data[:at] + data[at:at + 20])
