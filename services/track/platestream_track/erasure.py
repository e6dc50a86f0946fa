"""The track of an erased pass goes on without text or pictures until its vehicle has left.

If it were dropped, the vehicle would begin a new pass, and its gate would open again.
"""

from dataclasses import replace

from platestream_shared.messages import NO_CROP
from platestream_shared.streams.erasure import MISREAD, stand_in
from platestream_track.matching import BESIDE, NEARBY, RECENTLY, distance
from platestream_track.track import LINGER, Read, Track
from platestream_track.votes import Votes, is_end_of


def erase(track: Track, stored_as: str) -> None:
    """`stored_as` is the stand-in for its pass's text."""
    own = [stand_in(track.text)] if track.text else []
    track.stand_ins = sorted({*track.stand_ins, *own, stored_as})
    track.announced = _concealed(track, track.announced)
    track.announced_printed = None
    unseen = {"text": "", "frame_key": "", "crop": NO_CROP}
    track.evidence = track.evidence.model_copy(update=unseen)
    _conceal_votes(track, track.votes)
    if obstruction := track.obstruction:
        for votes in (*obstruction.texts.values(), obstruction.longest_run, obstruction.trial):
            if votes:
                _conceal_votes(track, votes)


def nameless(track: Track, read: Read) -> Read:
    """The read as an erased track may keep it."""
    text = _concealed(track, read.plate.text)
    return replace(
        read,
        plate=read.plate.model_copy(update={"text": text, "printed": None, "candidates": []}),
        sighting=read.sighting.model_copy(update={"crop": NO_CROP}),
        info=read.info.model_copy(update={"key": ""}),
    )


def has_its_text(track: Track, read: Read) -> bool:
    return bool(read.plate.text) and stand_in(read.plate.text) in track.stand_ins


def is_same_visit(track: Track, read: Read) -> bool:
    """For a read with its text: whether the vehicle has not been away in between."""
    return abs(read.position.time - track.last.time) <= LINGER or distance(track, read) < NEARBY


def is_poor_view(track: Track, read: Read) -> bool:
    """For a read with another text. A stand-in cannot show likeness, so the place decides."""
    if read.plate.confirmed:
        return False
    if read.plate.reason and track.reason and track.last.overlaps(read.position):
        return True
    return abs(read.position.time - track.last.time) <= RECENTLY and distance(track, read) < BESIDE


def _concealed(track: Track, text: str) -> str:
    if not text:
        return ""
    return stand_in(text) if stand_in(text) in track.stand_ins else MISREAD


def _conceal_votes(track: Track, votes: Votes) -> None:
    """Rival texts keep their weight, so that a doubtful plate stays doubtful."""
    tallies, winner = votes.tallies, votes.text
    votes.tallies = {}
    for text, tally in tallies.items():
        tally.traits.pop("printed", None)
        if not is_end_of(text, winner):
            votes.absorb({_concealed(track, text): tally})
