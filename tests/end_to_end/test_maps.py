"""Maps in, and maps out."""

import json
import pickle
import shutil

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from PIL import Image
from rasterio import Affine

import diffjax
from diffjax.errors import DataError, RunError
from diffjax.features.encoder import Encoder
from diffjax.features.store import FeatureStore
from diffjax.images import load_image
from diffjax.images.pair import ImagePair
from diffjax.inference.generation import NetworkPredictor
from tests import terrain, yards
from tests.terrain import DEGREES, GROUND, PLACE, UTM, painted, write_cut, write_map

SHED, CORNERS = (236, 120, 40, 32), (236, 120, 276, 152)  # across two tiles of 128x96
CELLS = {"caption": 16, "changes": 4}  # pixels


@pytest.fixture(scope="module")
def map_run(yard_run, tmp_path_factory):
    """As if the yards had been maps."""
    run = shutil.copytree(yard_run, tmp_path_factory.mktemp("maps") / "run")
    (run / "ground.json").write_text('{"metres": [64, 48]}')
    return run


@pytest.fixture
def pair(tmp_path):
    return write_map(tmp_path / "a.tif", GROUND), write_map(tmp_path / "b.tif", painted(SHED))


@pytest.mark.parametrize("systems", [(UTM, UTM), (DEGREES, DEGREES), (DEGREES, UTM)])
@pytest.mark.parametrize("command", ["caption", "changes"])
def test_a_painted_square_comes_back_where_it_is(cli, map_run, tmp_path, command, systems):
    images = [
        terrain.write_projected(tmp_path / name, pixels, crs)
        for name, pixels, crs in zip(
            ("a.tif", "b.tif"), (GROUND, painted(SHED)), systems, strict=True
        )
    ]
    flag = f"--workdir={map_run}" if command == "caption" else "--tile=128"
    output, scores = tmp_path / "out.geojson", tmp_path / "out.tif"
    status, printed, _ = cli(
        command, flag, *images, f"--output={output}", f"--mask_output={scores}", "--json"
    )
    (feature,) = terrain.features_of(output)
    left, top, right, bottom = corners = terrain.corners_of(feature)
    beyond = (corners - CORNERS) * [-1, -1, 1, 1]
    # A box holds the cells that the square touches, and at most one more on each side.
    assert status == 0 and beyond.min() > -1 and beyond.max() < 2 * CELLS[command]
    assert np.abs(beyond[:2] - beyond[2:]).max() / 2 < CELLS[command] / 2
    told, (region,) = feature["properties"], json.loads(printed)["regions"]
    assert 0.7 < told["area_m2"] / ((right - left) * (bottom - top) / 4) < 1.01
    assert (told["box"], told["score"]) == (region["box"], region["score"])
    if command == "caption":
        assert "roter Schuppen" in told["caption"] and told["change_probability"] > 0.5
    with rasterio.open(scores) as written, rasterio.open(images[1]) as after:
        assert (written.crs, written.transform, written.shape) == (
            after.crs,
            after.transform,
            after.shape,
        )
        values, (x, y, width, height) = written.read(1, masked=True), told["box"]
        assert values.mask[after.dataset_mask() == 0].all() and values.mask.mean() < 0.1
    assert values[y : y + height, x : x + width].max() == pytest.approx(told["score"])
    pixel = np.prod(terrain.pixel_metres(images[1]))
    assert (values > 0).sum() * pixel == pytest.approx(told["area_m2"], rel=0.04)
    assert (told["id"], told["kind"]) == (1, region["kind"]) and "m²" in told["phrase"]
    values[y : y + height, x : x + width] = 0
    assert values.max() == 0


def test_a_geopackage_has_true_outlines_in_each_maps_own_system_and_the_failures(cli, tmp_path):
    disc = cv2.circle(GROUND.copy(), (220, 140), 40, (250, 2, 2), -1)  # across two tiles
    for side, pixels in (("old", GROUND), ("new", disc)):
        (tmp_path / side).mkdir()
        write_map(tmp_path / side / "east.tif", pixels)
        write_map(tmp_path / side / "west.tif", GROUND, crs="EPSG:32632")
        (tmp_path / side / "cut.tif").write_bytes(b"II*\0")
    output = tmp_path / "out.gpkg"
    for _ in range(2):
        assert cli("caption", tmp_path / "old", tmp_path / "new", f"--output={output}")[0] == 1
    layers = {name: pyogrio.raw.read(output, layer=name) for name, _ in pyogrio.list_layers(output)}
    about, _, (shape,), columns = layers["changes"]
    told = {name: column[0] for name, column in zip(about["fields"], columns, strict=True)}
    circle = shapely.Point(PLACE @ (220.5, 140.5)).buffer(20)
    assert about["crs"] == UTM and (shapely.from_wkb(shape) ^ circle).area < 0.04 * circle.area
    assert told["area_m2"] == pytest.approx(circle.area, rel=0.04) and told["untrained"]
    assert told["caption"] == told["phrase"] == "something of 1,300 m² was added in the middle"
    assert layers["changes_2"][0]["crs"] == "EPSG:32632" and not len(layers["changes_2"][2])
    assert "cut.tif" in layers["errors"][3][1][0]


