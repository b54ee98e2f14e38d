"""The table that review writes: what train reads from it, and that nothing is ever lost."""

import csv
import json
import shutil

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from diffjax import atomic
from diffjax.datasets.pairs import read_pairs
from diffjax.errors import DataError, RunError
from diffjax.records import Caption
from diffjax.server.review.label import Label, Sentence, tidy_caption
from diffjax.server.review.store import Conflict, Store
from tests.server.stand_ins import folder_store


def said(*texts, changed=True, origin="written"):
    return Label(tuple(Sentence(text, origin) for text in texts), changed)


def entries(store):
    with store.current() as sheet:
        return list(sheet.entries.values())


def label(store, number, new):
    entry = entries(store)[number]
    store.save(entry.id, entry.label, new)


def rows_of(table):
    with table.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def save_as_spreadsheet(table, rows):
    with table.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list({k: 0 for row in rows for k in row}), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def trained_on(table):
    pairs = read_pairs(table).pairs
    assert all(pair.before.exists() and pair.after.exists() for pair in pairs)
    return {pair.after.stem: pair.captions for pair in pairs if any(pair.captions)}


def test_train_reads_it_from_any_folder_and_after_a_move(root, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    with folder_store(
        root.relative_to(root), root.relative_to(root) / "out/p.csv"
    ).opened() as store:
        label(store, 0, said("a red box appeared", "ein roter Kasten"))
        label(store, 1, said("no change", changed=False, origin="accepted"))
        label(store, 2, Label(skipped=True))
    monkeypatch.chdir(tmp_path)
    table = root.rename(tmp_path / "moved") / "out/p.csv"
    assert trained_on(table)["00"] == ("a red box appeared", "ein roter Kasten")
    assert [(row["after"], row["changed"], row["diffjax_review"]) for row in rows_of(table)] == [
        ("../after/00.png", "1", "written"),
        ("../after/00.png", "1", "written"),
        ("../after/01.png", "0", "accepted"),
        ("../after/02.png", "", "skipped"),
    ]
    with folder_store(tmp_path / "moved", table).opened() as store:
        statuses = [entry.label.status for entry in entries(store)]
    assert statuses == ["labelled", "labelled", "skipped", *["todo"] * 5]


def test_paths_hold_from_a_linked_folder(root, tmp_path):
    (tmp_path / "far/away").mkdir(parents=True)
    (root / "link").symlink_to(tmp_path / "far/away")
    with folder_store(root, root / "link/pairs.csv").opened() as store:
        label(store, 0, said("a box"))
    assert trained_on(root / "link/pairs.csv") == {"00": ("a box",)}


AWKWARD = [
    "=1+1",
    "'=1",
    "['x",
    "[new] roof",
    '("a" is gone)',
    'a, "b"; c',
    "箱が現れた",
    "ظهر صندوق",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["Cs", "Cc", "Cf"])))
def test_any_caption_reaches_training_as_typed(root, text):
    text = tidy_caption(text) or "x"
    assume(text[0] + text[-1] not in ("[]", "{}"))  # which the page refuses
    with folder_store(root).opened() as store:
        label(store, 0, said(text))
    assert trained_on(root / "pairs.csv") == {"00": (text,)}
    assert rows_of(root / "pairs.csv")[0]["caption"][0] not in "=+@"
    with folder_store(root).opened() as store:
        assert entries(store)[0].label == said(text)


def test_undoing_the_only_label_leaves_a_table_that_opens(root):
    with folder_store(root).opened() as store:
        label(store, 0, said("a box"))
        label(store, 0, Label())
    assert [row["caption"] for row in rows_of(root / "pairs.csv")] == [""]
    with folder_store(root).opened() as store:
        assert [entry.label for entry in entries(store)] == [Label()] * 8


