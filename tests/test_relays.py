"""The manual's relays against stand-ins, and a gate that fires once among replicas."""

import hashlib
import json
import time
from base64 import b64encode
from datetime import datetime, timedelta
from urllib.parse import parse_qsl, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from platestream_serve.access import open_requests
from platestream_serve.db.database import Database
from platestream_serve.notify.failures import NotDelivered, Refused, Unanswered
from platestream_serve.notify.relays import Relays
from platestream_shared.definitions import Gate
from platestream_shared.errors import Unavailable
from platestream_shared.streams.broker import Broker
from tests.support.basics import free_port, until
from tests.support.pipeline import event, send
from tests.support.servers import Mosquitto, certificate, cluster, http_server, receiver
from tests.support.site import arrive, example, serving, show
from tests.test_store import CONFIG, found, put_on_list

CAMERAS = [{"name": name, "source": "rtsp://127.0.0.1:1/"} for name in ("gate", "rear")]


@pytest.fixture
def sqlite(tmp_path):
    return Database.at(None, tmp_path / "data")


def digest_holds(request, algorithm):
    """RFC 7616. Otherwise it answers with the challenge."""

    def hashed(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    scheme, _, rest = request.headers.get("Authorization", "").partition(" ")
    if scheme == "Digest":
        given = parse_keqv_list(parse_http_list(rest))
        user, action = hashed("admin", "relay", "secret"), hashed(request.command, request.path)
        if given["response"] == hashed(user, "n0nce", given["nc"], given["cnonce"], "auth", action):
            return True
    request.send_response(401)
    challenge = f'Digest qop="auth", realm="relay", nonce="n0nce", algorithm={algorithm}'
    request.send_header("WWW-Authenticate", challenge)
    request.send_header("Content-Length", "0")
    request.end_headers()
    return False


def shelly(request, path, query, _):
    if request.headers["Authorization"] != "Basic " + b64encode(b"admin:secret").decode():
        return request.reply(401)
    request.reply(200, b'{"ison": true, "has_timer": true}')
    return (path, query) == ("/relay/0", {"turn": "on", "timer": "1"})


def shelly_gen2(request, path, query, _):
    if digest_holds(request, "SHA-256"):
        request.reply(200, b'{"was_on": false}')
        return (path, query["on"], query["toggle_after"]) == ("/rpc/Switch.Set", "true", "1")


def tasmota(request, path, query, _):
    if query["password"] != "secret":  # as older firmware does
        return request.reply(200, b'{"WARNING":"Need user=<username>&password=<password>"}')
    request.reply(200, b'{"POWER":"ON"}')
    return (path, query["cmnd"]) == ("/cm", "Power On")


def two_n(request, path, query, _):
    if digest_holds(request, "MD5"):
        works = (path, query) == ("/api/switch/ctrl", {"switch": "1", "action": "trigger"})
        reply = {"success": works} | ({} if works else {"error": {"code": 14}})
        request.reply(200, json.dumps(reply).encode())
        return works


def hikvision(request, path, _, body):
    if digest_holds(request, "MD5"):
        works = (request.command, request.headers["Content-Type"]) == ("PUT", "application/xml")
        works &= path.endswith("/1/barrierGate") and b"<ctrlMode>open<" in body
        status = f"<ResponseStatus><statusCode>{1 if works else 4}</statusCode></ResponseStatus>"
        request.reply(200, status.encode())
        return works


@pytest.mark.parametrize(
    ("name", "device", "mistakes"),
    [
        ("Shelly", shelly, []),
        ("Shelly Gen2", shelly_gen2, []),
        ("Tasmota", tasmota, []),
        ("2N", two_n, [("switch=1", "switch=4")]),
        ("Hikvision", hikvision, [("channels/1", "channels/9")]),
    ],
)
def test_the_manual_s_relays_switch_and_a_mistake_is_no_success(tmp_path, name, device, mistakes):
    pulses, relays = [], Relays(None)

    def answer(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        address = urlsplit(request.path)
        pulses.append(device(request, address.path, dict(parse_qsl(address.query)), body))

    with http_server(answer, certificate(tmp_path) if name == "2N" else None) as url:

        def pulse(*changes):
            here = (r"192\.0\.2\.20", urlsplit(url).netloc)
            relays.pulse(Gate(**example("gates.md", "gates", name, here, *changes)))

        pulse()
        until(lambda: any(pulses))
        for mistake in [("secret", "wrong"), *mistakes]:
            with pytest.raises(Refused):
                pulse(mistake)
        if name == "2N":
            with pytest.raises(NotDelivered, match="certificate"):
                pulse(("verify: false", "verify: true"))
    assert sum(map(bool, pulses)) == 1


def test_a_reply_that_trickles_is_cut_off_and_a_dead_port_may_be_tried_again():
    def trickle(request):
        for byte in b"HTTP/1.1 200 OK\r\nX-Slow: " + b"a" * 9999:
            request.wfile.write(bytes([byte]))
            time.sleep(0.05)

    with http_server(trickle) as url, pytest.raises(Unanswered, match=r"within 1 s"):
        Relays(None).pulse(Gate(name="a", http={"url": url, "timeout": 1}))
    with pytest.raises(NotDelivered) as failure:
        Relays(None).pulse(Gate(name="a", http={"url": f"http://u:s3cret@127.0.0.1:{free_port()}"}))
    assert type(failure.value) is NotDelivered
    assert str(failure.value) == "it cannot be reached; check its address, and that it is on"


def outcomes(database):
    return sorted((p.text, g.outcome, g.reason) for p in found(database) for g in p.gates)


def once_among_replicas(broker, database):
    put_on_list(database, "allow", "ZA123AB")
    front, rear = event("ZA123AB"), event("ZA123AB", camera="rear")
    with receiver() as (url, received, _):
        gate = {"name": "bar", "cameras": ["gate", "rear"], "http": {"url": f"{url}/bar"}}
        with serving(broker, database, replicas=3, cameras=CAMERAS, gates=[gate]):
            arrive(broker, front)
            arrive(broker, rear)
            until(
                lambda: show(broker, front) and show(broker, rear) and len(outcomes(database)) == 2
            )
            assert len(received["bar"]) == 1
            assert open_requests.open_by_hand(broker, "bar", "admin") is None
    assert [reason for *_, reason in outcomes(database)] == ["already open", "listed"]
    assert len(received["bar"]) == 2


def test_three_replicas_and_two_cameras_fire_a_gate_once(broker, database):
    once_among_replicas(broker, database)


def test_likewise_on_a_cluster(tmp_path, sqlite):
    with cluster(tmp_path) as (url, _):
        once_among_replicas(Broker(url), sqlite)


def test_the_clock_alone_opens_for_a_waiting_vehicle(broker, sqlite):
    soon = datetime.now(CONFIG.timezone) + timedelta(seconds=2)
    put_on_list(sqlite, "allow", "ZA123AB", valid_from=soon.isoformat())
    van = event("ZA123AB")
    with receiver() as (url, received, _):
        gate = {"name": "bar", "cameras": ["gate"], "http": {"url": f"{url}/bar"}}
        with serving(broker, sqlite, cameras=CAMERAS, gates=[gate]):
            arrive(broker, van)
            until(lambda: show(broker, van) and received)
            until(lambda: outcomes(sqlite) == [("ZA123AB", "opened", "listed")])
    assert found(sqlite)[0].gates[0].time >= soon - timedelta(milliseconds=1)


@pytest.mark.parametrize(("ahead", "reason"), [("AB111CD", "listed"), ("KE999XY", "not first")])
def test_one_that_vanishes_where_it_stood_bars_the_way_unless_it_was_let_in(
    broker, sqlite, ahead, reason
):
    for text in ("AB111CD", "ZA123AB"):
        put_on_list(sqlite, "allow", text)
    first, second = event(ahead), event("ZA123AB")
    with receiver() as (url, _, _):
        gate = {"name": "bar", "cameras": ["gate"], "http": {"url": url}}
        with serving(broker, sqlite, cameras=CAMERAS, gates=[gate]):
            arrive(broker, first, resting=True)
            until(lambda: show(broker, first, resting=True) and outcomes(sqlite))
            arrive(broker, first, second, resting=True, vanished=1, beside=[first.vehicle.id])
            until(lambda: len(outcomes(sqlite)) == 2)
    assert outcomes(sqlite)[1][2] == reason


def test_a_relay_that_may_have_switched_is_not_switched_again(broker, sqlite):
    put_on_list(sqlite, "allow", "ZA123AB")
    van, requests = event("ZA123AB"), []
    with http_server(requests.append) as url:  # it hangs up without a word
        gate = {"name": "bar", "cameras": ["gate"], "http": {"url": url}}
        with serving(broker, sqlite, cameras=CAMERAS, gates=[gate]):
            arrive(broker, van)
            until(lambda: show(broker, van) and outcomes(sqlite))
            time.sleep(1.5)
    assert outcomes(sqlite) == [("ZA123AB", "relay failed", "it has broken off its answer")]
    assert len(requests) == 1


def test_nothing_is_sent_late_and_the_pass_says_so(broker, sqlite, monkeypatch):
    monkeypatch.setattr(open_requests, "TAKING_SECONDS", 0)
    put_on_list(sqlite, "allow", "ZA123AB")
    with pytest.raises(Unavailable):
        open_requests.open_by_hand(broker, "bar", "admin")
    for closed in (False, True):
        send(broker, "store", event("ZA123AB", int(time.time()) - 60, id="gone", closed=closed))
    with receiver() as (url, received, _):
        gate = {"name": "bar", "cameras": ["gate"], "http": {"url": f"{url}/bar"}}
        with serving(broker, sqlite, cameras=CAMERAS, gates=[gate]):
            assert until(lambda: outcomes(sqlite)) == [("ZA123AB", "refused", "too late")]
    assert received == {}


def test_an_mqtt_relay_that_was_away_gets_no_old_command(broker, sqlite, tmp_path):
    put_on_list(sqlite, "allow", "ZA123AB")
    van, relay = event("ZA123AB"), []
    with Mosquitto(tmp_path) as mqtt:
        away = mqtt.subscriber(relay, "relay", lasting=True)
        away.disconnect()
        away.loop_stop()
        gate = example("gates.md", "gates", "garage") | {"cameras": ["gate"]}
        gate["mqtt"]["url"] = mqtt.url
        with serving(broker, sqlite, cameras=CAMERAS, gates=[gate]):
            arrive(broker, van)
            until(lambda: show(broker, van) and mqtt.payloads("cmnd/garage/POWER"))
        mqtt.subscriber(relay, "relay", lasting=True)
        mqtt.client.publish("marker", "", 1)
        until(lambda: relay)
    assert mqtt.payloads("cmnd/garage/POWER") == [b"ON"]
    assert [message.topic for message in relay] == ["marker"]
