"""When an upload was taken, by our clock. Cameras and file servers have clocks of their own."""

import logging
import math
from typing import NamedTuple

from platestream_capture.uploads.watcher import FoundFile

log = logging.getLogger(__name__)

TOLERATED_SECONDS = 120.0
"""A picture that arrives dated further back is an old one, unless its camera's clock is wrong."""
STEADY_SECONDS, JITTER_SECONDS = 60.0, 5.0
"""A clock is wrong if two pictures, this long apart, are dated back by the same time."""
STALE_SECONDS = 15.0
"""Too long ago for any gate."""
WARN_SECONDS = 600.0


class Upload(NamedTuple):
    taken: float
    file: FoundFile


class Timing:
    def __init__(self, camera: str) -> None:
        self._camera = camera
        self.problem: str | None = None
        """It lasts until a picture arrives that counts as new."""
        self._server_lag: float | None = None
        """How far the file server's clock is behind ours, as the latest arrival showed."""
        self._lag, self._lag_since = math.inf, 0.0
        """How far back the latest old-looking pictures were dated, and since when."""
        self._warned = -math.inf

    def taken(self, found: FoundFile) -> float:
        return self._arrived(found) if found.prompt else self._estimated(found)

    def _arrived(self, found: FoundFile) -> float:
        self._server_lag, self.problem = found.noticed - found.server_time, None
        age = found.server_time - found.modified
        if age <= TOLERATED_SECONDS:
            return found.noticed
        if abs(age - self._lag) > JITTER_SECONDS:
            self._lag_since = found.noticed
        self._lag = age
        if found.noticed - self._lag_since >= STEADY_SECONDS:
            return found.noticed
        self.problem = (
            f"a picture has come that is dated {age // 60:.0f} minutes back, so it opens no gate. "
            "If it is new, set the camera's clock"
        )
        if found.noticed - self._warned > WARN_SECONDS:
            self._warned = found.noticed
            log.warning("camera %r: %s", self._camera, self.problem)
        return found.noticed - age

    def _estimated(self, found: FoundFile) -> float:
        """It came while nobody was looking. If any time lies ahead, none of them is believed."""
        lag = self._server_lag or 0
        moment = min(found.modified, found.changed) + lag
        if max(found.modified, found.server_time) + lag <= found.noticed + JITTER_SECONDS:
            return min(moment, found.noticed)
        if moment > found.noticed:  # its distance from the latest upload still holds
            moment = found.noticed - (found.server_time - found.changed)
            return moment - STALE_SECONDS
        return min(moment, found.noticed - STALE_SECONDS)
