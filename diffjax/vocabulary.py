"""An earlier path of `diffjax.text.vocabulary`."""

from diffjax.text.vocabulary import *  # noqa: F403
