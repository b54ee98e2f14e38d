"""Sharing a step among devices and hosts. The only file that knows pmap and meshes."""

import contextlib
import functools
import itertools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from diffjax.allocation import make_room
from diffjax.devices import on_cpu, quick_compilation
from diffjax.errors import SettingsError
from diffjax.records import Weights
from diffjax.training.packing import Bundle, Packed
from diffjax.training.state import Batch, TrainState
from diffjax.training.tables import Table, look_up

_AXIS = "devices"
_SMALLEST_SPLIT_ARRAY = 2**14
_SMALLEST_TRANSFER, _LARGE_BUFFER = 2**16, 2**29
_LONGEST_WAIT_MS = 7 * 24 * 3600 * 1000
_endings = itertools.count()

Step = Callable[[Any, Any, Batch, Any, str | None], tuple[Any, Any]]
"""(state, constants, batch, step number, axis name) -> (state, metrics)."""


class Held(NamedTuple):
    """What stays on the devices for a whole stage. With a `table`, batches name its rows."""

    constants: Any
    table: Any


CompiledStep = Callable[[Any, Held, Bundle, Any], tuple[Any, Any]]


def _put(array: Any, sharding: NamedSharding) -> jax.Array:
    if jax.process_count() == 1:
        return jax.device_put(array, sharding)
    array = np.asarray(array)
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


def _is_light(batch: Batch) -> bool:
    """Whether the step takes it in sooner than a transfer ahead of time could be arranged."""
    return jax.process_count() == 1 and batch.before.nbytes < _SMALLEST_TRANSFER


def _buffer_on_host(compiled: Any) -> int:
    """The bytes that a step allocates for its intermediate values."""
    return compiled.memory_analysis().temp_size_in_bytes if on_cpu() else 0


class Pmapped:
    """Every device holds the whole state, which therefore needs no device axis."""

    def __init__(self, count: int):
        self._mesh = Mesh(np.array(jax.local_devices()[:count]), (_AXIS,))
        self._by_device, self._count = NamedSharding(self._mesh, PartitionSpec(_AXIS)), count

    def place_state(self, state: Any) -> Any:
        return jax.device_put(state, NamedSharding(self._mesh, PartitionSpec()))

    def hold(self, constants: Any, table: Table | None = None) -> Held:
        return Held(self.place_state(constants), table and table.placed(self._by_device))

    def place_batch(self, batch: Batch) -> Bundle:
        """Takes this host's share of the batch."""
        split = Bundle.of(batch, (self._mesh.size, -1))
        return split if _is_light(batch) else jax.device_put(split, self._by_device)

    def compile(self, step: Step, state: Any) -> CompiledStep:
        """The result consumes the state that it is given."""
        # Even among one device, a sum copies every gradient.
        axis_name = _AXIS if self._count > 1 else None
        rows_of = functools.partial(look_up, axis_name=axis_name)
        pmapped = jax.pmap(
            functools.partial(_call, step, axis_name, rows_of),
            _AXIS,
            in_axes=(None, Held(None, 0), 0, None),
            out_axes=None,
            donate_argnums=0,
        )
        if jax.process_count() > 1:  # where only pmap itself can join the hosts' arrays
            return pmapped
        programs: dict[Any, tuple[CompiledStep, int]] = {}

        def take_step(state: Any, held: Held, batch: Bundle, number: Any) -> tuple[Any, Any]:
            # Calling pmap itself would go through every array in Python, in every step.
            shapes = batch.rows.shape, *(x.shape for x in batch.others.values())
            if shapes not in programs:
                compiled = pmapped.lower(state, held, batch, number).compile(quick_compilation())
                programs[shapes] = compiled, _buffer_on_host(compiled)
            program, buffer = programs[shapes]
            if buffer > _LARGE_BUFFER:
                jax.block_until_ready(state)
                make_room(buffer)
            return program(state, held, batch, number)

        return take_step


class Sharded:
    """One program over a mesh; large weights and their optimizer state are split."""

    def __init__(self, count: int):
        self._mesh = Mesh(np.array(jax.devices()[:count]), (_AXIS,))
        self._everywhere = NamedSharding(self._mesh, PartitionSpec())
        self._by_device = NamedSharding(self._mesh, PartitionSpec(_AXIS))

    def _sharding(self, array: Any) -> NamedSharding:
        axes = [axis for axis, size in enumerate(array.shape) if size % self._mesh.size == 0]
        if array.size < _SMALLEST_SPLIT_ARRAY or not axes:
            return self._everywhere
        longest = max(axes, key=lambda axis: array.shape[axis])
        return NamedSharding(self._mesh, PartitionSpec(*[None] * longest, _AXIS))

    def place_state(self, state: Any) -> Any:
        return jax.tree.map(lambda x: _put(x, self._sharding(x)), state)

    def hold(self, constants: Any, table: Table | None = None) -> Held:
        constants = jax.tree.map(lambda x: _put(x, self._everywhere), constants)
        return Held(constants, table and table.placed(self._by_device))

    def place_batch(self, batch: Batch) -> Bundle:
        place = functools.partial(jax.make_array_from_process_local_data, self._by_device)
        return Bundle.of(batch) if _is_light(batch) else jax.tree.map(place, Bundle.of(batch))

    def compile(self, step: Step, state: Any) -> CompiledStep:
        # Spelt out for each device, or the compiler might gather the whole table on each.
        rows_of = jax.shard_map(
            lambda table, rows: look_up(table[0], rows, _AXIS),
            mesh=self._mesh,
            in_specs=PartitionSpec(_AXIS),
            out_specs=PartitionSpec(_AXIS),
        )
        return jax.jit(
            functools.partial(_call, step, None, rows_of),
            in_shardings=(None, None, self._by_device, None),
            out_shardings=(jax.tree.map(self._sharding, state), self._everywhere),
            donate_argnums=0,
        )


