"""What the adviser's process computes for a pair."""

from collections.abc import Callable

from diffjax.detection.untrained import UntrainedDetector
from diffjax.pipeline import Pipeline
from diffjax.server.review.adviser import Brief, Opinion
from diffjax.server.review.looks import looks_of


def judge(brief: Brief) -> Callable[[str, str], Opinion]:
    captioner, (spec, align) = None, brief.reading()
    if brief.workdir:
        from diffjax.inference.loading import load  # and with it JAX

        captioner = load(brief.workdir, trust_code=brief.trust_code)
    model = captioner.model if captioner else UntrainedDetector(spec.levels, brief.weights)
    pipeline = Pipeline(model, align, brief.tile)

    def opinion_of(before: str, after: str) -> Opinion:
        (result,) = pipeline([(before, after)])
        doubts = (
            captioner.doubts(result) if captioner else ["unaligned"] * (result.aligned is False)
        )
        box = result.regions[0].box if result.regions else None
        looks = looks_of(spec.read_pair(before, after), box)
        return {"answer": result.to_dict(), "doubts": doubts, "looks": looks}

    return opinion_of
