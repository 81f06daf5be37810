"""Real Kafka Connect with one of Debezium's connectors, set up as in examples/debezium."""
import subprocess

from support import ROOT, wait_until

EXAMPLE = ROOT / "examples/debezium"
JAVA = ["java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def fetched(name):
    return subprocess.run([ROOT / "scripts/servers", "fetch", name], check=True,
                          stdout=subprocess.PIPE, text=True).stdout.strip()


class Java:
    """A program in the background, whose output goes to a file."""

    def __init__(self, folder, name, *arguments, java=JAVA):
        self.log = folder / f"{name}.log"
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [*java, "-cp", f"{fetched(name)}/libs/*", *map(str, arguments)], cwd=folder,
                stdout=log, stderr=log)

    def wait_until(self, condition, what):
        def met():
            assert self._process.poll() is None, f"it ended:\n{self.log.read_text()[-4000:]}"
            return condition()
        wait_until(met, 180, f"{what}; see {self.log}")

    def close(self):
        self._process.kill()
        self._process.wait()


def properties(example, settings):
    return (example and (EXAMPLE / example).read_text()) + "".join(
        f"{key}={value}\n" for key, value in settings.items())


class Debezium(Java):
    """Its topics start with `kafka.topic`. `example` is the connector's file in the examples."""

    def __init__(self, folder, kafka, engine, example, settings):
        (folder / "worker.properties").write_text(properties("worker.properties", {
            "bootstrap.servers": kafka.brokers, "listeners": "http://127.0.0.1:0",
            "plugin.discovery": "service_load"}))
        (folder / "connector.properties").write_text(properties(example, {
            "topic.prefix": kafka.topic, "poll.interval.ms": 20, **settings}))
        super().__init__(folder, f"debezium_{engine}",
                         "org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties",
                         "connector.properties")


def login(database):
    return {"database.hostname": database.host, "database.port": database.port,
            "database.user": database.user, "database.password": database.password or ""}


class Connect(Debezium):
    """Sends a PostgreSQL table to `topic`, and heartbeats and markers to the rest of `topics`."""

    def __init__(self, folder, kafka, postgres, table="posts", partitions=3):
        self.topic = kafka.create_topic(f".public.{table}", partitions)
        self.topics = [self.topic, *map(kafka.create_topic, (".transaction", ".message")),
                       kafka.create_topic("." + kafka.topic)]
        self._postgres = postgres
        super().__init__(folder, kafka, "postgres", "connector.properties", {
            **login(postgres), "slot.name": postgres.name, "database.dbname": postgres.name,
            "table.include.list": f"public.{table}", "provide.transaction.metadata": "true",
            "heartbeat.interval.ms": 1000, "topic.heartbeat.prefix": kafka.topic})

    def wait_for_streaming(self):
        """Returns once the snapshot is over."""
        self.wait_until(lambda: "Processing messages" in self.log.read_text(), "Debezium to stream")

    def close(self):
        super().close()
        slots = "FROM pg_replication_slots WHERE database = current_database()"
        wait_until(lambda: not self._postgres.execute(f"SELECT 1 {slots} AND active"))
        self._postgres.execute(f"SELECT pg_drop_replication_slot(slot_name) {slots}")


class BinlogConnect(Debezium):
    """Sends the table `t` of MySQL or MariaDB to `topic`."""

    def __init__(self, folder, kafka, database, engine):
        self.topic = kafka.create_topic(f".{database.name}.t")
        name = {"mysql": "MySql", "mariadb": "MariaDb"}[engine]
        super().__init__(folder, kafka, engine, "mysql.properties", {
            **login(database), "table.include.list": f"{database.name}.t",
            "connector.class": f"io.debezium.connector.{engine}.{name}Connector",
            "schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory"})
