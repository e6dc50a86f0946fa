"""`up`, Mosquitto and Home Assistant itself. `make check-home-assistant` runs this."""

import re
import shutil
from contextlib import ExitStack, contextmanager
from io import BytesIO

import httpx
import pytest
import yaml
from PIL import Image

from tests.long.network import own_network
from tests.support.basics import PLATES, ROOT, SAMPLES, Process, until
from tests.support.pipeline import kill, system
from tests.support.servers import Mosquitto, receiver

HASS = ROOT / "build" / "home-assistant" / "bin" / "hass"
URL = "http://127.0.0.1:8123"
EVENT, CROP = "event.north_plate", "image.north_crop"
BUTTON, FREE = "button.barrier_open", "sensor.yard_free_spaces"
PLATE_OF_STATE = "{{ trigger.to_state.attributes.get('plate', '') }}"
STRANGER, *RESIDENTS = PLATES


class HomeAssistant(Process):
    """Set up as its pages would: an owner, then the MQTT integration."""

    def __init__(self, folder, mqtt_port, report_to):
        folder.mkdir()
        report = {"url": report_to + "/{{ path }}", "method": "post", "payload": "{{ plate }}"}
        commands = yaml.safe_dump({"rest_command": {"report": report}})
        automations = "automation: !include automations.yaml\n"
        (folder / "configuration.yaml").write_text(commands + automations)
        (folder / "automations.yaml").write_text("[]")
        self.api, self._mqtt_port = httpx.Client(base_url=URL, timeout=60), mqtt_port
        super().__init__([HASS, "--config", folder, "--skip-pip"], folder / "output.log")

    def set_up(self):
        until(lambda: self.api.get("/api/onboarding").is_success, 300, [httpx.HTTPError])
        owner = dict.fromkeys(["name", "username", "password"], "owner")
        made = self.post("/api/onboarding/users", owner | {"client_id": URL, "language": "en"})
        grant = {"grant_type": "authorization_code", "code": made["auth_code"], "client_id": URL}
        token = self.api.post("/auth/token", data=grant).json()["access_token"]
        self.api.headers["Authorization"] = f"Bearer {token}"
        self.await_running()
        flow = self.post("/api/config/config_entries/flow", {"handler": "mqtt"})
        step = f"/api/config/config_entries/flow/{flow['flow_id']}"
        if flow["type"] == "menu":  # from 2027.1 on
            self.post(step, {"next_step_id": "broker"})
        plain = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        broker = {"broker": "127.0.0.1", "port": self._mqtt_port, "other_settings": plain}
        done = self.post(step, broker)
        assert done["type"] == "create_entry", done

    def await_running(self):
        def running():
            return self.api.get("/api/config").json()["state"] == "RUNNING"

        until(running, 300, [httpx.HTTPError, ValueError])

    def post(self, path, body):
        reply = self.api.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def entity(self, id):
        return self.api.get(f"/api/states/{id}").json()

    def state(self, id):
        return self.entity(id).get("state", "unavailable")

    def await_available(self):
        until(lambda: "unavailable" not in map(self.state, (EVENT, CROP, BUTTON, FREE)), 120)

    def automate(self, name, trigger, plate):
        """The automation reports its plate to the path of its name."""
        action = {"action": "rest_command.report", "data": {"path": name, "plate": plate}}
        automation = {"alias": name, "mode": "queued", "triggers": [trigger], "actions": [action]}
        self.post(f"/api/config/automation/config/{name}", automation)
        until(lambda: self.state(f"automation.{name}") == "on")


@pytest.fixture
def site(tmp_path):
    (tmp_path / "uploads").mkdir()
    with ExitStack() as stack:
        stack.enter_context(own_network())
        url, received, _ = stack.enter_context(receiver())
        mqtt = stack.enter_context(Mosquitto(tmp_path))
        config = {
            "sites": [{"name": "yard", "capacity": 10}],
            "cameras": [{"name": "north", "source": "uploads", "role": "entry", "site": "yard"}],
            "gates": [{"name": "barrier", "http": {"url": f"{url}/relay"}}],
            "mqtt": {"url": mqtt.url},
        }
        up = stack.enter_context(system(tmp_path, config, "--threads", 1))
        home = stack.enter_context(HomeAssistant(tmp_path / "home", mqtt.port, url))
        home.set_up()
        home.await_available()
        until(lambda: b"online" in mqtt.payloads("homeassistant/status"))
        yield up, mqtt, home, received


