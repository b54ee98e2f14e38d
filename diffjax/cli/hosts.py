"""Joining the other hosts of a run. Only a command may change JAX's global settings."""

import os
import sys

import jax

from diffjax.errors import SettingsError

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def join_hosts(coordinator: str, processes: int, process_id: int) -> None:
    """`coordinator` is HOST:PORT of process 0, or "auto"."""
    # That service would swallow SIGTERM, which the training loop handles itself.
    jax.config.update("jax_enable_preemption_service", False)
    if coordinator == "auto":
        _keep_output_to_python()
        jax.distributed.initialize()
        return
    host, _, port = coordinator.rpartition(":")
    if not port.isdigit() or not 0 <= process_id < processes:
        raise SettingsError(
            "--coordinator takes auto, or HOST:PORT with --processes=N and --process_id=0..N-1."
        )
    _keep_output_to_python()
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        # On its own host, a name may stand for an address that the others cannot reach.
        coordinator_bind_address=coordinator if host in _LOOPBACK else None,
        cluster_detection_method="deactivate",
    )


def _keep_output_to_python() -> None:
    """The libraries that connect hosts print on standard output, where they would spoil JSON."""
    sys.stdout.flush()
    sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    os.dup2(2, 1)
