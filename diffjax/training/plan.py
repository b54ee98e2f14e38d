"""What a training command will do. All that can be refused is refused here, before any writing."""

import logging
from dataclasses import asdict, dataclass, replace
from typing import Any

from diffjax.backbones.weights import weights_digest
from diffjax.datasets.config import PublishedConfig
from diffjax.datasets.own_pairs import SplittingConfig
from diffjax.errors import SettingsError, WeightsError
from diffjax.features.store import FeatureStore
from diffjax.inference.network import Network, network_of
from diffjax.options import Values
from diffjax.records import SPLITS, Dataset, Weights
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import Artifacts, pretrained_record
from diffjax.runs.stored_settings import require_same_settings, stored_settings
from diffjax.settings import Settings, presets
from diffjax.settings.data import data_path, usable_dataset
from diffjax.settings.parts import PARTS, flattened
from diffjax.text.interface import Tokenizer
from diffjax.training import parallel
from diffjax.training.counting import suggest_language_model, tokenizer_for, training_warnings
from diffjax.training.fitting import training_devices
from diffjax.training.labels import has_captions, training_data
from diffjax.training.log import summary_writer_class
from diffjax.training.warm_start import Source

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    settings: Settings
    dataset: Dataset
    store: FeatureStore
    backbone: Weights
    vocabulary: Tokenizer
    network: Network | None
    source: Source | None  # of --init_from
    stored: Artifacts | None  # of a run that is resumed
    warnings: list[str]

    def config(self) -> dict[str, Any]:
        settings, dataset = self.settings, self.dataset
        fingerprints = {k: self.store.fingerprint(pairs) for k, pairs in dataset.splits.items()}
        data = settings.data_config
        rules = asdict(data.reading_rules) if isinstance(data, SplittingConfig) else None
        return {
            "settings": settings.values(),
            "data": {
                "name": dataset.name,
                "provenance": dataset.provenance,
                "augmented": data.is_augmented,
                "reading_rules": rules,
                "fingerprint": fingerprints["train"][:32] + fingerprints["val"][:32],
                "split_fingerprints": fingerprints,
                "pairs": {split: len(pairs) for split, pairs in dataset.splits.items()},
            },
            "backbone": {
                **settings.features.description(),
                "weights": settings.weights or settings.backbone_config.hub_name,
                "weights_sha256": weights_digest(self.backbone),
            },
            **pretrained_record(settings),
        }


def plan_run(run: RunFolder, chosen: Values, trust_code: bool) -> Plan:
    flags = flattened({name: value for name, value in chosen.items() if value is not None})
    run.require_room()
    parallel.require_joined_hosts()
    for part in PARTS.keys() & flags.keys():
        PARTS[part].find(flags[part])  # To name a class is to agree to its import.
    settings, dataset, source, stored = (_resumed if run.exists else _new)(run, flags, trust_code)
    if path := data_path(settings):
        settings = replace(settings, data=str(path.absolute()))
    dataset = training_data(dataset, settings)
    presets.warn_of_unread_flags(flags, settings)
    settings.model_config.check_settings(settings)
    if settings.tensorboard:
        summary_writer_class()
    if source is not None:
        source.require_fit(settings)
    vocabulary = stored.vocabulary if stored else tokenizer_for(dataset, settings)
    if not stored and "max_length" not in flags:
        settings = _with_room_for_captions(settings, dataset, vocabulary)
    if network := network_of(settings, len(vocabulary)):
        training_devices(network)
    counts = " / ".join(f"{len(dataset.splits[split]):,}" for split in SPLITS)
    logger.info("%s: %s pairs (train / val / test). %s", dataset.name, counts, dataset.provenance)
    store = FeatureStore(settings.features, settings.proposer, settings.align, settings.cache_dir)
    warnings = [*dataset.warnings, *training_warnings(dataset, settings, store, vocabulary)]
    if not stored:
        suggest_language_model(dataset, settings)
    # A resumed run uses its own copy of the backbone, and so needs no network.
    is_kept = stored and settings.weights == run.recorded("settings").get("weights")
    backbone = _backbone(settings, stored if is_kept else source.artifacts if source else None)
    return Plan(settings, dataset, store, backbone, vocabulary, network, source, stored, warnings)


_Start = tuple[Settings, Dataset, Source | None, Artifacts | None]


def _new(run: RunFolder, flags: Values, trust_code: bool) -> _Start:
    source = Source.read(flags["init_from"], trust_code) if flags.get("init_from") else None
    flags = (presets.inherited(source.settings) if source else {}) | flags
    dataset = usable_dataset(presets.resolve(flags))
    flags = flags if has_captions(dataset) else {"model": "detector"} | flags
    return presets.resolve(flags, dataset), dataset, source, None


def _resumed(run: RunFolder, flags: Values, trust_code: bool) -> _Start:
    settings = presets.resumed(stored_settings(run, trust_code=trust_code), flags)
    require_same_settings(run, settings, trust_code)
    needs_source = settings.init_from and not any(run.checkpoints.glob("*[0-9]"))
    source = Source.read(settings.init_from, trust_code) if needs_source else None
    return settings, usable_dataset(settings), source, Artifacts.read(run, settings)


def _with_room_for_captions(settings: Settings, dataset: Dataset, tokenizer: Tokenizer) -> Settings:
    """Unless the data set's recipe has a limit of its own."""
    config = settings.data_config
    recipe = config.recipe(settings.preset, settings.model)
    if isinstance(config, PublishedConfig) or "max_length" in recipe:
        return settings
    pairs = dataset.splits["train"] + dataset.splits["val"]
    # The end of a caption takes a place too, and its start none.
    longest = max(len(tokenizer.tokens_of(text)) - 1 for pair in pairs for text in pair.captions)
    # In steps, so that a few more words need no new compilation.
    return replace(settings, max_length=max(settings.max_length, longest + -longest % 16))


def _backbone(settings: Settings, earlier: Artifacts | None) -> Weights:
    if settings.weights and RunFolder(settings.weights).has(names.arrays(names.BACKBONE)):
        raise WeightsError(
            f"--weights={settings.weights} is a run, not a backbone's file. To start from that "
            f"run, give --init_from={settings.weights}."
        )
    weights = earlier.backbone if earlier else settings.backbone_config.load(settings.weights)
    if settings.fine_tune and not any(map(settings.backbone_config.is_fine_tuned, weights)):
        raise SettingsError(
            f"--fine_tune finds no weights to train in {settings.backbone_config}. "
            "A ResNet needs --stage=2 or more, and your own backbone `is_fine_tuned`."
        )
    return weights