def test_vehicles_and_the_button_act_once_through_every_restart(site, tmp_path):
    up, mqtt, home, received = site
    staff = up.api.post("/v1/lists", json={"name": "staff", "kind": "allow"}).json()
    for photo in RESIDENTS:
        up.api.post(f"/v1/lists/{staff['id']}/entries", json={"plate": PLATES[photo]})

    def heard(path):
        return [body.decode() for _, body in received.get(path, [])]

    def drive_up(photo):
        shutil.copy(SAMPLES / photo, tmp_path / "uploads")
        plate = PLATES[photo]
        until(lambda: home.entity(EVENT)["attributes"].get("plate") == plate)
        return plate

    @contextmanager
    def coming_back(status):
        """Home Assistant shows its entities before it has subscribed, and says `online` after."""
        before = len(mqtt.payloads(status))
        yield
        until(lambda: mqtt.payloads(status)[before:][-1:] == [b"online"], 300)

    def restart_home_assistant():
        with coming_back("homeassistant/status"):
            assert home.stop() == 0
            home.start()

    def restart_broker():
        with coming_back("homeassistant/status"), coming_back("platestream/status"):
            mqtt.kill()
            until(lambda: home.state(EVENT) == "unavailable")
            mqtt.start()

    def restart_notify():
        with coming_back("platestream/status"):
            kill(up, "notify")

    # The three triggers that the manual allows.
    device = home.api.post("/api/template", json={"template": f"{{{{ device_id('{EVENT}') }}}}"})
    by_device = {"trigger": "device", "domain": "mqtt", "device_id": device.text}
    by_device |= {"type": "allowed", "subtype": "vehicle"}
    by_event = {"trigger": "event.received", "target": {"entity_id": EVENT}}
    by_event |= {"options": {"event_type": ["allowed"]}}
    by_state = {"trigger": "state", "entity_id": EVENT}
    by_state |= {"not_from": ["unavailable"], "not_to": ["unavailable"]}
    home.automate("by_device", by_device, "{{ trigger.payload_json.plate }}")
    home.automate("by_event", by_event, PLATE_OF_STATE)
    home.automate("by_state", by_state, PLATE_OF_STATE)
    home.automate("unguarded", {"trigger": "state", "entity_id": EVENT}, PLATE_OF_STATE)

    stranger = drive_up(STRANGER)
    assert home.entity(EVENT)["attributes"]["event_type"] == "confirmed"
    until(lambda: home.state(FREE) == "9")
    Image.open(BytesIO(home.api.get(f"/api/image_proxy/{CROP}").content), formats=["JPEG"]).load()

    # A repeat would come before the next vehicle, so it would be in the lists by then.
    allowed = []
    restarts = [lambda: None, restart_home_assistant, restart_broker, restart_notify]
    for restart, photo in zip(restarts, RESIDENTS, strict=True):
        restart()
        home.await_available()
        allowed.append(drive_up(photo))
        assert home.entity(EVENT)["attributes"]["event_type"] == "allowed"
        home.post("/api/services/button/press", {"entity_id": BUTTON})
        until(lambda: all(allowed[-1] in heard(f"by_{by}") for by in ("device", "event", "state")))
        until(lambda: len(heard("relay")) >= len(allowed))
        assert heard("by_device") == heard("by_event") == allowed
        assert heard("by_state") == [stranger, *allowed]
        assert len(heard("relay")) == len(allowed)
    until(lambda: home.state(FREE) == "5")
    # What the manual warns of: these two were the last before Home Assistant and the broker went.
    assert [heard("unguarded").count(plate) for plate in allowed] == [2, 2, 1, 1]

    up.stop()
    until(lambda: home.state(BUTTON) == "unavailable")
    assert home.entity(EVENT)["attributes"]["plate"] == allowed[-1]
    complaints = re.findall(r"\[homeassistant\.components\.mqtt\.(?!client).*", home.output)
    assert complaints == []
