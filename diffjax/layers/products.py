"""Products with frozen matrices, in bfloat16 where the processor is quicker at that."""

import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

from diffjax.devices import on_cpu


@functools.cache
def _processor_has_bfloat16() -> bool:
    description = Path("/proc/cpuinfo")
    return description.exists() and "avx512_bf16" in description.read_text(encoding="utf-8")


def narrows() -> bool:
    """JAX_DEFAULT_MATMUL_PRECISION=highest forbids it, as it forbids a GPU's own rounding."""
    wanted = jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]
    return wanted not in ("highest", "float32") and on_cpu() and _processor_has_bfloat16()


def narrowed(matrix: Any) -> Any:
    """A frozen matrix, in the type that `product` is quickest with."""
    return matrix.astype(jnp.bfloat16) if narrows() else matrix


def product(rows: Array, matrix: Array) -> Array:
    """rows @ matrix. For a narrowed matrix the rows are rounded too, but never the sums."""
    if (rows.dtype, matrix.dtype) != (jnp.float32, jnp.bfloat16):
        return _plain_product(rows, matrix) if on_cpu() else rows @ matrix
    if len(rows) == 1:  # XLA has no quick bfloat16 kernel for a vector
        return _narrow_product(jnp.pad(rows, [(0, 1), (0, 0)]), matrix)[:1]
    return _narrow_product(rows, matrix)


def narrow_convolution(images: Array, kernel: Array, stride: int) -> Array:
    """[N, H, W, I] by a narrowed [S, S, I, O], padded by S // 2. Not differentiable.

    XLA has no quick bfloat16 convolution. So one product applies each row of the kernel to each
    row of the images, and its results are added with a shift.
    """
    (_, height, width, _), size = images.shape, len(kernel)
    # Moved as bits, since XLA widens bfloat16 to move it.
    bits = jnp.pad(_bits(images), [(0, 0), *[(size // 2,) * 2] * 2, (0, 0)])
    shifted = [jax.lax.slice_in_dim(bits, j, j + width, stride, 2) for j in range(size)]
    rows = jnp.concatenate(shifted, -1)
    matrix = _bits(kernel).transpose(1, 2, 0, 3).reshape(rows.shape[-1], -1)
    factors = (x.view(jnp.bfloat16) for x in (rows.reshape(-1, len(matrix)), matrix))
    sums = jnp.split(_narrow_product(*factors).reshape(*rows.shape[:3], -1), size, -1)
    terms = (jax.lax.slice_in_dim(x, i, i + height, stride, 1) for i, x in enumerate(sums))
    return functools.reduce(jnp.add, terms)


def _bits(array: Array) -> Array:
    return jnp.asarray(array, jnp.bfloat16).view(jnp.uint16)


@jax.custom_jvp
def _plain_product(rows: Array, matrix: Array) -> Array:
    return rows @ matrix


@functools.partial(_plain_product.defjvp, symbolic_zeros=True)
def _tangent(factors: tuple[Array, Array], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
    """XLA's quick CPU kernel takes no transposed left factor, which the matrix's gradient has.

    So the rows are transposed beforehand, or else, if that moves less, the other two arrays.
    """
    (rows, matrix), (of_rows, of_matrix), kept = factors, tangents, jax.lax.optimization_barrier
    terms = [] if isinstance(of_rows, SymbolicZero) else [of_rows @ matrix]
    if not isinstance(of_matrix, SymbolicZero):
        if len(rows) * matrix.shape[1] + matrix.size < rows.size:
            terms.append(kept(jnp.einsum("oi,ri->or", kept(of_matrix.T), rows)).T)
        else:
            terms.append(jnp.einsum("ir,io->ro", kept(rows.T), of_matrix))
    return _plain_product(rows, matrix), functools.reduce(jnp.add, terms)


def _rounded(subscripts: str, *factors: Array) -> Array:
    narrow = (x.astype(jnp.bfloat16) for x in factors)
    return jnp.einsum(subscripts, *narrow, preferred_element_type=jnp.float32)


@jax.custom_vjp
def _narrow_product(rows: Array, matrix: Array) -> Array:
    return _rounded("ri,io->ro", rows, matrix)


def _backward(factors: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    """JAX's own rule would keep the gradient in float32, and so lose the quick kernel."""
    rows, matrix = factors
    of_matrix = _rounded("ri,ro->io", rows, gradient).astype(matrix.dtype)
    return _rounded("ro,io->ri", gradient, matrix), of_matrix


_narrow_product.defvjp(lambda *factors: (_narrow_product(*factors), factors), _backward)
