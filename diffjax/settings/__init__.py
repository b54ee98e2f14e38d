"""A run's settings. Each is a flag, and a key of config.json. No JAX is imported."""

from diffjax.settings.combined import Settings
