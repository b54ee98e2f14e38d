"""Each release's runs find their own splits and references. 758577a gave the expected ids."""

import json
from dataclasses import asdict, astuple, replace
from pathlib import Path

import pytest
from PIL import Image

from diffjax.images.comparison import Tolerance
from diffjax.models.closeup.config import CloseupConfig
from diffjax.runs import RunFolder
from diffjax.runs.stored_settings import stored_settings
from diffjax.settings import Settings
from diffjax.settings.data import scored_dataset

CLOSEUP = Path(__file__).parents[1] / "releases" / "758577a" / "closeup"
RELEASES = {
    "8ee308c": ({}, ["7 9 25", "4 18 20"]),
    "446cfa7": ({"stable_splits": True}, ["2 3", "14 15"]),
    "758577a": ({"stable_splits": True, "captioned_only": True}, ["3", "15"]),
}


@pytest.fixture
def table(tmp_path):
    """Copies of one pair in 15 groups, with suggestions that a comma cuts, or with no caption."""
    rows = ["id,before,after,caption,note,group,diffjax_review"]
    for n in range(30):
        for side in "ab":
            Image.new("RGB", (8, 8), "red").save(tmp_path / f"{n}{side}.png")
        rows.append(
            f"{n},{n}a.png,{n}b.png,{'it moved, a bit' if n % 2 else ','},{n // 2},accepted"
        )
    (tmp_path / "pairs.csv").write_text("\n".join(rows))
    return tmp_path / "pairs.csv"


def settings_of(table, former, data):
    parts = {"model": "focus", "backbone": "resnet18", "dataset": "pairs", "data": str(table)}
    config = {"format_version": 1, "settings": parts | former, "data": data}
    (table.parent / "config.json").write_text(json.dumps(config))
    return stored_settings(RunFolder(table.parent), trust_code=False)


@pytest.mark.parametrize("release", RELEASES)
def test_an_earlier_run_keeps_its_splits_and_references(table, release):
    former, expected = RELEASES[release]
    settings = replace(settings_of(table, former, {}), cache_dir="")
    splits = scored_dataset(settings).splits
    assert [" ".join(pair.id for pair in splits[split]) for split in ("val", "test")] == expected
    assert {text for pair in splits["val"] + splits["test"] for text in pair.captions if text} == {
        "it moved"
    }


@pytest.mark.parametrize("release", RELEASES)
def test_it_still_does_after_resuming_has_written_its_config_again(table, release):
    first = settings_of(table, RELEASES[release][0], {})
    assert (
        settings_of(table, {}, {"reading_rules": asdict(first.data_config.reading_rules)}) == first
    )


@pytest.mark.parametrize("name", ["shake", "jitter", "noise_level", "gap"])
def test_a_new_default_tolerance_changes_no_stored_run(name, tmp_path, monkeypatch):
    """Neither one from before the tolerance was stored, nor one that holds it."""
    old, new = RunFolder(CLOSEUP), RunFolder(tmp_path)
    settings = stored_settings(old, trust_code=False)
    new.write_json("config.json", old.config() | {"settings": settings.values()})
    # As if the source had another value, which the config's field copies on import.
    other = 2 * getattr(Tolerance, name)
    monkeypatch.setattr(Tolerance, name, other)
    init = CloseupConfig.__init__
    monkeypatch.setattr(CloseupConfig, "__init__", lambda x, **own: init(x, **{name: other} | own))
    assert getattr(Settings(model="closeup").model_config.tolerance, name) == other
    for run in (old, new):
        tolerance = stored_settings(run, trust_code=False).model_config.tolerance
        assert astuple(tolerance) == (3, 2, 16, 1 / 60)
