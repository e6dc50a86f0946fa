"""The whole installation at one moment. What the site file defines hides a namesake."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cache, cached_property
from typing import Any, Literal, get_args

from tzlocal import get_localzone

from platestream_serve.site.permissions import Caller
from platestream_shared.config import Config
from platestream_shared.definitions import Alert, Camera, Gate, Mqtt, Named, Site, Webhook

Kind = Literal["sites", "cameras", "gates", "alerts", "webhooks"]
KINDS: dict[Kind, type[Named]] = dict(
    zip(get_args(Kind), (Site, Camera, Gate, Alert, Webhook), strict=True)
)
StoredDefinitions = Mapping[Kind, Sequence[Named]]
MQTT = "mqtt"


@dataclass(frozen=True)
class GateTarget:
    """What is told, once, that a vehicle may come in: a gate, or a program in place of one."""

    name: str
    via: Gate | Webhook | Mqtt | None = None
    camera: str = ""
    """A program hears of each camera's vehicles by themselves, as it may have many barriers."""

    @property
    def lists(self) -> list[str] | None:
        return self.via.lists if isinstance(self.via, Gate) else None


ANY_GATE = GateTarget("")


@dataclass(frozen=True)
class Problem:
    kind: Kind
    name: str
    words: str

    def __str__(self) -> str:
        return f"{self.kind.removesuffix('s')} {self.name!r}: {self.words}"


class Layout:
    def __init__(self, config: Config, stored: StoredDefinitions | None = None) -> None:
        self.config, self.stored = config, stored or {}
        self.sites: dict[str, Site] = self._merged("sites")
        self.cameras: dict[str, Camera] = self._merged("cameras")
        self.gates: dict[str, Gate] = self._merged("gates")
        self.alerts: dict[str, Alert] = self._merged("alerts")
        self.webhooks: dict[str, Webhook] = self._merged("webhooks")

    def of(self, kind: Kind) -> dict[str, Any]:
        items: dict[str, Any] = getattr(self, kind)
        return items

    def _merged(self, kind: Kind) -> dict[str, Any]:
        in_file = {item.name: item for item in getattr(self.config, kind)}
        return in_file | {i.name: i for i in self.stored.get(kind, ()) if i.name not in in_file}

    def in_file(self, kind: Kind, name: str) -> bool:
        return (kind, name) in self._in_file

    @cached_property
    def site_names(self) -> set[str]:
        """A camera's site need not be defined."""
        return {*self.sites, *(camera.site for camera in self.cameras.values())}

    def site(self, name: str) -> Site:
        return self.sites.get(name) or Site.model_construct(name=name)

    def sites_of(self, item: Named) -> set[str]:
        """The sites that a definition concerns. Without any, it concerns them all."""
        if isinstance(item, Site):
            return {item.name}
        if isinstance(item, Camera):
            return {item.site}
        assert isinstance(item, Gate | Alert | Webhook)
        sites = {self.cameras[name].site for name in item.cameras or () if name in self.cameras}
        if isinstance(item, Alert):
            sites.update(item.sites or ())
        if isinstance(item, Gate) and item.site:
            sites.add(item.site)
        return sites

    def seen_by(self, caller: Caller, kind: Kind) -> dict[str, Any]:
        return {n: item for n, item in self.of(kind).items() if caller.sees(*self.sites_of(item))}

    def sites_seen_by(self, caller: Caller) -> list[str]:
        return sorted(filter(caller.sees, self.site_names))

    def zone_of(self, site: str | None) -> tzinfo | None:
        own = self.sites.get(site or "")
        return (own and own.timezone) or self.config.timezone or machine_zone()

    def clock_of(self, site: str | None) -> tzinfo:
        """The zone that times are shown and typed in. Unlike a schedule, that can do with UTC."""
        return self.zone_of(site) or UTC

    def usual_clock(self, caller: Caller) -> tzinfo:
        """For what belongs to no one site: the zone that the caller's sites share, if they do."""
        zones = {self.clock_of(site) for site in self.sites_seen_by(caller)}
        return zones.pop() if len(zones) == 1 else self.clock_of(None)

    def zones_of(self, sites: Sequence[str]) -> set[tzinfo | None]:
        """Of these sites, or of all."""
        return {self.zone_of(site) for site in sites or self.site_names} or {self.zone_of(None)}

    def gate_targets(self, camera: str) -> list[GateTarget]:
        return self._gate_targets.get(camera, [])

    @cached_property
    def gated_cameras(self) -> list[str]:
        return sorted(self._gate_targets)

    def problems(self) -> list[Problem]:
        return [
            Problem(kind, name, words)
            for kind in ("gates", "alerts", "webhooks")
            for name, item in self.of(kind).items()
            for words in self._problems_of(item)
        ]

    def _problems_of(self, item: Gate | Alert | Webhook) -> Iterator[str]:
        for camera in item.cameras or ():
            if camera not in self.cameras:
                yield f"there is no camera {camera!r}"
        for site in (item.sites or ()) if isinstance(item, Alert) else ():
            if site not in self.site_names:
                yield f"there is no site {site!r}"
        if isinstance(item, Gate) and item.site and item.site not in self.site_names:
            yield f"there is no site {item.site!r}"
        if isinstance(item, Gate) and item.mqtt and not (item.mqtt.url or self.config.mqtt):
            yield "give its `mqtt` a `url`, or set `mqtt` in the site file"
        opens_all = isinstance(item, Webhook) and item.only == "allowed" and not item.cameras
        if opens_all and len(self.cameras) > 1:
            yield (
                "it would open for every camera: add `cameras: [NAME]` with its own, of "
                + ", ".join(map(repr, list(self.cameras)[:20]))
            )

    @cached_property
    def _in_file(self) -> set[tuple[Kind, str]]:
        return {(kind, item.name) for kind in KINDS for item in getattr(self.config, kind)}

    @cached_property
    def _gate_targets(self) -> dict[str, list[GateTarget]]:
        found = defaultdict(list)
        for gate in self.gates.values():
            for camera in dict.fromkeys(gate.cameras):
                found[camera].append(GateTarget(gate.name, gate))
        the_only_camera = list(self.cameras) if len(self.cameras) == 1 else []
        for hook in self.webhooks.values():
            for camera in (hook.cameras or the_only_camera) if hook.only == "allowed" else ():
                found[camera].append(GateTarget(f"webhook {hook.name}", hook, camera))
        for camera in self.cameras if self.config.mqtt else ():
            found[camera].append(GateTarget(MQTT, self.config.mqtt, camera))
        return {camera: own for camera, own in found.items() if camera in self.cameras}


@cache
def machine_zone() -> tzinfo | None:
    """Containers and new servers are in UTC wherever they stand, so that tells nothing."""
    year = datetime.now().year
    if any(datetime(year, month, 1).astimezone().utcoffset() for month in (1, 7)):
        return get_localzone()
    return None
