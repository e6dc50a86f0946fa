"""Deleting or moving the pictures that have been read."""

import logging
import os
import shutil
from pathlib import Path

from platestream_capture.ledger import file_key
from platestream_capture.pictures import CameraDown
from platestream_capture.uploads.watcher import FoundFile
from platestream_shared.definitions import Camera

log = logging.getLogger(__name__)


class FolderCleaner:
    def __init__(self, camera: Camera, folder: Path) -> None:
        self._camera, self._folder = camera, folder
        self.problem: str | None = None
        self.archive = None
        if camera.after_reading == "move":
            self.archive = (folder / os.path.expanduser(camera.move_to)).resolve()  # noqa: PTH111
            if self.archive == folder:
                raise CameraDown("`move_to` is its own folder: name another")

    def tidy(self, found: FoundFile) -> None:
        """A picture that stays behind is in the record, and is tried again at the next start."""
        path = Path(found.path)
        try:
            if file_key(path.name, path.stat()) != found.key:  # a new one has taken its name
                return
            if self.archive:
                self._move(path, self.archive / path.relative_to(self._folder), found.key)
            else:
                path.unlink()
            self.problem = None
        except FileNotFoundError:
            pass
        except OSError as error:
            problem = (
                f"it cannot {self._camera.after_reading} the pictures that it has read "
                f"({error.strerror}): check the folders' permissions and room"
            )
            if problem != self.problem:
                log.warning("camera %r: %s", self._camera.name, problem)
            self.problem = problem

    @staticmethod
    def _move(path: Path, target: Path, key: int) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():  # cameras use names again
            target = target.with_stem(f"{target.stem}-{abs(key):x}")
        shutil.move(path, target)
