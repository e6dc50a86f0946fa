"""Webhooks against a real receiver, and MQTT against Mosquitto."""

import hmac
import json
import time
from base64 import b64decode
from io import BytesIO

import pytest
from PIL import Image
from sqlalchemy import select

from platestream_serve.db import schema
from platestream_serve.db.database import Database
from platestream_serve.dialects import openalpr
from platestream_serve.history import notices, outbox
from platestream_serve.history.notices import Notice, spread
from platestream_serve.notify.discovery import level_of
from platestream_serve.notify.mqtt_link import Link
from platestream_shared import problems
from tests.support.basics import DAY, Process, free_port, listening, program, until
from tests.support.pipeline import event, send
from tests.support.servers import Mosquitto, receiver
from tests.support.site import arrive, notifying, serving, show
from tests.test_pictures import PHOTO, turned
from tests.test_store import count, put_on_list, store

CAMERA = {"name": "gate", "source": "rtsp://127.0.0.1:1/"}


def hooks(url, **named):
    return [
        {"name": n, "url": f"{url}/{n}?key=s3cret", "secret": "s"} | more
        for n, more in named.items()
    ]


def closing(announced, **more):
    vehicle = announced.vehicle
    return event(vehicle.text, camera=vehicle.camera, id=vehicle.id, closed=True, **more)


def test_webhooks_are_signed_filtered_and_shaped(broker, database):
    put_on_list(database, "allow", "ZA123AB")
    announced = event("ZA123AB")
    with receiver() as (url, received, _):
        group = {"format": "alpr_group", "custom_data": {"API_KEY": "k"}}
        webhooks = hooks(url, every={}, gate={"only": "allowed"}, group=group)
        with serving(broker, database, cameras=[CAMERA], webhooks=webhooks):
            arrive(broker, announced)
            until(lambda: show(broker, announced) and received.get("gate"))
            send(broker, "store", closing(announced))
            send(broker, "store", event("KE999XY"))
            until(lambda: len(received.get("every", [])) == 3 and received.get("group"))
    assert [len(received[path]) for path in ("every", "gate", "group")] == [3, 1, 1]
    headers, body = received["gate"][0]
    signed = f"{headers['Platestream-Timestamp']}.".encode() + body
    assert headers["Platestream-Signature"] == "sha256=" + hmac.digest(b"s", signed, "sha256").hex()
    assert json.loads(body)["allowed"] and json.loads(body)["pass"]["text"] == "ZA123AB"
    group = json.loads(received["group"][0][1])
    assert (group["data_type"], group["best_plate_number"], group["best_confidence"]) == (
        "alpr_group",
        "ZA123AB",
        99,
    )
    assert (b64decode(group["overview_jpeg"]), group["custom_data"]) == (
        DAY.read_bytes(),
        {"API_KEY": "k"},
    )


def test_a_still_s_group_suits_receivers_that_drop_parked_cars_and_index_every_list():
    group = openalpr.group(
        event("ZA123AB", direction="stationary").vehicle, None, turned("HEIF", 6)
    )
    assert group["is_parked"] is False
    assert {found[0]["confidence"] for found in group["vehicle"].values()} == {0}
    assert group["camera_id"] == 1544932426  # as the manual says for the camera `gate`
    picture = Image.open(BytesIO(b64decode(group["overview_jpeg"])), formats=["JPEG"])
    assert picture.size == (group["best_image_width"], group["best_image_height"]) == PHOTO.size


def test_a_broker_that_cannot_be_used_is_a_problem_before_anything_is_sent(tmp_path):
    (tmp_path / "conf").write_text(f"listener {(port := free_port())} 127.0.0.1\n")
    with Process([program("mosquitto"), "-c", tmp_path / "conf"], tmp_path / "log"):
        listening(port)
        for address, words in (
            (f"guard:s3cret@127.0.0.1:{port}", "127.0.0.1 refuses the connection: not authorized"),
            ("two..dots", "two..dots cannot be reached"),
        ):
            link = Link(f"mqtt://{address}")
            until(lambda words=words: f"the MQTT broker at {words}" in problems.current(), 20)
            link.close()


