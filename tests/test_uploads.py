"""Upload folders, on a local disk and on a share, where no notifications come."""

import os
import resource
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from hashlib import blake2b
from io import BytesIO
from itertools import count, islice

import pytest
from PIL import Image
from sqlalchemy import func, select, update

from platestream_capture.feed import Feed
from platestream_capture.ledger import Ledger
from platestream_capture.pictures import Still
from platestream_capture.uploads import folder as uploads
from platestream_capture.uploads import slices, unreadable, watcher
from platestream_capture.uploads.notifications import Notifications
from platestream_capture.uploads.timing import Timing
from platestream_serve.db.database import Database
from platestream_serve.db.schema import sent_files
from platestream_serve.history.sent_files import SentFiles
from platestream_shared.definitions import Camera
from platestream_shared.messages import Options
from platestream_shared.sent import SentFile
from tests.support.basics import DAY, DAY_PLATE, PLATES, SAMPLES, until
from tests.support.cameras import JPEG, capturing
from tests.support.pipeline import children, system
from tests.support.servers import receiver

HOUR = 3600
GATE_SECONDS = 10


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "ftp").mkdir()
    return tmp_path / "ftp"


@pytest.fixture(params=["local", "share"])
def anywhere(request, monkeypatch):
    if request.param == "share":
        monkeypatch.setattr(Notifications, "follow", lambda *_: None)


@pytest.fixture
def store(tmp_path):
    database = Database.at(None, tmp_path / "data")
    database.migrate()
    yield database
    database.engine.dispose()


def ledger_in(database, cameras=("gate",)):
    return Ledger(SentFiles(lambda: database, lambda: cameras))


def picture(number):
    Image.new("L", (16 + number, 16)).save(file := BytesIO(), "JPEG")
    return file.getvalue()