Parallel = Pmapped | Sharded


def _call(
    step: Step, axis_name: str | None, rows_of: Callable[[Any, Any], Any], *arguments: Any
) -> tuple[Any, Any]:
    state, (constants, table), bundle, number = arguments
    batch = bundle.batch()
    if table is not None:
        before, after = rows_of(table, batch.before), rows_of(table, batch.after)
        batch = batch._replace(before=before, after=after)
    return step(state, constants, batch, number, axis_name)


def make_parallel(mode: str, devices: int = 0) -> Parallel:
    """Over the first `devices` of all hosts', or else over all."""
    return (Pmapped if mode == "pmap" else Sharded)(devices or jax.device_count())


def first_state(
    devices: Parallel,
    params: Weights,
    optimizer: optax.GradientTransformation,
    earlier: Any = None,
) -> Packed:
    """Adam's state starts at zero, except for what an `earlier` state holds under the same name.

    Made from one broadcast zero, it is never held twice.
    """
    kept = dict(jax.tree.leaves_with_path(earlier))
    state = jax.tree.map_with_path(
        lambda path, x: kept.get(path, np.broadcast_to(np.zeros((), x.dtype), x.shape)),
        jax.eval_shape(optimizer.init, params),
    )
    return devices.place_state(Packed.of(TrainState(params, state)))


def devices_for(batch_sizes: Mapping[str, int], parts: int, wanted: int = 0) -> int:
    """How many devices train: `wanted`, or the most that share each flag's batch evenly."""
    present, is_alone = jax.device_count(), jax.process_count() == 1
    if wanted > present or (not is_alone and wanted not in (0, present)):
        raise SettingsError(
            f"--devices={wanted} cannot be had: JAX finds {present}"
            f"{'' if is_alone else ', and several hosts always use them all'}."
        )
    counts = range(present, 0, -1) if is_alone and not wanted else [wanted or present]
    for count in counts:
        unit = count * parts
        if not (uneven := {flag: size for flag, size in batch_sizes.items() if size % unit}):
            return count
    flag, size = next(iter(uneven.items()))
    raise SettingsError(
        f"--{flag}={size} cannot be shared evenly by {count} device(s) in {parts} part(s). "
        f"Use --{flag}={-(-size // unit) * unit}."
    )


def host_share(batch_size: int) -> slice:
    """The pairs of each batch that this host loads."""
    share = batch_size // jax.process_count()
    return slice(share * jax.process_index(), share * (jax.process_index() + 1))


def to_host(tree: Any) -> Any:
    """Whole NumPy arrays, which may share memory with the device's. All hosts must call it."""

    def whole(array: Any) -> np.ndarray:
        if isinstance(array, jax.Array) and not array.is_fully_addressable:
            return multihost_utils.process_allgather(array, tiled=True)
        return np.asarray(array)

    return jax.tree.map(whole, tree)


def is_first_host() -> bool:
    return jax.process_index() == 0


def from_all_hosts(value: float) -> np.ndarray:
    """Every host's value, the first host's first. It also makes the hosts wait for each other."""
    if jax.process_count() == 1:
        return np.array([value])
    return multihost_utils.process_allgather(np.float32(value))


def wait_for_all_hosts() -> None:
    from_all_hosts(0)


@contextlib.contextmanager
def ending_together() -> Iterator[None]:
    """The other hosts wait here while the first scores.

    At its exit, a host would wait for five minutes only, and then take the first down with it.
    """
    yield
    if jax.process_count() > 1:
        from jax._src.distributed import global_state  # JAX's public barriers all time out

        assert global_state.client
        global_state.client.wait_at_barrier(f"diffjax_end_{next(_endings)}", _LONGEST_WAIT_MS)


def shared_among_hosts(work: Callable[[Sequence], list[str]], items: Sequence) -> list[str]:
    """A text for each item, on every host, though each host works on its own share alone."""
    if (hosts := jax.process_count()) == 1:
        return work(items)
    first, end = (len(items) * (jax.process_index() + n) // hosts for n in (0, 1))
    own = json.dumps(work(items[first:end])).encode()
    padded = np.frombuffer(own.ljust(int(from_all_hosts(len(own)).max())), np.uint8)
    return [x for row in multihost_utils.process_allgather(padded) for x in json.loads(bytes(row))]


def require_joined_hosts() -> None:
    """A TPU pod's hosts find each other unasked, but orbax needs a coordinator to save."""
    if jax.process_count() > 1 and not jax.distributed.is_initialized():
        raise SettingsError(
            f"This is one of {jax.process_count()} hosts. Give each of them --coordinator=auto, "
            "or in Python call jax.distributed.initialize() first."
        )
