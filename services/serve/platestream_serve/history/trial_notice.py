"""Testing an alert. The message goes through the outbox and a `notify` worker, as real ones do."""

import time

from sqlalchemy import delete, select

from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.db.schema import outbox
from platestream_serve.history.notices import Notice
from platestream_serve.history.outbox import add
from platestream_serve.site import audit
from platestream_serve.site.permissions import Caller

TAKING_SECONDS, SENDING_SECONDS, POLL_SECONDS = 10.0, 45.0, 0.2


def send_trial(database: Database, caller: Caller, alert: str) -> str | None:
    """Returns what went wrong, if anything did. It is never sent later."""
    notice = Notice(kind="test", reason=f"sent by {caller.name}")
    target = f"alert {alert}"
    own = outbox.c.target == target, outbox.c.event == notice.id
    with database.writing(locks.SITE_NOTICES) as connection:
        add(connection, target, notice, once=False)
        audit.record(connection, caller.name, "test alert", name=alert)
    started = time.monotonic()
    problem: str | None = None
    while problem is None:
        time.sleep(POLL_SECONDS)
        with database.reading() as connection:
            row = connection.execute(select(outbox).where(*own)).first()
        if row is None:
            return None
        problem = row.problem
        if time.monotonic() - started > (SENDING_SECONDS if row.attempts else TAKING_SECONDS):
            problem = "no notify worker has sent it"
    with database.writing(locks.NONE) as connection:
        connection.execute(delete(outbox).where(*own))
    return problem
