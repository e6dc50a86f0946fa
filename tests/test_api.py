"""The HTTP API of a running `up`."""

import csv
import json
import socket
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from pathlib import Path

import httpx
import pytest

from platestream_serve.api.routes import MAX_UPLOAD_BYTES
from platestream_serve.site.rate_limits import RateLimit
from platestream_shared.streams.broker import Broker
from tests.support.basics import DAY, DAY_PLATE, PLATES, SAMPLES, run, until
from tests.support.paint import resprayed, saved
from tests.support.pipeline import TOKEN, event, send, system

JPEG = DAY.read_bytes()


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    cameras = [
        {"name": "in", "source": "rtsp://u:s3cret@127.0.0.1:1/", "role": "entry"},
        {"name": "out", "source": "gone.mp4", "role": "exit"},
    ]
    with system(tmp_path_factory.mktemp("api"), {"cameras": cameras}, "--threads", 1) as up:
        yield up
    assert "Traceback" not in up.output and "s3cret" not in up.output and TOKEN not in up.output


def arrive(up, *facts, **more):
    send(Broker(up.redis), "store", new := event(*facts, **more))
    return until(lambda: up.api.get(f"/v1/passes/{new.vehicle.id}").json().get("id"))


def bearer(up, role):
    issued = up.api.post("/v1/tokens", json={"name": role, "role": role}).json()
    return issued, {"Authorization": f"Bearer {issued['token']}"}


def test_an_upload_gives_what_the_library_gives_to_fifty_clients_at_once(up, reader):
    def upload(name):
        return up.api.post("/v1/read", files={"any": (name, (SAMPLES / name).read_bytes())}).json()

    names = list(PLATES) * 10
    expected = [
        r.row() | {"file": n}
        for n, r in zip(names, reader.read_many(SAMPLES / n for n in names), strict=True)
    ]
    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(upload, names)) == json.loads(json.dumps(expected))
    assert (
        up.api.post("/v1/read?engine=neural&region=ro", content=JPEG).json()["plates"][0]["text"]
        == DAY_PLATE
    )


def test_bad_uploads_are_told_why(up):
    for reply, cause in [
        (up.api.post("/v1/read", content=JPEG[:9000]), "truncated"),
        (up.api.post("/v1/read"), "empty"),
        (up.api.post("/v1/read?region=atlantis", content=JPEG), "no region"),
        (up.api.post("/v1/plate-reader/", data={"upload_url": up.url}), "fetches nothing"),
    ]:
        assert reply.status_code == 422 and cause in reply.json()["detail"]


