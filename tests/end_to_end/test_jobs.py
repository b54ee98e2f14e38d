"""Captioning in bulk."""

import csv
import json
import shutil
import time

import pytest

from diffjax.inference import jobs
from diffjax.inference.captioner import Captioner
from diffjax.inference.job_output import journal_of


@pytest.fixture
def job(yard_run, tmp_path):
    """A table of 120 pairs, and the command that captions it."""
    for side in ("before", "after"):
        shutil.copytree(yard_run.parent / side, tmp_path / side)
    rows = [f"before/{i}.png,after/{i}.png,-{i}.50,=site {i},old" for i in range(120)]
    (tmp_path / "job.csv").write_text("\n".join(["before,after,longitude,site,caption", *rows]))
    return "caption", f"--workdir={yard_run}", f"--data={tmp_path / 'job.csv'}"


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_bad_rows_get_an_error_and_are_tried_again(cli, job, tmp_path, monkeypatch):
    image, table, output = tmp_path / "after/7.png", tmp_path / "job.csv", tmp_path / "out.csv"
    sound = image.read_bytes()
    image.write_bytes(sound[:200])
    table.write_text(table.read_text() + "\n,after/1.png,0,x,y\na,b,c,d,e,f")
    status, _, errors = cli(*job, f"--output={output}")
    rows = rows_of(output)
    assert status == 1 and "3 of the 122 rows" in errors
    assert [i for i, row in enumerate(rows) if row["error"]] == [7, 120, 121]
    assert "7.png" in rows[7]["error"] and rows[121]["error"].startswith("line 123")
    own = [rows[8][name] for name in ("longitude", "site", "input_caption", "unfamiliar")]
    assert own == ["-8.50", "'=site 8", "old", "false"] and "Schuppen" in rows[8]["caption"]
    assert list(rows[8])[-2:] == ["error", "reversed"] and rows[8]["reversed"] == "false"
    assert len(json.loads(rows[8]["regions"])[0]["box"]) == 4

    seen, caption_scenes = [], Captioner.caption_scenes

    def counted(self, scenes, **options):
        seen.extend(scenes)
        return caption_scenes(self, scenes, **options)

    monkeypatch.setattr(Captioner, "caption_scenes", counted)
    image.write_bytes(sound)
    cli(*job, f"--output={output}")
    assert len(seen) == 1 and rows_of(output)[7]["caption"] == "alles wie vorher"
    assert rows_of(tmp_path / "out.earlier-1.csv") == rows


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_file_that_was_cut_anywhere_is_completed(cli, job, tmp_path, ending):
    output = tmp_path / f"out.{ending}"
    assert cli(*job, f"--output={output}")[0] == 0
    whole = output.read_bytes()
    for length in (1, 30, len(whole) // 2, len(whole)):
        output.write_bytes(whole[:length])
        assert cli(*job, f"--output={output}")[0] == 0 and output.read_bytes() == whole
    assert not list(tmp_path.glob("*earlier*"))


def test_a_killed_job_resumes_to_the_same_file(command, job, tmp_path):
    unbroken, killed = tmp_path / "unbroken.jsonl", tmp_path / "killed.jsonl"
    command.output(*job, "--align", f"--output={unbroken}")
    process = command.start(*job, "--align", f"--output={killed}")
    while process.poll() is None and not (killed.exists() and killed.stat().st_size):
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert 0 < killed.stat().st_size < unbroken.stat().st_size
    command.output(*job, "--align", f"--output={killed}")
    assert killed.read_bytes() == unbroken.read_bytes()


def test_a_replaced_image_is_captioned_again(cli, job, tmp_path):
    output = tmp_path / "out.csv"
    cli(*job, f"--output={output}")
    shutil.copy(tmp_path / "before/0.png", tmp_path / "after/0.png")
    assert "held other results" in cli(*job, f"--output={output}")[2]
    assert rows_of(output)[0]["caption"] == "alles wie vorher"


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_job_from_before_the_reversed_column_goes_on(cli, job, tmp_path, monkeypatch, ending):
    output, values = tmp_path / f"out.{ending}", jobs.caption_values
    with monkeypatch.context() as then:
        then.setattr(jobs, "LATER_FIELDS", ())
        then.setattr(jobs, "caption_values", lambda c: {k: values(c)[k] for k in jobs.FIELDS})
        cli(*job, f"--output={output}")
    earlier = output.read_text()
    monkeypatch.setattr(Captioner, "_described", None)  # all is remembered
    assert cli(*job, f"--output={output}")[0] == 0
    assert (tmp_path / f"out.earlier-1.{ending}").read_text() == earlier
    lines = output.read_text().splitlines()
    assert "reversed" in lines[0] and "reversed" not in earlier
    for line, was in zip(lines, earlier.splitlines(), strict=True):
        assert line.startswith(was.removesuffix("}") + ",")


def test_other_files_and_other_jobs_are_left_alone(cli, job, tmp_path):
    (notes := tmp_path / "notes.csv").write_text("mine\n")
    assert "holds no job's results" in cli(*job, f"--output={notes}")[2]
    assert notes.read_text() == "mine\n"
    assert "would replace the input" in cli(*job, f"--output={tmp_path / 'job.csv'}")[2]
    with journal_of(tmp_path / "out.csv"):
        assert "Another job is writing" in cli(*job, f"--output={tmp_path / 'out.csv'}")[2]


def test_two_folders_pair_up_by_name(cli, job, tmp_path):
    (tmp_path / "after/3.png").unlink()
    (tmp_path / "after/4.png").rename(tmp_path / "after/4.PNG")
    (tmp_path / "after/Thumbs.db").touch()
    output = tmp_path / "out.jsonl"
    status, _, _ = cli(*job[:2], tmp_path / "before", tmp_path / "after", f"--output={output}")
    rows = {row["name"]: row for row in map(json.loads, output.read_text().splitlines())}
    assert status == 1 and len(rows) == 120 and rows["4.PNG"]["change_probability"] > 0.5
    assert [name for name, row in rows.items() if row["error"]] == ["3.png"]
