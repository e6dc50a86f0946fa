"""The steps of docs/installing.md, from `init` to an opening barrier."""

from contextlib import closing

from playwright.sync_api import expect

from tests.support.basics import COMMAND, Process, free_port, run, until
from tests.support.browser import browser, fill, go, look, press, says
from tests.support.lanes import BARRIER, Lane
from tests.support.servers import RtspServer, receiver
from tests.support.web import PASSWORD


def start(folder, port, log):
    command = [*COMMAND, "up", "--port", port, "--threads", 1]
    up = Process(command, folder / log, cwd=folder)
    until(lambda: "Ready" in up.output)
    return up


def make_the_first_admin(page, token):
    page.goto("/")
    fill(page, Admin_token=token, Your_name="Installer")
    fill(page, Password=PASSWORD, The_password_again=PASSWORD)
    press(page, "Make the admin")


def drawn_zone(page):
    """The lines that the camera's page gives for the site file."""
    go(page, "Cameras")
    press(page, "Set up entrance", role="link")
    until(lambda: page.locator("#view img").evaluate("picture => picture.naturalWidth"))
    page.get_by_role("button", name="Add a zone").click()
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    look(page, "camera-of-the-file")
    return page.locator("#for-the-file").inner_text()


def test_an_installer_gets_from_a_camera_to_an_opening_barrier(tmp_path):
    port, site_file = free_port(), tmp_path / "site.yaml"
    with (
        RtspServer(tmp_path) as rtsp,
        closing(Lane(rtsp, "north")) as lane,
        receiver() as (relay, received, _),
        browser(f"http://127.0.0.1:{port}") as new_page,
    ):
        page = new_page()
        answers = ["--camera", lane.url, "--country", "Slovakia", "--timezone", "Bratislava"]
        run("init", *answers, cwd=tmp_path)
        with start(tmp_path, port, "first.log"):
            make_the_first_admin(page, (tmp_path / "platestream-data" / "token").read_text())
            outlines = drawn_zone(page)
        site_file.write_text(f"{site_file.read_text()}{outlines}\n    role: entry\n")

        with start(tmp_path, port, "second.log"):
            page.goto("/gates")
            press(page, "Add a gate", role="link")
            page.get_by_role("checkbox", name="entrance", exact=True).check()
            fill(page, Name="barrier", Address=f"{relay}/barrier")
            press(page, "Save")
            page.get_by_role("button", name="Test").click()
            says(page, "has taken the command")
            go(page, "Lists")
            fill(page, Name="Staff")
            press(page, "Create")
            fill(page, Plate="ZA 123 AB")
            press(page, "Add")

            go(page, "Lanes")
            lane.add("ZA123AB").drive(BARRIER)
            until(lambda: len(received["barrier"]) == 2)
            expect(page.locator("main")).to_contain_text("barrier opened")
            findings = run("doctor", cwd=tmp_path).stdout.splitlines()
            assert ["ok", "zones"] in [line.split()[:2] for line in findings]
