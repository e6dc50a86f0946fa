"""The console and live events in Chromium, with a certificate and behind the manual's proxy."""

import os
import re
import signal
import ssl
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from platestream_serve.api.certificates import certificate_of
from platestream_shared.errors import SetupError
from platestream_shared.streams.broker import Broker
from platestream_shared.streams.cameras import camera_health
from tests.support.basics import (
    COMMAND,
    DAY,
    ROOT,
    Process,
    free_port,
    listening,
    program,
    run,
    until,
)
from tests.support.browser import QUIET
from tests.support.pipeline import TOKEN, event, send

LISTEN = """() => new Promise((opened) => {
    const events = new EventSource("/v1/events");
    window.heard = new Promise((hear) => (events.onmessage = (event) => hear(event.data)));
    events.onopen = () => opened();
})"""
HEAR = "Promise.race([heard, new Promise((end) => setTimeout(end, 60000, 'nothing'))])"


def make_certificate(folder, name="", *flags):
    files = folder / f"{name}certificate.pem", folder / f"{name}key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 90 -subj /CN=test"
    words = [*request.split(), "-out", files[0], "-keyout", files[1], *(flags or ["-nodes"])]
    run(*words, command=[program("openssl")])
    return files


def proxy(folder, port, upstream):
    (server,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.S)
    server = server.replace("443", f"127.0.0.1:{port}").replace(":8080", f":{upstream}")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\nhttp { access_log off;\n"
        + "".join(f"{kind}_temp_path nginx-{kind};\n" for kind in kinds)
        + server.replace("/etc/ssl/platestream", str(folder))
        + "}"
    )
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    return Process(command, folder / "nginx.log")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`up` with a certificate, and on its Redis a plain `serve` behind nginx."""
    folder = tmp_path_factory.mktemp("https")
    make_certificate(folder)
    ports = {name: free_port() for name in ("direct", "plain", "proxy")}
    (folder / "site.yaml").write_text(
        "tls_certificate: certificate.pem\ntls_key: key.pem\ncameras: [{name: ftp, source: ftp}]"
    )
    (folder / "ftp").mkdir()
    variables = {"PLATESTREAM_TOKEN": TOKEN, "PLATESTREAM_DATA_DIR": folder / "data"}
    with ExitStack() as running:

        def start(*words):
            process = Process([*COMMAND, *words], folder / f"{words[0]}.log", variables)
            return running.enter_context(process)

        up = start(
            "up", "--config", folder / "site.yaml", "--port", ports["direct"], "--threads", 1
        )
        address = folder / "data/redis-address"
        up.redis = until(address.read_text, tolerating=[FileNotFoundError])
        plain = start("serve", "--redis", up.redis, "--port", ports["plain"])
        running.enter_context(proxy(folder, ports["proxy"], ports["plain"]))
        playwright = running.enter_context(sync_playwright())
        up.chromium = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        until(lambda: "Ready: https://" in up.output)
        for port in ports.values():
            listening(port)
        up.folder, up.ports = folder, ports
        yield up
        plain.terminate()
        with httpx.Client(verify=False) as idle:
            idle.get(f"https://127.0.0.1:{ports['direct']}/healthz")
            assert up.stop() == 0
    assert "graceful shutdown exceeded" not in up.output
    assert "Traceback" not in up.output, up.output


@pytest.mark.parametrize("way", ["direct", "proxy"])
def test_signing_in_sets_a_secure_cookie_and_events_come_live(site, way):
    context = site.chromium.new_context(ignore_https_errors=True)
    page = context.new_page()
    page.goto(f"https://127.0.0.1:{site.ports[way]}/login?token=1")
    page.locator("[name=token]").fill(TOKEN)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert [(c["secure"], c["httpOnly"]) for c in context.cookies()] == [(True, True)]
    page.evaluate(LISTEN)
    send(Broker(site.redis), "store", event(way.upper(), time.time()))
    assert way.upper() in page.evaluate(HEAR)
    # As a browser that sends no Sec-Fetch-Site, so that the Origin has to fit the Host.
    for origin, status in ((page.url.rstrip("/"), 201), ("https://127.0.0.1:1", 403)):
        new = {"data": {"name": way, "kind": "allow"}, "headers": {"Origin": origin}}
        assert context.request.post(f"{page.url}v1/lists", **new).status == status
    page.goto(f"{page.url}passes")
    expect(page.locator("main")).to_contain_text(way.upper())
    context.close()


def test_doctor_checks_the_certificate_and_asks_the_running_system(site):
    until(lambda: any(camera.up for camera in camera_health(Broker(site.redis))))
    upload = DAY.copy(site.folder / "ftp/.unfinished")
    os.utime(upload, (time.time() - 3600,) * 2)
    upload.rename(upload.with_name("a.jpg"))
    until(lambda: camera_health(Broker(site.redis))[0].problem)
    found = run("doctor", "--data-dir", "data", cwd=site.folder).stdout
    assert "valid until" in found and "this machine agrees with Redis" in found
    assert re.search("WARN +workers +Camera ftp: .* set the camera's clock", found)


def test_a_reload_takes_on_a_renewed_certificate_and_not_a_broken_one(site):
    def shown():
        return ssl.get_server_certificate(("127.0.0.1", site.ports["direct"]))

    old = shown()
    (site.folder / "key.pem").write_text("")
    site.child.send_signal(signal.SIGHUP)
    until(lambda: "the certificate stays as it was" in site.output)
    assert shown() == old
    renewed, _ = make_certificate(site.folder)
    site.child.send_signal(signal.SIGHUP)
    until(lambda: shown() == renewed.read_text())


def test_a_certificate_that_cannot_be_used_is_refused_with_the_reason(tmp_path):
    file, key = make_certificate(tmp_path)
    for files, why in [
        ((tmp_path / "missing.pem", key), "missing.pem: no such file"),
        ((key, file), "key.pem: it holds no certificate"),
        ((file, None), "certificate.pem: it holds no private key"),
        ((None, key), "goes with"),
        ((file, make_certificate(tmp_path, "other-")[1]), "other-key.pem: it is not the key of"),
        (make_certificate(tmp_path, "locked-", "-passout", "pass:secret"), "has a passphrase"),
    ]:
        with pytest.raises(SetupError, match=why):
            certificate_of(*files)
    assert round((certificate_of(file, key).expiry() - datetime.now(UTC)) / timedelta(1)) == 90
    shorten = ["x509", "-in", file, "-key", key, "-days", 0, "-out", tmp_path / "old.pem"]
    run(*shorten, command=[program("openssl")])
    with pytest.raises(SetupError, match="has expired"):
        until(lambda: not certificate_of(tmp_path / "old.pem", key).expiry())
