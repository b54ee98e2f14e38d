"""A checkpoint that the code of the papers' authors wrote, as safetensors, and its vocabulary."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from diffjax.backbones.architectures import RESNET_ARCHITECTURES
from diffjax.backbones.resnet_weights import resnet_weights_in
from diffjax.errors import DataError, WeightsError
from diffjax.files.json_files import read_json
from diffjax.inference.network import Network
from diffjax.options import Values
from diffjax.records import Weights
from diffjax.vocabulary import SPECIAL_WORDS, Vocabulary
from diffjax.workflows.importing import torch_layout
from diffjax.workflows.importing.torch_layout import VISUAL_WORDS, count

# How the two repositories call the parts of a checkpoint, and the modules of a ResNet.
_OWNERS = {"change_detector_state.": "encoder.", "speaker_state.": "decoder.", "model.": ""}
_RESNET = "image_encoder.resnet."
_RESNET_MODULES = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3", "layer4")
# Which axis runs over the words.
_BY_WORD = {
    "speaker.embedding.embedding": 0,
    "speaker.output.kernel": 1,
    "speaker.output.bias": 0,
    "speaker.output_bias": 0,
}
_CONVERT = "docs/reproducing.md has the line that converts a .pt file."


@dataclass(frozen=True)
class AuthorsCheckpoint:
    path: Path
    arrays: Weights

    @classmethod
    def read(cls, path: Path) -> "AuthorsCheckpoint":
        try:
            arrays = load_file(path)
        except (SafetensorError, OSError, TypeError) as error:
            raise WeightsError(
                f"{path} is not a readable safetensors file ({error}). {_CONVERT}"
            ) from error
        owner = re.compile(f"^(?:{'|'.join(map(re.escape, _OWNERS))})")
        named = {owner.sub(lambda x: _OWNERS[x[0]], name): x for name, x in arrays.items()}
        return cls(path, _Arrays(path, named))

    @property
    def model(self) -> str:
        return "diff" if count(self.arrays, f"{VISUAL_WORDS}.") else "dirl"

    def flags(self) -> Values:
        """The settings that its shapes show. They do not show how many heads attention has."""
        arrays = self.arrays
        if self.model == "diff":
            hidden, width = arrays["decoder.decoder_layers.0.2.fc1.weight"].shape
            flags = self._resnet_flags() | {
                "heads": count(arrays, f"{VISUAL_WORDS}.attention_networks."),
                "encoder_layers": count(arrays, "encoder.encoder_layers."),
                "decoder_layers": count(arrays, "decoder.decoder_layers."),
            }
        else:
            hidden, width = arrays["decoder.core.layer.0.linear1.weight"].shape
            length, word_width = arrays["decoder.core.position_enc.pe"].shape[-2:]
            flags = {
                "word_width": word_width,
                "max_length": length - 1,
                "encoder_layers": count(arrays, "encoder.transformer."),
                "decoder_layers": count(arrays, "decoder.core.layer."),
                "coordinates": arrays["encoder.img.0.weight"].shape[1] % 4 == 2,
                "input_norms": "decoder.core.fc.1.weight" in arrays,
            }
        return flags | {"model": self.model, "width": width, "feed_forward": hidden}

    def _resnet_flags(self) -> Values:
        blocks = tuple(count(self.arrays, f"{_RESNET}{module}.") for module in range(4, 8))
        shape = blocks, f"{_RESNET}4.0.conv3.weight" in self.arrays
        names = [k for k, v in RESNET_ARCHITECTURES.items() if (v.blocks, v.bottleneck) == shape]
        return {"backbone": names[0]} if names else {}

    def resnet(self, name: str, stage: int) -> Weights:
        def read(torchvision_name: str, shape: tuple[int, ...]) -> np.ndarray:
            module, _, rest = torchvision_name.partition(".")
            array = self.arrays[f"{_RESNET}{_RESNET_MODULES.index(module)}.{rest}"]
            return self._fitting(torchvision_name, array, shape)

        return resnet_weights_in(read, name, stage)

    def params(self, network: Network, ids: np.ndarray) -> Weights:
        """`ids` has their number for each of our words."""
        translate = torch_layout.diff if self.model == "diff" else torch_layout.dirl
        try:
            params = translate(self.arrays, network.shapes)
        except ValueError as error:
            raise self._misfit(str(error)) from error
        if (words := len(params["speaker.embedding.embedding"])) != len(ids):
            raise WeightsError(
                f"{self.path} knows {words:,} words, and the vocabulary has {len(ids):,}. Give "
                "--vocabulary the file that it was trained with."
            )
        for name in _BY_WORD.keys() & params.keys():
            params[name] = params[name].take(network.over_room(ids, 0), _BY_WORD[name])
        shapes = network.template.shapes
        if unmatched := sorted(shapes.keys() ^ params.keys()):
            raise self._misfit(f"only one of the two has {unmatched[0]}")
        return {name: self._fitting(name, x, shapes[name].shape) for name, x in params.items()}

    def _fitting(self, name: str, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        if array.shape != shape:
            raise self._misfit(f"{name} has the shape {array.shape}, not {shape}")
        return np.asarray(array, np.float32)

    def _misfit(self, problem: str) -> WeightsError:
        return WeightsError(
            f"{self.path} does not fit the model of these flags: {problem}. Check --dataset, and "
            "any flags of the model, the backbone and the image's size."
        )


class _Arrays(dict[str, np.ndarray]):
    def __init__(self, path: Path, arrays: Weights):
        super().__init__(arrays)
        self._path = path

    def __missing__(self, name: str) -> np.ndarray:
        raise WeightsError(
            f"{self._path} is no whole checkpoint of DIRL + CCR or of the difference-attention "
            f"transformer: it has no {name}. {_CONVERT}"
        )


def read_vocabulary(path: Path) -> tuple[Vocabulary, np.ndarray]:
    """Ours, which begins with the special words, and the file's number for each of its words."""
    numbers = read_json(path, "utf-8")
    is_numbered = isinstance(numbers, dict) and all(type(x) is int for x in numbers.values())
    if not is_numbered or sorted(numbers.values()) != list(range(len(numbers))):
        raise DataError(f'{path} should give each word its number, from 0: {{"<pad>": 0, …}}.')
    ours = {"<NULL>": "<pad>", **{word.upper(): word for word in SPECIAL_WORDS}}
    numbers = {ours.get(word, word): number for word, number in numbers.items()}
    if lacking := [word for word in SPECIAL_WORDS if word not in numbers]:
        raise DataError(f"{path} is not the authors' vocabulary: it has no {lacking[0]}.")
    words = [*SPECIAL_WORDS, *(word for word in numbers if word not in SPECIAL_WORDS)]
    return Vocabulary(words), np.array([numbers[word] for word in words])
