"""Any picture that a user has, as 8-bit RGB the right way up."""

from diffjax.images.levels import Levels
from diffjax.images.loading import ImageLike, check_images, image_key, image_size, load_image
from diffjax.images.problems import MAX_PIXELS, MISSING
from diffjax.images.survey import level_warnings
