"""One camera's frames, in their order, to passes. The same frames always give the same passes."""

from platestream_shared.arrays import shared_area
from platestream_shared.messages import Frame, FrameInfo, Lane, PassEvent
from platestream_shared.results import Model
from platestream_shared.streams.erasure import Erasure, is_stand_in
from platestream_track import erasure
from platestream_track.matching import come_back, led_up_to, match
from platestream_track.track import LINGER, MISSES, Read, Track
from platestream_track.votes import SHORT, SUPPORT

MAX_TRACKS = 128
REMEMBERED_KEYS = 64
CLOCK_SLIP = 10.0
"""A frame this many seconds older than the one before begins a new recording."""
MIN_SUPPORT, MIN_CONFIDENCE = 0.8, 0.6
"""What a track needs to be reported without being confirmed. One confirmed read is enough."""
MIN_READS = 2
"""The same for a plate that cannot be read whole."""
DOUBT_SECONDS, STANDING_DOUBT_SECONDS = 2.0, 1.4
"""A standing vehicle's time comes in markers, a second apart, so it is told a little sooner."""
UNSETTLED_SECONDS = 3.0
"""An announcement waits no longer than this for the direction."""
RETURN_SECONDS = 3.0
"""After a break in the frames, a vehicle that stood has this long to show that it still does."""


class ClosedTrack(Model):
    """What is kept of a closed pass, to know its stray reads by."""

    id: str
    text: str
    first_seen: float
    last_seen: float
    support: float
    """0 if it was not read whole, and so is no better than any other."""


class Tracker(Model):
    camera: str
    clock: float = 0
    tracks: list[Track] = []
    closed: list[ClosedTrack] = []
    recent_keys: list[str] = []

    def feed(self, frame: Frame, *, late: bool = False) -> list[PassEvent]:
        """A `late` frame is one whose turn has gone by: its reads count, but not its time."""
        info, time = frame.camera, frame.captured_at
        if info is None or (info.key and info.key in self.recent_keys):
            return []
        events = []
        if not late:
            if time < self.clock - CLOCK_SLIP:
                events = self.finish()
                self.clock = time
            resumed = time > self.clock + LINGER
            self.clock = max(self.clock, time)
            for track in self.tracks:
                if resumed and track.misses < MISSES and not track.still:
                    track.spared_until = time + RETURN_SECONDS
                track.visible = track.visible and _undisturbed(track, info)
                if track.visible:
                    track.stay_until(time)
                else:
                    track.misses += bool(info.key)
            events += self._close([track for track in self.tracks if track.deadline < self.clock])
        if info.key:
            self.recent_keys = [*self.recent_keys[-REMEMBERED_KEYS:], info.key]
            events += self._follow(frame, info)
        events += self._news(ending=info.last)
        return events + self.finish() if info.last else events

    def finish(self) -> list[PassEvent]:
        events = self._news(ending=True) + self._close(self.tracks)
        self.closed, self.recent_keys = [], []
        return events

    def erase(self, order: Erasure) -> None:
        self.closed = [trace for trace in self.closed if trace.id not in order.passes]
        for track in self.tracks:
            if track.id in order.passes:
                erasure.erase(track, order.passes[track.id])

    @property
    def erased(self) -> list[Track]:
        return [track for track in self.tracks if track.stand_ins]

    def frames_needed(self) -> set[str]:
        return {track.evidence.frame_key for track in self.tracks if track.holds_picture}

    def lane(self) -> Lane:
        vehicles = [
            t for t in self.tracks if t.is_a_pass or (_substantial(t) and not self._stray(t))
        ]
        return Lane(
            camera=self.camera,
            time=self.clock,
            vehicles=[track.in_lane(self.camera) for track in vehicles],
        )

    def _news(self, *, ending: bool) -> list[PassEvent]:
        events = []
        for track in self.tracks:
            seconds = track.last.time - track.first.time
            waits = track.visible and not track.settled and seconds < UNSETTLED_SECONDS
            if track.withheld and track.sure:
                if ending or not waits:
                    track.withheld = False
                    events.append(track.event(self.camera, closed=False))
            elif not ending and _doubtful(track, seconds) and not self._stray(track):
                track.doubted = True
                events.append(track.event(self.camera, closed=False))
        for event in events:
            event.lane = self.lane()
        return events

    def _follow(self, frame: Frame, info: FrameInfo) -> list[PassEvent]:
        pairs = zip(frame.plates, frame.sightings, strict=True)
        reads = [Read.of(plate, sighting, info, frame.captured_at) for plate, sighting in pairs]
        in_view, others, returned = self._follow_erased(reads)
        standing = self._standing_unread(reads, info)
        in_view += standing
        named = [t for t in self.tracks if not t.stand_ins and not any(t is s for s in standing)]
        matched = match(named, list(others.values()))
        taken = {track.id for track in [*matched, *self.erased] if track}
        for (place, read), track in zip(others.items(), matched, strict=True):
            if track and (earlier := come_back(track, read, self.tracks, matched + in_view)):
                self.tracks.remove(track)
                track = earlier
            if track:
                self.tracks = [
                    t for t in self.tracks if t.id in taken or not led_up_to(t, track, read)
                ]
                track.add(read)
            elif track := self._poorly_seen(read, in_view):
                track.add(erasure.nameless(track, read))
            else:
                self.tracks.append(track := Track.begun_by(read, place))
            in_view.append(track)
        self._drop_slips([track for track in in_view if track.obstruction], in_view)
        open_ids = {track.id for track in self.tracks} | {trace.id for trace in self.closed}
        for track in in_view:
            track.beside = sorted((open_ids & set(track.beside)) | {other.id for other in in_view})
            if track.has_new_text and not self._stray(track):
                track.confirm()
        crowd = sorted(self.tracks, key=lambda track: (track.is_a_pass, track.deadline))
        return returned + self._close(crowd[:-MAX_TRACKS])

    def _standing_unread(self, reads: list[Read], info: FrameInfo) -> list[Track]:
        """Those in the part of the frame that was not searched. They are in view like any other."""
        return [
            track
            for track in self.tracks
            if info.moved is not None
            and track.visible
            and not any(track.last.overlaps(read.position) for read in reads)
        ]

    def _follow_erased(
        self, reads: list[Read]
    ) -> tuple[list[Track], dict[int, Read], list[PassEvent]]:
        """The erased tracks in view, the other reads by their place, and any closings."""
        in_view, others, closings = [], {}, []
        for place, read in enumerate(reads):
            track = next((t for t in self.erased if erasure.has_its_text(t, read)), None)
            if track and erasure.is_same_visit(track, read):
                track.add(erasure.nameless(track, read))
                in_view.append(track)
                continue
            if track:  # this is its next visit, which is recorded like any other
                closings += self._close([track])
            if not is_stand_in(read.plate.text):
                others[place] = read
        return in_view, others, closings

    def _poorly_seen(self, read: Read, in_view: list[Track]) -> Track | None:
        """The erased track that a read without a track belongs to."""
        seen = {track.id for track in in_view}
        unseen = (track for track in self.erased if track.id not in seen)
        return next((track for track in unseen if erasure.is_poor_view(track, read)), None)

    def _drop_slips(self, hindered: list[Track], in_view: list[Track]) -> None:
        """Forget tracks that were begun by a stray read of a plate that cannot be read whole."""
        seen = {track.id for track in in_view}
        self.tracks = [
            track
            for track in self.tracks
            if track.id in seen or not any(_slip_of(plate, track) for plate in hindered)
        ]

    def _close(self, ended: list[Track]) -> list[PassEvent]:
        if not (ended or self.closed):
            return []
        passes = [t for t in ended if t.is_a_pass or (_credible(t) and not self._stray(t))]
        ids = {track.id for track in ended}
        self.tracks = [track for track in self.tracks if track.id not in ids]
        oldest = min([self.clock, *(track.first.time for track in self.tracks)]) - LINGER
        traces = [*self.closed, *map(_trace, passes)]
        self.closed = [trace for trace in traces if trace.last_seen > oldest][-MAX_TRACKS:]
        # A break in the frames can end a pass whose announcement still waits for its direction.
        untold = [t for t in passes if t.sure and (t.withheld or not t.announced)]
        announcements = [track.event(self.camera, closed=False) for track in untold]
        return announcements + [track.event(self.camera, closed=True) for track in passes]

    def _stray(self, track: Track) -> bool:
        """Whether it is only a worse view of a plate that a better track follows."""
        own = _trace(track)
        short_plate = len(own.text) <= SHORT and (track.sure or own.support >= SUPPORT)
        if short_plate or not own.text:
            return False
        for other in [*map(_trace, self.tracks), *self.closed]:
            apart = max(other.first_seen - own.last_seen, own.first_seen - other.last_seen)
            if other.id == track.id or other.id in track.beside or apart > LINGER:
                continue
            if not other.support:
                continue
            errors = track.errors(other.text)
            missing = len(other.text) - len(own.text)
            part = missing > 0 and errors <= missing + (not track.sure)
            misread = not track.sure and errors <= len(other.text) // 2
            if (part or misread) and (other.support, other.id) > (own.support, own.id):
                return True
        return False


