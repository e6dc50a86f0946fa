"""A video file as a camera: each of its frames is sent once, however often capture restarts."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

from platestream_capture import video
from platestream_capture.ledger import Ledger, file_key, key_of
from platestream_capture.pictures import Idle, VideoFrame
from platestream_capture.problems import CutOff
from platestream_shared.definitions import Camera
from platestream_shared.sent import SentFile

START_BYTES = 2**20
"""A video is known by so much of its start, which stays the same when it is copied or grows."""


def unsent(camera: Camera, path: Path, ledger: Ledger, stop: Event) -> Iterator[VideoFrame | Idle]:
    whole = file_key(path.name, path.stat())
    start = _key_of_start(path)
    known = ledger.find(camera.name, [whole, start])
    if whole in known:
        return
    sent_until = known[start].position if start in known else None
    began = latest = None
    try:
        for frame in video.recorded(path, camera.rate, stop):
            began, latest = frame.time if began is None else began, frame.time
            position = round(frame.time - began, 3)
            if sent_until is not None and position <= sent_until:
                yield Idle(0)  # too early to mark the time, but it shows that the camera works
            else:
                note = partial(ledger.note, SentFile(camera.name, start, position=position))
                yield replace(frame, on_sent=note)
    except CutOff:
        if latest is not None:
            yield Idle(latest, last=True)
        raise
    if latest is not None and not stop.is_set():
        yield Idle(latest, last=True, on_sent=partial(ledger.note, SentFile(camera.name, whole)))


def _key_of_start(path: Path) -> int:
    if not path.is_file():  # a pipe can be read only once, and never repeats itself
        return key_of(os.urandom(8))
    with path.open("rb") as file:
        return key_of(file.read(START_BYTES))
