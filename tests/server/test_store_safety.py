"""A stored label is what the person meant, and her own cells come back as they were."""

import errno
import json
import os
import shutil
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from diffjax import atomic
from diffjax.datasets.pairs import read_pairs
from diffjax.errors import DataError, RunError
from diffjax.server.review.label import Label, checked
from diffjax.server.review.listing import Listing, table_listing
from diffjax.server.review.sheet import Sheet
from diffjax.server.review.store import Store
from diffjax.server.review.table_paths import TablePaths
from diffjax.server.review.wordings import no_change_caption, states_change
from tests.server.stand_ins import folder_store
from tests.server.test_store import entries, label, rows_of, said, save_as_spreadsheet, trained_on

FULL = OSError(errno.ENOSPC, "No space left on device")


def write_table(root, header, cells, encoding="utf-8"):
    rows = [f"before/{n:02}.png,after/{n:02}.png,{own}\n" for n, own in enumerate(cells)]
    (root / "pairs.csv").write_text(f"before,after,{header}\n" + "".join(rows), encoding)
    return root / "pairs.csv"


def test_one_row_never_changes_the_meaning_of_another(root):
    table = write_table(root, "caption,changed", ["a car has arrived,0"] * 3)
    with Store(table).opened() as store, store.current() as sheet:
        assert states_change(sheet, ["a car has arrived"])
        assert no_change_caption(sheet) == "there is no change"
        label(store, 0, said("Nothing has changed.", changed=False))
        assert no_change_caption(sheet) == "Nothing has changed."


def test_no_change_can_be_worded_in_any_language(root):
    table = write_table(root, "caption,changed", ["alles wie vorher,0"])
    with Store(table).opened() as store, store.current() as sheet:
        assert "pairs.review/no_change.txt" in store.notes[0]
        (store.folder / "no_change.txt").write_text("unverändert\n\nalles wie vorher\n", "utf-16")
        assert no_change_caption(sheet) == "unverändert"
        assert not states_change(sheet, ["Alles wie vorher", "no change"])
        assert states_change(sheet, ["alles wie vorher", "ein Auto"])


@pytest.mark.parametrize("text", ["#N/A", " #REF! ", "#DIV/0!", "#NAME?"])
def test_a_spreadsheets_error_is_no_caption(text):
    with pytest.raises(DataError, match="spreadsheet's error"):
        checked(said(text))
    assert checked(said(f"a sign reads {text}")).captions


def test_undoing_the_latest_edit_brings_no_deleted_row_back(root):
    table = root / "pairs.csv"
    with folder_store(root).opened() as store:
        label(store, 0, said("deleted in a spreadsheet"))
        label(store, 1, said("removed on the page"))
        save_as_spreadsheet(table, rows_of(table)[1:])
        label(store, 1, Label())
    with folder_store(root).opened() as store:
        assert not any(entry.label.captions for entry in entries(store))


def test_a_caption_removed_through_a_link_stays_removed(root):
    table = write_table(root, "caption", ["", ""])
    (link := root / "link.csv").symlink_to(table)
    for path, new in ((table, said("a box")), (link, Label())):
        with Store(path).opened() as store:
            label(store, 0, new)
    with Store(table).opened() as store:
        assert entries(store)[0].label == Label()


def test_a_deleted_row_stays_deleted_when_its_source_grows(root):
    source, output = write_table(root, "caption", ["wrong", "right"]), root / "out.csv"
    with Store(output).opened(source):
        save_as_spreadsheet(output, rows_of(output)[1:])
    with Store(output).opened(write_table(root, "caption", ["wrong", "right", "new"])):
        assert trained_on(output) == {"01": ("right",), "02": ("new",)}


@pytest.mark.parametrize("copies", [False, True])
def test_own_cells_gain_and_lose_no_apostrophe(root, copies):
    cells = ["=B2*2", "+41 44 123", "- see above", "@home", "'=text", "-", "'tis"]
    table = write_table(root, "+/-", cells)
    output = root / "out.csv" if copies else table
    for number in range(2):
        with Store(output).opened(table if copies else None) as store:
            label(store, number, said("=typed"))
    assert [row["+/-"] for row in rows_of(output)] == cells
    assert [row["caption"] for row in rows_of(output)[:2]] == ["'=typed"] * 2


def test_text_that_no_spreadsheet_ran_does_not_become_a_formula(root):
    row = {"before": "before/01.png", "after": "after/01.png", "own": "=1+1"}
    (source := root / "own.jsonl").write_text(json.dumps(row))
    with Store(table := write_table(root, "own", [" =2+2"])).opened(source):
        assert [row["own"] for row in rows_of(table)] == ["'=2+2", "'=1+1"]


def test_a_code_page_is_read_and_kept(root):
    table = write_table(root, "caption", ["машина уехала", *[""] * 7], "cp1251")
    with Store(table).opened() as store:
        label(store, 1, said("появился ящик"))
        with pytest.raises(DataError, match="UTF-8"):
            label(store, 2, said("箱が現れた"))
        label(store, 3, said("a box"))
    assert "машина уехала".encode("cp1251") in table.read_bytes()
    assert trained_on(table) == {
        "00": ("машина уехала",),
        "01": ("появился ящик",),
        "03": ("a box",),
    }


