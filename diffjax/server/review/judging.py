"""What the adviser's process computes for a pair."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from diffjax.detection.changes import changes
from diffjax.inference.loading import load
from diffjax.options import values_of
from diffjax.reports.answers import caption_values, region_values
from diffjax.server.doubts import doubts_of
from diffjax.server.review.adviser import Brief, Opinion
from diffjax.server.review.looks import looks_of


def judge(brief: Brief) -> Callable[[str, str], Opinion]:
    framing = brief.framing()
    levels, unaligned = framing.spec.levels, replace(framing, align=False)
    how: dict[str, Any] = {"align": framing.align, "tile": framing.tile}
    captioner = load(brief.workdir, trust_code=brief.trust_code) if brief.workdir else None

    def opinion_of(before: str, after: str) -> Opinion:
        if captioner:
            caption = captioner.caption(before, after, **how)
            regions, changed = caption.regions, not captioner.denies_change(caption)
            answer, doubts = caption_values(caption), doubts_of(caption, not changed)
        else:
            found = changes(before, after, **how, **values_of(levels), weights=brief.weights)
            regions, changed = found.regions, bool(found.regions)
            answer = {"score": found.score, "regions": region_values(regions)}
            doubts = ["unaligned"] * (found.aligned is False)
        box = regions[0].box if regions else None
        looks = looks_of(unaligned.canvas(before, after), box)
        return {"answer": answer, "doubts": doubts, "changed": changed, "looks": looks}

    return opinion_of
