"""Any picture that a user has, as 8-bit RGB the right way up."""

from diffjax.images.files import in_memory, is_file, name_of
from diffjax.images.geotiff import Tags
from diffjax.images.levels import Levels
from diffjax.images.loading import (
    ImageLike,
    check_images,
    image_key,
    image_size,
    load_image,
    read_tags,
    valid_pixels,
)
from diffjax.images.map_file import INSTALL_MAPS, MapFile, can_read_maps, gdal_settings
from diffjax.images.problems import MAX_PIXELS, MISSING
from diffjax.images.survey import level_warnings
