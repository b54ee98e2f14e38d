import subprocess
import sys

import pytest

from diffjax.errors import SettingsError
from diffjax.workflows.score import score


def test_only_the_chosen_metrics_are_computed():
    summary = score({1: "A kite."}, {"1": ["a kite"]}, "ROUGE_L, cider")
    assert summary["rouge_l"] == 1
    assert not {"bleu4", "meteor", "type"} & summary.keys()


def test_an_unknown_metric_is_refused_before_files_are_read():
    with pytest.raises(SettingsError, match=r"'blue'.*choose from bleu"):
        score("absent.json", "absent.json", ["blue"])


def test_clevr_references_bring_the_change_type():
    references = {1: ["the grey ball moved"], 2: ["nothing changed"]}
    summary = score({1: "the gray sphere moved", 2: "the cube is gone"}, references, "rouge")
    assert (summary["type"], summary["by_changed"]["changed"]["type"]) == (0.5, 1)


def test_scoring_needs_no_jax_no_network_and_no_writing():
    script = """
import os, sys
def refuse(event, arguments):
    writes = event == "open" and arguments[2] & os.O_CREAT and "pycocoevalcap" in str(arguments[0])
    assert not (writes or event.startswith("socket.")), (event, arguments)
sys.addaudithook(refuse)
from diffjax.workflows.score import score
assert score({1: "a kite"}, {1: "a kite"}, "bleu,rouge,cider")["rouge_l"] == 1
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-B", "-c", script], check=True)
