import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SMALLER = """
import functools, diffjax, draw_pairs
tiny = dict(model="nearest", image_height=32, image_width=48, stage=2)
diffjax.train = functools.partial(diffjax.train, **tiny)
whole = draw_pairs.write_pairs
draw_pairs.write_pairs = lambda folder, count: whole(folder, 60)
"""


@pytest.mark.slow
def test_the_example_notebook_runs_and_shows_pictures(tmp_path):
    shutil.copy(EXAMPLES / "draw_pairs.py", tmp_path)
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SMALLER))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = {o.data["text/plain"].split("(")[0]: o.data for o in outputs if "data" in o}
    assert shown["Dataset"]["text/html"].count("<img") == 6
    assert shown["Caption"]["text/html"].count("<img") == 2
    assert all("CIDEr" in shown[name]["text/html"] for name in ("Results", "Scores"))
    assert "Side by side" in (tmp_path / "runs/notebook/run/comparison.html").read_text("utf-8")