def test_a_webhook_gets_a_new_kind_only_by_asking_and_a_group_never_has_a_reason(broker, database):
    put_on_list(database, "allow", "KX48217")
    part = {"confirmed": False, "reason": "partial", "id": "part"}
    events = [event("KX4821", **part), event("KX4821", closed=True, **part)]
    events.append(event("", closed=True, confirmed=False, reason="unknown script"))
    with receiver() as (url, received, _):
        asking = {"events": ["doubtful", "camera_down"]}
        webhooks = hooks(url, released={}, group={"format": "alpr_group"}, asking=asking)
        with notifying(broker, database, webhooks=webhooks) as notify:
            notify.queue([*store(database, *events), Notice(kind="camera_down", camera="gate")])
            until(lambda: not count(database, schema.outbox))
    bodies = {path: [json.loads(body) for _, body in calls] for path, calls in received.items()}
    assert {path: [body["event"] for body in own] for path, own in bodies.items()} == {
        "released": ["closed", "closed"],
        "asking": ["doubtful", "camera_down"],
    }
    assert [body["pass"]["reason"] for body in bodies["released"]] == ["partial", "unknown script"]
    assert [match["plate"] for match in bodies["asking"][0]["nearest"]] == ["KX48217"]
    assert bodies["asking"][1]["camera"] == "gate"


def test_an_outage_holds_up_nobody_survives_a_restart_and_allows_nobody_late(
    broker, database, caplog, monkeypatch
):
    put_on_list(database, "allow", "AB0")
    with receiver() as (url, received, failing):
        webhooks, failing["flaky"] = hooks(url, steady={}, flaky={}), 503
        with notifying(broker, database, webhooks=webhooks) as notify:
            notify.queue(store(database, *(event(f"AB{n}") for n in range(5))) * 2)
            until(lambda: len(received.get("steady", [])) == 5 <= len(received.get("refused", [])))
        monkeypatch.setattr(notices, "FRESH_SECONDS", 0)
        failing.clear()
        with notifying(broker, database, webhooks=webhooks):
            until(lambda: not count(database, schema.outbox))
    assert [json.loads(body)["allowed"] for _, body in received["flaky"]] == [False] * 5
    assert "it answers 503" in caplog.text and "s3cret" not in caplog.text


def test_a_new_notice_goes_before_repeats_and_one_that_was_given_up_can_be_sent_again(
    broker, database, monkeypatch
):
    monkeypatch.setattr("platestream_serve.notify.sender.FIRST_PAUSE", 600)
    monkeypatch.setattr("platestream_serve.notify.sender.MAX_PAUSE", 600)

    def given_up():
        with database.reading() as connection:
            return [item.problem for item in outbox.given_up(connection, 99, 99)]

    with (
        receiver() as (url, received, failing),
        notifying(broker, database, webhooks=hooks(url, hook={})) as notify,
    ):
        for number, status in enumerate([404, 503]):
            failing["hook"] = status
            notify.queue(store(database, event(f"AB{status}")))
            until(lambda number=number: len(received.get("refused", [])) > number)
        failing.clear()
        notify.queue(store(database, event("NEW1")))
        until(lambda: received.get("hook"))
        assert given_up() == ["it answers 404; check the path in its address"]
        with database.writing() as connection:
            assert outbox.settle_given_up(connection, "webhook hook", retry=True) == 1
        until(lambda: len(received["hook"]) == 2)
    assert [json.loads(body)["pass"]["text"] for _, body in received["hook"]] == ["NEW1", "AB404"]


@pytest.mark.parametrize("name", ["a/b", "a+b", "a#b", "$SYS", "东门", "a b"])
def test_a_camera_s_name_is_one_topic_level_of_its_own(name):
    assert level_of(name).replace("-", "_").isidentifier() and level_of(name).isascii()
    assert level_of(name) not in (level_of("a_b"), level_of("西门"))


def described(mqtt, kind):
    def found():
        return [m.payload for m in mqtt.heard if m.topic.startswith(f"homeassistant/{kind}/")]

    return json.loads(until(found)[0])


def event_types(mqtt):
    return [(e["event_type"], e["plate"]) for e in map(json.loads, mqtt.payloads("/event"))]


