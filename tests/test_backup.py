"""Backing up and restoring, on SQLite and on PostgreSQL."""

import json
import shutil
import stat
import time
from zipfile import ZipFile

import httpx
import pytest
from sqlalchemy import Text, cast, select

from platestream.operating import backup
from platestream.operating.archive import MANIFEST
from platestream.operating.backup import back_up
from platestream.operating.restore import erased_at, restore
from platestream.operating.site_file import settings_in, with_setting
from platestream_refine.format_index import SHIPPED
from platestream_serve.db import schema
from platestream_serve.db.database import FILE, Database
from platestream_serve.history import deletion, outbox
from platestream_serve.history.notices import Notice
from platestream_serve.history.site_watch import SiteWatch
from platestream_serve.site import audit, users
from platestream_serve.site.layout import Layout
from platestream_serve.site.permissions import ADMIN
from platestream_serve.site.tokens import admin_token
from platestream_shared.config import load_config
from platestream_shared.errors import SetupError
from tests.support.basics import COMMAND, DAY, DAY_PLATE, ROOT, Process, free_port, run, until
from tests.support.pipeline import event
from tests.support.servers import receiver
from tests.support.web import PASSWORD
from tests.test_store import count, found, put_on_list, store
from tests.test_upgrade import RELEASED

MODEL = ROOT / "services/refine/platestream_refine/models/confidence.json"
SITE = """\
# Written by hand.
timezone: Europe/Bratislava
data_dir: data
database: {database}
models: {models}
formats: own formats
cameras: [{{name: gate, source: ftp/gate}}]
gates: [{{name: bar, cameras: [gate], http: {{url: "{url}/bar"}}}}]
webhooks: [{{name: log, url: "{url}/log", secret: s, events: [announced]}}]
"""


def address_of(database):
    return None if database.file else database.engine.url.render_as_string(hide_password=False)


@pytest.fixture
def empty(database, request):
    """The address of an empty database of the same kind."""
    return None if database.file else request.getfixturevalue("postgres").new_database()


def backed_up(database, folder, site_file=None):
    back_up(file := folder / "site.zip", database, site_file, {"data_dir": folder / "data"})
    return file


def restored(file, folder, url=None, **more):
    restore(file, folder, database_url=url or "sqlite", **more)
    return Database.at(url, folder / "platestream-data")


