"""Scoring a trained run on a split."""

import contextlib
import functools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from diffjax.datasets.config import ExtraTest
from diffjax.datasets.references import with_references_only
from diffjax.errors import RunError
from diffjax.features.store import FeatureStore
from diffjax.images.registration import match
from diffjax.inference.captioner import Captioner
from diffjax.inference.trained import TrainedModel
from diffjax.metrics.changes import is_unchanged
from diffjax.metrics.constant_baseline import best_constant_caption
from diffjax.metrics.evaluation import (
    PAIRS_THAT_TEACH_WORDING,
    Evaluation,
    cider_of,
    evaluate_captions,
)
from diffjax.metrics.facts import FactCheck, describe_wrong
from diffjax.metrics.meteor import start_meteor
from diffjax.metrics.regions import mask_counts
from diffjax.metrics.statistics import scores_of
from diffjax.metrics.verdict import verdict
from diffjax.models.detector import DetectorConfig
from diffjax.pipeline import Pipeline
from diffjax.records import Caption, Dataset, Pair
from diffjax.reports.gallery import Example, chosen_examples, save_gallery, spread
from diffjax.runs import RunFolder, names
from diffjax.vocabulary import sentence_of
from diffjax.workflows.evaluation.slow_metrics import SLOW_METRICS, SlowMetrics

logger = logging.getLogger(__name__)

_QUICK_METRICS = ("bleu", "rouge", "cider")
_ONLY_A_DETECTOR = "Only a change detector was trained, so changes are not described. "