def test_own_columns_rows_and_captions_stay(root):
    (table := root / "pairs.csv").write_text(
        "My survey\n"
        "site;img1;img2;caption_1;caption_2;changed;who\n"
        "007;before/00.png;after/00.png;one;two;yes;ann\n"
        "008;before/01.png;after/01.png;;;;ann\n"
        "007;before/00.png;after/00.png;three;;yes;bo\n"
        "009;;after/02.png;;;;\n"
    )
    original = table.read_bytes()
    with Store(table).opened() as store:
        assert entries(store)[0].label == said("one", "two", "three", origin="")
        assert "line 6" in store.notes[0] and table.read_bytes() == original
        label(store, 0, Label((Sentence("one", ""), Sentence("2"), Sentence("three", "")), True))
        label(store, 1, said("same", changed=False))
    assert [list(row.values())[:-1] for row in rows_of(table)] == [
        ["007", "before/00.png", "after/00.png", "one", "", "yes", "ann", ""],
        ["008", "before/01.png", "after/01.png", "same", "", "0", "ann", "written"],
        ["007", "before/00.png", "after/00.png", "three", "", "yes", "bo", ""],
        ["007", "before/00.png", "after/00.png", "2", "", "yes", "ann", "written"],
        ["009", "", "after/02.png", "", "", "", "", ""],
    ]
    assert [copy.read_bytes() for copy in (root / "pairs.review/earlier").iterdir()] == [original]


def test_free_text_under_changed_is_left_alone(root):
    rows = (f"before/0{n}.png,after/0{n}.png,by Ann on {n} May\n" for n in range(3))
    (table := root / "pairs.csv").write_text("before,after,changed\n" + "".join(rows))
    with Store(table).opened() as store:
        label(store, 0, said("a box"))
    assert rows_of(table)[0]["changed"] == "by Ann on 0 May"


def test_new_pairs_of_the_folders_join_a_table_of_names_with_splits(root):
    (root / "pairs.csv").write_text("filename,caption,split\n00.png,a box,test\n")
    with folder_store(root).opened() as store:
        label(store, 1, said("another"))
    splits = read_pairs(root / "pairs.csv").splits
    assert [splits[name][0].captions for name in ("test", "train")] == [("a box",), ("another",)]


def test_another_table_is_copied_into_one_that_needs_no_flag(root, tmp_path):
    def item(n, text):
        return {"mon": f"0{n}.png", "tue": f"0{n}.png", "said": text, "text": "mine", "tags": [n]}

    source, output = root / "own.jsonl", tmp_path / "out/pairs.csv"
    layout = {"before_folder": "before", "after_folder": "after"}
    layout["columns"] = "before:mon,after:tue,caption:said"
    items = [item(0, ["a red box", "a new box"]), item(1, None), item(2, "wrong")]
    source.write_text("\n".join(map(json.dumps, items)))
    with Store(output).opened(source, **layout) as store:
        label(store, 1, said("a green box"))
    assert [(row["input_text"], row["tags"]) for row in rows_of(output)][1] == ("mine", "[1]")

    save_as_spreadsheet(output, rows_of(output)[:2])
    with Store(output).opened(source, **layout):
        assert trained_on(output) == {"00": ("a red box", "a new box"), "01": ("a green box",)}
    source.write_text("\n".join(map(json.dumps, [item(1, "older"), item(3, "a later row")])))
    with Store(output).opened(source, **layout):
        assert [trained_on(output)[n] for n in ("01", "03")] == [("a green box",), ("a later row",)]


