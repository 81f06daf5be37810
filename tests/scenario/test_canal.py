"""Canal's flat messages. test_types.py has values from Canal's own parser."""
import random

import pytest

from support.cdc import assert_failures

TYPES = {"id": "int(11)", "name": "varchar(9)"}


def message(type, data, old=None, table="posts", types=TYPES, keys=("id",), **more):
    return {"data": data, "database": "shop", "es": 1, "id": 1, "isDdl": False, "mysqlType": types,
            "old": old, "pkNames": keys, "sql": "", "table": table, "ts": 2, "type": type, **more}


def rows(*ids, name="a"):
    return [{"id": str(id), "name": name} for id in ids]


@pytest.fixture
def send(kafka, escrow):
    escrow.flow.update(format="canal", decoder={"table": "shop.posts"})
    del escrow.flow["id"]
    return lambda *messages: kafka.send_all((None, message) for message in messages)


def test_the_index_equals_a_model_of_the_table(send, elastic, escrow):
    dice, table, messages = random.Random(1), {}, []
    for step in range(150):
        there = dice.sample(sorted(table), min(len(table), dice.randint(1, 4)))
        free = dice.sample(sorted(set(range(400)) - table.keys()), 4)
        name, kind = f"n{step}", dice.choice(["insert", "insert", "update", "move", "delete"])
        if kind == "insert" or not there:
            messages.append(message("INSERT", rows(*free, name=name)))
            table.update(dict.fromkeys(free, name))
        elif kind == "delete":
            messages.append(message("DELETE", rows(*there)))
            table = {id: name for id, name in table.items() if id not in there}
        else:
            # Each row takes the key that the one before it left, or keeps its own.
            new = [free[0], *there[:-1]] if kind == "move" else there
            old = [{"id": str(id), "name": table.pop(id)} for id in there]
            messages.append(message("UPDATE", rows(*new, name=name), old))
            table.update(dict.fromkeys(new, name))
    send(*messages)
    escrow.run_once()
    assert elastic.docs() == {str(id): {"id": id, "name": name} for id, name in table.items()}


def test_tables_markers_and_what_cannot_be_read(send, elastic, escrow):
    del escrow.flow["decoder"]
    send(message("INSERT", rows(1, 2, 3, 4)), message("INSERT", rows(1), table="users"),
         message("DELETE", rows(1, 2, 3)),
         message("ALTER", None, isDdl=True), message("QUERY", None),
         message("TIDB_WATERMARK", None), message("TRUNCATE", None, isDdl=True),
         message("INSERT", [*rows(5), {"name": "b"}]), message("INSERT", [*rows(6), 7]),
         b"\x08\x07")
    escrow.run_once(expect=1)
    assert elastic.ids() == ["shop:posts:4", "shop:users:1"]
    assert escrow.counts()["dropped"] == 3
    assert_failures(escrow, "truncated", 'row 2: the event lacks the key column "id"',
                    "row 2: it is not an object", "flatMessage")


def test_strings_become_their_columns_types(send, elastic, escrow):
    columns = {
        "id": ("bigint(20) unsigned", "1", 1), "zip": ("char(5)", "01234", "01234"),
        "flag": ("tinyint(1)", "2", 2), "bit": ("bit(1)", "1", True), "year": ("year", "0000", 0),
        "size": ("enum('s','it''s, 2')", "2", "it's, 2"),
        "tags": ("set('a','b','c')", "5", ["a", "c"]),
        "bytes": ("blob", "\0ÿ", "AP8="), "extra": ("json", '{"a": 1}', {"a": 1}),
        "checked": ("longtext", "[1]", [1]), "none": ("int", None, None),
        "zero": ("timestamp", "0000-00-00 00:00:00", None),
        "made": ("datetime(3)", "2024-03-01 10:00:00.500", "2024-03-01T10:00:00.5"),
        "seen": ("timestamp", "2024-03-01 07:00:00", "2024-02-29T23:00:00Z")}
    types, row, expected = ({name: parts[n] for name, parts in columns.items()} for n in range(3))
    escrow.flow["decoder"]["types"] = {"checked": "json"}
    send(message("INSERT", [row], types=types))
    escrow.run_once(expect=1)
    assert_failures(escrow, 'column "seen": Canal writes a TIMESTAMP in the time zone')
    escrow.flow["decoder"]["timezone"] = "Asia/Shanghai"
    escrow.run("replay", "--held")
    assert elastic.docs() == {"1": expected}


def test_each_row_of_a_table_without_a_key_is_an_event(send, elastic, escrow):
    escrow.flow["id"] = "position"
    send(message("INSERT", rows(*range(3000)), keys=None))
    escrow.run_once()
    assert sorted(row["id"] for row in elastic.docs().values()) == list(range(3000))
