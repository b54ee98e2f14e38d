import pytest

from diffjax.datasets.pairs import read_pairs
from diffjax.settings.presets import resolve
from tests.boxes import write_boxes
from tests.yards import write_yards


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    return read_pairs(write_yards(tmp_path_factory.mktemp("yards"), 40))


def test_steady_pairs_need_only_a_resnet(tmp_path):
    settings = resolve({}, read_pairs(write_boxes(tmp_path)))
    assert (settings.model, settings.backbone, settings.decoding) == (
        "closeup",
        "resnet18",
        "consensus",
    )


@pytest.mark.parametrize(
    ("flags", "model", "backbone"),
    [
        ({}, "closeup", "dinov2_resnet"),
        ({"model": "dirl"}, "dirl", "dinov2_resnet"),
        ({"stage": 2}, "closeup", "resnet18"),
        ({"regions": 4}, "closeup", "dinov2_resnet"),
        ({"weights": "mine.safetensors", "cells": 8}, "closeup", "resnet18"),
    ],
)
def test_changing_light_adds_dinov2_unless_a_flag_is_meant_for_another(
    photographs, flags, model, backbone
):
    settings = resolve(flags, photographs)
    assert (settings.model, settings.backbone) == (model, backbone)


def test_only_changing_light_makes_the_default_read_fewer_cells(photographs, tmp_path):
    steady = resolve({"backbone": "dinov2_small"}, read_pairs(write_boxes(tmp_path)))
    assert resolve({}, photographs).cells < steady.cells == 40
    assert resolve({"backbone": "resnet18"}, photographs).cells < 40


@pytest.mark.parametrize("flag", ["cells", "backbone_layers", "augment"])
def test_a_flag_of_another_model_backbone_or_data_set_is_no_attribute(flag):
    settings = resolve({"model": "dirl", flag: 8})
    assert settings.ccr_weight == 0.05 and not hasattr(settings, flag)
