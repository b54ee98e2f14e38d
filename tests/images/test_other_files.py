"""No image makes a reader open another file."""

import numpy as np
import pytest
import rasterio
import tifffile

from diffjax.errors import DataError
from diffjax.images import Levels, MapFile, load_image
from diffjax.images.masks import read_mask
from diffjax.images.tiff import opened_tiff
from tests.terrain import write_map

FORMS = pytest.mark.parametrize("form", [str, lambda x: x.read_bytes()], ids=["path", "bytes"])
UTM = rasterio.crs.CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI").replace("WGS_1984", "own")


def flat(value, side):
    return np.full((side, side, 3), value, np.uint8)


def reduced(image):
    picture, valid = MapFile(image, Levels()).read((0, 0, 256, 256), (64, 64))
    return set(np.ravel(picture)), valid.all()


def write_spelled_out(path, wkt):
    text = f"ESRI PE String = {wkt}|"
    keys = [1, 1, 0, 3, 1024, 0, 1, 32767, 1025, 0, 1, 1, 3073, 34737, len(text), 0]
    place = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 4e5, 6e6, 0))]
    system = [(34735, "H", len(keys), keys), (34737, "s", 0, text)]
    tifffile.imwrite(path, flat(10, 256), extratags=place + system)
    return path


@FORMS
@pytest.mark.parametrize("spelling", [str.upper, str.lower])
def test_a_map_that_names_its_overviews_shows_its_own_pixels(tmp_path, form, spelling):
    private = write_map(tmp_path / "private.tif", flat(200, 64))
    with rasterio.open(path := write_map(tmp_path / "map.tif", flat(10, 256)), "r+") as file:
        file.update_tags(ns=spelling("overviews"), **{spelling("overview_file"): private})
    assert reduced(form(path)) == ({10}, True)


def test_overviews_and_masks_beside_a_map_are_not_read(tmp_path):
    write_map(tmp_path / "map.tif.ovr", flat(200, 64))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = write_map(tmp_path / "map.tif", flat(10, 256), mask=np.zeros((256, 256), bool))
    assert (tmp_path / "map.tif.msk").exists() and reduced(path) == ({10}, True)


@FORMS
@pytest.mark.parametrize(
    "system", ["+proj=utm +zone=33 +nadgrids={}", "+init={}:1", "+proj=tinshift +file={}"]
)
def test_a_coordinate_system_that_names_a_file_is_refused(tmp_path, form, system):
    named = system.format(tmp_path / "private")
    path = write_spelled_out(tmp_path / "map.tif", f'{UTM[:-1]},EXTENSION["PROJ4","{named}"]]')
    with pytest.raises(DataError, match="coordinate system that names another file"):
        MapFile(form(path), Levels())


def test_the_null_grid_of_web_mercator_is_no_file(tmp_path):
    system = "+proj=merc +a=6378137 +b=6378137 +nadgrids=@null +wktext"
    path = write_spelled_out(tmp_path / "map.tif", f'{UTM[:-1]},EXTENSION["PROJ4","{system}"]]')
    assert reduced(path) == ({10}, True)


def test_a_microscopes_series_stays_in_its_own_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("private.tif", np.full((8, 8), 200, np.uint8))
    series = """<?xml version="1.0"?><OME UUID="own"><Image><Pixels DimensionOrder="XYCZT"
        Type="uint8" SizeX="8" SizeY="8" SizeC="2" SizeZ="1" SizeT="1"><TiffData PlaneCount="1"/>
        <TiffData FirstC="1" PlaneCount="1"><UUID FileName="private.tif">other</UUID></TiffData>
        </Pixels></Image></OME>"""
    tifffile.imwrite("own.tif", np.full((8, 8), 10, np.uint8), description=series, metadata=None)
    assert tifffile.imread("own.tif").max() == 200
    with open("own.tif", "rb") as file, opened_tiff(file) as tiff:  # noqa: PTH123
        assert tiff.asarray().max() == 10


def test_no_index_of_a_series_is_looked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tifffile.TiffFile, "micromanager_metadata", {"MajorVersion": 3})
    (tmp_path / "NDTiff.index").touch()
    tifffile.imwrite(path := tmp_path / "own.tif", flat(10, 8))
    with path.open("rb") as file, opened_tiff(file) as tiff:
        assert not tiff.is_ndtiff


@pytest.mark.parametrize("read", [load_image, read_mask, lambda path: MapFile(path, Levels())])
@pytest.mark.parametrize(
    "content",
    [
        "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n",
        '<VRTDataset rasterXSize="8" rasterYSize="8"><VRTRasterBand band="1"/></VRTDataset>',
    ],
)
def test_formats_that_can_name_files_are_no_images(tmp_path, read, content):
    (tmp_path / "image.tif").write_text(content)
    with pytest.raises(DataError, match=r"image\.tif"):
        read(tmp_path / "image.tif")
