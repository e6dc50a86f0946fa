"""An installer's, a guard's and a manager's day in Chromium, in that order, on a running `up`."""

import csv
import os
import re
import signal
import time
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from platestream_serve.site.tokens import setup_code
from platestream_shared.streams.broker import Broker
from tests.support.basics import PLATES, SAMPLES, until
from tests.support.browser import browser, fill, go, look, press, press_by_keyboard, says
from tests.support.lanes import BARRIER, Lane
from tests.support.pipeline import TOKEN, children, event, send, system
from tests.support.servers import RtspServer, receiver
from tests.support.web import PASSWORD
from tests.test_alerts import mail_server
from tests.test_gates import Installation

MARKUP = "<img src=x onerror=alert(1)>"
ZONE = "Europe/Bratislava"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with (
        RtspServer(folder) as rtsp,
        receiver() as (url, received, failing),
        closing(Lane(rtsp, "north")) as lane,
        system(folder, {"region": "eu"}, "--threads", 1) as up,
        browser(up.url) as new_page,
    ):
        lane.name = "north"
        installation = Installation(up, rtsp, url, received, failing)
        yield SimpleNamespace(**locals(), page=new_page())
    assert "Traceback" not in up.output, up.output


def sign_in(site, name):
    page = site.new_page()
    page.goto("/")
    expect(page.get_by_label("Name")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("Tab")
    page.keyboard.type(PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    return page


@pytest.fixture(scope="module")
def guard(site):
    with closing(sign_in(site, "Guard").context) as context:
        yield context.pages[0]


@pytest.fixture(scope="module")
def manager(site):
    with closing(sign_in(site, "Manager").context) as context:
        yield context.pages[0]


@contextmanager
def waiting(site, text, **how):
    car = site.lane.add(text, **how).drive(BARRIER)
    yield car
    site.lane.leave(car)
    until(lambda: all(each["closed"] for each in site.installation.passes(site.lane)))


def calls(site):
    return site.installation.calls(site.lane)


def arrive(site, *facts, **more):
    send(Broker(site.up.redis), "store", new := event(*facts, **{"closed": True} | more))
    return until(lambda: site.up.api.get(f"/v1/passes/{new.vehicle.id}").json().get("id"))


def test_the_first_start_leads_to_the_first_admin_who_adds_people(site):
    page = site.page
    page.goto("/")
    expect(page.get_by_label("Admin token")).to_be_visible()
    assert "/setup" in site.up.output and setup_code(TOKEN) not in site.up.output
    page.goto(f"/setup?code={setup_code(TOKEN)}")
    expect(page.get_by_label("time zone")).to_have_value("America/Denver")
    look(page, "setup")
    page.get_by_label("time zone").select_option(ZONE)
    fill(page, Your_name="Installer", Password=PASSWORD, The_password_again=f"{PASSWORD}!")
    press(page, "Make the admin")
    says(page, "The two passwords differ.")
    expect(page.get_by_label("Your name")).to_have_value("Installer")
    fill(page, Password=PASSWORD, The_password_again=PASSWORD)
    press(page, "Make the admin")
    expect(page.locator("main")).to_contain_text(ZONE)
    look(page, "first-lanes")
    go(page, "Users")
    for name, role in (("Guard", "guard"), ("Manager", "manager"), (MARKUP, "viewer")):
        fill(page, Name=name, Password=PASSWORD, Role=role)
        press(page, "Create")
        says(page, f"{name} can now sign in")
    look(page, "users")


def test_a_camera_is_added_and_its_zone_drawn_without_a_restart(site):
    page = site.page
    go(page, "Cameras")
    press(page, "Add a camera", role="link")
    fill(page, Name="north", Address="/etc/passwd", It_watches="entry")
    press(page, "Save")
    says(page, "Address: it must begin with rtsp://")
    look(page, "camera-refused")
    fill(page, Address=site.lane.url, User_name="viewer", Password="s3cr@t/")
    press(page, "Save")
    until(lambda: page.locator("#view img").evaluate("picture => picture.naturalWidth") == 640)
    page.get_by_role("button", name="Add a zone").click()
    box = page.locator("#editor").bounding_box()
    for corner, (x, y) in enumerate([(0.02, 0.1), (0.98, 0.1), (0.98, 0.98), (0.02, 0.98)], 1):
        page.get_by_role("button", name=f"Move corner {corner} of zone 1").hover()
        page.mouse.down()
        box = page.locator("#editor").bounding_box()
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        page.mouse.up()
    press_by_keyboard(page, page.get_by_role("button", name="Add a mask"))
    for key in ("ArrowLeft", "ArrowUp", "Tab", "Enter", "ArrowUp", "Tab", "Tab", "Delete"):
        page.keyboard.press(key)
    press(page, "Save")
    (camera,) = site.up.api.get("/v1/cameras").json()
    assert [[round(share, 2) for share in point] for point in camera["zones"][0]] == [
        [0.02, 0.1],
        [0.98, 0.1],
        [0.98, 0.98],
        [0.02, 0.98],
    ]
    assert camera["masks"] == [[[0.04, 0.04], [0.195, 0.035], [0.35, 0.25], [0.05, 0.25]]]
    expect(page.locator("#view img")).to_be_visible()
    assert "s3cr" not in page.content() and "/north" not in page.content()
    look(page, "camera")


def test_a_gate_and_an_alert_are_added_and_tested(site):
    page = site.page
    go(page, "Gates")
    press(page, "Add a gate", role="link")
    page.get_by_label("north").check()
    fill(page, Name="barrier", Address=f"{site.url}/north", User_name="relay", Password="s3cret")
    look(page, "gate")
    press(page, "Save")
    press(page, "Edit barrier", role="link")
    assert "s3cret" not in page.content()
    press(page, "Save")
    with page.expect_navigation():
        page.get_by_role("button", name="Test").dblclick()
    says(page, "has taken the command")
    ((headers, _),) = site.received["north"]
    assert headers["Authorization"] == "Basic cmVsYXk6czNjcmV0"
    look(page, "gates")

    go(page, "Alerts")
    with mail_server(None) as (inbox, (_, server)):
        press(page, "Add an alert", role="link")
        page.get_by_label("The daily report").check()
        fill(page, Name="office", To="a@example.com, b@example.com", Mail_server=f"smtp://{server}")
        press(page, "Save")
        says(page, "From: fill this in.")
        look(page, "alert")
        fill(page, From="gate@example.com")
        press(page, "Save")
        press(page, "Send a test of office")
        says(page, "was delivered")
        subjects = lambda: {letter["Subject"][:12] for letter in inbox.letters}  # noqa: E731
        until(lambda: subjects() == {"A test of pl", "Daily report"})
    press(page, "Send a test of office")
    says(
        page,
        "The test was not delivered: it cannot be reached; check its address, and that it is on.",
    )
    look(page, "alerts")


def test_a_double_click_makes_one_token_and_revokes_one(site):
    page = site.page
    go(page, "Tokens")
    for name in ("first", "second"):
        fill(page, Name=name)
        page.get_by_role("button", name="Create").dblclick()
        expect(page.get_by_role("status")).to_contain_text(name)
    look(page, "tokens")
    page.reload()
    page.get_by_role("link", name="Revoke first").dblclick()
    with page.expect_navigation():
        page.get_by_role("button", name="Revoke", exact=True).dblclick()
    says(page, "The token first is revoked.")
    assert [token["name"] for token in site.up.api.get("/v1/tokens").json()] == ["second"]


def test_the_guard_picks_a_near_match_and_admits_a_visitor(site, guard):
    expect(guard.get_by_role("link", name="Users")).to_have_count(0)
    text, before = site.installation.plate(), calls(site)
    resident = f"{text[:3]}{(int(text[3]) + 1) % 10}{text[4:]}"
    site.installation.listed(resident, name="Residents")
    with waiting(site, text):
        expect(guard.locator(".lane")).to_contain_text("barrier stays shut: it is on no allow list")
        expect(guard.locator(".lane")).to_contain_text("At the gate")
        look(guard, "lanes")
        press_by_keyboard(guard, guard.get_by_role("button", name=f"It is {resident}"))
        expect(guard.locator(".lane")).to_contain_text("barrier opened: it is on an allow list")
    assert calls(site) == before + 1

    guard.set_viewport_size({"width": 390, "height": 800})
    visitor = site.installation.plate()
    with waiting(site, visitor):
        expect(guard.locator(".lane")).to_contain_text(re.compile(f"{visitor}.*stays shut", re.S))
        press(guard, "Admit for today")
        says(guard, "until midnight, and barrier has opened")
        expect(guard.locator(".lane")).to_contain_text("barrier opened by hand (Guard)")
    assert calls(site) == before + 2
    time.sleep(8)  # for so long the gate takes a plate for the vehicle that it has just let in
    with waiting(site, visitor):
        until(lambda: calls(site) == before + 3)


def test_alarms_show_on_every_page_until_they_are_acknowledged(site, guard):
    api, page = site.up.api, site.page
    wanted = site.installation.listed(kind="watch", name="Wanted")
    api.post(f"/v1/lists/{wanted}/entries", json={"plate": "KE555XY", "label": MARKUP})
    go(page, "Lists")
    arrive(site, "KE555XY", camera="north")
    expect(page.locator("#banner")).to_contain_text(f"KE555XY at north, on Wanted ({MARKUP})")
    lists_page = page.url
    site.failing["north"] = 500
    press(guard, "Open barrier")
    says(guard, "The relay has failed")
    site.lane.on_air = False
    expect(guard.locator("#banner")).to_contain_text("Camera north went down")
    expect(guard.locator(".alarm:visible")).to_have_count(3)
    expect(guard.locator(".lane .picture").first.locator("img")).to_have_count(0)
    look(guard, "lanes-alarmed")
    site.lane.on_air = True
    expect(page.locator(".alarm:visible")).to_have_count(3)
    press(page, "Acknowledge")  # it has come since the page was loaded
    assert page.url == lists_page
    go(guard, "Alarms")
    look(guard, "alarms")
    press(guard, "Acknowledge these 2")
    expect(page.locator(".alarm:visible")).to_have_count(0)
    expect(page.locator("#banner")).to_contain_text("Gate barrier failed the last time")
    site.failing.clear()
    go(guard, "Lanes")
    press(guard, "Open barrier")
    expect(page.locator("#banner")).to_be_empty()


def test_open_pages_follow_corrections_erasures_and_outages_in_any_number_of_tabs(site, guard):
    api, id = site.up.api, arrive(site, "TT111AA", camera="north")
    tabs = [guard.context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto("/passes")
    api.patch(f"/v1/passes/{id}", json={"text": "TT777AA"})
    for tab in tabs:
        expect(tab.locator(f"#pass-{id}")).to_contain_text("TT777AA")
        tab.close()
    guard.goto(f"/passes/{id}")
    guard.get_by_label("Plate", exact=True).fill("HALF")
    api.patch(f"/v1/passes/{id}", json={"text": "TT888AA"})
    expect(guard.locator("h1")).to_have_text("TT888AA")
    expect(guard.get_by_label("Plate", exact=True)).to_be_focused()
    expect(guard.get_by_label("Plate", exact=True)).to_have_value("HALF")
    api.delete("/v1/plates/TT888AA")
    expect(guard.locator("main")).to_contain_text("There is no such pass.")
    guard.goto("/")
    for name, words in (("redis-server", "Redis does not answer"), ("serve ", "no contact")):
        process = next(id for id, command in children(site.up).items() if name in command)
        os.kill(process, signal.SIGSTOP)
        try:
            expect(guard.locator(".banner")).to_contain_text(words, use_inner_text=True)
        finally:
            os.kill(process, signal.SIGCONT)
        expect(guard.locator(".banner")).not_to_contain_text(words, use_inner_text=True)
    guard.goto("/account")


def test_each_dropped_photo_gets_its_own_result(guard):
    go(guard, "Read a photo")
    names = list(PLATES)[:3]
    guard.get_by_label("Drop photos").set_input_files([SAMPLES / name for name in names[:2]])
    guard.get_by_label("Drop photos").set_input_files([SAMPLES / names[2], SAMPLES / "labels.csv"])
    for name in names:
        expect(guard.locator(".photo", has_text=name)).to_contain_text(PLATES[name])
    expect(guard.locator(".photo", has_text="labels.csv")).to_contain_text("not a JPEG")
    look(guard, "read")


def test_the_manager_keeps_a_list(manager):
    page = manager
    go(page, "Lists")
    fill(page, Name="Staff")
    press(page, "Create")
    fill(
        page,
        Plate="ZA 123 AB",
        Name_or_note=MARKUP,
        Last_day="2020-12-31",
        Days_and_hours="sometimes",
    )
    press(page, "Add")
    expect(page.get_by_role("alert").last).to_contain_text("Schedule")
    expect(page.get_by_label("Name or note")).to_have_value(MARKUP)
    fill(page, Days_and_hours="")
    press(page, "Add")
    says(page, "ZA 123 AB is added.")
    expect(page.get_by_label("Plate", exact=True)).to_be_focused()
    expect(page.locator("tbody tr")).to_contain_text(re.compile(r"until 2020-12-31\s+expired"))
    rows = "".join(f"BL{n}XY;Žofia {n};0900 {n};01/02/2031\n" for n in range(100, 140))
    sheet = f"Plate;Name;Phone;Until\n{rows}".encode("cp1250")
    page.locator("[type=file]").set_input_files({"name": "a.csv", "mimeType": "", "buffer": sheet})
    page.get_by_label("Remove the plates").check()
    press(page, "Look at it…")
    look(page, "import-refused")
    fill(page, Phone="ignore")
    page.get_by_label("01/02/03 means").select_option("dmy")
    press(page, "Look again")
    look(page, "import")
    page.get_by_label("01/02/03 means").select_option("mdy")
    press(page, "Import, and remove 1 entry")
    says(page, "Nothing is imported yet")
    press(page, "Import, and remove 1 entry")
    says(page, "40 added, 0 changed, 1 removed")
    remove = page.get_by_role("link", name="Remove BL130XY")
    remove.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    with page.expect_navigation():
        remove.dblclick()
    look(page, "confirm")
    press(page, "Remove")
    expect(page.locator("tbody tr")).to_have_count(39)
    expect(page.get_by_role("link", name="Edit BL131XY")).to_be_focused()
    assert page.evaluate("scrollY") == place > 0
    fill(page, Plate_or_name="ofia 12")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(10)
    press(page, "Edit BL120XY", role="link")
    expect(page.get_by_label("Last day")).to_have_value("2031-01-02")
    look(page, "entry")
    fill(page, Last_day="2020-01-01")
    press(page, "Save")
    expect(page.locator("tbody tr")).to_have_count(10)
    look(page, "list")


def test_the_manager_sees_overstays_closes_a_visit_and_exports(site, manager):
    page, now = manager, time.time()
    site.installation.put("cameras", "south", source=site.lane.url, role="exit", rate=0.1)
    go(page, "Sites")
    press(page, "Edit main", role="link")
    fill(page, Spaces="20", Longest_stay="2")
    press(page, "Save")
    says(page, "Longest stay: write it like 90m, 2h or 3d.")
    fill(page, Longest_stay="2h")
    look(page, "site-rules")
    press(page, "Save")
    go(page, "Visits")
    arrive(site, "NR404ZZ", now - 3 * 3600, "north")
    arrive(site, "PO505ZZ", now - 3600, "north")
    arrive(site, "PO585ZZ", now - 60, "south")
    arrive(site, "TN606CC", now - 30, "south")
    expect(page.locator("tr", has_text="NR404ZZ")).to_contain_text("overstay")
    expect(page.locator("tr", has_text="PO505ZZ")).to_contain_text(re.compile(r"left\s+inexact"))
    look(page, "visits")
    for typed in ("*", " ", "404"):
        page.get_by_label("Plate, or a part").fill(typed)
        press(page, "Search")
        expect(page.locator("#found")).to_contain_text("NR404ZZ")
    press(page, "It has left: NR404ZZ")
    expect(page.locator("tbody tr")).to_contain_text(["closed by hand"])
    press(page, "Exits without an entry", role="link")
    expect(page.locator("tbody tr")).to_contain_text(["TN606CC"])

    go(page, "Passes")
    page.get_by_text("More filters").click()
    day, minute = f"{datetime.fromtimestamp(now - 3600, ZoneInfo(ZONE)):%F %H:%M}".split()
    fill(page, From_day=day, From_time=minute, Until_time=minute)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    (row,) = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    assert row["text"] == "PO505ZZ" and row["first_seen_local"].startswith(f"{day} {minute}")
    press(page, "Search")
    look(page, "passes")
    press(page, "PO505ZZ", role="link")
    press(page, "Correct")
    says(page, "Nothing has changed")
    expect(page.locator("main")).not_to_contain_text("corrected")
    look(page, "pass")
    press(page, "Erase the plate…", role="link")
    press(page, "Erase 1 pass")
    says(page, "1 pass erased.")


def test_the_other_pages(site):
    page = site.page
    for path in (
        "dashboard dashboard?days=30 cameras sites sites/edit?name=main webhooks webhooks/edit "
        "lists visits/unmatched users/2 account audit system system/tree nowhere"
    ).split():
        page.goto(f"/{path}")
        look(page, re.sub(r"\W", "-", path))
    page.goto("/cameras")
    expect(page.locator("#camera-north")).to_contain_text(re.compile(r"\d+ pixels wide, and \d+%"))
    page.set_viewport_size({"width": 1280, "height": 800})
    press(page, "Sign out")
    look(page, "login")
    page.goto("/audit?who=guard")
    fill(page, Name="installer", Password=PASSWORD)
    press(page, "Sign in")
    expect(page.locator("tbody")).to_contain_text("open gate")
    expect(page.locator("tbody")).not_to_contain_text("Manager")
