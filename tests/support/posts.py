"""A PostgreSQL table under seeded random changes, and the documents that it should become."""
import datetime
import decimal
import json
import random
import uuid

LARGE = {"body": "text", "image": "bytea", "tags": "text[]", "counts": "int[]", "days": "date[]",
         "owners": "uuid[]", "extra": "jsonb"}
SMALL = {"title": "text", "price": "numeric(24, 2)", "ratio": "numeric", "born": "date",
         "seen": "timestamp"}


class Posts:
    """`columns` picks among SMALL and LARGE. A quarter of the LARGE values are TOASTed."""

    def __init__(self, postgres, seed, columns=(*SMALL, *LARGE)):
        self.postgres = postgres
        self.types = {name: {**SMALL, **LARGE}[name] for name in columns}
        self.ids = []
        self._dice = random.Random(seed)
        postgres.execute("CREATE TABLE posts (id int PRIMARY KEY, "
                         + ", ".join(f"{name} {kind}" for name, kind in self.types.items()) + ")")
        for name in self.types.keys() & LARGE.keys():
            postgres.execute(f"ALTER TABLE posts ALTER {name} SET STORAGE EXTERNAL")

    def insert(self):
        self.ids.append(self._free_id())
        values = ", ".join(f"%s::{kind}" for kind in self.types.values())
        self.postgres.execute(f"INSERT INTO posts VALUES (%s, {values})", self.ids[-1],
                              *map(self._value, self.types))

    def churn(self, count, key_changes=True):
        for _ in range(count):
            roll = self._dice.random()
            if roll < 0.25 or not self.ids:
                self.insert()
                continue
            at = self._dice.randrange(len(self.ids))
            if roll < 0.38:
                self.postgres.execute("DELETE FROM posts WHERE id = %s", self.ids.pop(at))
            elif roll < 0.46 and key_changes:
                old, self.ids[at] = self.ids[at], self._free_id()
                self.postgres.execute("UPDATE posts SET id = %s WHERE id = %s", self.ids[at], old)
            else:
                name = self._dice.choice(list(self.types))
                self.postgres.execute(
                    f"UPDATE posts SET {name} = %s::{self.types[name]} WHERE id = %s",
                    self._value(name), self.ids[at])

    def documents(self, **expressions):
        """By ID. `expressions` gives SQL for the columns that to_json() writes in another way."""
        columns = ", ".join(f"{expressions.get(name, name)} AS {name}" for name in self.types)
        rows = self.postgres.execute(
            f"SELECT id, to_json(post)::text FROM (SELECT id, {columns} FROM posts) post")
        return {str(id): json.loads(text, parse_float=decimal.Decimal) for id, text in rows}

    def _free_id(self):
        """From a small range, so that IDs are used again."""
        return self._dice.choice(sorted(set(range(len(self.ids) + 20)) - set(self.ids)))

    def _value(self, name):
        dice = self._dice
        if dice.random() < 0.1:
            return None
        size = 600 if name in LARGE and dice.random() < 0.25 else 2
        words = ["a", "é\"", "日本語", "\\n\n", "😀", "word"]

        def day():
            return datetime.date(1900, 1, 1) + datetime.timedelta(dice.randrange(80000))

        return {
            "image": lambda: dice.randbytes(size * 4),
            "tags": lambda: dice.choices(words, k=size),
            "counts": lambda: [dice.randrange(1000) for _ in range(size)],
            "days": lambda: [day() for _ in range(size)],
            "owners": lambda: [str(uuid.UUID(int=dice.getrandbits(128))) for _ in range(size // 2)],
            "extra": lambda: json.dumps({"words": dice.choices(words, k=size)}),
            "price": lambda: f"{dice.randrange(-10**23, 10**23)}e-2",
            "ratio": lambda: f"{dice.randrange(-10**9, 10**9)}e-{dice.randrange(15)}",
            "born": day,
            "seen": lambda: datetime.datetime(1900, 1, 1) + datetime.timedelta(
                microseconds=dice.randrange(7 * 10**15)),
        }.get(name, lambda: " ".join(dice.choices(words, k=size)))()
