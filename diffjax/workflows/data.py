"""An earlier path of `diffjax.settings.data`."""

from diffjax.settings.data import *  # noqa: F403
