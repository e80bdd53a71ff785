"""Small random tables with their changelogs. Few values are drawn from, so that rows meet, repeat and hold NULLs."""

from decimal import Decimal
from typing import NamedTuple

TABLES = ["r", "s", "u"]
COLUMNS = {
    "id": "INT",
    "k": "INT",
    "v": "INT",
    "word": "STRING",
    "price": "DECIMAL",
    "flag": "BOOLEAN",
    "list": "ARRAY",
}
DEFINITION = "id INT, k INT, v INT, word STRING, price DECIMAL(12, 2), flag BOOLEAN, list ARRAY<INT>"
VALUES = {
    "INT": [None, -1, 0, 1, 1, 2, 2, 3],
    "STRING": [None, "", "a", "a", "b", "né", "longer than twelve bytes"],
    "DECIMAL": [None, Decimal("-0.25"), Decimal("1.00"), Decimal("1.00"), Decimal("2.50")],
    "BOOLEAN": [None, True, False],
    "ARRAY": [None, [], [1], [2, None], [1, 1, 3]],
}


class History(NamedTuple):
    changes: list
    """Pairs of a row before and after; one of them may be None."""
    rows: list
    """What is left at the end. No two rows ever have the same id."""
    updating: bool
    keyed: bool
    """The id is declared as the primary key."""


def draw_table(random):
    updating, rows, changes = random.random() < 0.6, {}, []
    for step in range(0 if random.random() < 0.05 else random.randint(4, 24 if updating else 8)):
        key = random.randrange(7) if updating else step
        before = rows.pop(key, None)
        if before is None or random.random() < 0.65:
            rows[key] = (key, *(random.choice(VALUES[kind]) for kind in list(COLUMNS.values())[1:]))
        changes.append((before, rows.get(key)))
    return History(changes, list(rows.values()), updating, keyed=updating and random.random() < 0.5)