def test_a_code_page_that_cannot_be_told_keeps_its_bytes(root):
    table = write_table(root, "block", ["5Б", "7"], "cp1251")
    with Store(table).opened() as store:
        label(store, 1, said("a box"))
    assert ",5Б," in table.read_text("cp1251")


@pytest.fixture
def packed(root, tmp_path, monkeypatch):
    """A table that holds its images and masks."""
    monkeypatch.setenv("DIFFJAX_CACHE_DIR", str(tmp_path / "cache"))
    sides = {"before": "before", "after": "after", "mask": "after"}
    files = {column: sorted((root / side).iterdir())[:3] for column, side in sides.items()}
    images = {c: [{"bytes": f.read_bytes(), "path": f.name} for f in files[c]] for c in files}
    parquet.write_table(pyarrow.table(images), root / "pairs.parquet")
    return root / "pairs.parquet"


def assert_whole_without_the_cache(output, captions):
    shutil.rmtree(os.environ["DIFFJAX_CACHE_DIR"], ignore_errors=True)
    pairs = sorted(read_pairs(output).pairs, key=lambda pair: pair.id)
    assert [pair.captions[0] for pair in pairs] == captions
    for number, pair in enumerate(pairs):
        for side, file in (("before", pair.before), ("after", pair.after), ("after", pair.mask)):
            assert file.read_bytes() == (output.parent / side / f"{number:02}.png").read_bytes()


def test_images_inside_a_table_are_kept_beside_the_labels(root, packed):
    with Store(root / "out.csv").opened(packed) as store:
        label(store, 0, said("a box"))
    assert_whole_without_the_cache(root / "out.csv", ["a box", "", ""])


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_table_that_points_into_the_cache_is_mended(root, packed, has_cache):
    output, paths = root / "out.csv", TablePaths(root)
    listing = table_listing(packed, paths)
    sheet = Sheet(listing, Listing([], []), output, paths)
    output.write_text(sheet.text())
    edit = {"time": "2026", "pair": next(iter(sheet.entries))}  # which that copy lacks
    for side, captions in (("before", []), ("after", [{"text": "a box"}])):
        edit[side] = {"captions": captions, "changed": None, "skipped": False}
    (root / "out.review").mkdir()
    (root / "out.review/edits.jsonl").write_text(json.dumps(edit))
    if not has_cache:
        shutil.rmtree(os.environ["DIFFJAX_CACHE_DIR"])
    with Store(output).opened(None if has_cache else packed):
        assert_whole_without_the_cache(output, ["a box", "", ""])


def test_a_link_to_the_table_shares_its_lock_and_stays_a_link(root):
    table = write_table(root, "caption", [""])
    table.chmod(0o600)
    (link := root / "link.csv").symlink_to(table)
    with Store(link).opened() as store:
        with pytest.raises(RunError, match="is writing"), Store(table).opened():
            pass
        label(store, 0, said("a box"))
    assert link.is_symlink() and trained_on(table) == {"00": ("a box",)}


def test_a_private_table_is_private_in_its_copy_and_while_it_is_written(root, monkeypatch):
    def noting_the_mode(path, target):
        modes.append(path.stat().st_mode & 0o777)
        return replace(path, target)

    table, modes, replace = write_table(root, "caption", [""]), [], Path.replace
    table.chmod(0o640)
    monkeypatch.setattr(Path, "replace", noting_the_mode)
    with Store(table).opened() as store:
        label(store, 0, said("a box"))
    modes += [file.stat().st_mode & 0o777 for file in (table, *store.folder.glob("earlier/*"))]
    assert modes == [0o640] * 4


def test_a_full_disk_leaves_no_part_of_a_copy(root, monkeypatch):
    def copy_a_little(source, target):
        target.write_bytes(source.read_bytes()[:10])
        raise FULL

    table = write_table(root, "caption", [""])
    whole = table.read_bytes()
    with Store(table).opened() as store:
        with monkeypatch.context() as full, pytest.raises(RunError, match="No space left"):
            full.setattr(shutil, "copyfile", copy_a_little)
            label(store, 0, said("a box"))
        label(store, 0, said("a box"))
    assert [copy.read_bytes() for copy in (store.folder / "earlier").iterdir()] == [whole]


@pytest.mark.parametrize("failing", ["history", "table"])
def test_an_edit_that_is_refused_leaves_no_trace(root, monkeypatch, failing):
    def open_but_no_history(path, mode="r", *others, **options):
        if path.name == "edits.jsonl" and "a" in mode:
            raise FULL
        return open_file(path, mode, *others, **options)

    def write_nothing(*_):
        raise FULL

    table, open_file = write_table(root, "caption_1,caption_2", ["one,two", ",", ","]), Path.open
    with Store(table).opened() as store:
        label(store, 1, said("a box"))
        rows = rows_of(table)
        with monkeypatch.context() as full, pytest.raises(RunError, match="No space left"):
            if failing == "history":
                full.setattr(Path, "open", open_but_no_history)
            else:
                full.setattr(atomic, "write_bytes", write_nothing)
            label(store, 0, said("one"))
        assert rows_of(table) == rows
        label(store, 2, said("later"))
        assert rows_of(table)[:2] == rows[:2]
    assert len((store.folder / "edits.jsonl").read_text().strip().splitlines()) == 2
