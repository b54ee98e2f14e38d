"""Small pairs that were made for this project, each after a fault that users of such tools meet."""

from pathlib import Path

CASES = Path(__file__).parent