def _undisturbed(track: Track, info: FrameInfo) -> bool:
    """Whether its place looks as it did, and so was not searched."""
    if info.moved is None:
        return info.unchanged
    box = track.last.box
    return box in info.standing or not any(shared_area(box, part) for part in info.moved)


def _slip_of(plate: Track, track: Track) -> bool:
    """Whether `track` came and went where `plate` stood all the while."""
    return (
        not (track.is_a_pass or track.still or track.id in plate.beside)
        and plate.first.time < track.first.time
        and plate.resting
        and plate.last.overlaps(track.first)
        and plate.last.overlaps(track.last)
    )


def _credible(track: Track) -> bool:
    votes, reason = track.reading
    if reason and track.obstruction:
        return track.still or sum(track.obstruction.reads.values()) >= MIN_READS
    agreeing = votes.agreeing
    repeated = track.still or agreeing.support >= MIN_SUPPORT
    return repeated and bool(track.whole) and agreeing.confidence >= MIN_CONFIDENCE


def _drove_up(track: Track) -> bool:
    """However badly it reads, what has moved and was seen again and again is no sign or fence."""
    moved = track.motion is not None and track.motion.heading != "stationary"
    return moved and track.votes.reads > MIN_READS


def _substantial(track: Track) -> bool:
    """Whether it may be a vehicle. One that has just appeared gets the benefit of the doubt."""
    new = track.visible and track.last.time - track.first.time < DOUBT_SECONDS
    return new or _credible(track) or _drove_up(track)


def _doubtful(track: Track, seconds: float) -> bool:
    if track.reported or not track.visible:
        return False
    standing = track.motion is not None and track.motion.standing
    due = track.still or seconds >= (STANDING_DOUBT_SECONDS if standing else DOUBT_SECONDS)
    return due and (_credible(track) or (standing and _drove_up(track)))


def _trace(track: Track) -> ClosedTrack:
    votes, reason = track.reading
    return ClosedTrack(
        id=track.id,
        text=votes.text,
        first_seen=track.first.time,
        last_seen=track.last.time,
        support=0 if reason else votes.agreeing.support + 1000 * bool(track.announced),
    )
