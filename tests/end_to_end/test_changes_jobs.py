"""`diffjax changes` on many pairs."""

import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest
from PIL import Image
from pyarrow import parquet

from diffjax.detection.untrained import UntrainedDetector
from diffjax.errors import RunError
from diffjax.server.review.store import Store
from tests.cases import CASES
from tests.reports.test_browser import as_requests, browser  # noqa: F401

MARKUP = "<img src=x onerror=alert(1)>.png"


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Three pairs: unchanged, faintly changed, and plainly changed."""
    monkeypatch.chdir(tmp_path)
    for side in ("old", "new"):
        (tmp_path / side).mkdir()
        for name, colour in {"same.png": "white", "faint.png": "#f0f0f0", MARKUP: "red"}.items():
            image = Image.new("RGB", (600, 200), "white")
            image.paste(colour if side == "new" else "white", (300, 100, 340, 140))
            image.save(tmp_path / side / name)
    return "changes", "old", "new"


def flagged(text):
    return [row["name"] for row in csv.DictReader(io.StringIO(text)) if row["flagged"] == "true"]


def test_another_threshold_compares_nothing_again(cli, job, tmp_path, monkeypatch):
    output = tmp_path / "out.csv"
    assert cli(*job, "--output=out.csv")[0] == 0
    assert flagged(output.read_text("utf-8-sig")) == flagged(cli(*job)[1]) == [MARKUP, "faint.png"]
    rows = json.loads(cli("changes", "--data=out.csv", "--json")[1])
    assert [len(row["regions"]) for row in rows] == [1, 1, 0] and rows[0]["method"] == "pixels"
    monkeypatch.setattr(UntrainedDetector, "detect", None)
    assert cli(*job, "--output=out.csv", "--threshold=0.95")[0] == 0
    assert flagged(output.read_text("utf-8-sig")) == [MARKUP]


def test_the_gate_has_an_exit_status_of_its_own(cli, job, tmp_path):
    status, _, errors = cli(*job, "--fail_above=0.95", "--output=out.html")
    assert status == 3 and MARKUP in errors and "faint" not in errors
    assert (tmp_path / "out.html").is_file() and cli(*job, "--fail_above=0.999")[0] == 0
    for name, expected in (("same.png", 0), ("faint.png", 3)):
        assert cli("changes", f"old/{name}", f"new/{name}", "--fail_above=0")[0] == expected
    assert [cli(*job, flag)[0] for flag in ("--fail_above=50", "--threshold=nan")] == [2, 2]
    (tmp_path / "new/same.png").unlink()
    assert cli(*job, "--fail_above=0.999")[0] == 1


@pytest.mark.parametrize("width", [1440, 390])
def test_the_page_stands_alone(cli, job, tmp_path, browser, width):  # noqa: F811
    (tmp_path / "old" / f"{'long' * 40}.png").write_bytes(b"")
    cli(*job, "--output=out.html")
    page, events = browser.new_page(offline=True, viewport={"width": width, "height": 900}), []
    page.on("request", lambda x: x.url.startswith("data:") or events.append(x.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(address := (tmp_path / "out.html").as_uri())
    assert page.title() == "2 of 4 pairs changed, and 1 could not be compared"
    assert "has no image" in page.inner_text("#failed")
    assert page.locator("article .id").all_text_contents() == [MARKUP, "faint.png"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    def middle_of_the_mark():
        box = page.locator(".after .mark").first.bounding_box()
        shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
        return shot.getpixel((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    page.locator(".after").first.hover()
    assert middle_of_the_mark() == pytest.approx((255, 0, 0), abs=30)
    page.mouse.down()
    assert middle_of_the_mark() == pytest.approx((255, 255, 255), abs=30)
    page.close()
    assert events == as_requests(browser, [address])


@pytest.mark.parametrize("command", ["changes", "caption"])
def test_a_summary_has_a_line_for_each_changed_pair_and_fails_the_gate(cli, tmp_path, command):
    pages = Path(__file__).parents[2] / "docs/pages"
    for side in ("before", "after"):
        (tmp_path / side).mkdir()
        shutil.copy(pages / f"{side}.png", tmp_path / side / "`@all` <b>.png")
        shutil.copy(pages / "before.png", tmp_path / side / "same.png")
    job = command, tmp_path / "before", tmp_path / "after", f"--output={tmp_path / 'summary.md'}"
    assert cli(*job, "--fail_above=0.5")[0] == 3 and cli(*job)[0] == 0
    _, title, _, line = (tmp_path / "summary.md").read_text().splitlines()
    assert title == "### 1 of 2 pairs changed" and line.startswith("- `` `@all` <b>.png ``: `")
    assert '"$89.50" became "$98.50"' in line and "from blue to green" in line


@pytest.mark.parametrize("name", ["out.html", "out.md"])
def test_no_earlier_page_outlives_a_failed_job(cli, job, tmp_path, name):
    assert cli(*job, f"--output={name}")[0] == 0
    assert cli(*job, f"--output={name}", "--threshold=7")[0] == 2
    text = (tmp_path / name).read_text()
    assert "has not finished" in text and "pairs changed" not in text
    (tmp_path / name).write_text("mine")
    assert cli(*job, f"--output={name}")[0] == 1 and (tmp_path / name).read_text() == "mine"


def test_images_inside_a_table_keep_their_names_and_outlive_the_cache(
    cli, job, tmp_path, monkeypatch, cache_dir
):
    compiled = f"--cache_dir={cache_dir}"
    monkeypatch.setenv("DIFFJAX_CACHE_DIR", str(tmp_path / "cache"))
    files = {side: (tmp_path / side / "faint.png").read_bytes() for side in job[1:]}
    row = {side: [{"bytes": content, "path": f"{side}.png"}] for side, content in files.items()}
    parquet.write_table(pyarrow.table(row), "pairs.parquet")
    assert cli("changes", "--data=pairs.parquet", "--output=out.csv", compiled)[0] == 0
    shutil.rmtree(tmp_path / "cache/images")
    (read,) = json.loads(cli("changes", "--data=out.csv", "--json", compiled)[1])
    assert read["image_id"] == "old.png|new.png" and read["flagged"]


@pytest.mark.parametrize("name", ["out.csv", "link.csv"])
def test_a_table_has_one_writer_under_any_name(cli, job, tmp_path, monkeypatch, name):
    def compared_while_others_try(self, pair):
        monkeypatch.setattr(UntrainedDetector, "detect", compared)
        with pytest.raises(RunError, match="is writing"), Store(tmp_path / name).opened():
            pass
        assert "is writing" in cli(*job, f"--output={name}")[2]
        return compared(self, pair)

    compared = UntrainedDetector.detect
    (tmp_path / "link.csv").symlink_to("out.csv")
    with Store(tmp_path / name).opened():
        assert "is writing" in cli(*job, "--output=out.csv")[2]
    monkeypatch.setattr(UntrainedDetector, "detect", compared_while_others_try)
    assert cli(*job, "--output=out.csv")[0] == 0 and UntrainedDetector.detect is compared
    assert flagged((tmp_path / "out.csv").read_text("utf-8-sig")) == [MARKUP, "faint.png"]


@pytest.mark.parametrize("flag", ["--output=link.html", "--picture=link.png"])
def test_a_file_keeps_its_link_and_its_permissions(cli, job, tmp_path, flag):
    link, real = tmp_path / flag.partition("=")[2], tmp_path / "real"
    real.touch(0o600)
    link.symlink_to(real)
    assert cli("changes", "old/faint.png", "new/faint.png", flag)[0] == 0
    assert link.is_symlink() and real.stat().st_size and real.stat().st_mode & 0o777 == 0o600


def test_signed_figures_are_copied_as_they_are_and_formulas_as_text(cli, job, tmp_path):
    figures, formulas = ["+41 44 123", "-3,5", "-1e-5", "-"], ["=1+1", "-2+3", "+A1", "@SUM(1)"]
    rows = [f'old/same.png,new/same.png,"{cell}"' for cell in (*figures, *formulas)]
    (tmp_path / "pairs.csv").write_text("\n".join(["before,after,own", *rows]))
    assert cli("changes", "--data=pairs.csv", "--output=out.csv")[0] == 0
    written = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    assert [row["own"] for row in written] == figures + [f"'{cell}" for cell in formulas]


def test_a_test_runners_folder_is_paired_by_name(cli, tmp_path):
    folder = shutil.copytree(
        CASES / "expected-and-actual-in-one-folder/results", tmp_path / "results"
    )
    status, output, _ = cli("changes", folder, "--fail_above=0.5")
    assert status == 3 and flagged(output) == ["stock/list"] and len(output.splitlines()) == 3
    status, _, errors = cli("changes", folder, folder, "--fail_above=0.5")
    assert status == 2 and "given twice" in errors
    (folder / "stock/list-actual.png").unlink()
    assert cli("changes", folder, "--fail_above=0.5")[0] == 1


@pytest.mark.parametrize("name", [".dot.png", ".hidden/page.png", "page.tga", "link"])
def test_a_gate_compares_everything_or_fails(cli, job, tmp_path, name):
    for side, colour in (("old", "white"), ("new", "red")):
        for file in ("faint.png", MARKUP):
            (tmp_path / side / file).unlink()
        (tmp_path / side / "notes.txt").write_text(colour)
        (tmp_path / side / name).parent.mkdir(exist_ok=True)
    assert cli(*job, "--fail_above=0.5")[0] == 0
    for side, colour in (("old", "white"), ("new", "red")):
        path = tmp_path / side / name
        path.symlink_to("gone") if name == "link" else Image.new("RGB", (40, 40), colour).save(path)
    status, output, errors = cli(*job, "--fail_above=0.5")
    assert status in (1, 3) and name in output + errors


def test_areas_to_ignore_come_from_flags_and_from_a_column(cli, job, tmp_path):
    mask = Image.new("L", (600, 200))
    mask.paste(255, (290, 90, 350, 150))
    mask.save("mask.png")
    for area, status in (("mask.png", 0), ("290,90,60,60", 0), ("0,0,60,60", 3), ("1,2", 2)):
        assert cli(*job, "--fail_above=0.5", f"--ignore={area}", "--ignore=5,5,5,5")[0] == status
    cells = {"none": "", "mask": "mask.png", "halves": "290 90 30 60; 320 90 30 60"}
    for name in cells:
        shutil.copy("new/faint.png", f"new/{name}.png")
    rows = [f"{name},old/same.png,new/{name}.png,{cell}" for name, cell in cells.items()]
    (tmp_path / "pairs.csv").write_text("\n".join(["name,before,after,ignore", *rows]))
    assert cli("changes", "--data=pairs.csv", "--output=out.csv")[0] == 0
    assert flagged((tmp_path / "out.csv").read_text("utf-8-sig")) == ["none"]
    printed = json.loads(cli("changes", "--data=pairs.csv", "--json")[1])
    assert [row["changed"] for row in printed] == [True, False, False]
    Image.new("L", (600, 200)).save("mask.png")
    assert cli("changes", "--data=pairs.csv", "--output=out.csv")[0] == 0
    assert flagged((tmp_path / "out.csv").read_text("utf-8-sig")) == ["none", "mask"]


def test_screenshots_need_no_jax(job):
    pair = "'old/faint.png', 'new/faint.png'"
    script = f"import sys, diffjax; diffjax.changes({pair}); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"jax", "huggingface_hub"} & set(loaded.stdout.split())
