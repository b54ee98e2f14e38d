"""Scoring a trained run on a split."""

import functools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax import atomic
from diffjax.backbones.weights import weights_digest
from diffjax.errors import SettingsError
from diffjax.features.cache import FeatureCache
from diffjax.images import load_image
from diffjax.metrics.evaluation import Evaluation, evaluate_captions
from diffjax.metrics.floor import best_constant_caption
from diffjax.records import SPLITS, Caption, Dataset, Pair
from diffjax.reports.gallery import GALLERY_SIZE, Example, save_gallery
from diffjax.settings import Settings
from diffjax.workflows import data
from diffjax.workflows.caches import cache_root
from diffjax.workflows.captioning import Captioner, load
from diffjax.workflows.reporting import report
from diffjax.workflows.run_folder import RunFolder
from diffjax.worlds.blocks.relabelling import relabel, restore_names

logger = logging.getLogger(__name__)

_QUICK_METRICS = ("bleu", "rouge", "cider")


class Evaluator:
    """Captions and scores splits, and writes predictions, statistics and gallery to `output`."""

    def __init__(self, captioner: Captioner, settings: Settings, dataset: Dataset, output: Path):
        self._captioner, self._settings = captioner, settings
        self._dataset, self._output = dataset, output
        self._cache = FeatureCache(
            cache_root(settings.cache_dir), settings.features, weights_digest(captioner.backbone)
        )

    def evaluate(self, split: str, meteor: bool) -> dict[str, Any]:
        """The split's summary by its name; for BLOCKS, also that of `<split>_relabelled`."""
        pairs = self._dataset.splits[split]
        has_boxes = any(p.change and (p.change.box_before or p.change.box_after) for p in pairs)
        texts, maps = [], []
        for caption in self._captions(pairs, attention=has_boxes):
            texts.append(caption.text)
            if caption.attention is not None:
                maps.append(caption.attention.words.mean(0))
        evaluation = self._score(split, pairs, texts, self._dataset.provenance, meteor, maps)
        results = {split: evaluation.summary}
        if split == "test":
            self._save_gallery(pairs, evaluation.mistakes)
        if split != "train" and self._settings.dataset == "blocks":
            results[f"{split}_relabelled"] = self._relabelled(split, meteor).summary
        return results

    def _captions(self, pairs: Sequence[Pair], attention: bool = False) -> Iterator[Caption]:
        features = self._cache.features(data.images_of(pairs), self._captioner.extractor)
        images = [(pair.before, pair.after) for pair in pairs]
        return self._captioner.caption_many(images, attention=attention, features=features)

    def _relabelled(self, split: str, meteor: bool) -> Evaluation:
        drawn = data.drawn_blocks(self._settings)
        pairs = drawn.splits[split]
        captions = self._captions([relabel(pair) for pair in pairs])
        texts = [restore_names(c.text, pair) for c, pair in zip(captions, pairs, strict=True)]
        provenance = f"{drawn.provenance} The marks are shuffled."
        return self._score(f"{split}_relabelled", pairs, texts, provenance, meteor)

    @functools.cached_property
    def _constant_caption(self) -> str | None:
        train, val = self._dataset.splits["train"], self._dataset.splits["val"]
        return best_constant_caption(train, val) if train and val else None

    def _score(
        self,
        name: str,
        pairs: Sequence[Pair],
        texts: list[str],
        provenance: str,
        meteor: bool,
        maps: Sequence[Any] = (),
    ) -> Evaluation:
        predictions = [{"image_id": p.id, "caption": t} for p, t in zip(pairs, texts, strict=True)]
        atomic.write_json(self._output / "predictions" / f"{name}.json", predictions)
        score = functools.partial(
            evaluate_captions,
            pairs,
            grammar=self._dataset.grammar,
            metrics=(*_QUICK_METRICS, "meteor") if meteor else _QUICK_METRICS,
            use_java=meteor,
        )
        evaluation = score(texts, attention=maps or None)
        evaluation.summary["provenance"] = provenance
        if self._constant_caption is not None:
            floor = score([self._constant_caption] * len(pairs)).summary
            scores = {key: value for key, value in floor.items() if isinstance(value, float)}
            evaluation.summary["constant"] = {"caption": self._constant_caption, **scores}
        atomic.write_json(self._output / "statistics" / f"{name}.json", evaluation.statistics, None)
        return evaluation

    def _save_gallery(self, pairs: Sequence[Pair], mistakes: list[bool]) -> None:
        """An even sample of the split, with room kept for mistakes."""
        wrong = [i for i, mistake in enumerate(mistakes) if mistake]
        chosen = set(_spread(wrong, GALLERY_SIZE // 3))
        rest = [i for i in range(len(pairs)) if i not in chosen]
        order = sorted(chosen | set(_spread(rest, GALLERY_SIZE - len(chosen))))
        captions = self._captions([pairs[i] for i in order], attention=True)
        examples = []
        for i, caption in zip(order, captions, strict=True):
            before, after = load_image(pairs[i].before), load_image(pairs[i].after)
            for image in (before, after):
                image.thumbnail((960, 960))  # dozens of whole photographs would fill the memory
            examples.append(
                Example(pairs[i].id, before, after, caption, pairs[i].captions, mistakes[i])
            )
        save_gallery(self._output, examples)

    def save_examples(self) -> None:
        """A few test captions, and one pair of images for the user's first `diffjax caption`."""
        test = self._dataset.splits["test"]
        pairs = [test[i] for i in _spread(list(range(len(test))), 4)]
        examples = [
            # One by one, which also leaves that program compiled for `diffjax caption`.
            {
                "image_id": pair.id,
                "caption": self._captioner.caption(pair.before, pair.after).text,
                "reference": " ".join(next(iter(pair.captions), "").split()),
            }
            for pair in pairs
        ]
        atomic.write_json(self._output / "examples" / "captions.json", examples)
        for name, image in (("before", pairs[0].before), ("after", pairs[0].after)):
            load_image(image).save(self._output / "examples" / f"{name}.png", compress_level=1)


def _spread(items: list[int], count: int) -> list[int]:
    count = min(count, len(items))
    return [items[i * len(items) // count] for i in range(count)]


def evaluate(
    workdir: Path | str,
    split: str = "test",
    *,
    data: Path | str | None = None,
    cache_dir: Path | str | None = None,
    meteor: bool = True,
) -> dict[str, Any]:
    """Scores the run's best model, and returns the summaries by split.

    Scores on other data than the run's own go to a subfolder, and leave results.json alone.
    """
    split = {"valid": "val", "validation": "val", "dev": "val"}.get(split.lower(), split.lower())
    if split not in SPLITS:
        raise SettingsError(f"--split={split} is not one of {', '.join(SPLITS)}.")
    run = RunFolder(workdir)
    settings = run.settings()
    settings = replace(settings, data=str(data or settings.data), cache_dir=str(cache_dir or ""))
    return _evaluate(run, settings, split, meteor)


def _evaluate(run: RunFolder, settings: Settings, split: str, meteor: bool) -> dict[str, Any]:
    dataset = data.usable_dataset(settings, [split])
    captioner = load(run.path, cache_dir=settings.cache_dir)
    fingerprint = data.fingerprint(dataset.splits[split])
    is_own = fingerprint == run.config()["data"]["split_fingerprints"][split]
    folder = "." if is_own else f"other-data/{fingerprint[:12]}"
    output = run.path / folder
    with run.locked():
        results = Evaluator(captioner, settings, dataset, output).evaluate(split, meteor)
        has_results = (output / "results.json").exists()
        earlier = run.read_json(f"{folder}/results.json") if has_results else {}
        atomic.write_json(output / "results.json", earlier | results)
        if is_own:
            report([run.path])
        else:
            logger.info("This is not the run's own %s split; its files are in %s.", split, output)
    return results
