"""PostgreSQL, Debezium in Kafka Connect, Kafka, escrow and the cluster, all real."""
import contextlib

import pytest

from support.cdc import decode_failures, exact
from support.connect import EXAMPLE, Connect
from support.posts import Posts

AS_DEBEZIUM_SENDS = {
    "image": "translate(encode(image, 'base64'), E'\\n', '')",
}


def test_the_example_config_is_valid(escrow):
    escrow.invoke("check", "-c", EXAMPLE / "escrow.lua")


@pytest.mark.timeout(400)
def test_the_index_equals_the_table(kafka, postgres, elastic, escrow, tmp_path):
    posts = Posts(postgres, seed=3)
    for _ in range(20):
        posts.insert()
    elastic.create({"price": "double", "ratio": "double", "born": "date", "seen": "date",
                    "days": "date", "image": "binary", "title": "text", "body": "text"})

    def indexed():
        return {id: exact(elastic, id) for id in elastic.ids()}

    def catch_up(marker):
        """Reads everything, once Debezium has sent a row that is written now."""
        postgres.execute("INSERT INTO posts (id) SELECT generate_series(%s, %s)",
                         marker, marker + 29)  # enough keys to reach every partition
        escrow.wait_until(lambda: all(elastic.hit(str(marker + n)) for n in range(30)), 90)
        escrow.wait_until(lambda: all(
            kafka.committed(n, connect.topic) == kafka.end_offset(n, connect.topic)
            for n in range(3)))

    with contextlib.closing(Connect(tmp_path, kafka, postgres)) as connect:
        escrow.flow.update(format="debezium", kafka=kafka.source(topics=connect.topics),
                           shared_index=True)
        escrow.start()
        connect.wait_for_streaming()

        posts.churn(400, key_changes=False)
        postgres.execute("SELECT pg_logical_emit_message(true, 'note', 'hello')")
        catch_up(1000)
        assert indexed() == posts.documents(**AS_DEBEZIUM_SENDS)
        escrow.wait_until(lambda: escrow.status()["dropped"] > 400)
        assert escrow.held() == []

        # A new key comes without the row's large values. No document lacks one meanwhile.
        posts.churn(400)
        catch_up(2000)
        waiting = {change["id"] for change in escrow.held()}
        assert any("REPLICA IDENTITY FULL" in change["error"]["reason"] for change in escrow.held())
        table, index = posts.documents(**AS_DEBEZIUM_SENDS), indexed()
        assert index.keys() <= table.keys()
        assert {id for id in table if index.get(id) != table[id]} == waiting

        postgres.execute("ALTER TABLE posts REPLICA IDENTITY FULL")
        postgres.execute("UPDATE posts SET id = id WHERE id = ANY(%s)", list(map(int, waiting)))
        posts.churn(200)
        catch_up(3000)
        assert indexed() == posts.documents(**AS_DEBEZIUM_SENDS)
        assert escrow.held() == [] and escrow.status()["held"] == 0

        postgres.execute("TRUNCATE posts")
        escrow.wait_until(escrow.held)
        assert "truncated" in decode_failures(escrow)[0]
