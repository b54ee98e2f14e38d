"""The settings that belong to no model, data set or backbone. A docstring heads its --help."""

from dataclasses import dataclass

from diffjax.options import option


@dataclass(frozen=True)
class Choices:
    """What to train"""

    data: str = option("", "A data set's folder, or a file of your own pairs.", free=True)
    dataset: str = option("pairs", "The kind of data.")
    model: str = option("focus", "The model.")
    backbone: str = option("resnet18", "The image encoder.")
    weights: str = option(
        "", "Its weights: a .safetensors file or a hub name. Empty: its own.", free=True
    )
    preset: str = option(
        "quick", "quick: minutes on two cores. paper: as published.", choices=("quick", "paper")
    )
    seed: int = option(0, "Seeds the weights, the batches and dropout.")
    init_from: str = option("", "Start from this run's model, backbone and weights.")


@dataclass(frozen=True)
class Images:
    """Images and features"""

    image_height: int = option(224, "Images are stretched to this height.", least=16, most=4096)
    image_width: int = option(224, "Images are stretched to this width.", least=16, most=4096)
    bands: str = option("", "Which bands are red, green and blue, from 1: 4,3,2.")
    value_range: str = option("", "The values that are black and white: 0,4095.")
    align: bool = option(False, "Undo a camera's motion first. On for closeup and vlm.")
    pool: int = option(0, "Pool the features to this many cells a side; 0: no pooling.", most=256)
    normalise: str = option(
        "standard",
        "How features are normalised, by statistics of the training split.",
        choices=("none", "standard", "pca", "zca"),
    )


@dataclass(frozen=True)
class Words:
    """Captions"""

    min_word_count: int = option(2, "Rarer training words are unknown to the model.", least=1)
    max_vocabulary: int = option(10_000, "The most words that the model knows.", least=1)
    vocabulary_multiple: int = option(
        1,
        "With more words than this, the model has room for a multiple of it, so that a few more "
        "or fewer need no new compilation.",
        least=1,
        most=10_000,
    )
    max_length: int = option(
        32,
        "The most words (for vlm, tokens) in a caption. If not given, it fits your longest.",
        least=2,
    )


@dataclass(frozen=True)
class Optimisation:
    """Batches and the optimizer"""

    steps: int = option(3000, "The length of the learning rate's schedule.", least=1)
    max_steps: int = option(
        0, "Stop here, counting all stages; 0: at their end. Raise it to go on.", free=True
    )
    batch_size: int = option(8, "Pairs in a step, over all devices.", least=1)
    captions_per_pair: int = option(3, "Captions drawn for each pair of a step.", least=1)
    visits_per_epoch: int = option(3, "How often an epoch shows each pair.", least=1)
    group_by_length: bool = option(True, "Put captions of like length in one batch.")
    by_scene: bool = option(
        False, "A batch holds a changed and an unchanged pair of each scene, with separate losses."
    )
    learning_rate: float = option(1e-3, "Adam's peak rate.", least=1e-12, most=1e30)
    schedule: str = option(
        "linear",
        "linear: warm up, then fall to a twentieth at --steps. steps: tenfold down every 15 "
        "epochs. shares: tenfold down at 37% and 74% of --steps.",
        choices=("linear", "constant", "steps", "shares"),
    )
    beta2: float = option(0.98, "Adam's second decay rate.", most=0.999999)
    epsilon: float = option(1e-9, "Adam's epsilon.", least=1e-30)
    weight_decay: float = option(0.05, "Decoupled decay of the weight matrices.")
    clip_norm: float = option(1.0, "The largest gradient norm; 0: no clipping.")
    label_smoothing: float = option(0.1, "Probability spread over all words.", most=0.95)


