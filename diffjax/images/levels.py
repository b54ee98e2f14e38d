"""The user's choice of which bands make the picture, and which values are black and white."""

import math
import re
from dataclasses import dataclass

from diffjax.errors import SettingsError

_BAND = r"\s*0*[1-9][0-9]{0,5}\s*"
_USUAL_WHITES = (1, 255, 1023, 4095, 10_000, 16_383, 65_535)


@dataclass(frozen=True)
class Levels:
    """`--bands` and `--value_range`, spelt as on the command line. Empty means the default."""

    bands: str = ""
    value_range: str = ""

    def __post_init__(self) -> None:
        _band_indices(self.bands)
        _black_and_white(self.value_range)

    @property
    def band_indices(self) -> list[int]:
        """Counted from 0."""
        return _band_indices(self.bands)

    @property
    def black_and_white(self) -> tuple[float, float] | None:
        return _black_and_white(self.value_range)


def range_flag(low: float, high: float) -> str:
    """A flag that covers these values, widened to a sensor's usual range where one is near."""
    black = 0 if 0 <= low <= high / 2 or 0 < low == high else low
    usual = (white for white in _USUAL_WHITES if white / 2 < high <= white and black == 0)
    return f"--value_range={black:g},{next(usual, high if high > black else 0):g}"


def _band_indices(text: str) -> list[int]:
    if text == "":
        return []
    if not isinstance(text, str) or not re.fullmatch(f"{_BAND}(,{_BAND},{_BAND})?", text):
        raise SettingsError(
            f"--bands={text} must name three bands for red, green and blue, or one for grey, "
            "counted from 1: for example --bands=4,3,2."
        )
    return [int(number) - 1 for number in text.split(",")]


def _black_and_white(text: str) -> tuple[float, float] | None:
    if text == "":
        return None
    try:
        black, white = map(float, text.split(","))
    except (ValueError, AttributeError):
        black = white = math.nan
    if not 0 < white - black < math.inf:
        raise SettingsError(
            f"--value_range={text} must be the value shown as black, then the larger one shown "
            "as white: for example --value_range=0,4095."
        )
    return black, white


DEFAULT_LEVELS = Levels()
