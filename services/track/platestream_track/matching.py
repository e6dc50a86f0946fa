"""Which read belongs to which track. Text and place each guard against the other's mistakes."""

from platestream_track.track import LINGER, Read, Track
from platestream_track.votes import is_end_of

JUST_NOW = 0.5
SAME_PLACE, NEARBY, FAR = 0.35, 1.5, 4.0
"""In plate widths."""
COST_PER_WIDTH = 0.6
"""Against 1 for each wrong character."""


def match(tracks: list[Track], reads: list[Read]) -> list[Track | None]:
    """For each read, its track. The cheapest pairs go first, and a track takes one read."""
    pairs = sorted(
        (cost, read_index, track_index)
        for read_index, read in enumerate(reads)
        for track_index, track in enumerate(tracks)
        if (cost := _cost(track, read)) is not None
    )
    chosen: dict[int, int] = {}
    for _, read_index, track_index in pairs:
        if read_index not in chosen and track_index not in chosen.values():
            chosen[read_index] = track_index
    return [tracks[chosen[index]] if index in chosen else None for index in range(len(reads))]


def _cost(track: Track, read: Read) -> float | None:
    text, unseen = read.plate.text, abs(read.spot.time - track.last.time)
    errors = track.errors(text)
    apart = min(track.expected_at(read.spot.time).apart(read.spot), track.last.apart(read.spot))
    # Two clear texts that differ are two plates, unless one is just where the other was.
    both_clear = read.plate.confirmed and track.votes.agreeing.confirmed > 0
    whole_or_part = track.shows_part(text) or len(text) - len(track.votes.text) == errors
    alike = whole_or_part or errors <= (1 if both_clear else len(text) // 2)
    if errors == 0:
        possible = unseen <= LINGER or apart < NEARBY  # else it has been away, and is back
    elif track.still:
        possible = alike and not both_clear and unseen <= LINGER
    elif is_end_of(track.votes.text, text) and unseen <= LINGER / 2:
        possible = apart < FAR  # it has come out from behind something
    elif track.resting and apart < SAME_PLACE:
        possible = alike
    elif unseen <= JUST_NOW:
        unreadable_so_far = track.votes.agreeing.confidence < 0.5
        reach = 2 * SAME_PLACE if both_clear else 2 * NEARBY
        possible = (alike and apart < reach) or (unreadable_so_far and apart < 2 * SAME_PLACE)
    else:
        possible = alike and not both_clear and unseen <= LINGER / 2 and apart < NEARBY
    return (
        errors + COST_PER_WIDTH * min(apart, FAR) + 0.05 * min(unseen, LINGER) if possible else None
    )
