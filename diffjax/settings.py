"""Every setting of a run. Each field is a flag, and a key of config.json. No JAX here."""

import dataclasses
import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from diffjax.backbones.architectures import ARCHITECTURES, FeatureSpec
from diffjax.errors import SettingsError
from diffjax.models.catalog import MODELS


def _setting(
    default: Any,
    help: str,
    *,
    choices: Sequence[str] = (),
    least: float = 0,
    most: float = 2**31 - 1,
    free: bool = False,
) -> Any:
    """A `free` setting may differ when a run is resumed."""
    metadata = {"help": help, "choices": choices, "least": least, "most": most, "free": free}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """The defaults here are the common ground; workflows/presets.py departs from them."""

    dataset: str = _setting("pairs", "pairs, an experiment's name, or tfds:NAME.")
    data: str = _setting("", "A data set's folder, or a file of your own pairs.", free=True)
    preset: str = _setting(
        "quick", "quick: minutes on two cores. paper: as published.", choices=("quick", "paper")
    )
    model: str = _setting("focus", "The model.", choices=MODELS)
    seed: int = _setting(0, "Seeds the weights, the batches and dropout.")

    split_seed: int = _setting(0, "Seeds the splits that the data does not give.")
    decoration: str = _setting("logo", "blocks: which boards.", choices=("logo", "digit"))
    view: str = _setting("tilted", "blocks: camera for drawn boards.", choices=("tilted", "top"))
    augment: int = _setting(0, "blocks: drawn copies of the training set with shuffled marks.")
    mirror: bool = _setting(False, "blocks: also mirror every other copy.")
    distractors: str = _setting(
        "mild", "shapes: how far camera and light move.", choices=("none", "mild", "extreme")
    )
    changed_only: bool = _setting(False, "clevr_change: leave the distractor pairs out.")
    world_size: int = _setting(0, "Training pairs of a built-in world; 0 is its own default.")
    min_word_count: int = _setting(2, "Rarer training words are unknown to the model.", least=1)
    max_vocabulary: int = _setting(10_000, "The most words that the model knows.", least=1)
    max_length: int = _setting(32, "Captions are cut after this many words.", least=2, most=512)

    backbone: str = _setting("resnet18", "The image encoder.", choices=tuple(ARCHITECTURES))
    weights: str = _setting(
        "", "Its weights: a .safetensors file or a hub name. Empty: ImageNet's.", free=True
    )
    stage: int = _setting(3, "The ResNet stage whose output is used.", least=1, most=4)
    image_height: int = _setting(224, "Images are stretched to this height.", least=16, most=4096)
    image_width: int = _setting(224, "Images are stretched to this width.", least=16, most=4096)
    pool: int = _setting(0, "Pool the features to this many cells a side; 0: no pooling.", most=256)
    normalise: str = _setting(
        "standard",
        "How features are normalised, by statistics of the training split.",
        choices=("none", "standard", "pca", "zca"),
    )

    width: int = _setting(128, "The model's hidden size.", least=2)
    attention_heads: int = _setting(4, "Heads of each transformer layer.", least=1)
    feed_forward: int = _setting(256, "Hidden size of the feed-forward blocks.", least=1)
    encoder_layers: int = _setting(1, "Transformer layers over the visual words.", least=1)
    decoder_layers: int = _setting(2, "Transformer layers over the caption.", least=1)
    dropout: float = _setting(0.1, "The dropout rate.", most=0.95)
    heads: int = _setting(2, "diff, self, focus: H, the images on the trajectory.", least=2)
    scale_attention: bool = _setting(True, "diff, self: divide attention logits by sqrt(d_k).")
    scale_visual_words: bool = _setting(False, "diff, self: multiply visual words by sqrt(width).")
    cells: int = _setting(40, "focus: how many cells become visual words.", least=1)
    difference_attention: bool = _setting(True, "focus: use difference attention.")
    match: bool = _setting(True, "focus: match the two images' cells, for a moving camera.")
    word_width: int = _setting(64, "dirl, duda, lstm_attention: word embedding size.", least=1)
    dirl_weight: float = _setting(0.03, "dirl: weight of the DIRL loss; 0 leaves it out.")
    ccr_weight: float = _setting(0.05, "dirl: weight of the CCR loss; 0 leaves it out.")
    alpha: float = _setting(0.003, "dirl: weight of the correlations between different channels.")
    temperature: float = _setting(0.5, "dirl: CCR's temperature.", least=1e-6)
    mlp: bool = _setting(True, "dirl: apply the DIRL loss after an MLP.")
    coordinates: bool = _setting(False, "dirl: append two coordinate channels.")
    input_norms: bool = _setting(True, "dirl: LayerNorm on the memory and the word embeddings.")
    difference_start: bool = _setting(
        False, "dirl, mccformers: initialise the weights that join the images as a subtraction."
    )
    map_width: int = _setting(64, "duda, lstm_attention: hidden size of the attention.", least=1)
    sparsity_weight: float = _setting(0.0025, "duda: weight of the summed attention map.")
    entropy_weight: float = _setting(0.0, "duda: bonus for the entropy of the speaker's choice.")

    batch_size: int = _setting(8, "Pairs in a step, over all devices.", least=1)
    captions_per_pair: int = _setting(3, "Captions drawn for each pair of a step.", least=1)
    visits_per_epoch: int = _setting(3, "How often an epoch shows each pair.", least=1)
    group_by_length: bool = _setting(True, "Put captions of like length in one batch.")
    steps: int = _setting(3000, "The length of the learning rate's schedule.", least=1)
    max_steps: int = _setting(
        0, "Stop here, counting both stages; 0: at --steps. Raise it to go on.", free=True
    )
    learning_rate: float = _setting(1e-3, "Adam's peak rate.", least=1e-12, most=1e30)
    schedule: str = _setting(
        "linear",
        "linear: warm up, then fall to a twentieth at --steps. steps: tenfold every 15 epochs.",
        choices=("linear", "constant", "steps"),
    )
    beta2: float = _setting(0.98, "Adam's second decay rate.", most=0.999999)
    epsilon: float = _setting(1e-9, "Adam's epsilon.", least=1e-30)
    weight_decay: float = _setting(0.05, "Decoupled decay of the weight matrices.")
    clip_norm: float = _setting(1.0, "The largest gradient norm; 0: no clipping.")
    label_smoothing: float = _setting(0.1, "Probability spread over all words.", most=0.95)
    eval_every: int = _setting(500, "Steps between validations; 0: one epoch.")
    max_val_pairs: int = _setting(400, "Validation during training uses so many pairs; 0: all.")
    patience: int = _setting(6, "End a stage after so many validations without gain; 0: never.")
    fine_tune: bool = _setting(False, "Add a second stage that also trains ResNet stages 2 to 4.")
    frozen_steps: int = _setting(0, "Start fine-tuning here at the latest; 0: half of --steps.")
    fine_tune_learning_rate: float = _setting(1e-4, "The second stage's rate.", least=1e-12)
    beam_size: int = _setting(1, "Beams in decoding; 1 is greedy.", least=1, most=100)
    length_penalty: float = _setting(0.6, "Beam scores are divided by ((5 + length) / 6)^this.")

    parallel: str = _setting(
        "pmap", "How devices share the work.", choices=("pmap", "sharded"), free=True
    )
    precision: str = _setting(
        "float32", "Of training's arithmetic.", choices=("float32", "bfloat16"), free=True
    )
    accumulate: int = _setting(1, "Take each batch in this many parts.", least=1, free=True)
    rematerialise: bool = _setting(False, "Fine-tune in less memory and more time.", free=True)
    features_on_device: str = _setting(
        "auto", "auto: on an accelerator, if they fit.", choices=("auto", "yes", "no"), free=True
    )
    cache_dir: str = _setting(
        "", "For features and compiled programs. Empty: ~/.cache/diffjax.", free=True
    )
    checkpoint_every: int = _setting(0, "Save so often, besides at each validation.", free=True)
    log_every: int = _setting(25, "Steps between lines of metrics.jsonl.", least=1, free=True)
    tensorboard: bool = _setting(False, "Also log to WORKDIR/tensorboard.", free=True)
    meteor: bool = _setting(True, "Add METEOR to the test scores, if Java is there.", free=True)

    def __post_init__(self) -> None:
        check_values(dataclasses.asdict(self))
        if self.model not in ("duda", "lstm_attention") and self.width % self.attention_heads:
            raise SettingsError(
                f"--width={self.width} must be a multiple of "
                f"--attention_heads={self.attention_heads}."
            )
        if self.augment and self.dataset != "blocks":
            raise SettingsError("--augment redraws BLOCKS boards, and needs --dataset=blocks.")
        if self.fine_tune and self.stage < 2:
            raise SettingsError("--fine_tune trains ResNet stages 2 to 4; --stage=1 has none.")

    @property
    def features(self) -> FeatureSpec:
        return FeatureSpec(
            self.backbone, self.stage, self.image_height, self.image_width, self.pool
        )

    @property
    def last_step(self) -> int:
        return self.max_steps or self.steps


FIELDS = {field.name: field for field in dataclasses.fields(Settings)}


def check_values(values: Mapping[str, Any]) -> None:
    """Refuses the first name that is no setting, or value that does not suit its setting."""
    for name, value in values.items():
        if name not in FIELDS:
            close = difflib.get_close_matches(name, FIELDS, n=1)
            hint = f"Did you mean {close[0]}?" if close else "diffjax train --help lists them."
            raise SettingsError(f"There is no setting {name!r}. {hint}")
        kind, rules = type(FIELDS[name].default), FIELDS[name].metadata
        if type(value) is not kind and not (kind is float and isinstance(value, int | float)):
            raise SettingsError(f"--{name} takes a value of type {kind.__name__}, not {value!r}.")
        if rules["choices"] and value not in rules["choices"]:
            raise SettingsError(f"--{name}={value} is not one of {', '.join(rules['choices'])}.")
        if kind in (int, float) and not value >= rules["least"]:
            raise SettingsError(f"--{name}={value} must be at least {rules['least']}.")
        if kind in (int, float) and value > rules["most"]:
            raise SettingsError(f"--{name}={value} must be at most {rules['most']}.")
