"""The README of an export: what the model is, how well it does, and where it fails."""

from diffjax.metrics.summary import baseline_of, label, score_keys
from diffjax.reports.scored_run import Run
from diffjax.reports.tables import PLAIN, Cell, Table, markdown_text, score_cell, to_markdown

_HEAD = """---
library_name: diffjax
pipeline_tag: image-to-text
tags:
- change-captioning
---

# A change captioner

A before and an after image go in, and a sentence comes out.

```python
import diffjax

caption = diffjax.load("FOLDER, or OWNER/NAME on the hub").caption("before.jpg", "after.jpg")
print(caption.text, caption.confidence, caption.change_probability, caption.regions)
```
"""
_LIMITS = """## Limits

The scores hold for pairs like those it was trained on. It can only name the kinds of change that
its training captions name. `unfamiliar` marks images unlike the training images, and a high
`change_probability` beside a caption of no change marks a change that it has no words for.
`reversed` marks a change that runs against all that it was trained on.

This folder holds no image. It does hold the words and common phrases of the training captions,
perhaps whole captions too, and the backbone's weights, which keep their own licence. The training
data's terms may apply.
"""


def model_card(run: Run, backbone_source: str) -> str:
    split, summary = next(iter(run.summaries.items()))
    settings, baseline = run.settings, baseline_of(summary)
    seen = settings | run.config["backbone"]  # rounded to what the backbone takes
    source = "weights of the author's own" if settings.get("weights") else backbone_source
    counts = ", ".join(f"{n:,} for {name}" for name, n in run.data.get("pairs", {}).items())
    facts = [
        f"Model: {settings['model']}, on {settings['backbone']}" + f" ({source})" * bool(source),
        f"Images: stretched to {seen['image_width']}x{seen['image_height']} pixels",
        f"Data: {run.dataset}; pairs: {counts}. {run.provenance(split)}".strip(),
        f"Training: {run.effort.get('steps', 0):,} steps, with seed {settings['seed']}",
    ]
    rows: list[list[Cell | str]] = [
        [label(key), score_cell(summary, key), score_cell(baseline, key)]
        for key in score_keys([summary])
        if summary[key] is not None
    ]
    notes = [f"{PLAIN.note} In brackets: 95% intervals.", summary.get("verdict", "")]
    header = ["", "this model", "one constant caption"]
    table = Table(f"Scores on the {split} split", header, rows, list(filter(None, notes)))
    listed = "".join(f"- {markdown_text(fact)}\n" for fact in facts)
    return "\n".join([_HEAD, listed, to_markdown(table), _LIMITS])