@dataclass(frozen=True)
class Stages:
    """Validation and further stages"""

    eval_every: int = option(500, "Steps between validations; 0: one epoch.")
    max_val_pairs: int = option(400, "Validation during training uses so many pairs; 0: all.")
    patience: int = option(6, "End a stage after so many validations without gain; 0: never.")
    fine_tune: bool = option(False, "Add a stage that also trains the backbone's later layers.")
    frozen_steps: int = option(0, "Start fine-tuning here at the latest; 0: half of --steps.")
    fine_tune_learning_rate: float = option(1e-4, "That stage's rate.", least=1e-12)
    fine_tune_batch_size: int = option(0, "That stage's batch; 0: --batch_size.")
    keep_optimizer: bool = option(False, "That stage goes on with Adam's moments.")
    self_critical_steps: int = option(
        0, "Add so many steps that train on CIDEr itself. Raise it to go on.", free=True
    )
    self_critical_learning_rate: float = option(1e-4, "That stage's rate.", least=1e-12)
    self_critical_weight: float = option(2.0, "Its loss's weight beside the cross-entropy.")
    outlines: bool = option(
        True, "Learn outlines from the table's masks, if it has any.", free=True
    )


@dataclass(frozen=True)
class Decoding:
    """Decoding"""

    decode: str = option(
        "auto",
        "How a caption is chosen. auto: beam if --beam_size is over 1, else greedy. forecast: the "
        "sample that best suits the detected changes. retrieval, or calibrated: a training "
        "caption. Both give way to consensus where that did better on validation.",
        choices=(
            "auto",
            "greedy",
            "beam",
            "sample",
            "consensus",
            "forecast",
            "retrieval",
            "calibrated",
        ),
    )
    beam_size: int = option(1, "Beams; --decode=beam alone takes 5.", least=1, most=100)
    length_penalty: float = option(0.6, "Beam scores are divided by ((5 + length) / 6)^this.")
    samples: int = option(32, "consensus: how many captions are drawn.", least=2, most=1000)
    sample_temperature: float = option(0.7, "sample, consensus: lower is safer.", least=1e-3)
    least_probability: float = option(0.005, "sample, consensus: no rarer word is drawn.", most=1)
    repeat_guard: bool = option(True, "Never write a word or phrase twice in a row.")


@dataclass(frozen=True)
class Machine:
    """Devices, caches and logs"""

    parallel: str = option(
        "pmap", "How devices share the work.", choices=("pmap", "sharded"), free=True
    )
    devices: int = option(0, "How many train; 0: the most that share a batch evenly.", free=True)
    precision: str = option(
        "float32", "Of training's arithmetic.", choices=("float32", "bfloat16"), free=True
    )
    accumulate: int = option(1, "Take each batch in this many parts.", least=1, free=True)
    rematerialise: bool = option(False, "Fine-tune in less memory and more time.", free=True)
    features_on_device: str = option(
        "auto", "auto: on an accelerator, if they fit.", choices=("auto", "yes", "no"), free=True
    )
    cache_dir: str = option(
        "", "For features and compiled programs. Empty: ~/.cache/diffjax.", free=True
    )
    checkpoint_every: int = option(0, "Save so often, besides at each validation.", free=True)
    log_every: int = option(25, "Steps between lines of metrics.jsonl.", least=1, free=True)
    tensorboard: bool = option(False, "Also log to WORKDIR/tensorboard.", free=True)
    meteor: bool = option(True, "Add METEOR to the test scores, if Java is there.", free=True)
    spice: bool = option(False, "Add SPICE to them. Run `diffjax download spice` once.", free=True)
    spice_jars: str = option("", "SPICE's jars, if not where that command puts them.", free=True)


GROUPS = (Choices, Images, Words, Optimisation, Stages, Decoding, Machine)


@dataclass(frozen=True)
class General(Machine, Decoding, Stages, Optimisation, Words, Images, Choices):
    """The defaults are the quick preset's common ground."""


# What the papers' recipes have in common.
PAPER = {
    "normalise": "none",
    "captions_per_pair": 1,
    "visits_per_epoch": 1,
    "group_by_length": False,
    "min_word_count": 1,
    "max_length": 100,
    "schedule": "constant",
    "learning_rate": 1e-4,
    "beta2": 0.999,
    "epsilon": 1e-8,
    "weight_decay": 0.0,
    "clip_norm": 0.0,
    "label_smoothing": 0.0,
    "eval_every": 0,
    "max_val_pairs": 0,
    # Where no length was published, early stopping ends the run.
    "steps": 1_000_000,
    "patience": 5,
    "repeat_guard": False,
}
