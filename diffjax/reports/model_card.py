"""The README of an export: what the model is, how well it does, and where it fails."""

from pathlib import Path

from diffjax.metrics.summary import baseline_of, label, score_keys
from diffjax.models.detector import CHANGED, UNCHANGED
from diffjax.reports.scored_run import Run
from diffjax.reports.tables import PLAIN, Cell, Table, markdown_text, score_cell, to_markdown

_HEAD = """---
library_name: diffjax
pipeline_tag: image-to-text
tags:
- change-captioning
---

# A change {kind}

A before and an after image go in, and {answer}

```python
import diffjax

caption = diffjax.load("FOLDER, or OWNER/NAME on the hub").caption("before.jpg", "after.jpg")
print(caption.text, caption.confidence, caption.change_probability, caption.regions)
```
"""
_DETECTOR_ANSWER = f"""a probability of change and boxes come out. It was trained
without captions, so its text is only "{CHANGED}" or "{UNCHANGED}"."""
_DETECTOR_LIMITS = """## Limits

The scores hold for pairs and changes like those it was trained on. `unfamiliar` marks images unlike
the training images, and `reversed` a change that runs against all that it was trained on.

This folder holds no image. It does hold the backbone's weights, which keep their own licence. The
training data's terms may apply.
"""
_LIMITS = """## Limits

The scores hold for pairs like those it was trained on. It can only name the kinds of change that
its training captions name. `unfamiliar` marks images unlike the training images, and a high
`change_probability` beside a caption of no change marks a change that it has no words for.
`reversed` marks a change that runs against all that it was trained on.

This folder holds no image. It does hold {text},
and the backbone's weights, which keep their own licence. The training data's terms may apply.
"""
_COMMON_TEXT = "the training captions' words, the phrases that three or more pairs have"
_ALL_TEXT = "the training captions' words and phrases, perhaps whole captions"


def model_card(run: Run, backbone_source: str, with_captions: bool) -> str:
    split, summary = next(iter(run.summaries.items()))
    settings, baseline = run.settings, baseline_of(summary)
    seen = settings | run.config["backbone"]  # rounded to what the backbone takes
    source = "weights of the author's own" if settings.get("weights") else backbone_source
    counts = ", ".join(f"{n:,} for {name}" for name, n in run.data.get("pairs", {}).items())
    steps = run.effort.get("steps", 0)
    facts = [
        f"Model: {settings['model']}, on {settings['backbone']}" + f" ({source})" * bool(source),
        f"Images: stretched to {seen['image_width']}x{seen['image_height']} pixels",
        f"Data: {run.dataset}; pairs: {counts}. {run.provenance(split)}".strip(),
        "Training: " + f"{steps:,} steps, " * bool(steps) + f"with seed {settings['seed']}",
    ]
    if summary.get("trained_with_masks"):
        facts.append("Outlines: trained with masks")
    if "pretrained" in run.config:
        name = settings["language_model"]
        name = "a SmolVLM from the author's folder" if Path(name).is_absolute() else name
        facts.insert(1, f"Language model: {name}, which this folder does not hold")
    rows: list[list[Cell | str]] = [
        [label(key), score_cell(summary, key), score_cell(baseline, key)]
        for key in score_keys([summary])
        if summary[key] is not None
    ]
    notes = [f"{PLAIN.note} In brackets: 95% intervals.", summary.get("verdict", "")]
    header = ["", "this model", "one constant caption"]
    table = Table(f"Scores on the {split} split", header, rows, list(filter(None, notes)))
    listed = "".join(f"- {markdown_text(fact)}\n" for fact in facts)
    head = _HEAD.format(kind="captioner", answer="a sentence comes out.")
    limits = _LIMITS.format(text=_ALL_TEXT if with_captions else _COMMON_TEXT)
    if settings["model"] == "detector":
        head, limits = _HEAD.format(kind="detector", answer=_DETECTOR_ANSWER), _DETECTOR_LIMITS
    return "\n".join([head, listed, to_markdown(table), limits])