def upload(path, data, dated=0):
    """As rsync does it: under a hidden name, which it loses once it has its time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := path.with_name(".partial")).write_bytes(data)
    os.utime(partial, (time.time() + dated,) * 2)
    partial.rename(path)


def watching(feed):
    until(lambda: feed.health.state == "up")


def ages(feed, now):
    return [now - frame.captured_at for frame in feed.sent if frame.picture]


def rows_in(database):
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(sent_files))


def test_uploads_wait_until_whole_and_a_restart_neither_skips_nor_repeats(folder, store, anywhere):
    (folder / "a.jpg").write_bytes(JPEG[:9000])
    (folder / "b.JPG").write_bytes(picture(1))
    os.mkfifo(folder / "pipe.jpg")
    with capturing(folder, ledger_in(store)) as (_, pictures):
        until(lambda: pictures)
        (folder / "a.jpg").write_bytes(JPEG)
        until(lambda: len(pictures) > 1)
        upload(folder / "2030" / "01" / "c.jpg", picture(2))
        until(lambda: len(pictures) > 2)
    assert pictures == [picture(1), JPEG, picture(2)]
    (folder / "d.jpg").write_bytes(picture(3))
    with capturing(folder, ledger_in(store, ["renamed"]), name="renamed") as (_, pictures):
        assert until(lambda: pictures) == [picture(3)]


def test_a_new_upload_costs_no_look_at_the_old_files(folder, anywhere, monkeypatch):
    monkeypatch.setattr(slices, "SWEEP_SLICE_SECONDS", 0)
    for number in range(3000):
        (folder / f"day-{number // 100}").mkdir(exist_ok=True)
        (folder / f"day-{number // 100}" / f"{number}.jpg").touch()
    with closing(watcher.FolderWatcher("gate", str(folder))) as watch:
        found = []
        while not watch.surveyed:
            found += watch.changes()
        assert len(found) == 3000
        looks, real = [], os.stat
        monkeypatch.setattr(os, "stat", lambda *a, **k: looks.append(a) or real(*a, **k))
        upload(folder / "day-30" / "new.jpg", b"")
        (new,) = until(watch.changes)
    assert new.path.endswith("day-30/new.jpg") and len(looks) < 200


def test_a_new_upload_goes_before_the_backlog_and_that_comes_in_order(folder, monkeypatch):
    monkeypatch.setattr(uploads, "ROUND_SECONDS", 0.01)
    monkeypatch.setattr(uploads, "QUIET_SECONDS", 0.2)
    old, pictures = [picture(number) for number in range(20)], []
    for number, data in enumerate(old):
        upload(folder / f"{999 - number}.jpg", data, dated=number - HOUR)
    feed = Feed(Camera(name="gate", source=str(folder)), Options(), threading.Event())
    for still in islice((p for p in feed.pictures() if isinstance(p, Still)), len(old) + 1):
        if not pictures:
            upload(folder / "new.jpg", JPEG)
        pictures.append(still.data)
        time.sleep(0.01)  # the readers take a round for each
    assert pictures.index(JPEG) <= 3 and [data for data in pictures if data != JPEG] == old


def test_a_picture_that_is_moved_or_renamed_is_not_sent_again(folder, store, anywhere):
    upload(folder / "a.jpg", picture(1))
    with capturing(folder, ledger_in(store)) as (_, pictures):
        until(lambda: pictures)
        (folder / "done").mkdir()
        (folder / "a.jpg").rename(folder / "done" / "a.jpg")
        shutil.copy2(folder / "done" / "a.jpg", folder / "renamed.jpg")
        upload(folder / "same-bytes-but-new.jpg", picture(1), dated=1)
        upload(folder / "last.jpg", picture(2))
        until(lambda: picture(2) in pictures and len(pictures) > 2)
    assert sorted(pictures) == sorted([picture(1), picture(1), picture(2)])
    (folder / "done").rename(folder / "archive")
    (folder / "renamed.jpg").rename(folder / "again.jpg")
    upload(folder / "new.jpg", picture(3))
    with capturing(folder, ledger_in(store)) as (_, pictures):
        assert until(lambda: pictures) == [picture(3)]


@pytest.mark.parametrize("dated", [-30, HOUR])
def test_an_upload_that_is_seen_to_arrive_has_our_time(folder, anywhere, dated):
    with capturing(folder) as (feed, pictures):
        watching(feed)
        before = time.time()
        upload(folder / "a.jpg", JPEG, dated)
        until(lambda: pictures)
        assert before - time.time() <= ages(feed, before)[0] <= 0


def test_old_pictures_open_no_gate_whatever_their_time_says(tmp_path, folder, anywhere):
    upload(folder / "ahead.jpg", picture(1), dated=HOUR)
    upload(tmp_path / "archive" / "a.jpg", picture(2), dated=-HOUR)
    with capturing(folder) as (feed, pictures):
        until(lambda: pictures)
        (tmp_path / "archive").rename(folder / "archive")
        upload(folder / "copied-in.jpg", picture(3), dated=-HOUR)
        until(lambda: len(pictures) == 3)
    assert min(ages(feed, time.time())) > GATE_SECONDS


def test_a_camera_whose_clock_keeps_its_gate_shut_says_so_until_it_is_set(folder):
    with capturing(folder) as (feed, _):
        watching(feed)
        upload(folder / "a.jpg", picture(1), dated=-HOUR)
        assert "set the camera's clock" in until(lambda: feed.health.problem)
        upload(folder / "b.jpg", picture(2))
        until(lambda: not feed.health.problem)


def test_what_came_while_capture_was_held_up_keeps_its_own_time(folder, anywhere, monkeypatch):
    monkeypatch.setattr(watcher, "PROMPT_SECONDS", 0.3)
    with capturing(folder) as (feed, pictures):
        watching(feed)
        feed.flowing.clear()
        upload(folder / "a.jpg", picture(1))
        until(lambda: feed.health.frames or time.time() - folder.stat().st_mtime > 1.2)
        upload(folder / "b.jpg", picture(2))
        time.sleep(0.4)
        resumed = time.time()
        feed.flowing.set()
        until(lambda: len(pictures) == 2)
    assert ages(feed, resumed)[1] > 0


def found(noticed, modified, server_time, *, prompt=True, changed=None):
    times = (round(modified * 1e9), changed or server_time, server_time, noticed)
    return watcher.FoundFile("a.jpg", 0, 0, *times, prompt)


def test_clocks_that_are_hours_wrong():
    now = 1e9
    for server in (now - 5 * HOUR, now + 5 * HOUR):
        timing = Timing("gate")
        assert timing.taken(found(now, server, server)) == now
        after_an_outage = found(now + 600, server + 60, server + 60, prompt=False)
        assert timing.taken(after_an_outage) == now + 60
    from_a_server_ahead = found(now, now, now + HOUR, prompt=False, changed=now)
    assert Timing("gate").taken(from_a_server_ahead) < now - GATE_SECONDS

    timing = Timing("gate")
    first, second = (timing.taken(found(t, t - HOUR, t)) for t in (now, now + 300))
    assert (first, second) == (now - HOUR, now + 300)
    slow_copy = [found(now + n, now - 24 * HOUR + 30 * n, now + n) for n in range(400, 900)]
    assert max(map(timing.taken, slow_copy)) < now - HOUR


def test_a_snapshot_that_is_overwritten_all_the_time_is_read(folder, store, anywhere):
    done = threading.Event()

    def camera():
        number = 0
        while not done.wait(0.05):
            (folder / "snapshot.jpg").write_bytes(picture(number := number + 1))

    threading.Thread(target=camera, daemon=True).start()
    with capturing(folder, ledger_in(store)) as (_, pictures):
        until(lambda: len(set(pictures)) > 3)
        done.set()
    assert rows_in(store) < len(pictures)


def test_a_snapshot_is_read_though_it_is_always_newer_than_it_was_said_to_be(folder, monkeypatch):
    changes, numbers = watcher.FolderWatcher.changes, count()

    def outdated(self):
        found = changes(self)
        (folder / "snapshot.jpg").write_bytes(picture(next(numbers)))
        return found

    monkeypatch.setattr(watcher.FolderWatcher, "changes", outdated)
    with capturing(folder) as (_, pictures):
        until(lambda: len(set(pictures)) > 1)


@pytest.mark.parametrize("after", ["delete", "move"])
def test_pictures_are_deleted_or_moved_once_they_are_sent(folder, store, anywhere, after):
    def left():
        return {str(p.relative_to(folder)) for p in folder.rglob("*.*")}

    upload(folder / "earlier.jpg", picture(0))
    with capturing(folder, after_reading=after) as (_, pictures):  # as `watch` does
        until(lambda: pictures)
    with capturing(folder, ledger_in(store)) as (_, pictures):
        until(lambda: pictures)
    (folder / "broken.jpg").write_bytes(JPEG[:900])
    with capturing(folder, ledger_in(store), after_reading=after) as (_, pictures):
        for number in (1, 2):
            upload(folder / "day" / "a.jpg", picture(number))
            until(lambda: not (folder / "day" / "a.jpg").exists())
    assert pictures == [picture(1), picture(2)]
    assert {name for name in left() if not name.startswith("read/")} == {"broken.jpg"}
    archived = {path.read_bytes() for path in folder.glob("read/**/*.jpg")}
    assert archived == ({picture(n) for n in range(3)} if after == "move" else set())


def test_what_cannot_be_read_or_moved_is_said(folder, store, caplog, monkeypatch):
    monkeypatch.setattr(unreadable, "COMPLAIN_SECONDS", 0.1)
    upload(folder / "day" / "broken.jpg", JPEG[:900])
    (folder / "read").write_text("in the way")
    with capturing(folder, ledger_in(store), after_reading="move") as (feed, pictures):
        assert "cannot be read" in until(lambda: feed.health.problem)
        upload(folder / "a.jpg", JPEG)
        until(lambda: "cannot move" in (feed.health.problem or ""))
        assert feed.health.state == "up" and pictures == [JPEG]
        shutil.rmtree(folder)
        until(lambda: "no such file, folder" in (feed.health.problem or ""))
        upload(folder / "b.jpg", picture(1))
        until(lambda: picture(1) in pictures)
    assert caplog.text.count("camera 'gate' cannot read the upload 'day/broken.jpg'") == 1


def test_the_record_of_the_first_release_is_honoured_and_taken_over(tmp_path, folder, store):
    upload(sent := folder / "day" / "a.jpg", picture(1), dated=-HOUR)
    upload(folder / "day" / "b.jpg", picture(2), dated=-60)
    (books := tmp_path / "data" / "uploads").mkdir()
    identity = f"/day/a.jpg {sent.stat().st_size} {sent.stat().st_mtime_ns}".encode()
    name = blake2b(b"gate", digest_size=8).hexdigest()
    with closing(sqlite3.connect(books / f"{name}.sqlite")) as book, book:
        book.execute("CREATE TABLE sent (key TEXT PRIMARY KEY) WITHOUT ROWID")
        book.execute("INSERT INTO sent VALUES (?)", [blake2b(identity, digest_size=12).hexdigest()])
    with capturing(folder, ledger_in(store), tmp_path / "data") as (_, pictures):
        assert until(lambda: pictures) == [picture(2)]
    shutil.rmtree(books)
    sent.rename(folder / "a.jpg")
    upload(folder / "c.jpg", picture(3), dated=-30)
    with capturing(folder, ledger_in(store), tmp_path / "data") as (_, pictures):
        assert until(lambda: pictures) == [picture(3)]


def test_the_record_forgets_only_files_that_have_been_away_for_a_month(database):
    record = SentFiles(lambda: database, lambda: {"gate", "other"})
    record.save([SentFile("gate", key) for key in (1, 2, 3)] + [SentFile("other", 4)], [])
    record.prune("gate", {1})
    record.prune("gate", {1, 2})
    assert rows_in(database) == 4
    with database.writing() as connection:
        missing = sent_files.c.missing_since
        connection.execute(update(sent_files).values(missing_since=missing - 31 * 24 * HOUR * 1000))
    record.prune("gate", {1})
    assert sorted(file.key for file in record.find("gate", [1, 2, 3, 4])) == [1, 2]


def test_from_the_folder_to_the_relay_through_an_import_a_full_disk_and_a_restore(tmp_path, folder):
    def passes():
        return [item["text"] for item in up.api.get("/v1/passes").json()["items"]]

    def limit_files(size):
        (capture,) = (id for id, command in children(up).items() if "capture" in command)
        resource.prlimit(capture, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with receiver() as (url, received, _):
        config = {
            "cameras": [{"name": "gate", "source": "ftp"}],
            "gates": [{"name": "barrier", "cameras": ["gate"], "http": {"url": f"{url}/open"}}],
        }
        with system(tmp_path, config, "--threads", 1) as up:
            staff = up.api.post("/v1/lists", json={"name": "staff", "kind": "allow"}).json()
            up.api.post(f"/v1/lists/{staff['id']}/entries", json={"plate": DAY_PLATE})
            until(
                lambda: (up.api.get("/v1/cameras").json()[0]["health"] or {}).get("state") == "up"
            )
            database = Database.at(None, up.data)
            with database.writing():
                for number in range(3):
                    upload(folder / f"{number}.jpg", DAY.read_bytes(), dated=-30)
                until(lambda: received.get("open"))
            until(lambda: rows_in(database) == 3)

            limit_files(0)
            for name in ("night.jpg", "dusk.jpg"):
                shutil.copy(SAMPLES / name, folder)
                until(lambda name=name: PLATES[name] in passes())
            assert rows_in(database) == 3
            limit_files(resource.RLIM_INFINITY)
            until(lambda: rows_in(database) == 5)
            assert passes().count(DAY_PLATE) == len(received["open"]) == 1
            assert up.api.get("/v1/cameras/picture", params={"name": "gate"}).is_success

    (restored := tmp_path / "restored").mkdir()
    with closing(sqlite3.connect(up.data / "platestream.sqlite")) as original:
        original.execute("VACUUM INTO ?", [str(restored / "platestream.sqlite")])
    upload(folder / "new.jpg", picture(1))
    with capturing(folder, ledger_in(Database.at(None, restored))) as (_, pictures):
        assert until(lambda: pictures) == [picture(1)]
