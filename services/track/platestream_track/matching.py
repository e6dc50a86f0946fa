"""Which read belongs to which track. Text and place each guard against the other's mistakes."""

import math

from platestream_track.track import LINGER, RESTING_REACH, Read, Track
from platestream_track.votes import SHORT, is_end_of, is_part_of

JUST_NOW, RECENTLY = 0.5, 1.2
"""In seconds. No other vehicle can take a plate's place so soon."""
SAME_PLACE, BESIDE, NEARBY, FAR = 0.35, 1.0, 1.5, 4.0
"""In plate widths."""
COST_PER_WIDTH, COST_PER_SECOND = 0.6, 0.05
"""Against 1 for each wrong character."""
AGREEING, SILENT, CLASHING = 0.5, 1.5, 3.0
"""What the texts cost in a match by place."""


def match(tracks: list[Track], reads: list[Read]) -> list[Track | None]:
    """For each read, its track. The cheapest pairs go first, and a track takes one read."""
    pairs = sorted(
        (cost, read_index, track_index)
        for read_index, read in enumerate(reads)
        for track_index, track in enumerate(tracks)
        if (cost := _cost(track, read)) < math.inf
    )
    chosen: dict[int, int] = {}
    for _, read_index, track_index in pairs:
        if read_index not in chosen and track_index not in chosen.values():
            chosen[read_index] = track_index
    return [tracks[chosen[index]] if index in chosen else None for index in range(len(reads))]


def come_back(
    track: Track, read: Read, tracks: list[Track], taken: list[Track | None]
) -> Track | None:
    """The earlier track of a plate that came back into view unreadable, and so began `track`."""
    if track.is_a_pass or not track.obstruction or read.plate.reason or not read.plate.text:
        return None
    others = {other.id for other in taken if other} | set(track.beside)
    for earlier in tracks:
        same = earlier.announced and not earlier.errors(read.plate.text)
        apart = earlier.last.apart(read.position)
        if (
            same
            and earlier.id not in others
            and _by_text(earlier, read, apart, track.first.time - earlier.last.time) == 0
        ):
            return earlier
    return None


def led_up_to(unreadable: Track, track: Track, read: Read) -> bool:
    """Whether `unreadable` was only the plate of `track`, on its way back to where `read` is."""
    return (
        bool(track.announced and unreadable.reason)
        and not (unreadable.is_a_pass or read.plate.reason or track.id in unreadable.beside)
        and track.last.time < unreadable.first.time
        and _where_it_was(unreadable, read)
    )


def distance(track: Track, read: Read) -> float:
    """In plate widths, from where the plate was or has driven to."""
    return min(
        track.expected_at(read.position.time).apart(read.position), track.last.apart(read.position)
    )


def _cost(track: Track, read: Read) -> float:
    """Infinite if the read cannot be the track's."""
    unseen = abs(read.position.time - track.last.time)
    apart = distance(track, read)
    cost = math.inf
    if not read.plate.reason and not track.reason:
        cost = _by_text(track, read, apart, unseen)
    if read.plate.reason or track.hindered or (track.hidden and _where_it_was(track, read)):
        cost = min(cost, _by_place(track, read, apart, unseen))
    return cost + COST_PER_WIDTH * min(apart, FAR) + COST_PER_SECOND * min(unseen, LINGER)


def _by_text(track: Track, read: Read, apart: float, unseen: float) -> float:
    """Both are whole texts, as far as anyone knows."""
    text, known = read.plate.text, track.text
    errors = track.errors(text)
    votes = track.reading[0]
    # Two clear texts that differ are two plates, unless one is just where the other was.
    both_clear = read.plate.confirmed and votes.agreeing.confirmed > 0
    whole_or_part = track.shows_part(text) or len(text) - len(known) == errors
    alike = whole_or_part or errors <= (1 if both_clear else len(text) // 2)
    if errors == 0:
        possible = unseen <= LINGER or apart < NEARBY  # else it has been away, and is back
    elif _short_and_clear(track, read):  # a few characters fit into many a plate by chance
        possible = alike and _where_it_was(track, read)
    elif track.still:
        possible = alike and not both_clear and unseen <= LINGER
    elif is_end_of(known, text) and unseen <= LINGER / 2:
        possible = apart < FAR  # it has come out from behind something
    elif track.resting and apart < SAME_PLACE:
        possible = alike
    elif unseen <= JUST_NOW:
        unreadable_so_far = votes.agreeing.confidence < 0.5
        reach = 2 * SAME_PLACE if both_clear else 2 * NEARBY
        possible = (alike and apart < reach) or (unreadable_so_far and apart < 2 * SAME_PLACE)
    else:
        possible = alike and not both_clear and unseen <= LINGER / 2 and apart < NEARBY
    return errors if possible else math.inf


def _by_place(track: Track, read: Read, apart: float, unseen: float) -> float:
    """One of them has a reason, so its text is a hint at best."""
    plate = read.plate
    known = [text for text in (track.text, track.trial_text) if text and plate.text]
    agree = any(is_part_of(*sorted((text, plate.text), key=len)) for text in known)
    flipped = (plate.reason == "mirrored") != (track.reason == "mirrored")
    clash = bool(known) and not agree and not flipped
    same_reason = plate.reason is not None and plate.reason == track.reason
    # Cover comes and goes. A script does not, so a change of that is another vehicle.
    kindred = same_reason or {plate.reason, track.reason} == {"partial", None}
    fitting = agree or (kindred and not clash)
    if _where_it_was(track, read):
        possible = True
    elif track.still:
        possible = agree and not same_reason and unseen <= LINGER
    elif track.last.overlaps(read.position) and track.stride < RESTING_REACH:
        possible = fitting
    elif unseen > LINGER / 2:
        possible = False
    elif track.reason and unseen <= RECENTLY and apart < (NEARBY if same_reason else BESIDE):
        possible = True  # it has braked, or driven off
    elif _on_its_way(track, read, unseen):
        possible = fitting or (unseen <= RECENTLY and (same_reason or not clash))
    else:
        comes_out = track.reason == "partial" and not plate.reason and track.resting and not clash
        conclusive = agree and (not same_reason or len(plate.text) > SHORT)
        possible = (comes_out or conclusive) and apart < FAR
    if not possible:
        return math.inf
    if clash:
        return CLASHING
    as_before = track.obstruction is not None and plate.reason == track.obstruction.reason
    return AGREEING if agree or as_before else SILENT


def _short_and_clear(track: Track, read: Read) -> bool:
    """Whether the shorter of the two texts is a short plate that was read well."""
    if len(read.plate.text) <= len(track.text):
        return len(read.plate.text) <= SHORT and read.plate.confirmed
    return len(track.text) <= SHORT and track.sure


def _where_it_was(track: Track, read: Read) -> bool:
    """Whether the read lies where the plate was a moment ago, or has driven to since."""
    positions = track.last, track.expected_at(read.position.time)
    recent = abs(read.position.time - track.last.time) <= RECENTLY
    return recent and any(position.overlaps(read.position) for position in positions)


def _on_its_way(track: Track, read: Read, unseen: float) -> bool:
    """Whether the read is about where the plate has driven to. The faster, the less certain."""
    if track.before.time == track.last.time:  # seen once, it may be going anywhere
        return unseen <= RECENTLY and track.last.apart(read.position) < 2 * NEARBY
    expected = track.expected_at(read.position.time, longest=LINGER)
    return expected.apart(read.position) < min(NEARBY, 1.5 * track.last.apart(expected))
