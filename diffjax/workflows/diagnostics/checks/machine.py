"""What JAX finds on this machine."""

import os
import shutil
from typing import Any

import jax

from diffjax.threads import cores


def machine() -> dict[str, Any]:
    devices, notes = jax.local_devices(), []
    if jax.default_backend() == "cpu":
        notes.append("There is no accelerator, so the CPU is compared with its unoptimised code.")
        if shutil.which("nvidia-smi") and os.environ.get("JAX_PLATFORMS") != "cpu":
            notes.append("NVIDIA's driver is here. For a GPU, install the extra cuda12 or cuda13.")
    return {
        "jax": jax.__version__,
        "platform": jax.default_backend(),
        "cores": cores(),
        "devices": [{"kind": each.device_kind, "memory_gb": _memory_gb(each)} for each in devices],
        "notes": notes,
    }


def _memory_gb(device: Any) -> float | None:
    limit = (device.memory_stats() or {}).get("bytes_limit")
    return limit and round(limit / 1e9, 1)
