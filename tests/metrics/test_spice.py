import hashlib
import json

import pytest

from diffjax.errors import DataError, SettingsError
from diffjax.metrics.evaluation import evaluate_captions
from diffjax.metrics.spice_jars import CORENLP, RHINO, Jar, download_jars, usual_folder
from diffjax.records import Change
from diffjax.workflows.score import score

REFERENCES = [["a red kite rose over the barn"], ["two goats left the yard"]]
CAPTIONS = ["a kite rose", "the goat is leaving"]
# Before the tests' own cache takes its place.
DOWNLOADED = usual_folder()


def test_it_equals_the_published_values(java, real_data, make_pairs):
    if not all((DOWNLOADED / jar.name).is_file() for jar in CORENLP + RHINO):
        pytest.skip(f"no jars in {DOWNLOADED}; run `diffjax download spice`")
    known = json.loads((real_data / "spice" / "known_answers.json").read_text())
    pairs = make_pairs([[row["reference"]] for row in known])
    captions = [row["prediction"] for row in known]
    evaluation = evaluate_captions(pairs, captions, metrics=["spice"], spice_jars=DOWNLOADED)
    found = [value for value, _ in evaluation.statistics["counts"]["spice"]]
    equal = [abs(value - row["spice"]) <= 0.001 for value, row in zip(found, known, strict=True)]
    assert sum(equal) >= 0.98 * len(known)


@pytest.fixture
def spice(fake_java, make_pairs, tmp_path):
    """Scores with empty jars and a stand-in for Java, which runs `script` in place of SPICE."""

    def run(version, script="exit 1", jars=CORENLP):
        for jar in jars:
            (tmp_path / jar.name).touch()
        fake_java(
            f'case "$*" in *--version) echo "openjdk {version}";; *SpiceScorer*) '
            f'while [ "$1" != -out ]; do shift; done; {script};; *) exit 1;; esac'
        )
        pairs = make_pairs(REFERENCES, change=[Change("add"), Change("drop")])
        metrics = ("cider", "spice")
        return evaluate_captions(pairs, CAPTIONS, metrics=metrics, spice_jars=tmp_path).summary

    return run


def test_missing_jars_are_named_with_the_remedy(spice, tmp_path):
    with pytest.raises(SettingsError, match=r"models\.jar.*--spice_jars"):
        score({1: "a"}, {1: "a"}, "spice", spice_jars=tmp_path)
    with pytest.raises(SettingsError, match=r"models\.jar, not found.*download spice"):
        spice("11.0.2", jars=[])
    with pytest.raises(SettingsError, match=r"needs rhino"):
        spice("17.0.1")


def test_scores_are_averaged_and_given_by_type(spice):
    rows = [{"image_id": i, "scores": {"All": {"f": f}}} for i, f in ((1, 0.25), (0, 0.75))]
    summary = spice("11.0.2", f"echo '{json.dumps(rows)}' > \"$2\"")
    assert summary["spice"] == 0.5
    assert {k: v["spice"] for k, v in summary["by_type"].items()} == {"add": 0.75, "drop": 0.25}


def test_a_failure_keeps_the_other_scores(spice):
    summary = spice("11.0.2", "echo OutOfMemoryError >&2; exit 1")
    assert summary["spice"] is None and summary["cider"] > 0
    assert "OutOfMemoryError" in summary["not_computed"]["spice"]


@pytest.fixture
def download(tmp_path, monkeypatch):
    """Fetches one jar through a stand-in for Maven, which runs `script` in its output folder."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def run(script):
        if script:
            (tmp_path / "mvn").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "mvn").chmod(0o755)
        jar = Jar("a-1.jar", "makers:a:1", hashlib.sha256(b"sound\n").hexdigest())
        download_jars(tmp_path / "jars", (jar,))
        return (tmp_path / "jars" / jar.name).read_text()

    return run


def test_a_sound_jar_is_kept_and_a_damaged_one_fetched_again(download, tmp_path):
    assert download("echo sound > a-1.jar") == download("exit 1") == "sound\n"
    (tmp_path / "jars" / "a-1.jar").write_text("so")
    assert download("echo sound > a-1.jar") == "sound\n"


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        (None, SettingsError, "no `mvn` on PATH.*makers:a:1"),
        ("echo '[ERROR] no such artifact'; exit 1", DataError, "no such artifact"),
        ("echo other > a-1.jar", DataError, "wrong checksum"),
    ],
)
def test_a_failed_download_leaves_nothing(download, tmp_path, script, error, message):
    with pytest.raises(error, match=message):
        download(script)
    assert not list(tmp_path.glob("jars/*"))
