"""Captioning in bulk."""

import contextlib
import csv
import errno
import json
import os
import shutil
import sqlite3
import time

import pytest

import diffjax
from diffjax.inference.trained import TrainedModel


def job_of(count, run, folder):
    """A table of so many pairs, and the command that captions it."""
    for side in ("before", "after"):
        (folder / side).mkdir()
        for i in range(count):
            shutil.copy(run.parent / side / f"{i}.png", folder / side)
    rows = [f"before/{i}.png,after/{i}.png,-{i}.50,=site {i},old" for i in range(count)]
    (folder / "job.csv").write_text("\n".join(["before,after,longitude,site,caption", *rows]))
    return "caption", f"--workdir={run}", f"--data={folder / 'job.csv'}"


@pytest.fixture
def job(yard_run, tmp_path):
    return job_of(8, yard_run, tmp_path)


@pytest.fixture
def long_job(yard_run, tmp_path):
    """Of several batches."""
    return job_of(120, yard_run, tmp_path)


def rows_of(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_bad_rows_get_an_error_and_are_tried_again(cli, long_job, tmp_path, monkeypatch):
    image, table, output = tmp_path / "after/7.png", tmp_path / "job.csv", tmp_path / "out.csv"
    sound = image.read_bytes()
    image.write_bytes(sound[:200])
    table.write_text(table.read_text() + "\n,after/1.png,0,x,y\na,b,c,d,e,f")
    status, _, errors = cli(*long_job, f"--output={output}")
    rows = rows_of(output)
    assert status == 1 and "3 of the 122 rows" in errors
    assert [i for i, row in enumerate(rows) if row["error"]] == [7, 120, 121]
    assert "7.png" in rows[7]["error"] and rows[121]["error"].startswith("line 123")
    own = [rows[8][name] for name in ("longitude", "site", "input_caption", "unfamiliar")]
    assert own == ["-8.50", "'=site 8", "old", "false"] and "Schuppen" in rows[8]["caption"]
    assert (rows[8]["changed"], rows[8]["reversed"]) == ("true", "false")
    assert len(json.loads(rows[8]["regions"])[0]["box"]) == 4

    seen, detect = [], TrainedModel.detect
    monkeypatch.setattr(TrainedModel, "detect", lambda *x: seen.extend(x[1].places) or detect(*x))
    image.write_bytes(sound)
    cli(*long_job, f"--output={output}")
    assert len(seen) == 1 and rows_of(output)[7]["caption"] == "alles wie vorher"
    assert rows_of(tmp_path / "out.earlier-1.csv") == rows


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_file_that_was_cut_anywhere_is_completed(cli, long_job, tmp_path, ending):
    output = tmp_path / f"out.{ending}"
    assert cli(*long_job, f"--output={output}")[0] == 0
    whole = output.read_bytes()
    for length in (1, 30, len(whole) // 2, len(whole)):
        output.write_bytes(whole[:length])
        assert cli(*long_job, f"--output={output}")[0] == 0 and output.read_bytes() == whole
    assert not list(tmp_path.glob("*earlier*"))


def test_a_killed_job_resumes_to_the_same_file(command, in_process, long_job, tmp_path):
    unbroken, killed = tmp_path / "unbroken.jsonl", tmp_path / "killed.jsonl"
    in_process.output(*long_job, "--align", f"--output={unbroken}")
    process = command.start(*long_job, "--align", f"--output={killed}")
    while process.poll() is None and not (killed.exists() and killed.stat().st_size):
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert 0 < killed.stat().st_size < unbroken.stat().st_size
    in_process.output(*long_job, "--align", f"--output={killed}")
    assert killed.read_bytes() == unbroken.read_bytes()


def test_an_image_replaced_by_one_of_the_same_size_and_time_is_captioned_again(cli, job, tmp_path):
    output, image = tmp_path / "out.csv", tmp_path / "after/0.png"
    versions = [path.read_bytes().ljust(50_000) for path in (image, tmp_path / "before/0.png")]
    for content in versions:
        image.write_bytes(content)
        os.utime(image, (0, 0))
        errors = cli(*job, f"--output={output}")[2]
    assert "held other results" in errors and rows_of(output)[0]["caption"] == "alles wie vorher"


def test_the_table_of_an_earlier_release_is_kept_beside_the_new_one(cli, job, tmp_path):
    earlier = "before,after,caption,confidence,change_probability,unfamiliar\na.png,b.png,x,1,1,\n"
    (output := tmp_path / "out.csv").write_text(earlier)
    with contextlib.closing(sqlite3.connect(tmp_path / ".out.csv.progress")) as progress:
        progress.execute("CREATE TABLE done (key BLOB PRIMARY KEY, result TEXT)")
    assert cli(*job, f"--output={output}")[0] == 0 and len(rows_of(output)) == 8
    assert (tmp_path / "out.earlier-1.csv").read_text() == earlier


def test_a_persons_edits_stay_where_they_are(cli, job, tmp_path, monkeypatch):
    output = tmp_path / "out.csv"
    cli(*job, f"--output={output}")
    whole = output.read_bytes()
    lines = whole.splitlines(keepends=True)
    edits = (
        whole.replace(b"roter", b"rosa!", 1),
        whole.replace(b"\n", b",checked\n"),
        whole + lines[1],
        b"".join(lines[:5] + lines[6:]),
    )
    monkeypatch.setattr(TrainedModel, "detect", None)  # all is remembered
    for edited in edits:
        output.write_bytes(edited)
        status, _, errors = cli(*job, f"--output={output}")
        assert status == 1 and "was edited" in errors and output.read_bytes() == edited
    output.rename(tmp_path / "mine.csv")
    assert cli(*job, f"--output={output}")[0] == 0 and output.read_bytes() == whole

    monkeypatch.undo()
    (tmp_path / ".out.csv.progress").unlink()
    output.write_bytes(edits[0])
    assert "may have been edited" in cli(*job, f"--output={output}")[2]
    assert output.read_bytes() == edits[0] and not list(tmp_path.glob("*earlier*"))


def test_a_full_disk_leaves_no_part_of_a_copy(cli, job, tmp_path, monkeypatch):
    def copy_a_little(source, target):
        target.write_bytes(source.read_bytes()[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    output = tmp_path / "out.csv"
    cli(*job, f"--output={output}")
    whole = output.read_bytes()
    shutil.copy(tmp_path / "before/0.png", tmp_path / "after/0.png")
    with monkeypatch.context() as full:
        full.setattr(shutil, "copyfile", copy_a_little)
        assert "No space left" in cli(*job, f"--output={output}")[2]
    assert output.read_bytes() == whole and not list(tmp_path.glob("*earlier*"))
    assert cli(*job, f"--output={output}")[0] == 0
    assert (tmp_path / "out.earlier-1.csv").read_bytes() == whole


@pytest.mark.parametrize(
    ("pairs", "ending"),
    [("before after", "csv"), ("--data=pairs.csv", "csv"), ("--data=names.csv", "jsonl")],
)
def test_a_corrected_table_reads_back_from_anywhere(cli, job, tmp_path, monkeypatch, pairs, ending):
    rows = [f"before/{i}.png,after\\{i}.png,after/{i}.png" for i in range(8)]
    (tmp_path / "pairs.csv").write_text("\n".join(["img1,img2,mask", *rows]))
    (tmp_path / "names.csv").write_text("\n".join(["image", *(f"{i}.png" for i in range(8))]))
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "results").symlink_to("far/away")
    monkeypatch.chdir(tmp_path)
    assert cli(*job[:2], *pairs.split(), f"--output=results/out.{ending}")[0] == 0
    monkeypatch.chdir(tmp_path / "before")
    table = tmp_path / f"results/out.{ending}"
    assert table.read_bytes().startswith(b"\xef\xbb\xbf") == (ending == "csv")
    table.write_bytes(table.read_bytes().replace(b"roter", b"rosa"))
    read = {pair.after.name: pair for pair in diffjax.load_dataset("pairs", table).pairs}
    assert len(read) == 8 and ("ein rosa Schuppen steht da",) in [p.captions for p in read.values()]
    for name, pair in read.items():
        assert pair.before.samefile(tmp_path / "before" / name)
        assert pair.after.samefile(tmp_path / "after" / name)
        assert "pairs.csv" not in pairs or pair.mask.samefile(pair.after)


def test_a_page_shows_the_changed_pairs_with_their_sentences(cli, job, tmp_path):
    assert cli(*job, f"--output={tmp_path / 'out.html'}")[0] == 0
    page = (tmp_path / "out.html").read_text()
    assert "4 of 8 pairs changed" in page and page.count("<article>") == 4
    assert "ein roter Schuppen" in page and "ein blauer Schuppen" in page


def test_other_files_are_left_alone(cli, job, tmp_path):
    (notes := tmp_path / "notes.csv").write_text("mine\n")
    assert "holds no job's results" in cli(*job, f"--output={notes}")[2]
    assert notes.read_text() == "mine\n"
    assert "would replace an input" in cli(*job, f"--output={tmp_path / 'job.csv'}")[2]


def test_two_folders_pair_up_by_name(cli, job, tmp_path):
    (tmp_path / "after/3.png").unlink()
    (tmp_path / "after/4.png").rename(tmp_path / "after/4.PNG")
    (tmp_path / "after/Thumbs.db").touch()
    output = tmp_path / "out.jsonl"
    status, _, _ = cli(*job[:2], tmp_path / "before", tmp_path / "after", f"--output={output}")
    rows = {row["name"]: row for row in map(json.loads, output.read_text().splitlines())}
    assert status == 1 and len(rows) == 8 and rows["4.PNG"]["change_probability"] > 0.5
    assert [name for name, row in rows.items() if row["error"]] == ["3.png"]


def test_mistaken_arguments_of_caption_many_are_named(yard_run):
    captioner, pair = (
        diffjax.load(yard_run),
        [yard_run.parent / f"{x}/0.png" for x in ("before", "after")],
    )
    with pytest.raises(diffjax.DiffjaxError, match="Each pair must hold two images"):
        list(captioner.caption_many(pair))
