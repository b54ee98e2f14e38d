import jax
import jax.numpy as jnp
import numpy as np
import pytest

from diffjax.layers import products
from diffjax.layers.products import narrow_convolution, narrowed, product


def rounded(array):
    return np.asarray(array.astype(jnp.bfloat16), np.float64)


@pytest.mark.parametrize("count", [1, 5])
def test_factors_are_rounded_but_not_sums(count):
    random = np.random.default_rng(0)
    shapes = (count, 300), (300, 7), (count, 7)
    rows, matrix, pull = (jnp.float32(random.normal(size=shape)) for shape in shapes)
    result, back = jax.vjp(product, rows, matrix.astype(jnp.bfloat16))
    of_rows, of_matrix = back(pull)
    np.testing.assert_allclose(result, rounded(rows) @ rounded(matrix), atol=1e-4)
    np.testing.assert_allclose(of_rows, rounded(pull) @ rounded(matrix).T, atol=1e-4)
    np.testing.assert_allclose(rounded(of_matrix), rounded(rows).T @ rounded(pull), rtol=1e-2)


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (1, 1)])
def test_a_convolution_rounds_its_factors_but_not_its_sums(size, stride):
    random = np.random.default_rng(0)
    shapes = (2, 7, 10, 5), (size, size, 5, 4)
    images, kernel = (jnp.float32(random.normal(size=shape)) for shape in shapes)
    wanted = jax.lax.conv_general_dilated(
        *(jnp.float32(rounded(x)) for x in (images, kernel)),
        (stride, stride),
        [(size // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    found = narrow_convolution(images, kernel.astype(jnp.bfloat16), stride)
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("has_it", "precision", "dtype"),
    [(True, "default", "bfloat16"), (True, "highest", "float32"), (False, "default", "float32")],
)
def test_only_where_it_is_quick_and_allowed(monkeypatch, has_it, precision, dtype):
    monkeypatch.setattr(products, "_processor_has_bfloat16", lambda: has_it)
    with jax.default_matmul_precision(precision):
        assert narrowed(np.ones((2, 2), np.float32)).dtype == dtype


@pytest.mark.parametrize("sizes", [(40, 9, 2), (3, 9, 2), (4, 2, 9)])
def test_a_plain_product_has_the_usual_derivatives_in_both_directions(sizes):
    random = np.random.default_rng(0)
    factors = [jnp.float32(random.normal(size=shape)) for shape in (sizes[:2], sizes[1:])]
    for derivative in (jax.jacrev, jax.jacfwd):
        found, wanted = (derivative(f, (0, 1))(*factors) for f in (product, jnp.matmul))
        for own, usual in zip(found, wanted, strict=True):
            np.testing.assert_allclose(own, usual, atol=1e-6)