@pytest.mark.parametrize("column", ["remark", "diffjax_review"])  # The job may have read our table.
def test_a_jobs_captions_and_verdicts_are_only_suggestions(root, column):
    header = ",".join(["before", "after", "input_caption", column, *Caption("").to_dict()])
    rows = [
        f"before/0{n}.png,after/0{n}.png,{own},,a guess,true,1,1,false,false,[],[]"
        for n, own in enumerate(["", "mine", ""])
    ]
    (job := root / "captions.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(DataError, match="holds a model's captions"), Store(job).opened():
        pass
    for _ in range(2):
        with Store(root / "pairs.csv").opened(job) as store, store.current() as sheet:
            assert sheet.offered(entries(store)[0]) == ["a guess"]
            assert [entry.label.changed for entry in entries(store)] == [None] * 3
            assert trained_on(root / "pairs.csv") == {"01": ("mine",)}
            assert "a guess" not in [row["caption"] for row in rows_of(root / "pairs.csv")]


def test_files_that_cannot_be_paired_or_named_are_reported(root):
    for name in ("before/odd\\name.png", "after/odd\\name.png", "after/lonely.png"):
        shutil.copy(root / "after/00.png", root / name)
    with folder_store(root).opened() as store:
        assert len(entries(store)) == 8
        assert "lonely.png" in store.notes[0] and "no table can hold its name" in store.notes[0]


def test_a_stale_page_cannot_overwrite_a_label(root):
    with folder_store(root).opened() as store:
        label(store, 0, said("first"))
        with pytest.raises(Conflict):
            store.save(entries(store)[0].id, Label(), said("second"))
        with pytest.raises(RunError, match="is writing"), folder_store(root).opened():
            pass
    assert trained_on(root / "pairs.csv") == {"00": ("first",)}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_spreadsheet_that_saves_a_stale_copy_loses_neither_sides_edits(root, restarts):
    table, expected = root / "pairs.csv", {"00": ("zéro",), "01": ("one, better",)}
    expected |= {"03": ("theirs", "ours"), "04": ("four",)}
    with folder_store(root).opened() as store:
        for number, text in enumerate(["zero", "one", "two", "three"]):
            label(store, number, said(text))
        stale = rows_of(table)
        label(store, 1, said("one, better"))
        label(store, 3, said("ours"))
        label(store, 4, said("four"))
        stale[0] |= {"caption": "zéro", "note": "added"}
        stale[3]["caption"] = "theirs"
        del stale[2]
        for _ in range(1 if restarts else 2):
            save_as_spreadsheet(table, stale)
            if not restarts:
                entries(store)
                assert trained_on(table) == expected and "are restored" in store.notes[-1]
    with folder_store(root).opened():
        assert trained_on(table) == expected
    assert rows_of(table)[0]["note"] == "added" and table.read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_spreadsheet_that_is_up_to_date_has_the_last_word(root):
    table = root / "pairs.csv"
    with folder_store(root).opened() as store:
        for number in range(3):
            label(store, number, said("a box"))
        _, second, third = rows_of(table)
        save_as_spreadsheet(table, [second | {"caption": ""}, third | {"caption": "corrected"}])
        label(store, 5, said("later"))
        assert trained_on(table) == {"02": ("corrected",), "05": ("later",)} and not store.notes


def test_a_table_that_cannot_be_read_is_not_written_over(root):
    table = root / "pairs.csv"
    with folder_store(root).opened() as store:
        label(store, 0, said("a box"))
        whole = table.read_text()
        table.write_text(broken := whole + 'before/01.png,after/01.png,"never closed\n')
        with pytest.raises(DataError, match="line 3"):
            label(store, 2, said("more"))
        assert table.read_text() == broken
        table.write_text(whole)
        label(store, 2, said("more"))
        table.unlink()
        label(store, 3, said("still more"))
    assert sorted(trained_on(table)) == ["00", "02", "03"]


def test_an_edit_that_cannot_be_written_is_refused_and_can_be_repeated(root, monkeypatch):
    def locked(*_):
        raise PermissionError(13, "Permission denied")

    with folder_store(root).opened() as store:
        with monkeypatch.context() as patch, pytest.raises(RunError, match="Permission denied"):
            patch.setattr(atomic, "write_bytes", locked)
            label(store, 0, said("a box"))
        assert entries(store)[0].label == Label()
        label(store, 1, said("another"))
    assert trained_on(root / "pairs.csv") == {"01": ("another",)}


def test_a_torn_history_does_no_harm_and_a_deleted_table_starts_afresh(root):
    table = root / "pairs.csv"
    with folder_store(root).opened() as store:
        label(store, 0, said("zero"))
        stale = rows_of(table)
        with (store.folder / "edits.jsonl").open("a") as history:
            history.write('\n{"time": "20')
        label(store, 1, said("one"))
    save_as_spreadsheet(table, stale)
    with folder_store(root).opened():
        assert sorted(trained_on(table)) == ["00", "01"]
    table.unlink()
    with folder_store(root).opened() as store:
        assert not any(entry.label.captions for entry in entries(store))