def test_a_restored_site_opens_its_gate_lets_its_user_in_and_sends_nothing_old(
    tmp_path, tmp_path_factory, database, empty
):
    models, new = tmp_path_factory.mktemp("models"), tmp_path_factory.mktemp("new")
    for folder in ("own formats", "ftp/gate"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(MODEL, models)
    shutil.copy(SHIPPED / "sk.toml", tmp_path / "own formats/own.toml")
    token, _ = admin_token(tmp_path / "data")
    with receiver() as (url, received, _):
        site = SITE.format(database=address_of(database) or "", models=models, url=url)
        (tmp_path / "site.yaml").write_text(site)
        layout = Layout(load_config(tmp_path / "site.yaml"))
        put_on_list(database, "allow", DAY_PLATE)
        guard = users.NewUser(name="Guard", password=PASSWORD, role="guard", sites=[])
        users.create(database, layout, ADMIN, guard)
        store(database, old := event("OLD123", closed=True), config=layout.config)
        with database.writing() as connection:
            notice = Notice(kind="announced", vehicle=old.vehicle)
            outbox.add(connection, "webhook log", notice, once=False)
        run("backup", file := tmp_path / "site.zip", cwd=tmp_path)
        shutil.rmtree(models)

        if empty:
            with pytest.raises(SetupError, match="is in use"):  # the site file names the old one
                restore(file, new)
        said = run("restore", file, *(["--database", empty] if empty else []), cwd=new).stdout
        assert "given up: 1" in said and "erase them again" in said
        assert "# Written by hand.\n" in (new / "site.yaml").read_text()
        assert (new / "models" / MODEL.name).read_bytes() == MODEL.read_bytes()
        for private in (file, new / "site.yaml", new / "data", new / "data/token"):
            assert stat.S_IMODE(private.stat().st_mode) & 0o077 == 0

        port = free_port()
        command = [*COMMAND, "up", "--port", port, "--threads", 1]
        with (
            Process([*command, "--region", "own"], tmp_path / "up.log", cwd=new) as up,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
        ):
            until(lambda: "Ready" in up.output or up.child.poll() is not None)
            client.post("/login", data={"name": "Guard", "password": PASSWORD})
            assert client.get(f"/v1/passes/{old.vehicle.id}/picture").content == old.picture
            admin = {"Authorization": f"Bearer {token}"}
            added = client.post("/v1/lists", json={"name": "new", "kind": "watch"}, headers=admin)
            assert added.json()["id"] == 2
            shutil.copy(DAY, new / "ftp/gate")
            until(lambda: received.keys() == {"bar", "log"})
            assert [json.loads(body)["pass"]["text"] for _, body in received["log"]] == [DAY_PLATE]
            with pytest.raises(SetupError, match="is running on it"):
                restore(file, new, database_url="sqlite")


def test_a_backup_is_of_one_moment_and_holds_up_no_writer(tmp_path, database, empty, monkeypatch):
    def after_a_new_pass(*arguments):
        store(database, event(f"NEW{count(database, schema.passes)}"))
        return store_table(*arguments)

    store(database, event("OLD123"))
    store_table = backup._store
    monkeypatch.setattr(backup, "_store", after_a_new_pass)
    copy = restored(backed_up(database, tmp_path), tmp_path / "new", empty)
    assert count(database, schema.passes) > len(schema.metadata.tables)
    tables = schema.passes, schema.pictures, schema.trigrams
    assert [count(copy, table) for table in tables] == [1, 1, len("OLD123") - 2]


def rows_of(database, table):
    """JSON as text, in which its null differs from SQL's."""
    columns = [cast(c, Text) if isinstance(c.type, schema.JSON) else c for c in table.c]
    with database.reading() as connection:
        return sorted(map(tuple, connection.execute(select(*columns))), key=repr)


def test_the_first_release_s_database_goes_into_postgresql_and_back_unchanged(tmp_path, postgres):
    (tmp_path / "data").mkdir()
    shutil.copyfile(RELEASED / FILE, tmp_path / "data" / FILE)
    old = Database.at(None, tmp_path / "data")
    moved = restored(backed_up(old, tmp_path), tmp_path / "moved", postgres.new_database())
    with old.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() == "1"
    back = restored(backed_up(moved, tmp_path), tmp_path / "back")
    assert count(back, schema.pictures)
    for name in schema.metadata.tables.keys() - {"audit", "sessions"}:
        table = schema.metadata.tables[name]
        assert rows_of(old, table) == rows_of(back, table), name


def test_what_was_erased_since_stays_erased_and_old_visits_raise_no_alert(tmp_path, database):
    (site_file := tmp_path / "site.yaml").write_text(
        "sites: [{name: main, max_stay: 1h}]\ncameras: [{name: gate, source: a, role: entry}]"
    )
    config, then = load_config(site_file), time.time() - 7200
    store(database, event("GONE123", then), event("KEPT456", then), config=config)
    audit.note(database, "Guard", "search", "GONE123")
    file = backed_up(database, tmp_path, site_file)
    store(database, later := event("GONE123"), config=config)
    deletion.erase(database, "GONE123")
    erased_ids = erased_at(address_of(database) or str(tmp_path / "data"))
    copy = restored(file, tmp_path / "new", erased_ids=erased_ids)
    assert b"GONE123" not in copy.file.read_bytes()
    store(copy, later, config=config)  # as when its upload is read again
    assert [item.text for item in found(copy)] == ["KEPT456"]
    for source, expected in ((database, ["overstay"]), (copy, [])):
        SiteWatch(source, (told := []).append).look(Layout(config))
        assert [notice.kind for notice in told] == expected


def test_a_bad_backup_is_refused_and_leaves_room_for_a_good_one(tmp_path, database, empty):
    store(database, event("OLD123"))
    good, bad = backed_up(database, tmp_path), tmp_path / "bad.zip"
    whole = good.read_bytes()
    with ZipFile(good) as archive, ZipFile(bad, "w") as later:
        later.writestr(MANIFEST, json.dumps(json.loads(archive.read(MANIFEST)) | {"revision": 99}))
    picture = DAY.read_bytes()[2000:2016]
    for content, why in [
        (bad.read_bytes(), "later release"),
        (whole[:-100], "only the start"),
        (whole.replace(picture, bytes(len(picture))), "damaged"),
    ]:
        bad.write_bytes(content)
        with pytest.raises(SetupError, match=why):
            restored(bad, tmp_path / "new", empty)
    assert count(restored(good, tmp_path / "new", empty), schema.passes) == 1
    with pytest.raises(SetupError, match=r"holds a site's data|is in use"):
        restored(good, tmp_path / "new", empty)
    (tmp_path / "site.yaml").write_text("region: de")
    with pytest.raises(SetupError, match="differs from the backup's"):
        restored(good, tmp_path)
    assert (tmp_path / "site.yaml").read_text() == "region: de"


def test_a_backup_that_fails_leaves_the_earlier_one_and_nothing_else(tmp_path, monkeypatch):
    store(database := Database.at(None, tmp_path / "data"), event("OLD123"))
    earlier = backed_up(database, tmp_path).read_bytes()
    monkeypatch.setattr(backup, "SPARE_BYTES", shutil.disk_usage(tmp_path).total)
    with pytest.raises(SetupError, match="would fill"):
        backed_up(database, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "site.zip"]
    assert (tmp_path / "site.zip").read_bytes() == earlier


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only this",
        "---\n  port: 1\n",
        '{"port": 1}',
        "{}",
        "models:\nport: 1",
        "models: >-\n  a\nport: 1",
        "# ü\r\nport: 1\r\nmodels: a  # b\r\n",
    ],
)
def test_a_setting_is_changed_however_the_site_file_is_written(text):
    value = 'a: "b" # ü\\'
    assert settings_in(with_setting(text, "models", value)) == settings_in(text) | {"models": value}
