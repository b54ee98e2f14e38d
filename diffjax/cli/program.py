"""What every command shares: its log, and errors as messages."""

import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from diffjax.errors import DiffjaxError, SettingsError


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_result(value: Any, as_json: bool, as_text: Callable[[Any], str]) -> None:
    print(json.dumps(value, indent=1) if as_json else as_text(value))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


def _silence_abandoned_tasks() -> None:
    """When a checkpoint fails, orbax's other tasks each print a traceback as they are collected."""

    def report(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "coroutine .* was never awaited", RuntimeWarning)


def run(command: Callable[[Sequence[str]], None]) -> NoReturn:
    """Runs a command on the process's arguments, and exits."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("diffjax")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    _silence_abandoned_tasks()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (DiffjaxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingsError) else 1)
    except MemoryError:
        print(
            "error: The memory is full. Close other programs, or use smaller images.",
            file=sys.stderr,
        )
        sys.exit(1)
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        sys.exit(128 + getattr(stop, "signal_number", 2))
    sys.exit(0)
