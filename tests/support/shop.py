"""The shop of examples/shop, in a test's database."""
import re

from support import ROOT

SHOP = ROOT / "examples/shop"
DEPENDS = [{"table": table, kind: text} for table, kind, text in re.findall(
    r'table = "(\w+)", (keys?) = "(.*)"', (SHOP / "escrow.lua").read_text())]
FILL = """
INSERT INTO brands SELECT n, 'brand ' || n FROM generate_series(1, 10) n;
INSERT INTO tags SELECT n, 'tag ' || n FROM generate_series(1, 20) n;
INSERT INTO products SELECT n, 'product ' || n, n % 10 + 1 FROM generate_series(1, {count}) n;
INSERT INTO variants SELECT n, (n + 1) / 2, n % 100 FROM generate_series(1, 2 * {count}) n;
INSERT INTO stock SELECT n, n % 3 FROM generate_series(1, 2 * {count}) n;
INSERT INTO product_tags SELECT n, n % 20 + 1 FROM generate_series(1, {count}) n;
ANALYZE
"""


def open_shop(postgres, count):
    """Returns the flow's `sql`. The slot has the database's name, since slots are the server's."""
    postgres.execute((SHOP / "schema.sql").read_text())
    postgres.execute(FILL.format(count=count))
    return {"url": postgres.url, "key": "id", "statement_file": str(SHOP / "product.sql"),
            "changes": {"slot": postgres.name, "publication": "escrow_products"},
            "depends": [*DEPENDS]}


def documents(postgres):
    """What the statement gives, by the database's own JSON."""
    rows = postgres.execute(f"SELECT row_to_json(q) FROM ({(SHOP / 'product.sql').read_text()}) q")
    return {str(row["id"]): row for row, in rows}
