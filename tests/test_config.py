import pytest

from platestream_shared.config import load_config
from platestream_shared.errors import SetupError

GATE = "cameras:\n  - name: gate\n    source: rtsp://admin:s3cret@camera/\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GATE + "    rte: 5\n", ":4: cameras.0.rte: unknown key"),
        (GATE + "zones: []\n", ":4: zones: unknown key; if it is a camera's, indent it"),
        (GATE + "      role: entry\n", ":4: mapping values are not allowed here; check that the"),
        (GATE + "    rate: fast\n", ":4: cameras.0.rate: "),
        (GATE + "    zones: [[[0, 0], [2, 0], [1, 1]]]\n", ":4: cameras.0.zones.0.1.0: "),
        (GATE + "    source: s3cret\n", ":4: source is set twice"),
        (GATE + GATE[9:], "two are called 'gate'"),
        (GATE + "\t- s3cret\n", ":4: "),
        ("webhooks: [{name: a, secret: b, url: 'ftp://u:s3cret@c'}]", "webhooks.0.url: must be"),
        ("timezone: Mars/Olympus", ":1: timezone"),
        ("a: " + "[" * 5000, "nested too deep"),
        ("a: &a [*a]", "levels"),
        ("#" * 4_000_001, "limit"),
    ],
    ids=range(13),
)
def test_a_mistake_is_refused_with_its_place_and_without_secrets(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(SetupError) as refusal:
        load_config(tmp_path / "c.yaml")
    assert message in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_as_written_and_paths_count_from_the_file(tmp_path, encoding):
    text = (
        "cameras:\r\n- {name: no, source: a.mp4}\r\n- {name: 010,"
        " source: 'usb:0'}\r\n- {name: 东门, source: b}"
    )
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    cameras = load_config(tmp_path / "c.yaml").cameras
    assert [camera.name for camera in cameras] == ["no", "010", "东门"]
    assert [c.source.get_secret_value() for c in cameras[:2]] == [str(tmp_path / "a.mp4"), "usb:0"]


@pytest.mark.parametrize(
    "value", ["*Hunter2", "&Hunter2 &Hunter2 x", "!Hunter2! x", "@Hunter2", '"\\Hunter2"']
)
def test_a_yaml_error_never_quotes_a_secret(tmp_path, value):
    (file := tmp_path / "site.yaml").write_text(f"webhooks:\n  - name: a\n    secret: {value}\n")
    with pytest.raises(SetupError, match=r"site\.yaml:\d: .*quotes") as error:
        load_config(file)
    assert not {"'", '"', "H"} & set(str(error.value).partition("site.yaml")[2])