class Evaluator:
    """Captions and scores splits, and writes predictions, statistics and gallery to `output`.

    `constants` are baseline captions by their keys in a summary; others are chosen from `dataset`.
    """

    def __init__(
        self,
        model: TrainedModel,
        dataset: Dataset,
        store: FeatureStore,
        output: RunFolder,
        constants: Mapping[str, str | None] | None = None,
    ):
        self._constants = constants or {}
        self._model, self._settings = model, model.settings
        self._dataset, self._store, self._output = dataset, store, output
        self._describes = not isinstance(self._settings.model_config, DetectorConfig)

    def evaluate_new_model(self, slow: SlowMetrics) -> dict[str, Any]:
        logger.info("Scoring the best model.")
        if slow.meteor and self._describes:
            start_meteor()
        results = self.evaluate("val", SlowMetrics()) | self.evaluate("test", slow)
        self._save_examples()
        return results

    def evaluate(self, split: str, slow: SlowMetrics) -> dict[str, Any]:
        """The summaries of the split and of the data set's extra tests for it, by name."""
        tests = {split: ExtraTest(self._dataset.splits[split], split, self._dataset.provenance)}
        tests |= self._settings.data_config.extra_tests(self._dataset)
        results = {}
        for name, test in tests.items():
            if test.split == split:
                given = with_references_only(test.pairs)
                test = replace(test, pairs=self._store.matched(given))
                evaluation, findings = self._score(name, test, slow)
                results[name] = evaluation.summary
                if name == "test":
                    self._save_gallery(given, evaluation, findings)
        return results

    def _captions(self, pairs: Sequence[Pair], attention: bool = False) -> Iterator[Caption]:
        encoder = self._store.encoder(pairs, self._store.features(pairs, self._model.backbone))
        pipeline = Pipeline(replace(self._model, encoder=encoder, attention=attention))
        return pipeline(self._store.image_pairs(pairs))

    def _changed(self, pairs: Sequence[Pair]) -> list[Pair]:
        return [pair for pair in pairs if not is_unchanged(pair, self._dataset.grammar)]

    @functools.cached_property
    def _constant_caption(self) -> str | None:
        if "constant" in self._constants:
            return self._constants["constant"]
        train, val = self._dataset.splits["train"], self._dataset.splits["val"]
        return best_constant_caption(train, val) if train and val else None

    @functools.cached_property
    def _constant_for_changed(self) -> str | None:
        if "constant_changed" in self._constants:
            return self._constants["constant_changed"]
        train, val = (self._changed(self._dataset.splits[split]) for split in ("train", "val"))
        return best_constant_caption(train, val) if train else None

    def _score(
        self, name: str, test: ExtraTest, slow: SlowMetrics
    ) -> tuple[Evaluation, list[Caption]]:
        pairs, config = test.pairs, self._settings.data_config
        has_boxes = any(p.change and (p.change.box_before or p.change.box_after) for p in pairs)
        texts, written, maps, findings = [], [], [], []
        rewrite = test.rewrite or (lambda text, _: text)
        for pair, caption in zip(pairs, self._captions(pairs, attention=has_boxes), strict=True):
            texts.append(rewrite(sentence_of(caption.words), pair))  # scores ignore the spelling
            written.append({"image_id": pair.id, "caption": rewrite(caption.text, pair)})
            findings.append(replace(caption, attention=None))
            if caption.attention is not None:
                maps.append(caption.attention.words.mean(0))
        earlier = self._holding(set(SLOW_METRICS) - set(slow.names), name, written)
        self._output.write_json(names.of_split(names.PREDICTIONS, name), written)
        score = functools.partial(
            evaluate_captions,
            pairs,
            grammar=self._dataset.grammar,
            metrics=(*_QUICK_METRICS, *slow.names) if self._describes else (),
            use_java=self._describes,
            spice_jars=slow.jars,
            task_metrics=config.metrics,
            decisive=config.decisive_metrics,
            training=self._dataset.splits["train"][:PAIRS_THAT_TEACH_WORDING],
            facts=self._dataset.facts,
        )
        has_outlines = self._model.outliner is not None
        counts, warnings = mask_counts(
            pairs, findings, self._settings.features.size_of, has_outlines
        )
        evaluation = score(texts, attention=maps or None, findings=findings, against_masks=counts)
        summary = evaluation.summary
        if has_outlines:
            summary["trained_with_masks"] = True
        summary["warnings"] += warnings
        summary |= {"provenance": test.provenance, "decoding": self._settings.decoding}
        if self._constant_caption is not None:
            baseline = score([self._constant_caption] * len(pairs)).summary
            scores = {key: value for key, value in baseline.items() if isinstance(value, float)}
            summary["constant"] = {"caption": self._constant_caption, **scores}
        if "changed_cider" in summary and (constant := self._constant_for_changed):
            changed = self._changed(pairs)
            same = [constant] * len(changed)
            checked = FactCheck(self._dataset.facts, changed, same, [False] * len(changed))
            scores = {"cider": cider_of(changed, same), **scores_of(checked.counts())}
            summary["constant_changed"] = {"caption": constant, **scores}
        summary["verdict"] = _ONLY_A_DETECTOR * (not self._describes) + verdict(summary)
        if earlier is not None:
            both = map(_with_slow_metrics, earlier, (summary, evaluation.statistics))
            evaluation = replace(evaluation, summary=next(both), statistics=next(both))
        self._output.write_json(
            names.of_split(names.STATISTICS, name), evaluation.statistics, indent=None
        )
        return evaluation, findings

    def _holding(
        self, metrics: set[str], name: str, predictions: list[Any]
    ) -> tuple[Any, Any] | None:
        """The stored summary and statistics, if they hold any of `metrics` for these captions."""
        output = self._output
        summary = output.results().get(name, {})
        with contextlib.suppress(RunError):  # Scoring again is the remedy for a damaged file.
            if (
                any(summary.get(metric) is not None for metric in metrics)
                and output.read_json(names.of_split(names.PREDICTIONS, name), list) == predictions
            ):
                return summary, output.read_json(names.of_split(names.STATISTICS, name))
        return None

    def _save_gallery(
        self, given: Sequence[Pair], evaluation: Evaluation, findings: list[Caption]
    ) -> None:
        order, matched = chosen_examples(evaluation.faults), self._store.matched(given)
        captions: Iterable[Caption] = (findings[i] for i in order)
        if self._model.predictor and self._model.predictor.has_maps:
            captions = self._captions([matched[i] for i in order], attention=True)

        def example(i: int, caption: Caption) -> Example:
            pair = self._settings.features.read_pair(given[i].before, given[i].after)
            if matched[i].before != given[i].before:  # Its boxes are not yet in its own pixels.
                pair = match(pair, self._settings.align)
                regions = [
                    replace(x, before_box=pair.to_before.box(x.box)) for x in caption.regions or ()
                ]
                caption = replace(caption, regions=tuple(regions), not_compared=pair.not_compared())
            wrong = tuple(describe_wrong(evaluation.wrong_facts[i]))
            return Example(
                given[i].id, pair, caption, given[i].captions, evaluation.faults[i], wrong
            )

        save_gallery(self._output.path, map(example, order, captions))

    def _save_examples(self) -> None:
        """A few test captions, and one pair of inputs for the user's first `diffjax caption`."""
        test = self._dataset.splits["test"]
        pairs = [test[i] for i in spread(range(len(test)), 4)]
        examples = [
            # One by one, which also leaves that program compiled for `diffjax caption`.
            {
                "image_id": pair.id,
                "caption": Captioner(self._model).caption(pair.before, pair.after).text,
                "reference": " ".join(next(iter(pair.captions), "").split()),
            }
            for pair in pairs
        ]
        self._output.write_json(names.EXAMPLE_CAPTIONS, examples)
        for name, source in (("before", pairs[0].before), ("after", pairs[0].after)):
            suffix, content = self._settings.features.example_file(source)
            self._output.write_bytes(f"{names.EXAMPLES}/{name}{suffix}", content)


def _with_slow_metrics(old: Any, new: Any) -> Any:
    """Nothing else is kept: the facts of an earlier scoring may have been other columns."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    slow = {key: value for key, value in old.items() if key in SLOW_METRICS}
    return slow | {key: _with_slow_metrics(old.get(key), value) for key, value in new.items()}
