import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from diffjax.backbones.catalog import BACKBONES, Dinov2Small, ResNet18
from diffjax.backbones.weights import hub_file
from diffjax.errors import WeightsError
from tests.hub import serving


def test_a_file_comes_from_a_folder_the_disk_or_a_revision(tmp_path, monkeypatch, caplog):
    folder = tmp_path / "folder"
    folder.mkdir()
    with serving(monkeypatch, tmp_path / "cache") as hub, caplog.at_level("INFO", "diffjax"):
        (folder / "a.bin").write_bytes(b"1" * 1_200_000)
        first = hub.upload("lab/net", folder)
        (folder / "a.bin").write_bytes(b"2")
        hub.upload("lab/net", folder)
        assert hub_file(str(folder), "a.bin") == folder / "a.bin" and not hub.requests
        assert hub_file(f"lab/net@{first}", "a.bin").read_bytes()[:1] == b"1"
        assert "(1.2 MB)" in caplog.text
        assert hub_file("lab/net", "a.bin").read_bytes() == b"2"
        hub.requests.clear()
        caplog.clear()
        assert hub_file(f"lab/net@{first}", "a.bin") != hub_file("lab/net", "a.bin")
        assert not hub.requests and not caplog.text
        for source, message in (
            ("lab/net@v2", "Could not download b.bin of lab/net@v2"),
            (str(folder), "has no b.bin"),
            (str(folder / "gone"), "neither a folder nor"),
        ):
            with pytest.raises(WeightsError, match=message):
                hub_file(source, "b.bin")


def test_built_in_weights_name_their_commit():
    sources = {name: own.hub_name for name, own in BACKBONES.built_in_classes().items()}
    pinned = re.compile(r"([^@,]+@[0-9a-f]{40},?)*")
    unpinned = {name for name, source in sources.items() if not pinned.fullmatch(source)}
    assert unpinned == {"resnet101", "resnet152"}  # as docs/models.md says


@pytest.mark.parametrize(
    ("backbone", "extra"),
    [
        (ResNet18(stage=1), "layer1.0.se.fc1.weight"),  # a squeeze-and-excitation ResNet
        (Dinov2Small(backbone_layers=1), "embeddings.register_tokens"),
        (Dinov2Small(backbone_layers=1), "encoder.layer.0.attention.attention.q_norm.weight"),
        (Dinov2Small(backbone_layers=1), "encoder.layer.12.mlp.fc1.weight"),
    ],
)
def test_an_array_that_nothing_reads_is_refused(backbone, extra, tmp_path):
    arrays = load_file(hub_file(backbone.hub_name, "model.safetensors"))
    arrays = {k: v for k, v in arrays.items() if not re.search(r"layer(\.[2-9]|[34])\.", k)}
    save_file(arrays, tmp_path / "model.safetensors")
    assert backbone.load(str(tmp_path))
    save_file(arrays | {extra: np.ones(1)}, tmp_path / "model.safetensors")
    with pytest.raises(WeightsError, match=f"does not hold .* also has {extra}"):
        backbone.load(str(tmp_path))
