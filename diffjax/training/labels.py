"""The data of a run that trains only the detector: whether each pair changed, and nothing more."""

import logging
from dataclasses import replace

from diffjax.errors import DataError
from diffjax.files.problems import some
from diffjax.metrics.changes import is_unchanged
from diffjax.models.detector import CHANGED, UNCHANGED, DetectorConfig
from diffjax.records import Dataset, Pair
from diffjax.settings import Settings

logger = logging.getLogger(__name__)


def has_captions(dataset: Dataset) -> bool:
    return any(any(pair.captions) for pair in dataset.pairs)


def _as_labels(dataset: Dataset) -> Dataset:
    """Each pair's one caption becomes the detector's right answer, so it is scored as any model."""

    def is_labelled(pair: Pair) -> bool:
        return bool(pair.change) or any(pair.captions)

    def labelled(pair: Pair) -> Pair:
        answer = UNCHANGED if is_unchanged(pair, dataset.grammar) else CHANGED
        return replace(pair, captions=(answer,))

    splits = {
        split: [labelled(pair) for pair in pairs if is_labelled(pair)]
        for split, pairs in dataset.splits.items()
    }
    if empty := [split for split, pairs in dataset.splits.items() if pairs and not splits[split]]:
        raise DataError(
            f"No pair of the {' and '.join(empty)} split says whether it changed. Write 1 or 0 "
            "in the column 'changed' of more pairs."
        )
    warnings = dataset.warnings
    if blank := [pair.id for pair in dataset.pairs if not is_labelled(pair)]:
        warnings += (
            f"{len(blank):,} of {len(dataset.pairs):,} pairs do not say whether they changed, and "
            f"are neither trained on nor scored: {some(blank, 3)}",
        )
        logger.warning("%s", warnings[-1])
    return replace(dataset, splits=splits, grammar=None, facts={}, warnings=warnings)


def data_for_model(dataset: Dataset, settings: Settings) -> Dataset:
    """What the run's model is trained on and scored against."""
    if isinstance(settings.model_config, DetectorConfig):
        return _as_labels(dataset)
    if not has_captions(dataset):
        raise DataError(
            f"--model={settings.model} needs captions, and {settings.data} has none. Write some, "
            "or train only a change detector, with --model=detector."
        )
    return dataset


def training_data(dataset: Dataset, settings: Settings) -> Dataset:
    labels = data_for_model(dataset, settings)
    if not isinstance(settings.model_config, DetectorConfig):
        return dataset
    if has_captions(dataset):
        logger.warning(
            "This run trains only a change detector, although the data has captions. For a model "
            "that writes them, train in another --workdir without --model=detector."
        )
    else:
        logger.info("The data has no captions, so only a change detector is trained.")
    if lacking := {CHANGED, UNCHANGED} - {pair.captions[0] for pair in labels.splits["train"]}:
        raise DataError(
            f"The train split has no {'changed' if CHANGED in lacking else 'unchanged'} pair, and "
            "a detector learns from both kinds. Add some, with 1 or 0 in the column 'changed'."
        )
    return labels
