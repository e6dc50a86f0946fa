"""Following a vehicle whose pass was erased while it is in view, without keeping its plate.

Its text gives way to a stand-in. There are only 65,536 of those, so each fits a great many plates
and does not say which it was, yet it tells the vehicle from the next one.
"""

import zlib
from collections.abc import Iterable

from platestream_shared.identity import identity
from platestream_shared.messages import NO_CROP, Frame, Message, Sighting
from platestream_shared.streams.broker import Command
from platestream_shared.streams.cameras import CameraKeys

ERASER = "erase:"
"""With a camera's name, the sender of an `Erasure`."""
_PREFIX = "###"
MISREAD = _PREFIX + "____"
"""Stands for any other text that such a vehicle is read as."""
# No letters or digits, so that no list can name a stand-in.
_HEX_TO_SIGNS = str.maketrans("0123456789abcdef", "!$&()+,-./:;<=>@")


def stand_in(text: str) -> str:
    if is_stand_in(text):
        return text
    checksum = zlib.crc32(identity(text).encode()) & 0xFFFF
    return _PREFIX + f"{checksum:04x}".translate(_HEX_TO_SIGNS)


def is_stand_in(text: str) -> bool:
    return text.startswith(_PREFIX)


class Erasure(Message):
    """To `track`: which of a camera's passes are to lose their text and pictures."""

    passes: dict[str, str]
    """By id, the stand-in for the stored text, which after a correction is not the one read."""


class TrackedVehicles(CameraKeys):
    """What `track` says of a camera's open passes, for those who cannot read its state."""

    def listing(self, ids: Iterable[str], stand_ins: Iterable[str]) -> list[Command]:
        return [("HSET", self._state, "open", " ".join(ids), "erased", " ".join(stand_ins))]

    def open_ids(self) -> list[str] | None:
        """None if an earlier release has saved the state, and so it does not say."""
        version, ids = self.broker.redis.hmget(self._state, "state version", "open")
        return None if version and ids is None else (ids or b"").decode().split()

    def conceal(self, frame: Frame) -> None:
        """Take the erased vehicles' text out of a frame that was read, before Redis gets it."""
        stand_ins = (self.broker.redis.hget(self._state, "erased") or b"").decode().split()
        if not stand_ins:
            return
        # Any plate's other guesses may hold the text, and `track` needs none of them.
        needed = {"quad", "aspect", "width", "score", "cut_off", "crop"}
        frame.sightings = [Sighting(**each.model_dump(include=needed)) for each in frame.sightings]
        for plate, sighting in zip(frame.plates, frame.sightings, strict=True):
            plate.candidates = []
            if plate.text and stand_in(plate.text) in stand_ins:
                plate.text = stand_in(plate.text)
                plate.printed = None
                sighting.crop = NO_CROP
        if all(is_stand_in(plate.text) for plate in frame.plates):
            frame.evidence = None

    def erasing(self, erasure: Erasure) -> list[Command]:
        message = self.broker.enqueue(
            self.partition, "track", ERASER + self.name, 0, erasure.pack()
        )
        return [*message, *self.dropping_preview()]

    def dropping_preview(self) -> list[Command]:
        return [("DEL", self._preview)]
