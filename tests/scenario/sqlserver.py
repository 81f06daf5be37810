"""The sql source on your own SQL Server. pytest runs this file only when it is named:

    ESCROW_TEST_SQLSERVER='Driver=FreeTDS;Server=HOST;Port=1433;UID=USER;PWD=PASSWORD' \\
        python3 -m pytest tests/scenario/sqlserver.py

It needs python3-pyodbc and an ODBC driver, and the right to create databases.
"""
import contextlib
import os

import pyodbc
import pytest


@pytest.fixture
def connect(name, escrow):
    """Connects to a new database with Change Tracking on, which the flow reads."""
    server = os.environ["ESCROW_TEST_SQLSERVER"].rstrip(";")
    escrow.flow["sql"] = {"url": f"odbc:{server};Database={name}", "table": "dbo.items",
                          "key": "id", "columns": ["title"], "interval": "50ms", "reconcile": "1h",
                          "page_rows": 2}
    with contextlib.ExitStack() as stack:
        def to(database=name, autocommit=True):
            return stack.enter_context(contextlib.closing(
                pyodbc.connect(f"{server};Database={database}", autocommit=autocommit)))
        master = to("master")
        master.execute(f"CREATE DATABASE {name}")
        stack.callback(master.execute, f"DROP DATABASE {name}")
        stack.callback(master.execute,
                       f"ALTER DATABASE {name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE")
        master.execute(f"ALTER DATABASE {name} SET READ_COMMITTED_SNAPSHOT ON")
        master.execute(f"ALTER DATABASE {name} SET CHANGE_TRACKING = ON")
        own = to()
        own.execute("CREATE TABLE items (id int PRIMARY KEY, title nvarchar(max), rv rowversion)")
        own.execute("ALTER TABLE items ENABLE CHANGE_TRACKING")
        own.execute("INSERT INTO items (id, title) VALUES (1, 'a'), (2, 'b'), (3, 'c')")
        yield to


def test_a_rowversion_that_commits_late_is_indexed(connect, elastic, escrow):
    escrow.flow["sql"]["cursor"] = "rv"
    escrow.start()
    elastic.wait_for("3")
    slow = connect(autocommit=False)
    slow.execute("INSERT INTO items (id, title) VALUES (4, 'late')")
    connect().execute("INSERT INTO items (id, title) VALUES (5, 'early')")
    elastic.wait_for("5")
    slow.commit()
    elastic.wait_for("4")


def test_change_tracking_finds_a_delete_without_a_reconcile(connect, elastic, escrow):
    escrow.flow["sql"]["change_tracking"] = True
    escrow.start()
    elastic.wait_for("3")
    connect().execute("DELETE FROM items WHERE id = 1; UPDATE items SET title = 'x' WHERE id = 2")
    escrow.wait_until(lambda: elastic.docs() == {"2": {"title": "x"}, "3": {"title": "c"}})


def test_values_arrive_exactly(connect, elastic, escrow):
    elastic.create(mappings={"enabled": False})
    del escrow.flow["sql"]["table"], escrow.flow["sql"]["columns"]
    escrow.flow["sql"]["statement"] = (
        "SELECT 1 AS id, CAST(0.50 AS decimal(9, 2)) AS d, CAST(1 AS bit) AS b, 0x00ff10 AS x, "
        "CAST('2024-10-27 02:30:00.5 +02:00' AS datetimeoffset) AS t, "
        "REPLICATE(CAST(N'é' AS nvarchar(max)), 70000) AS long")
    escrow.run_once()
    assert elastic.raw("1").decode() == (
        '{"id":1,"d":0.50,"b":true,"x":"AP8Q","t":"2024-10-27T00:30:00.5Z","long":"'
        + "é" * 70000 + '"}')
