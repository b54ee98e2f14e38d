"""Turns SIGTERM and Ctrl-C into a request that the loop honours between two steps."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


class Interrupted(KeyboardInterrupt):
    """Training was asked to stop, and has saved its state."""

    def __init__(self, signal_number: int, step: int):
        super().__init__(f"Stopped after saving step {step}. The same command resumes.")
        self.signal_number = signal_number


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields the list of signals received. A second Ctrl-C acts at once."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    def note(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
