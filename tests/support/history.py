"""A long history to search in, written straight into the tables."""

from random import Random

from sqlalchemy import insert, text

from platestream_serve.db import schema
from platestream_serve.history.pairing import NO_VISIT
from platestream_serve.history.passes import trigrams_of
from platestream_serve.history.spelling import look_of
from platestream_shared.alphabet import DIGITS, LETTERS
from platestream_shared.identity import identity
from tests.support.pipeline import event

REGULAR = "ZA123AB"
CAMERAS = [
    {"name": f"{site} {role}", "source": "none.mp4", "site": site, "role": role}
    for site in ("main", "depot")
    for role in ("entry", "exit")
]
VISITS_AT_ONCE, MS_BETWEEN_VISITS, LONGEST_STAY_MS = 25_000, 60_000, 6 * 3600_000


def fill(database, count):
    """A visit a minute until now, with plates like ZA123AB. That one itself has 20 passes."""
    random, now, visits = Random(count), schema.now(), count // 2
    usual = event("A", closed=True).vehicle.model_dump() | NO_VISIT
    usual |= {"corrected": False, "has_pictures": False, "matches": [], "overstayed": False}

    def one_pass(plate, site, role, moment):
        return usual | {
            "id": f"{random.getrandbits(96):024x}",
            "text": plate,
            "read_text": plate,
            "identity": identity(plate),
            "look": look_of(plate),
            "camera": f"{site} {role}",
            "site": site,
            "role": role,
            "first_seen": moment,
            "last_seen": moment + (600_000 if random.random() < 0.01 else 4000),
        }

    def visit(number):
        characters = [random.choice(kind) for kind in [LETTERS] * 2 + [DIGITS] * 3 + [LETTERS] * 2]
        plate = "".join(characters) if number % (visits // 10) else REGULAR
        site = "main" if number % 10 else "depot"
        entered = now - (visits - number) * MS_BETWEEN_VISITS
        entry, left = (
            one_pass(plate, site, "entry", entered),
            entered + random.randrange(LONGEST_STAY_MS),
        )
        if left > now:
            return [entry | {"visit": "present"}]
        leaving = one_pass(plate, site, "exit", left)
        return [
            entry | {"visit": "left", "exit_id": leaving["id"], "exited": left, "ended": left},
            leaving,
        ]

    for start in range(0, visits, VISITS_AT_ONCE):
        rows = [row for number in range(start, start + VISITS_AT_ONCE) for row in visit(number)]
        trigrams = [
            {
                "trigram": trigram,
                "first_seen": row["first_seen"],
                "id": row["id"],
                "folded": row["identity"],
            }
            for row in rows
            for trigram in trigrams_of(row["text"])
        ]
        with database.writing() as connection:
            connection.execute(insert(schema.passes), rows)
            connection.execute(
                insert(schema.trigrams), sorted(trigrams, key=lambda row: row["trigram"])
            )
    if database.engine.name == "postgresql":  # as autovacuum would soon
        with database.writing() as connection:
            connection.execute(text("ANALYZE"))
