"""What goes out over MQTT: notices, one event for each vehicle, and Home Assistant's discovery."""

import json
from collections.abc import Callable

from paho.mqtt.client import Client, MQTTMessage

from platestream_serve.db.database import Database
from platestream_serve.history.notices import Notice
from platestream_serve.notify.discovery import PRESS, Topics
from platestream_serve.notify.evidence import PATIENCE_SECONDS, image_of
from platestream_serve.notify.mqtt_link import SECONDS, Link, Publish
from platestream_serve.site.layout import MQTT, Layout
from platestream_shared.definitions import Mqtt


class Presence:
    """The connection that carries the status, the discovery and the buttons."""

    def __init__(self, settings: Mqtt, layout: Layout, on_press: Callable[[str], None]) -> None:
        self.settings = settings
        self.topics = Topics(settings)
        self._on_press = on_press
        self._described: dict[str, str] = {}
        self._buttons: dict[str, str] = {}
        self._counts: dict[str, str] = {}
        self._learn(layout)
        self.link = Link(settings.url.get_secret_value(), self._set_up, self._greet)

    def follow(self, layout: Layout) -> None:
        before = self._described
        self._learn(layout)
        for topic in before.keys() | self._described.keys():
            if (config := self._described.get(topic, "")) != before.get(topic):
                self.link.client.publish(topic, config, 1, retain=True)

    def show_occupancy(self, layout: Layout, present: dict[str, int]) -> None:
        """Retained, and sent only when a number changes."""
        counts = {self.topics.of_site(name, "present"): str(n) for name, n in present.items()}
        for site in layout.sites.values():
            if site.capacity:
                free = max(0, site.capacity - present.get(site.name, 0))
                counts[self.topics.of_site(site.name, "free")] = str(free)
        before, self._counts = self._counts, counts
        for topic in before.keys() | counts.keys():
            if (count := counts.get(topic, "")) != before.get(topic):
                # Not kept for later, when it would be out of date: the greeting has the latest.
                self.link.client.publish(topic, count, retain=True)

    def close(self) -> None:
        self.link.client.on_message = None
        self.link.client.publish(self.topics.status, "offline", retain=True)
        self.link.close()

    def _learn(self, layout: Layout) -> None:
        gates = list(layout.gates) if self.settings.buttons else []
        self._buttons = {self.topics.button(gate): gate for gate in gates}
        limited = [site for site in layout.sites.values() if site.capacity]
        self._described = self.topics.described(layout.cameras, gates, limited)

    def _set_up(self, client: Client) -> None:
        client.will_set(self.topics.status, "offline", 1, retain=True)
        client.on_message = self._hear

    def _greet(self, client: Client) -> None:
        client.publish(self.topics.status, "online", 1, retain=True)
        client.subscribe(self.topics.status)
        if self.settings.buttons:
            client.subscribe(self.topics.buttons)
        for topic, payload in (self._described | self._counts).items():
            client.publish(topic, payload, 1, retain=True)

    def _hear(self, client: Client, _: object, message: MQTTMessage) -> None:
        if message.topic == self.topics.status and message.payload == b"offline":
            # Another replica has gone, but this one has not.
            client.publish(self.topics.status, "online", 1, retain=True)
        gate = self._buttons.get(message.topic)
        if gate and message.payload == PRESS.encode() and not message.retain:
            self._on_press(gate)


class PassTarget:
    name, timeout, max_attempts, once = MQTT, 2 * SECONDS, None, False

    def __init__(self, presence: Presence) -> None:
        self.presence = presence

    def wants(self, notice: Notice) -> bool:
        return notice.event in self.presence.settings.events

    def send(self, notice: Notice) -> None:
        topics = self.presence.topics
        topic = topics.of(notice.place, "pass") if notice.vehicle and notice.place else topics.site
        self.presence.link.publish([Publish(topic, json.dumps(notice.body()))])


class EventTarget:
    """Every vehicle's event but `allowed`, which is sent as a gate's command is."""

    name, timeout, max_attempts, once = f"{MQTT} events", 2 * SECONDS, None, True

    def __init__(self, database: Database, presence: Presence) -> None:
        self.database, self.presence = database, presence

    def wants(self, notice: Notice) -> bool:
        if notice.kind == "erased":
            return True
        if any(record.gate == MQTT and record.outcome == "opened" for record in notice.gates):
            return False
        held_back = notice.allowed or notice.pending
        return notice.event == "closed" or (notice.event == "announced" and not held_back)

    def send(self, notice: Notice) -> None:
        topics = self.presence.topics
        if notice.vehicle:
            # Whatever has become of the vehicle, this event is no call to open.
            quiet = notice.model_copy(update={"allowed": False})
            self.presence.link.publish(event_messages(self.database, topics, quiet))
        else:
            crop = topics.of(notice.camera or "", "crop")
            self.presence.link.publish([Publish(crop, b"", retain=True)])


def event_messages(database: Database, topics: Topics, notice: Notice) -> list[Publish]:
    """The crop comes first, for automations that attach it."""
    assert notice.vehicle
    vehicle = notice.vehicle
    body = notice.body()
    facts = {
        "allowed": notice.allowed,
        "watched": notice.on_list("watch"),
        "denied": notice.on_list("deny"),
        "confirmed": vehicle.confirmed,
        "doubtful": True,
    }
    kind = next(kind for kind, holds in facts.items() if holds)
    event = {"event_type": kind, "plate": vehicle.text, **body.pop("pass"), **body}
    crop = image_of(database, notice, "crop", PATIENCE_SECONDS if notice.allowed else 0)
    return [
        *([Publish(topics.of(vehicle.camera, "crop"), crop, retain=True)] if crop else []),
        Publish(topics.of(vehicle.camera, "event"), json.dumps(event), 0 if notice.allowed else 1),
    ]
