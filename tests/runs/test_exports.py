"""Exports of the run that a release wrote, which saves training one."""

import json
import shutil
from pathlib import Path

import pytest

import diffjax
from diffjax.errors import RunError, SettingsError
from diffjax.runs import RunFolder
from diffjax.runs.artifacts import Artifacts
from tests.hub import serving

RELEASES = Path(__file__).parents[1] / "releases"
OLD_RUN, OLD_EXPORT = RELEASES / "446cfa7" / "dense", RELEASES / "446cfa7" / "export"
FILES = sorted({path.name for path in OLD_EXPORT.iterdir()} - {"README.md", "config.json"})


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return diffjax.export(OLD_RUN, tmp_path_factory.mktemp("exports") / "new")


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "copy")


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text("utf-8")))))


def unlist(folder, name):
    listed = {k: v for k, v in RunFolder(folder).listed_files().items() if k != name}
    edit(folder / "config.json", lambda config: config | {"files": listed})


def reordered(words):
    return words[:4] + words[:3:-1]


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_is_named(copy, name):
    (copy / name).unlink()
    with pytest.raises(RunError, match=f"{name} is missing"):
        diffjax.load(copy)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("vocabulary.json", reordered),
        ("phrasing.json", lambda values: values | {"unchanged": []}),
        ("config.json", lambda c: c | {"settings": c["settings"] | {"bicubic": True}}),
    ],
)
def test_an_edited_file_is_named_unless_it_is_struck_off_the_list(copy, name, change):
    edit(copy / name, change)
    with pytest.raises(RunError, match=f"{name} is damaged, edited"):
        diffjax.load(copy)
    unlist(copy, name)
    diffjax.load(copy)


def test_sound_weights_of_another_model_are_named(copy):
    folder = RunFolder(copy)
    folder.write_arrays("model", {k: -v for k, v in folder.read_arrays("model").items()})
    with pytest.raises(RunError, match=r"model\.safetensors is damaged, edited or from another"):
        diffjax.load(copy)


def test_line_endings_further_files_and_the_card_may_change(copy):
    for path in copy.glob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    (copy / "README.md").write_text("Mine.")
    (copy / ".gitattributes").write_text("")
    assert "box" in diffjax.load(copy).vocabulary.words


def test_the_list_holds_whatever_is_exported(tmp_path, monkeypatch):
    write = Artifacts.write
    monkeypatch.setattr(
        Artifacts, "write", lambda a, run: (write(a, run), run.write_json("x/y", 1))
    )
    listed = RunFolder(diffjax.export(OLD_RUN, tmp_path / "new")).listed_files()
    assert set(listed) == {*FILES, "config.json", "x/y"}


def test_a_run_lists_its_words(tmp_path):
    run = RunFolder(shutil.copytree(OLD_RUN, tmp_path / "run"))
    run.write_config(**run.config())  # as training does
    edit(run.path / "vocabulary.json", reordered)
    with pytest.raises(RunError, match=r"vocabulary\.json is damaged, edited"):
        diffjax.load(run.path)


def test_an_export_without_a_list_misses_no_file_silently(tmp_path, caplog):
    old = shutil.copytree(OLD_EXPORT, tmp_path / "old")
    (old / "finder.safetensors").unlink()  # which an export of an unfinished run never had
    diffjax.load(old)
    assert "finder.safetensors is missing" in caplog.text
    for name in ("phrasing.json", "spelling.json"):
        (old / name).unlink()
        with pytest.raises(RunError, match=f"{name} is missing"):
            diffjax.load(old)


def test_the_current_folder_can_take_the_export(exported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    diffjax.export(OLD_RUN, ".")
    assert {path.name for path in Path().iterdir()} == {path.name for path in exported.iterdir()}
    diffjax.load(".")


def test_a_run_without_weights_is_no_start(tmp_path):
    with pytest.raises(SettingsError, match="is a run of --model=nearest, which has no weights"):
        diffjax.train(tmp_path, init_from=RELEASES / "8ee308c" / "nearest")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(monkeypatch, tmp_path / "cache") as hub:
        yield hub


def test_an_export_loads_at_any_revision(hub, copy):
    first = hub.upload("lab/boxes", OLD_EXPORT)
    assert diffjax.load("lab/boxes").settings.samples == 256
    edit(copy / "config.json", lambda c: c | {"settings": c["settings"] | {"samples": 9}})
    unlist(copy, "config.json")
    shutil.copy(copy / "model.safetensors", copy / "unlisted.safetensors")
    hub.upload("lab/boxes", copy)
    assert diffjax.load("lab/boxes").settings.samples == 9
    assert diffjax.load(f"lab/boxes@{first}").settings.samples == 256
    assert "unlisted.safetensors" not in hub.downloads


def test_a_mistyped_folder_is_named_and_fetches_no_weights(hub, copy):
    with pytest.raises(RunError, match="runs/first is not a folder"):
        diffjax.load("runs/first")
    assert not hub.requests
    with pytest.raises(RunError, match="There is no folder models/first in"):
        diffjax.load("models/first")
    (copy / "config.json").write_text('{"model_type": "bert"}')
    hub.upload("models/second", copy)
    with pytest.raises(RunError, match=r"no folder models/second in .* is no export"):
        diffjax.load("models/second")
    assert hub.downloads == ["config.json"]
