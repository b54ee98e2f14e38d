"""A run's folder and all that it holds."""

from diffjax.runs.folder import RunFolder