def test_a_request_past_the_size_is_refused_before_it_is_read(up):
    with socket.create_connection(("127.0.0.1", up.api.base_url.port)) as connection:
        head = f"POST /v1/read HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\n"
        connection.sendall(f"{head}Content-Length: {MAX_UPLOAD_BYTES + 1}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert up.api.post("/v1/lists", content=iter([b" " * 40_000] * 2)).status_code == 413


def test_an_upload_just_below_the_size_is_read(up):
    padded = JPEG + bytes(MAX_UPLOAD_BYTES - len(JPEG) - 1000)
    assert (
        up.api.post("/v1/read", files={"upload": padded}).json()["plates"][0]["text"] == DAY_PLATE
    )


def test_a_rate_limit_is_reached_for_one_key_only():
    limit = RateLimit(2, seconds=1000)
    assert [limit.spend(key) for key in "aab"] == [True, True, True]
    assert limit.is_reached("a") and not limit.is_reached("b")
    limit.refund("a")
    assert [limit.spend("a"), limit.spend("a")] == [True, False]


def test_the_drop_in_endpoints(up):
    form = {
        "regions": ["ro", "us-ca", "atlantis"],
        "camera_id": "7",
        "mmc": "False",
        "config": "{}",
    }
    for path, more in [
        ("/v1/plate-reader", {"files": {"upload": JPEG}}),
        ("/v1/plate-reader/", {}),
    ]:
        data = form if more else form | {"upload": b64encode(JPEG).decode()}
        reply = up.api.post(
            path, data=data, headers={"Authorization": f"Token {TOKEN}"}, **more
        ).json()
        best = reply["results"][0]
        assert (best["plate"], best["region"]["code"], best["vehicle"]["type"]) == (
            DAY_PLATE.lower(),
            "ro",
            "Sedan",
        )
        assert reply["camera_id"] == "7" and reply["usage"]["calls"] < reply["usage"]["max_calls"]
    for path in ("/v1/vision/alpr", "/v1/image/alpr"):
        assert (
            up.api.post(path, files={"image": JPEG}).json()["predictions"][0]["label"]
            == f"Plate: {DAY_PLATE}"
        )
    assert up.api.post("/v1/vision/alpr", files={"image": b"?"}).json()["success"] is False


def test_an_upload_is_described_on_request(up):
    car = {"upload": saved(resprayed("red", "yellow"))}
    assert "description" not in up.api.post("/v1/read", files=car).json()["plates"][0]
    (plate,) = up.api.post("/v1/read?vehicle=true", files=car).json()["plates"]
    assert (plate["description"]["type"], plate["description"]["colour"]) == ("car", None)
    (plate,) = up.api.post("/v1/plate-reader/", data={"mmc": "true"}, files=car).json()["results"]
    assert plate["vehicle"]["type"] == "Sedan"
    assert "car, yellow plate" in up.api.post("/read", files={"photo": car["upload"]}).text


def test_a_pass_is_described_on_its_way_to_the_store(up):
    id = arrive(up, "RED123", picture=saved(resprayed("red", "yellow")))
    assert up.api.get(f"/v1/passes/{id}").json()["description"]["plate_colour"] == "yellow"


def test_only_an_upload_token_may_stand_in_the_address(up):
    token = bearer(up, "upload")[0]["token"]
    assert (
        httpx.post(f"{up.url}/t/{token}/v1/vision/alpr", files={"upload": JPEG}).json()["count"]
        == 1
    )
    assert (
        httpx.post(f"{up.url}/t/{TOKEN}/v1/vision/alpr", files={"upload": JPEG}).status_code == 403
    )


def test_a_token_is_stored_hashed_and_revoking_ends_its_sessions_and_streams(up):
    issued, headers = bearer(up, "read")
    assert not any(
        issued["token"].encode() in file.read_bytes() for file in up.data.glob("*.sqlite*")
    )
    with httpx.Client(base_url=up.url, timeout=60) as browser:
        cookie = browser.post("/v1/session", headers=headers).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie
        with browser.stream("GET", "/v1/events") as stream:
            events = (line for line in stream.iter_lines() if line.startswith("data:"))
            arrive(up, "LIVE1")
            assert json.loads(next(events)[5:])["pass"]["text"] == "LIVE1"
            up.api.delete(f"/v1/tokens/{issued['id']}")
            arrive(up, "LIVE2")
            assert list(events) == []
        assert browser.get("/v1/passes").status_code == 401
    assert up.api.get("/v1/passes", headers=headers).status_code == 401


@pytest.mark.parametrize(
    "header",
    [{"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_no_request_from_another_site_works(up, header):
    for method in ("GET", "POST", "OPTIONS"):
        assert up.api.request(method, "/v1/lists", headers=header).status_code == 403


def test_a_pass_from_arrival_to_erasure_is_audited(up):
    name = "=cmd|'a';@b,\"<i>"
    id = arrive(up, "GONE123", camera=name)
    assert up.api.get(f"/v1/passes/{id}/picture").content == JPEG
    assert DAY_PLATE in up.api.get(f"/v1/passes/{id}/explanation").text
    assert (
        up.api.patch(f"/v1/passes/{id}", json={"text": "gone 124"}).json()["read_text"] == "GONE123"
    )
    assert [
        item["id"] for item in up.api.get("/v1/passes?text=ne12&match=partial").json()["items"]
    ] == [id]
    (row,) = csv.DictReader(
        StringIO(up.api.get("/v1/passes.csv", params={"camera": name}).content.decode("utf-8-sig"))
    )
    assert (row["id"], row["text"], row["camera"]) == (id, "GONE124", "'" + name)
    assert up.api.delete("/v1/plates/GONE124").json() == {"passes": 1}
    assert up.api.get(f"/v1/passes/{id}/crop").status_code == 404
    log = up.api.get("/v1/audit?limit=4")
    assert [line["action"] for line in log.json()["items"]] == [
        "erase",
        "export",
        "search",
        "correct",
    ]
    assert "GONE124" not in log.text


def test_a_stream_has_a_new_kind_of_event_only_by_asking(up):
    with (
        up.api.stream("GET", "/v1/events") as usual,
        up.api.stream("GET", "/v1/events?events=doubtful&events=corrected") as asking,
    ):
        lines = [stream.iter_lines() for stream in (usual, asking)]
        assert [next(own) for own in lines] == ["retry: 2000"] * 2
        id = arrive(up, "DOUBT1", confirmed=False)
        up.api.patch(f"/v1/passes/{id}", json={"text": "DOUBT2"})
        arrive(up, "SURE1")
        kinds = [
            (json.loads(s[5:])["event"] for s in own if s.startswith("data:")) for own in lines
        ]
        assert next(kinds[0]) == "announced"
        assert {next(kinds[1]), next(kinds[1])} == {"doubtful", "corrected"}


def test_lists_visits_and_cameras(up):
    path = "/v1/lists/{id}".format(
        **up.api.post("/v1/lists", json={"name": "staff", "kind": "allow"}).json()
    )
    assert (
        up.api.post(
            "/v1/lists", json={"name": "loose", "kind": "allow", "look_alikes": True}
        ).status_code
        == 422
    )
    imports = [
        up.api.post(f"{path}/import?replace={replace}", files={"file": text.encode()}).json()
        for text, replace in [
            ("plate\nOLD1", 0),
            ("plate\nST4FF\nST4FF", 1),
            ("plate,until\nA1,\nB2,1/2/30", 1),
        ]
    ]
    assert imports[1].items() >= {"rows": 2, "added": 1, "removed": 1}.items()
    assert ":3: valid_until" in imports[2]["detail"] and imports[2]["reading"]["needs_date_order"]
    assert [entry["plate"] for entry in up.api.get(f"{path}/entries").json()["items"]] == ["ST4FF"]
    entry = arrive(up, "ST4FF", camera="in")
    assert up.api.get(f"/v1/passes/{entry}").json()["matches"][0]["list"] == "staff"
    assert up.api.get("/v1/occupancy").json() == {"main": 1}
    leaving = arrive(up, "ST4FF", camera="out")
    (visit,) = up.api.get("/v1/visits").json()["items"]
    assert (visit["entry"], visit["exit"], visit["state"]) == (entry, leaving, "left") and visit[
        "dwell_seconds"
    ] > 0
    until(lambda: up.api.get("/v1/cameras").json()[0]["health"]["state"] == "down")
    assert "s3cret" not in up.api.get("/v1/cameras").text + up.api.get("/v1/pipeline").text


def test_a_list_is_mapped_previewed_edited_and_exported(up):
    listed = up.api.post("/v1/lists", json={"name": "mapped", "kind": "deny"}).json()
    path, file = f"/v1/lists/{listed['id']}", {"file": b"Car;Tel: home\nMAP123;0900"}
    refused = up.api.post(f"{path}/import", files=file)
    assert refused.status_code == 422 and len(refused.json()["reading"]["columns"]) == 2
    for dry_run in (True, False):
        options = {"column": ["Car:plate", "Tel: home:ignore"], "dry_run": dry_run}
        report = up.api.post(f"{path}/import", files=file, params=options).json()
        assert (report["added"], report["ignored_columns"]) == (1, ["Tel: home"])
    (entry,) = up.api.get(f"{path}/entries?search=p12").json()["items"]
    edited = up.api.patch(f"{path}/entries/{entry['id']}", json={"label": "=Van"}).json()
    assert up.api.get(f"{path}/entries/{entry['id']}").json() == edited
    assert '"MAP123","\'=Van"' in up.api.get(f"{path}/entries.csv").text
    assert up.api.get(f"{path}/entries/0").status_code == 404


def test_reasons_and_gaps_in_entries_visits_and_csv(up):
    listed = up.api.post("/v1/lists", json={"name": "two cars", "kind": "allow"}).json()
    path = f"/v1/lists/{listed['id']}/entries"
    for typed in ("B NO 1234", "bn-o 1234"):
        assert up.api.post(path, json={"plate": typed}).json()["added"] == 1
    assert [(entry["plate"], entry["printed"]) for entry in up.api.get(path).json()["items"]] == [
        ("BNO1234", "B-NO 1234"),
        ("BNO1234", "BN-O 1234"),
    ]
    id = arrive(up, "", camera="in", closed=True, confirmed=False, reason="partial")
    assert up.api.get(f"/v1/passes/{id}/explanation").status_code == 200
    assert id not in up.api.get("/v1/visits").text
    sheet = up.api.get("/v1/passes.csv?reason=partial").content.decode("utf-8-sig")
    assert [(row["id"], row["reason"]) for row in csv.DictReader(StringIO(sheet))] == [
        (id, "partial")
    ]
    up.api.patch(f"/v1/passes/{id}", json={"text": "TÜ AB 123"})
    (visit,) = up.api.get("/v1/visits?text=TUAB123").json()["items"]
    assert (visit["entry"], visit["printed"], visit["state"]) == (id, "TÜ-AB 123", "present")


def test_no_export_lets_a_spreadsheet_turn_a_plate_into_a_number(up):
    arrive(up, "04711", camera="in", closed=True)

    def cells(file, *columns):
        sheet = up.api.get(f"/v1/{file}?text=04711").content.decode("utf-8-sig")
        return [row[column] for row in csv.DictReader(StringIO(sheet)) for column in columns]

    assert cells("passes.csv", "text", "read_text") + cells("visits.csv", "text") == ["'04711"] * 3


def test_schemathesis_finds_no_server_error(up, tmp_path):
    settings = (
        "--checks not_a_server_error --max-examples 15 --seed 1 "
        "--phases examples,fuzzing --exclude-path /v1/events"
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{up.url}/openapi.json"]
    done = run(
        *settings.split(), "-H", f"Authorization: Bearer {TOKEN}", command=command, cwd=tmp_path
    )
    assert "passed" in done.stdout


def test_guessing_is_slowed_without_locking_out_those_who_are_in(up):
    guesses = [up.api.get("/v1/lists", headers={"Authorization": f"Bearer {n}"}) for n in range(90)]
    assert {reply.status_code for reply in guesses} == {401, 429}
    assert up.api.get("/v1/lists").status_code == 200
