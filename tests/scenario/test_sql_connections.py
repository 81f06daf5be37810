"""What a database's URL asks for is obeyed or refused."""
import contextlib

import pytest

from support.servers import Servers
from support.sql import MariaDB
from support.tds import SqlServer


@pytest.fixture
def load(escrow):
    def run(url, expect=0, **options):
        escrow.config["elastic"]["give_up"] = "100ms" if expect else "60s"
        escrow.flow["sql"] = {"url": url, "table": "t", "key": "id", **options}
        return escrow.run_once(expect=expect).stderr
    return run


def test_a_url_that_asks_for_tls_gets_no_rows_without_it(mariadb, elastic, load):
    mariadb.execute("CREATE TABLE t (id int PRIMARY KEY) SELECT 1 AS id")
    for query in "ssl-mode=VERIFY_IDENTITY", "sslMode=REQUIRED", "useSSL=true":
        complaint = load(f"{mariadb.mysql_url}?{query}", expect=2)
        assert "TLS" in complaint or "SSL" in complaint
    assert elastic.ids() == []
    assert "useUnicode tunes a Java driver" in load(
        f"jdbc:{mariadb.mysql_url}?sslMode=PREFERRED&useUnicode=true")
    assert elastic.ids() == ["1"]


@pytest.mark.long
def test_mysqls_certificate_is_checked(elastic, load, name):
    with Servers() as servers, contextlib.closing(MariaDB(servers.start("mysql"), name)) as mysql:
        mysql.execute("CREATE TABLE t (id int PRIMARY KEY) SELECT 1 AS id")
        mysql.execute("ALTER USER CURRENT_USER() REQUIRE SSL")
        assert "Access denied" in load(mysql.mysql_url, expect=2)
        assert "certificate" in load(f"{mysql.mysql_url}?ssl-mode=VERIFY_IDENTITY", expect=2)
        assert elastic.ids() == []
        load(f"{mysql.mysql_url}?ssl-mode=REQUIRED")
        load(f"{mysql.mysql_url}?ssl-mode=VERIFY_IDENTITY&ssl-ca={servers.folder}/mysql/ca.pem")
        assert elastic.ids() == ["1"]
        mysql.execute("ALTER USER CURRENT_USER() REQUIRE NONE")


@pytest.mark.parametrize("column, password, declared", [
    ("varchar", "a}b}}", ["varchar", "nvarchar", "varchar"]),
    ("nvarchar", "{a;b} c}", ["varchar", "nvarchar"])])
def test_freetds_gets_the_password_and_keys_in_their_columns_type(
        elastic, load, column, password, declared):
    """The page after "é-2" is asked for again, once its answer shows the column to be narrow."""
    with contextlib.closing(SqlServer(column, ["a-1", "é-2"])) as server:
        load(server.url, user="me", password=password, page_rows=1)
    assert elastic.ids() == ["a-1", "é-2"]
    assert set(server.passwords) == {password}
    assert server.declared == declared
