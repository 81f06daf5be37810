"""A table of items on PostgreSQL or MariaDB, and a flow that follows it."""
import pytest

from support.sql import Postgres

both = pytest.mark.parametrize("engine", ["postgres", "mariadb"])


class Items:
    """items(id, title, at). The database stamps `at` when a row is written, not committed."""

    def __init__(self, database, escrow, elastic):
        self.database, self.escrow, self.elastic = database, escrow, elastic
        self.execute = database.execute
        self.is_postgres = isinstance(database, Postgres)
        self.now = "now()" if self.is_postgres else "now(6)"
        stamp = "timestamptz" if self.is_postgres else "timestamp(6) NULL"
        self.execute("CREATE TABLE items (id bigint PRIMARY KEY, title text, "
                     f"at {stamp} DEFAULT {self.now})")
        self.execute("CREATE INDEX items_at ON items (at)")
        # After a crash, deletes wait until the lost writes can no longer arrive.
        escrow.config["elastic"]["timeout"] = "2s"
        self.sql = escrow.flow["sql"] = {"url": database.url, "table": "items", "key": "id",
                                         "cursor": "at", "interval": "50ms"}

    def add(self, *ids, title="new", at="DEFAULT"):
        self.execute("INSERT INTO items VALUES " + ", ".join(
            f"({id}, '{title}', {at})" for id in ids))

    def retitle(self, id, title):
        self.execute(f"UPDATE items SET title = %s, at = {self.now} WHERE id = %s", title, id)

    def stored(self):
        return {str(id): title for id, title in self.execute("SELECT id, title FROM items")}

    def indexed(self):
        return {id: doc["title"] for id, doc in self.elastic.docs().items()}

    def wait_until_equal(self, timeout=30):
        __tracebackhide__ = True
        self.escrow.wait_until(lambda: self.indexed() == self.stored(), timeout,
                               "the index to equal the table")

    def start_with_polls_only(self, **options):
        """Starts escrow and returns once only polls can find a change, no pass over the table."""
        self.sql.update({"reconcile": "1h", "overlap": "100ms", **options})
        self.add(1000, at="'2020-01-01 00:00:00'")
        self.escrow.start()
        self.wait_for_floor("2020-01-01T00:00:00")

    def wait_for_floor(self, value):
        """Waits until the ledger holds a cursor with this value."""
        __tracebackhide__ = True
        self.escrow.wait_until(lambda: any(
            value.encode() in file.read_bytes()
            for file in self.escrow.ledger.glob("*") if file.is_file()), what=f"the cursor {value}")


@pytest.fixture
def database(request, engine):
    return request.getfixturevalue(engine)


@pytest.fixture
def items(database, escrow, elastic):
    return Items(database, escrow, elastic)
