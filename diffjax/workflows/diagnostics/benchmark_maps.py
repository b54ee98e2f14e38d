"""Timings of `diffjax changes` on large maps that are drawn here."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from diffjax.detection.roofs import drawn_scene
from diffjax.workflows.diagnostics.benchmark_pages import time_changes

_SIDES, _METRES, _SCENE = (6000, 19_000), 0.125, 1024


def new_map(path: Path, side: int, metres: float, **options: Any) -> Any:
    """An open GeoTIFF of three bands, to be written."""
    import rasterio

    place = rasterio.Affine(metres, 0, 600_000, 0, -metres, 3_350_000)
    return rasterio.open(path, "w", "GTiff", side, side, 3, "EPSG:32614", place, "uint8", **options)


def _write_maps(paths: list[Path], side: int) -> None:
    """The second is of another season, and a tenth of its scenes are other ones."""
    random = np.random.default_rng(1)
    scenes = np.array(
        [Image.fromarray(drawn_scene(random)[0]).resize((_SCENE,) * 2) for _ in range(9)]
    )
    seasons = scenes, (0.7 * scenes + 0.2 * np.roll(scenes, 9, 1)).astype(np.uint8)
    layout = {"tiled": True, "blockxsize": _SCENE, "blockysize": _SCENE, "compress": "jpeg"}
    for is_later, path in enumerate(paths):
        with new_map(path, side, _METRES, **layout) as file:
            for number, (_, window) in enumerate(file.block_windows()):
                scene = seasons[is_later][(number + is_later * (number % 10 == 0)) % len(scenes)]
                file.write(np.moveaxis(scene[: window.height, : window.width], 2, 0), window=window)


def maps(folder: Path, repeats: int) -> dict[str, float | None]:
    """Once each, since they take minutes."""
    paths = [folder / "before.tif", folder / "after.tif"]
    measured: dict[str, float | None] = {}
    for side in _SIDES:
        _write_maps(paths, side)
        seconds, peak = time_changes(1, *paths, f"--output={folder / f'{side}.gpkg'}")
        measured |= {f"map_{side}_s": seconds, f"map_{side}_peak_gb": peak}
    return measured
