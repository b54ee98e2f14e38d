"""Writing the run of an imported checkpoint."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from diffjax.errors import RunError
from diffjax.features.normaliser import fit_normaliser
from diffjax.features.store import FeatureStore
from diffjax.inference.network import Network
from diffjax.options import Values
from diffjax.records import SPLITS, Dataset
from diffjax.runs import RunFolder, names
from diffjax.runs.artifacts import Artifacts
from diffjax.settings.data import data_path, usable_dataset
from diffjax.settings.presets import resolve, warn_of_unread_flags
from diffjax.text.phrase_counts import PhraseCounts
from diffjax.training.plan import Plan
from diffjax.workflows.importing.checkpoint import AuthorsCheckpoint, read_vocabulary


def import_checkpoint(checkpoint: Path, vocabulary: Path, workdir: Path, chosen: Values) -> None:
    """`chosen` are flags of `train`, which win over what the checkpoint shows."""
    run = RunFolder(workdir)
    if run.exists:
        raise RunError(f"{run.path} holds a run already; choose another --workdir.")
    run.require_room()
    theirs, (words, ids) = AuthorsCheckpoint.read(checkpoint), read_vocabulary(vocabulary)
    flags = {"preset": "paper", "normalise": "none"} | theirs.flags() | chosen
    # That code divides twice where it resizes, which Spot-the-Diff's images do not need.
    if (theirs.model, flags.get("dataset")) != ("diff", "spot_the_diff"):
        flags = {"authors_pixels": theirs.model} | flags
    settings = resolve(flags)
    warn_of_unread_flags(chosen, settings)
    dataset = Dataset(settings.dataset, {split: [] for split in SPLITS})
    if path := data_path(settings):
        dataset = usable_dataset(settings, ["test"])
        settings = replace(resolve(flags, dataset), data=str(path.absolute()))
    network, spec = Network(settings, len(words)), settings.features
    params, config = theirs.params(network, ids), settings.backbone_config
    if theirs.model == "diff" and config.reads_pictures:
        resnet: Any = config
        backbone = theirs.resnet(settings.backbone, resnet.stage)
    else:
        backbone = config.load(settings.weights)
    store = FeatureStore(spec, cache_dir=settings.cache_dir)
    plan = Plan(settings, dataset, store, backbone, words, network, None, None, [])
    record = plan.config() | {"imported": checkpoint.name}
    with run.locked():
        normaliser = fit_normaliser("none", [], spec.channels)
        Artifacts(words, PhraseCounts(), backbone, normaliser).write(run)
        run.write_arrays(names.EXPORTED_MODEL, params)
        run.write_config(**record)
