"""Real Kafka Connect with Debezium's PostgreSQL connector, set up as in examples/debezium."""
import subprocess

from support import ROOT, wait_until

EXAMPLE = ROOT / "examples/debezium"


class Connect:
    """Sends the table `posts` to `topic`, and heartbeats and markers to the rest of `topics`."""

    def __init__(self, folder, kafka, postgres):
        self.topic = kafka.create_topic(".public.posts", partitions=3)
        self.topics = [self.topic, *map(kafka.create_topic, (".transaction", ".message")),
                       kafka.create_topic("." + kafka.topic)]
        self._postgres = postgres
        self._log = folder / "connect.log"
        settings = {
            "worker": {"bootstrap.servers": kafka.brokers, "listeners": "http://127.0.0.1:0",
                       "plugin.discovery": "service_load"},
            "connector": {
                "slot.name": postgres.name, "database.hostname": postgres.host,
                "database.port": postgres.port, "database.user": postgres.user,
                "database.dbname": postgres.name, "topic.prefix": kafka.topic,
                "provide.transaction.metadata": "true", "heartbeat.interval.ms": 1000,
                "topic.heartbeat.prefix": kafka.topic, "poll.interval.ms": 20},
        }
        for name, more in settings.items():
            (folder / f"{name}.properties").write_text(
                (EXAMPLE / f"{name}.properties").read_text()
                + "".join(f"{key}={value}\n" for key, value in more.items()))
        home = subprocess.run([ROOT / "scripts/servers", "fetch", "connect"], check=True,
                              stdout=subprocess.PIPE, text=True).stdout.strip()
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                ["java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp",
                 f"{home}/libs/*", "org.apache.kafka.connect.cli.ConnectStandalone",
                 "worker.properties", "connector.properties"], cwd=folder, stdout=log, stderr=log)

    def wait_for_streaming(self):
        """Returns once the snapshot is over."""
        def streaming():
            log = self._log.read_text()
            assert self._process.poll() is None, f"Kafka Connect ended:\n{log[-4000:]}"
            return "Processing messages" in log
        wait_until(streaming, 180, f"Debezium to stream; see {self._log}")

    def close(self):
        self._process.kill()
        self._process.wait()
        slots = "FROM pg_replication_slots WHERE database = current_database()"
        wait_until(lambda: not self._postgres.execute(f"SELECT 1 {slots} AND active"))
        self._postgres.execute(f"SELECT pg_drop_replication_slot(slot_name) {slots}")
