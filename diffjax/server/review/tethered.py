"""`python -m diffjax`, which stops when its standard input ends.

That is how *Stop* reaches it on any system, and it also ends when the server is killed.
"""

import os
import runpy
import signal
import threading
import time

SECONDS_TO_SAVE = 20


def _stop_with_input(descriptor: int) -> None:
    os.read(descriptor, 1)
    signal.raise_signal(signal.SIGTERM)
    time.sleep(SECONDS_TO_SAVE)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_input, args=(0,), daemon=True).start()
    runpy.run_module("diffjax", run_name="__main__")
