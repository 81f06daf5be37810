"""One test's database on a real PostgreSQL or MariaDB server."""
import contextlib
import urllib.parse

import psycopg2
import pymysql

from support import wait_until


class Database:
    """`name`, `host`, `port`, `user` and `password` say where it is; `url` says it to escrow."""

    def __init__(self, server_url, name):
        server = urllib.parse.urlsplit(server_url)
        self.name = name
        self.host, self.port = server.hostname, server.port
        self.user, self.password = server.username, server.password
        self._server = server
        self._connections = []
        self._administer(f"CREATE DATABASE {name}")
        self._own = self.connect(autocommit=True)

    def connect(self, autocommit=False):
        """Another DB-API connection, for transactions that overlap. Closed after the test."""
        self._connections.append(self._connect(self.name, autocommit))
        return self._connections[-1]

    def reconnect(self):
        """After a restart of the server."""
        self._own = self.connect(autocommit=True)

    def execute(self, statement, *parameters):
        """Runs and commits one statement (%s marks a parameter), and returns its rows."""
        return run(self._own, statement, parameters or None)

    def _administer(self, statement):
        with contextlib.closing(self._connect(None, True)) as connection:
            return run(connection, statement, None)


def run(connection, statement, parameters):
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return list(cursor.fetchall()) if cursor.description else []


class Postgres(Database):
    @property
    def url(self):
        return self._server._replace(path="/" + self.name).geturl()

    def close(self):
        for connection in self._connections:
            connection.close()
        wait_until(lambda: not self._administer(
            f"SELECT 1 FROM pg_replication_slots WHERE database = '{self.name}' AND active"))
        self._administer(f"DROP DATABASE {self.name} WITH (FORCE)")

    def _connect(self, database, autocommit):
        connection = psycopg2.connect(self.url if database else self._server.geturl())
        connection.autocommit = autocommit
        return connection


class MariaDB(Database):
    @property
    def odbc(self):
        """The ODBC connection string."""
        return (f"Driver={{MariaDB Unicode}};Server={self.host};Port={self.port};"
                f"Database={self.name};UID={self.user};PWD={self.password}")

    @property
    def url(self):
        return "odbc:" + self.odbc

    @property
    def mysql_url(self):
        return self._server._replace(path="/" + self.name).geturl()

    def close(self):
        for connection in self._connections:
            if connection.open:
                connection.close()
        self._administer(f"DROP DATABASE {self.name}")

    def _connect(self, database, autocommit):
        return pymysql.connect(host=self.host, port=self.port, user=self.user,
                               password=self.password or "", database=database,
                               autocommit=autocommit, charset="utf8mb4")
