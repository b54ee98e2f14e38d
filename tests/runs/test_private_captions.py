"""An export gives away no training caption, and a killed one is no obstacle."""

import csv
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from filelock import FileLock

import diffjax
from diffjax.errors import RunError
from diffjax.runs import RunFolder
from diffjax.text.ngrams import phrases_of
from diffjax.vocabulary import caption_words

RELEASES = Path(__file__).parents[1] / "releases"
PINNED, OLD_RUN = RELEASES / "758577a", RELEASES / "446cfa7" / "dense"
ROWS = list(csv.DictReader((PINNED / "pairs.csv").read_text().splitlines()))
PAIRS = [(PINNED / row["before"], PINNED / row["after"]) for row in ROWS[-12:]]


def rare_texts_in(folder, captions):
    counts = Counter(x for text in captions for x in phrases_of(caption_words(text), range(2, 30)))
    rare = [text for text, count in counts.items() if count < 3]
    assert rare
    content = b" ".join(path.read_bytes() for path in folder.iterdir()).decode("latin-1").lower()
    return [text for text in rare if re.search(rf"\b{text}\b", content)]


def holds_token_rows(folder):
    arrays = (RunFolder(folder).read_arrays(path.stem) for path in folder.glob("*.safetensors"))
    return any(x.dtype.kind in "iu" and x.ndim > 1 for own in arrays for x in own.values())


@pytest.mark.slow
def test_a_default_run_shares_only_common_text_and_its_export_captions_alike(tmp_path):
    captions = [row["caption"] for row in ROWS]
    captions[0] = "Ward seven looks just as on Monday."  # of an unchanged pair
    captions[1] = captions[2] = "Doctor Quill's very very old van, blocks the ramp."
    table = [
        {"before": PINNED / x["before"], "after": PINNED / x["after"], "split": x["split"]}
        | {"caption": caption, "changed": bool(number % 4)}
        for number, (x, caption) in enumerate(zip(ROWS, captions, strict=True))
    ]
    small = {"stage": 1, "image_height": 24, "image_width": 32, "width": 16, "steps": 10}
    diffjax.train(tmp_path / "run", data=table, meteor=False, **small)
    exported = diffjax.export(tmp_path / "run", tmp_path / "export")
    assert rare_texts_in(exported, captions[:48]) == [] and not holds_token_rows(exported)
    assert "very" not in RunFolder(exported).read_json("phrasing.json")["doubled"]
    of_run, of_export = (diffjax.load(x).caption_many(PAIRS) for x in (tmp_path / "run", exported))
    assert list(of_run) == list(of_export)


def test_an_older_run_that_writes_its_sentences_is_exported_without_its_rare_text(tmp_path):
    run = RunFolder(shutil.copytree(PINNED / "closeup", tmp_path / "run"))
    config = run.config()
    run.write_json("config.json", config | {"settings": config["settings"] | {"decode": "greedy"}})
    exported, training = diffjax.export(run.path, tmp_path / "export"), ROWS[:48]
    assert rare_texts_in(PINNED / "export", [row["caption"] for row in training])
    assert rare_texts_in(exported, [row["caption"] for row in training]) == []
    assert not holds_token_rows(exported)
    assert diffjax.load(exported).vocabulary.sentence(["nothing", "has", "changed"]) == (
        "Nothing has changed."
    )


@pytest.mark.parametrize("run", [PINNED / "closeup", RELEASES / "8ee308c" / "nearest"])
def test_a_model_that_needs_its_captions_is_exported_only_on_request(run, tmp_path):
    with pytest.raises(RunError, match=r"answers with its training captions.*--with_captions"):
        diffjax.export(run, tmp_path / "export")
    assert not any(tmp_path.iterdir())
    exported = diffjax.export(run, tmp_path / "export", with_captions=True)
    assert holds_token_rows(exported) and "whole captions" in (exported / "README.md").read_text()


@pytest.mark.parametrize("is_there", [False, True])
@pytest.mark.parametrize("moves", [0, 13])
def test_a_killed_export_is_tidied_by_the_next(is_there, moves, tmp_path, monkeypatch):
    """What is on the disk at one of the export's renamings is what a kill would leave."""
    live, left, count, replace = tmp_path / "live", tmp_path / "left", Counter(), Path.replace
    (live / "export" if is_there else live).mkdir(parents=True)

    def noting(path, target):
        if count.total() <= moves:
            shutil.rmtree(left, ignore_errors=True)
            shutil.copytree(live, left)
        count["moves"] += 1
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", noting)
        diffjax.export(OLD_RUN, live / "export")
    assert any(left.rglob(".export-*"))
    diffjax.export(OLD_RUN, left / "export")
    assert {x.relative_to(left) for x in left.rglob("*")} == {
        x.relative_to(live) for x in live.rglob("*")
    }


def test_an_export_that_is_under_way_and_a_users_folder_are_left_alone(tmp_path):
    (tmp_path / ".export-busy" / "export").mkdir(parents=True)
    (tmp_path / ".export-notes" / "mine").mkdir(parents=True)
    with FileLock(tmp_path / ".export-busy" / ".lock"):
        diffjax.export(OLD_RUN, tmp_path / "new")
    assert {path.name for path in tmp_path.iterdir()} == {".export-busy", ".export-notes", "new"}
