"""Work without gradients, shared among this host's devices a batch at a time.

Each batch runs whole on one device, so their number changes no result.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax

from diffjax.threads import Item, Result, cores, in_order

_MOST_THREADS = 16
_lock = threading.Lock()
_batches_under_way: Counter[Any] = Counter()


def usable_devices() -> list[Any]:
    """All of this host's, unless the caller has chosen with `jax.default_device`."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def on_cpu() -> bool:
    return usable_devices()[0].platform == "cpu"


def quick_compilation() -> dict[str, Any]:
    """Compiler options for a program of many small kernels. On a CPU, it runs no slower."""
    if not on_cpu() or jax.config.read("jax_disable_most_optimizations"):
        return {}
    options = {
        "xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE",
        "xla_backend_optimization_level": 1,
    }
    has_older_emitters = jax.__version_info__ < (0, 11)
    return options | ({"xla_cpu_use_fusion_emitters": False} if has_older_emitters else {})


def on_all_devices(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. Each item has the least busy device as its default."""
    devices = usable_devices()

    def placed(item: Item) -> Result:
        with _lock:
            device = min(devices, key=_batches_under_way.__getitem__)
            _batches_under_way[device] += 1
        try:
            with jax.default_device(device):
                return work(item)
        finally:
            with _lock:
                _batches_under_way[device] -= 1

    # With more threads than devices, one prepares its batch while another's is computed.
    return in_order(placed, items, max(len(devices), min(cores(), _MOST_THREADS)))


class Copies:
    """Weights that go to each device once, when it first needs them."""

    def __init__(self, weights: Any):
        self._weights, self._lock = weights, threading.Lock()
        self._on: dict[Any, Any] = {}

    def here(self) -> Any:
        device = usable_devices()[0]
        with self._lock:
            if device not in self._on:
                self._on[device] = jax.device_put(self._weights, device)
            return self._on[device]