def test_mqtt_with_discovery_through_an_outage(broker, tmp_path):
    database, camera = Database.at(None, tmp_path), "north/#1"
    put_on_list(database, "watch", "ZA123AB")
    with Mosquitto(tmp_path) as mqtt:
        config = {"mqtt": {"url": mqtt.url}, "cameras": [CAMERA | {"name": camera}]}
        with notifying(broker, database, **config) as notify:
            entity = described(mqtt, "event")
            notify.queue(store(database, *(event("ZA123AB", 5, camera, closed=c) for c in (0, 1))))
            until(lambda: len(mqtt.payloads("/pass")) == 2 and event_types(mqtt))
            mqtt.kill()
            notify.queue(store(database, event("ZA123AB", time.time(), camera)))
            mqtt.start()
            until(lambda: len(mqtt.payloads("/pass")) == 3 and len(event_types(mqtt)) == 2)
        until(lambda: mqtt.payloads("platestream/status")[-1] == b"offline")
    assert event_types(mqtt) == [("watched", "ZA123AB")] * 2
    assert mqtt.payloads(entity["state_topic"]) == mqtt.payloads("/event")
    assert "watched" in entity["event_types"] and entity["device"]["name"] == camera


def test_home_assistant_gets_one_event_for_a_vehicle_and_nothing_to_replay(broker, tmp_path):
    database = Database.at(None, tmp_path)
    put_on_list(database, "allow", "ZA123AB")
    stranger, resident = event("KE999X"), event("ZA123AB")
    with Mosquitto(tmp_path) as mqtt:
        config = {"mqtt": {"url": mqtt.url}, "cameras": [CAMERA]}
        with serving(broker, database, replicas=2, **config):
            send(
                broker,
                "store",
                event("KE99", time.time() - 1, id=stranger.vehicle.id, confirmed=False),
            )
            arrive(broker, stranger, resident)
            send(broker, "store", whole := event("KE999XY", id=stranger.vehicle.id))
            until(lambda: len(mqtt.payloads("/pass")) == 3 and event_types(mqtt))
            assert event_types(mqtt) == [("confirmed", "KE999X")]
            until(lambda: show(broker, resident) and len(event_types(mqtt)) > 1)
        with serving(broker, database, **config):  # a restart, with the resident still there
            show(broker, resident)
            for each in (whole, resident):
                send(broker, "store", closing(each))
            until(lambda: len(mqtt.payloads("/pass")) == 5 and not count(database, schema.outbox))
            assert event_types(mqtt) == [("confirmed", "KE999X"), ("allowed", "ZA123AB")]
            assert not [key for key in described(mqtt, "event") if key.startswith("avail")]
            assert described(mqtt, "device_automation")["payload"] == "allowed"

            def retained():
                client = mqtt.subscriber(heard := [])
                client.publish("marker", "end", 1)
                until(lambda: any(message.topic == "marker" for message in heard))
                return {
                    m.topic: m.payload for m in heard if m.topic.startswith("platestream/gate/")
                }

            assert {topic: data[:2] for topic, data in retained().items()} == {
                "platestream/gate/crop": b"\xff\xd8"
            }
            spread(broker, Notice(kind="erased", camera="gate"))
            until(lambda: not retained())


def test_a_gate_is_a_button_that_no_retained_message_presses(broker, tmp_path):
    database = Database.at(None, tmp_path)
    with Mosquitto(tmp_path) as mqtt, receiver() as (url, received, _):
        gates = [{"name": name, "http": {"url": f"{url}/{name}"}} for name in ("old", "bar")]
        mqtt.client.publish(
            "platestream/gates/old/open", "PRESS", 1, retain=True
        ).wait_for_publish()
        with serving(broker, database, replicas=2, mqtt={"url": mqtt.url}, gates=gates):
            until(lambda: len(mqtt.payloads("/config")) == 4)
            button, _ = (
                c for c in map(json.loads, mqtt.payloads("/config")) if c["device"]["name"] == "bar"
            )
            mqtt.client.publish(button["command_topic"], button["payload_press"])
            until(lambda: received and count(database, schema.audit))
            time.sleep(0.3)
    assert {path: len(calls) for path, calls in received.items()} == {"bar": 1}
    with database.reading() as connection:
        (line,) = connection.execute(select(schema.audit))
    assert (line.who, line.action, line.detail) == ("mqtt", "open gate", {"gate": "bar"})
