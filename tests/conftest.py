"""Fixtures. Servers are those that ESCROW_TEST_* name, or else are started here on first use."""
import contextlib
import os
import secrets

import pytest

pytest.register_assert_rewrite("support")

from support.elastic import Elastic  # noqa: E402
from support.escrow import Escrow  # noqa: E402
from support.kafka import Kafka  # noqa: E402
from support.servers import Servers  # noqa: E402
from support.sql import MariaDB, Postgres  # noqa: E402


def server_fixture(variable, server):
    @pytest.fixture(scope="session")
    def address():
        if os.environ.get(variable):
            yield os.environ[variable]
        else:
            with Servers() as servers:
                yield servers.start(server)
    return address


kafka_server = server_fixture("ESCROW_TEST_KAFKA", "kafka")
elastic_server = server_fixture("ESCROW_TEST_ELASTIC", "opensearch")
postgres_server = server_fixture("ESCROW_TEST_POSTGRES", "postgres")
mariadb_server = server_fixture("ESCROW_TEST_MARIADB", "mariadb")


@pytest.fixture
def name():
    """The name of this test's topic, group, index and database."""
    return "t" + secrets.token_hex(6)


@pytest.fixture
def kafka(kafka_server, name):
    with contextlib.closing(Kafka(kafka_server, name)) as topic:
        yield topic


@pytest.fixture
def elastic(elastic_server, name):
    with contextlib.closing(Elastic(elastic_server, name)) as cluster:
        yield cluster


@pytest.fixture
def postgres(postgres_server, name):
    with contextlib.closing(Postgres(postgres_server, name)) as database:
        yield database


@pytest.fixture
def mariadb(mariadb_server, name):
    with contextlib.closing(MariaDB(mariadb_server, name)) as database:
        yield database


@pytest.fixture
def new_escrow(request, elastic, tmp_path):
    """Makes an escrow with a folder and ledger of its own, as on another host.

    Its one flow, "main", writes to `elastic.index`. If the test uses `kafka`, the flow reads
    that topic with id = "key"; otherwise the test gives it a source.
    """
    # Asked for here, so that escrow stops before they are taken away.
    sources = {source: request.getfixturevalue(source)
               for source in ("kafka", "postgres", "mariadb") if source in request.fixturenames}
    made = request.node.escrows = []

    def make():
        flow = {"name": "main", "index": elastic.index}
        if "kafka" in sources:
            flow.update(kafka=sources["kafka"].source(), id="key")
        config = {"ledger": {"dir": "ledger"}, "elastic": {"urls": [elastic.url]}, "flows": [flow]}
        made.append(Escrow(tmp_path / chr(ord("a") + len(made)), config))
        stack.callback(made[-1].close)
        return made[-1]

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def escrow(new_escrow):
    return new_escrow()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Shows the daemons' logs under a failure."""
    report = (yield).get_result()
    if report.failed:
        for escrow in getattr(item, "escrows", []):
            report.sections.append((f"log of escrow in {escrow.folder}", escrow.all_logs[-6000:]))
