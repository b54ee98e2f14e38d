"""The errors that a user sees: each message names the file, the place and the remedy."""


class DiffjaxError(Exception):
    """A problem that the user can mend. The command line prints it without a traceback."""


class DataError(DiffjaxError):
    """A data set, image or predictions file is missing or cannot be read."""


class SettingsError(DiffjaxError):
    """A setting has a value that cannot work."""


class WeightsError(DiffjaxError):
    """A backbone's weights cannot be had, or do not fit it."""


class RunError(DiffjaxError):
    """A run folder or the feature cache cannot be used, or training cannot go on."""
