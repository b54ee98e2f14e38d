"""Whether a pair changed is decided once. The pinned run was barely trained."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import diffjax
from diffjax.datasets.pairs import read_pairs
from diffjax.errors import DataError
from diffjax.server.access import Access
from diffjax.server.model import WarmModel
from diffjax.server.review.store import Store
from diffjax.server.service import Service, service_app
from tests import terrain
from tests.releases.test_758577a import EXPECTED, HELD_OUT, PINNED
from tests.server.stand_ins import serving

RUN = PINNED / "closeup"
PAIRS = HELD_OUT[:5]
VERDICTS = [then["change_probability"] > 0.5 for then in EXPECTED["closeup"][:5]]


def rows_of(path):
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_text().splitlines()))
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_python_and_the_command_give_the_same_verdict(in_process):
    assert VERDICTS == [False, True, True, True, False]
    assert [diffjax.load(RUN).caption(*pair).changed for pair in PAIRS] == VERDICTS
    printed = (in_process.output("caption", f"--workdir={RUN}", *pair, "--json") for pair in PAIRS)
    assert [json.loads(text)["changed"] for text in printed] == VERDICTS


def test_every_file_of_a_job_repeats_it(in_process, tmp_path):
    folders = tmp_path / "before", tmp_path / "after"
    for number, pair in enumerate(PAIRS):
        for folder, image in zip(folders, pair, strict=True):
            folder.mkdir(exist_ok=True)
            terrain.write_map(folder / f"{number}.tif", np.asarray(Image.open(image)))
    files = [tmp_path / f"out.{ending}" for ending in ("csv", "jsonl", "html", "geojson")]
    for file in files:
        in_process.output("caption", f"--workdir={RUN}", *folders, f"--output={file}")
    table, lines, page, layer = files
    assert [row["changed"] for row in rows_of(table)] == list(map(json.dumps, VERDICTS))
    assert [row["changed"] for row in rows_of(lines)] == VERDICTS
    changed = {f"{number}.tif" for number, verdict in enumerate(VERDICTS) if verdict}
    assert set(re.findall(r'<article>\s*<p class="id">(.*?)<', page.read_text())) == changed
    assert "3 of 5 pairs changed" in page.read_text()
    told = (feature["properties"] for feature in terrain.features_of(layer))
    assert {(x["name"], x["changed"]) for x in told} == {(name, True) for name in changed}


def test_the_service_repeats_it():
    service = Service("run")
    service.model = WarmModel(diffjax.load(RUN), None, 0)
    with serving(service_app(service, Access())) as client:
        uploads = ({"before": old.read_bytes(), "after": new.read_bytes()} for old, new in PAIRS)
        answers = [client.post("v1/caption", files=files).json() for files in uploads]
    service.model.close()
    assert [answer["changed"] for answer in answers] == VERDICTS


@pytest.mark.parametrize(
    ("options", "answers"), [({}, "closeup"), ({"decode": "consensus"}, "written")]
)
def test_the_defaults_sentence_never_contradicts_it(options, answers):
    captioner = diffjax.load(RUN, **options)
    for caption in captioner.caption_many(HELD_OUT):
        assert caption.text.startswith("Nothing") != caption.changed, caption
        assert caption.changed == (caption.change_probability > 0.5) == bool(caption.regions)
    assert any(not then["confidence"] for then in EXPECTED[answers])  # which marked a contradiction


def under_both_verdicts(captioner, pair):
    (batch,) = captioner.model.encode([captioner.pipeline().matched(*pair).loaded()])
    (found,) = captioner.model.detect(batch)
    return [captioner.model.describe(batch, [replace(found, changed=x)])[0] for x in (True, False)]


@pytest.mark.parametrize("pair", PAIRS[:2])
def test_the_default_obeys_even_a_verdict_that_it_would_not_give(pair):
    yes, no = under_both_verdicts(diffjax.load(RUN), pair)
    assert not yes.text.startswith("Nothing") and no.text.startswith("Nothing")


def test_a_papers_model_keeps_its_own_sentence(dirl_run):
    captioner = diffjax.load(dirl_run)
    yes, no = under_both_verdicts(captioner, PAIRS[1])
    assert (yes.changed, no.changed) == (True, False) and yes.text == no.text
    assert {"missed_change", "false_alarm"} & {*captioner.doubts(yes), *captioner.doubts(no)}


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
@pytest.mark.parametrize("job", [("caption", f"--workdir={RUN}"), ("changes",)], ids=lambda x: x[0])
def test_a_jobs_verdict_is_no_label_but_the_users_own_is(
    in_process, tmp_path, job, ending, has_labels
):
    table, output = tmp_path / "pairs.csv", tmp_path / f"out.{ending}"
    # Each label contradicts the verdict, so that neither can pass for the other.
    images = [(PAIRS[0][0], PAIRS[0][0]), PAIRS[1]]
    rows = [("before", "after", "changed"), (*images[0], 1), (*images[1], 0)]
    table.write_text("\n".join(",".join(map(str, row[: 2 + has_labels])) for row in rows))
    in_process.output(*job, f"--data={table}", f"--output={output}")
    assert [str(row["changed"]).lower() for row in rows_of(output)] == ["false", "true"]

    labels = [True, False] if has_labels else [None, None]
    with Store(tmp_path / "reviewed.csv").opened(output) as store, store.current() as sheet:
        assert [entry.label.changed for entry in sheet.entries.values()] == labels
    if has_labels or job[0] == "caption":
        assert [pair.to_dict()["changed"] for pair in read_pairs(output).pairs] == labels
    else:
        with pytest.raises(DataError, match="no column 'caption'"):
            read_pairs(output)