def test_masks_teach_outlines_and_change_no_caption(tmp_path):
    table = yards.write_yards(tmp_path / "yards", 60)
    run, flags = tmp_path / "run", yards.SMALL | {"model": "detector", "data": table}
    scores = diffjax.train(run, **flags | {"outlines": True})["test"]
    assert scores["trained_with_masks"] and scores["pixel_iou"] > 0.6
    assert scores["outlines_per_thing"] == pytest.approx(1, abs=0.25)
    diffjax.export(run, tmp_path / "shared")
    for page in (tmp_path / "shared" / "README.md", run / "report.html"):
        assert "trained with masks" in page.read_text()
    images = yards.draw(50)[:2]
    for before, after in (images, images[::-1]):
        assert diffjax.load(tmp_path / "shared").caption(before, after).regions[0].outline

    without = diffjax.train(run, **flags)["test"]
    assert "pixel_iou" not in without and without["brier"] == scores["brier"]


def test_a_run_on_plain_pictures_cuts_a_map_into_tiles_of_their_size(yard_run, pair):
    assert {tile.box[2:] for tile in diffjax.load(yard_run).caption(*pair).tiles} == {(128, 96)}


def test_a_pickled_captioner_captions_a_batch_of_columns(yard_run, tmp_path):
    captioner, (before, after, *_) = diffjax.load(yard_run), yards.draw(1)
    step = pickle.loads(pickle.dumps(captioner))
    columns = step({"before": [before, before], "after": [after, b"?"], "caption": ["a", "b"]})
    assert columns["caption"] == [captioner.caption(before, after).text, None]
    assert columns["input_caption"] == ["a", "b"] and "not an image" in columns["error"][1]


def test_two_cuts_of_one_map_have_no_change(map_run, tmp_path):
    cuts = (
        write_cut(tmp_path / "a.tif", GROUND, 0, 256),
        write_cut(tmp_path / "b.tif", GROUND, 128, 384),
    )
    caption = diffjax.load(map_run).caption(*cuts)
    assert (caption.text, caption.regions) == ("alles wie vorher", ())
    assert [tile.box for tile in caption.tiles] == [(0, y, 128, 96) for y in (0, 72, 144, 192)]


def test_only_changed_tiles_are_decoded_and_empty_ones_are_left_out(map_run, pair, monkeypatch):
    write_map(pair[0], GROUND, mask=np.broadcast_to(np.arange(384) >= 100, (288, 384)))
    decoded, predict = [], NetworkPredictor.predict
    monkeypatch.setattr(NetworkPredictor, "predict", lambda *x: decoded.append(x[2]) or predict(*x))
    caption = diffjax.load(map_run).caption(*pair)
    texts = [tile.caption.text for tile in caption.tiles]
    changed = sum(tile.caption.changed for tile in caption.tiles)
    assert len(texts) == 16 and 0 < max(decoded) == changed == 16 - texts.count("alles wie vorher")
    assert caption.unfamiliar is False


def test_a_scene_is_resumed_at_the_tile_where_it_stopped(cli, map_run, pair, tmp_path, monkeypatch):
    read, crop = [], ImagePair.crop

    def interrupted(pair, box, *overview):
        read.extend([] if overview else [box])
        if len(read) == 6 and not overview:
            raise OSError("The drive is gone.")
        return crop(pair, box, *overview)

    job, files = (
        ("caption", f"--workdir={map_run}", *pair),
        [tmp_path / f"{x}.geojson" for x in "ab"],
    )
    cli(*job, f"--output={files[0]}")
    monkeypatch.setattr(ImagePair, "crop", interrupted)
    monkeypatch.setattr(Encoder, "batch_size", 2)
    assert cli(*job, f"--output={files[1]}")[0] == 1 and not files[1].exists()
    assert cli(*job, f"--output={files[1]}")[0] == 0
    assert read[6:] == [(x, y, 128, 96) for y in (0, 72, 144, 192) for x in (0, 96, 192, 256)][4:]
    assert files[1].read_bytes() == files[0].read_bytes()


