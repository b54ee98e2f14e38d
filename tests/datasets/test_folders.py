"""Pairing the files of two folders."""

from diffjax.datasets.tasks import folder_tasks


def test_every_file_is_paired_or_counted(tmp_path, caplog):
    names = {
        "old": [
            "a.jfif",
            "b.jp2",
            "caf\u00e9.png",
            "caf\u00e9.jpg",
            "\u00c9t\u00e9.png",
            "notes.txt",
        ],
        "new": [
            "a.jfif",
            "b.jp2",
            "cafe\u0301.png",
            "cafe\u0301.jpg",
            "e\u0301te\u0301.jpg",
            ".hidden",
        ],
    }
    for side, own in names.items():
        for folder in (side, f"{side} elsewhere"):
            (tmp_path / folder).mkdir()
        for name in own:
            (tmp_path / side / name).touch()
        (tmp_path / f"{side} elsewhere/c.png").touch()
        (tmp_path / side / "linked").symlink_to(tmp_path / f"{side} elsewhere")
        (tmp_path / side / "linked/loop").symlink_to(tmp_path / side)
    tasks = folder_tasks(tmp_path / "old", tmp_path / "new")
    assert [task.name for task in tasks] == [*sorted(names["new"][:5]), "linked/c.png"]
    assert not any(task.error for task in tasks) and tasks[2].images[0].endswith("caf\u00e9.jpg")
    (warning,) = caplog.messages
    assert "1 of the files" in warning and "notes.txt" in warning
