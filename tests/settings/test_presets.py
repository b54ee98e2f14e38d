import pytest

from diffjax.datasets.pairs import read_pairs
from diffjax.settings.presets import resolve
from tests.boxes import write_boxes
from tests.yards import write_yards


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    return read_pairs(write_yards(tmp_path_factory.mktemp("yards"), 40))


def test_steady_pairs_get_focus(tmp_path):
    settings = resolve({}, read_pairs(write_boxes(tmp_path)))
    assert (settings.model, settings.backbone, settings.decoding) == ("focus", "resnet18", "greedy")


@pytest.mark.parametrize(
    ("flags", "model", "backbone"),
    [
        ({}, "dense", "dinov2_resnet"),
        ({"model": "dirl"}, "dirl", "dinov2_resnet"),
        ({"stage": 2}, "dense", "resnet18"),
        ({"weights": "mine.safetensors", "cells": 8}, "focus", "resnet18"),
    ],
)
def test_changing_light_gets_dense_unless_a_flag_is_meant_for_another(
    photographs, flags, model, backbone
):
    settings = resolve(flags, photographs)
    assert (settings.model, settings.backbone) == (model, backbone)


def test_another_models_flag_is_no_attribute():
    settings = resolve({"model": "dirl", "cells": 8})
    assert settings.ccr_weight == 0.05 and not hasattr(settings, "cells")
