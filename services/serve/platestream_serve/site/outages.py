"""Noticing that a camera is down or back, once, however many workers look."""

import time
from collections.abc import Callable

from sqlalchemy import Connection, delete, insert, select

from platestream_serve.db import locks
from platestream_serve.db.database import Database
from platestream_serve.db.schema import outages
from platestream_serve.history import alarms
from platestream_serve.history.notices import Notice
from platestream_serve.site.layout import Layout
from platestream_shared.health import CameraHealth

DOWN_SECONDS = 10.0
"""A reconnection, or a handover between workers, is over sooner."""


class Outages:
    def __init__(self, database: Database, tell: Callable[[Notice], None]) -> None:
        self.database, self._tell = database, tell
        self._failing_since: dict[str, float] = {}

    def look(self, layout: Layout, health: list[CameraHealth]) -> None:
        now = time.monotonic()
        reports = {report.name: report for report in health}
        failing = [name for name in layout.cameras if not (name in reports and reports[name].up)]
        self._failing_since = {name: self._failing_since.get(name, now) for name in failing}
        with self.database.reading() as connection:
            if self._changes(connection, now) == (set(), set()):
                return
        with self.database.writing(locks.OUTAGES) as connection:
            gone_down, over = self._changes(connection, now)
            for name in sorted(gone_down):
                connection.execute(insert(outages), {"camera": name})
                problem = reports[name].problem if name in reports else "no capture worker runs it"
                site, reason = layout.cameras[name].site, problem or "it has not started"
                notice = Notice(kind="camera_down", camera=name, site=site, reason=reason)
                alarms.follow(connection, notice)
                self._tell(notice)
            for name in sorted(over):
                connection.execute(delete(outages).filter_by(camera=name))
                camera = layout.cameras.get(name)
                notice = Notice(kind="camera_up", camera=name, site=camera.site if camera else None)
                alarms.follow(connection, notice)
                if camera:
                    self._tell(notice)

    def _changes(self, connection: Connection, now: float) -> tuple[set[str], set[str]]:
        known = set(connection.scalars(select(outages.c.camera)))
        down = {name for name, since in self._failing_since.items() if now - since >= DOWN_SECONDS}
        return down - known, known - self._failing_since.keys()