def test_a_run_on_maps_learns_from_their_common_ground_and_remembers_its_size(tmp_path):
    rows = ["before,after,caption,split"]
    for number in range(12):
        before, after, caption, _ = yards.draw(number)
        east = PLACE @ Affine.translation(20, 0)
        write_map(tmp_path / f"{number}a.tif", np.asarray(before)[:, 20:], east)
        write_map(tmp_path / f"{number}b.tif", np.asarray(after))
        rows.append(
            f"{number}a.tif,{number}b.tif,{caption},{('val', 'test', *['train'] * 4)[number // 2]}"
        )
    (table := tmp_path / "pairs.csv").write_text("\n".join(rows))
    diffjax.train(tmp_path / "run", data=table, **yards.SMALL | {"model": "nearest"})
    diffjax.export(tmp_path / "run", tmp_path / "shared", with_captions=True)
    captioner = diffjax.load(tmp_path / "shared")
    assert captioner.model.artifacts.ground_size == pytest.approx((64, 48), rel=0.001)
    (read,) = FeatureStore(captioner.settings.features).matched(
        diffjax.load_dataset("pairs", table).splits["val"][:1]
    )
    before, after = map(np.asarray, yards.draw(0)[:2])
    shown = np.asarray(load_image(read.before), int)
    assert (shown[:, 20:] == before[:, 20:]).all() and np.abs(shown - before)[:, :20].mean() < 20

    coarse = write_map(tmp_path / "coarse.tif", GROUND, PLACE @ Affine.scale(20))
    with pytest.raises(DataError, match=r"too coarse.*64 m wide.*--tile"):
        captioner.caption(coarse, coarse)
    (tmp_path / "run" / "ground.json").write_text('{"metres": [0, 48]}')
    with pytest.raises(RunError, match=r"ground\.json is damaged"):
        diffjax.load(tmp_path / "run")


def test_folders_of_maps_give_one_layer(cli, tmp_path):
    for side, pixels in (("old", GROUND), ("new", painted(SHED))):
        (tmp_path / side).mkdir()
        write_map(tmp_path / side / "north.tif", pixels)
        write_map(tmp_path / side / "south.tif", pixels, PLACE @ Affine.translation(0, 288))
        Image.fromarray(pixels).save(tmp_path / side / "photo.png")
    output = tmp_path / "out.geojson"
    status, _, errors = cli("changes", tmp_path / "old", tmp_path / "new", f"--output={output}")
    assert status == 1 and "photo.png is no GeoTIFF" in errors
    north, failure, south = terrain.features_of(output)
    assert failure["geometry"] is None and "no GeoTIFF" in failure["properties"]["error"]
    assert south["properties"]["name"] == "south.tif"
    assert terrain.corners_of(south) - terrain.corners_of(north) == pytest.approx(
        [0, 288] * 2, abs=0.1
    )


def test_no_map_of_a_person_is_replaced(cli, pair, tmp_path):
    job, output = ("changes", *pair), tmp_path / "out.geojson"
    assert "would replace an input" in cli(*job, f"--mask_output={pair[0]}")[2]
    other = write_map(tmp_path / "other.tif", GROUND)
    assert "holds no job's results" in cli(*job, f"--mask_output={other}")[2]
    for threshold in (1, 0.5):
        files = f"--output={output}", f"--mask_output={tmp_path / 'out.tif'}"
        assert cli(*job, *files, f"--threshold={threshold}")[0] == 0
    output.write_text(edited := output.read_text().replace('"method"', '"checked": 1, "method"'))
    assert "was edited" in cli(*job, f"--output={output}")[2] and output.read_text() == edited


def test_inspect_warns_of_other_ground_and_of_full_masks(cli, pair, tmp_path):
    write_cut(pair[0], GROUND, 128, 384)
    Image.new("L", (8, 8), 1).save(tmp_path / "mask.png")
    (table := tmp_path / "pairs.csv").write_text(
        "before,after,caption,mask\na.tif,b.tif,x,mask.png"
    )
    output = cli("inspect", f"--data={table}")[1]
    assert "1 of the 1 pairs state different origins" in output and "over nine tenths" in output
