"""Sites, lists and vehicles for simulated cameras, and what `track` would say of them."""

from dataclasses import dataclass
from datetime import UTC, datetime

import cv2

from platestream_shared.messages import InLane, Lane, PassEvent, Raster
from platestream_shared.results import Pass
from platestream_shared.streams.erasure import NO_CROP
from tests.support.basics import DAY
from tests.support.lanes import slovak

FRAME_SECONDS = 0.2
ANNOUNCED, VANISHED, CLOSED = 2, 15, 20
"""In frames from the first one that shows the vehicle."""
CAMERAS_AT_A_SMALL_SITE = 20
KINDS = {"resident": 70, "stranger": 15, "from elsewhere": 5, "banned": 5, "doubtful": 5}
REASONS = {"resident": "listed", "banned": "denied", "doubtful": "doubtful"}
PICTURE = DAY.read_bytes()
CROP = Raster.of(cv2.resize(cv2.imread(str(DAY), cv2.IMREAD_GRAYSCALE), (192, 64)))


@dataclass(frozen=True)
class Arrival:
    id: str
    text: str
    kind: str
    camera: dict
    second: float
    """From the start of the traffic."""

    @property
    def reason(self):
        return REASONS.get(self.kind, "not listed")

    def at(self, frame, now, first_seen):
        """The lane, and the event if there is one."""
        seen_for = min(frame, VANISHED - 1) * FRAME_SECONDS
        last_seen = now if frame < VANISHED else first_seen + seen_for
        vehicle = Pass(
            id=self.id,
            camera=self.camera["name"],
            text=self.text,
            confidence=0.5 if self.kind == "doubtful" else 0.99,
            confirmed=self.kind != "doubtful" and frame >= ANNOUNCED,
            first_seen=datetime.fromtimestamp(round(first_seen, 3), UTC),
            last_seen=datetime.fromtimestamp(round(last_seen, 3), UTC),
            direction="approaching" if frame >= ANNOUNCED else "stationary",
            region="sk",
            box=(600, 300 + 10 * frame, 720, 330 + 10 * frame),
            closed=frame == CLOSED,
        )
        known = frame >= ANNOUNCED
        place = {"x": 660, "y": 315 + 10 * frame, "size": 40 + 2 * frame}
        seen = InLane(
            vehicle=vehicle, reported=known, settled=known, visible=frame < VANISHED, **place
        )
        lane = Lane(camera=vehicle.camera, time=now, vehicles=[] if vehicle.closed else [seen])
        if frame == ANNOUNCED:
            pictures = {"crop": CROP, "picture": PICTURE}
            return lane, PassEvent(vehicle=vehicle, frame_key=self.id, lane=lane, **pictures)
        if frame == CLOSED:
            return lane, PassEvent(vehicle=vehicle, frame_key=self.id, crop=NO_CROP)
        return lane, None


def site_file(count, relays):
    """Half of the cameras are at one site. Entries and exits alternate, each with its gate."""
    cameras = [
        {
            "name": f"camera-{number}",
            "source": "simulated",
            "role": "exit" if number % 2 else "entry",
            "site": f"site-{max(0, (number - count // 4 * 2) // CAMERAS_AT_A_SMALL_SITE + 1)}",
        }
        for number in range(count)
    ]
    sites = dict.fromkeys(camera["site"] for camera in cameras)
    return {
        "timezone": "Europe/Bratislava",
        "sites": [{"name": name, "capacity": 10_000, "max_stay": "2h"} for name in sites],
        "cameras": cameras,
        "gates": [
            {"name": f"gate at {name}", "cameras": [name], "http": {"url": f"{relays}/{name}"}}
            for name in (camera["name"] for camera in cameras)
        ],
    }


def plates(random):
    given = set()
    while True:
        if (text := slovak(random)) not in given:
            given.add(text)
            yield text


def traffic(random, texts, cameras, seconds, interval):
    """Every camera sees a vehicle once in each interval. It leaves half an interval later."""
    arrivals = []
    for entry, leaving in zip(cameras[::2], cameras[1::2], strict=True):
        second = random.uniform(-interval, 0)
        while second < seconds:
            text, (kind,) = next(texts), random.choices(list(KINDS), list(KINDS.values()))
            for camera, moment in ((entry, second), (leaving, second + interval / 2)):
                if 0 <= moment < seconds:
                    arrivals.append(Arrival(f"p{len(arrivals)}", text, kind, camera, moment))
            second += interval
    return arrivals


def list_files(texts, sites, arrivals, others):
    """By each list's name, kind and site, its plates. `others` more never come."""
    names = [site["name"] for site in sites]
    allowed = {name: {next(texts) for _ in range(others // len(names))} for name in names}
    banned = set()
    for arrival in arrivals:
        site = arrival.camera["site"]
        if arrival.kind == "from elsewhere":
            allowed[names[names.index(site) - 1]].add(arrival.text)
        elif arrival.kind != "stranger":
            allowed[site].add(arrival.text)
        if arrival.kind == "banned":
            banned.add(arrival.text)
    lists = {(f"Residents of {site}", "allow", site): own for site, own in allowed.items()}
    return lists | {("Banned", "deny", None): banned | {"XX???X*"}}
