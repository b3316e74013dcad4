import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.fuse.harness import EDGES, assert_like_vmap, edge_grid, fused

COMPARISONS = [lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge, lax.max, lax.min]
ARITHMETIC = [lax.add, lax.sub, lax.mul, lax.div, lax.rem]
LOGIC = [lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor]
ON_WORDS = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic, lax.mulhi]
BINARY = {
    "f": [*COMPARISONS, *ARITHMETIC],
    "i": [*COMPARISONS, *ARITHMETIC, *LOGIC, *ON_WORDS, jnp.floor_divide, jnp.mod],
    "u": [*COMPARISONS, *ARITHMETIC, *LOGIC, *ON_WORDS],
    "b": [*COMPARISONS, *LOGIC, jnp.add, jnp.multiply],
}
BIT_COUNTS = [lax.clz, lax.population_count, lax.bitwise_not]
UNARY = {
    "f": [lax.neg, lax.abs, lax.sign, lax.floor, lax.ceil, lax.round, jnp.round, lax.sqrt, lax.is_finite],
    "i": [lax.neg, lax.abs, lax.sign, lax.square, lambda x: x**3, *BIT_COUNTS],
    "u": [lax.neg, lax.sign, *BIT_COUNTS],
    "b": [lax.bitwise_not],
}
# XLA flushes subnormal results to zero, and the compiler does not.
SUBNORMAL = float(np.finfo(np.float32).tiny)


@pytest.mark.parametrize("kind", BINARY)
def test_binary_operations_at_the_edges(kind):
    assert_like_vmap(lambda x, y: [f(x, y) for f in BINARY[kind]], *edge_grid(kind, kind), atol=SUBNORMAL)


@pytest.mark.parametrize("kind", BINARY)
def test_binary_operations_with_a_shared_operand(kind):
    # XLA multiplies by a shared float divisor's reciprocal, which is no oracle at the edges.
    operations = [f for f in BINARY[kind] if (kind, f) != ("f", lax.div)]

    def function(shared, x):
        return [(f(shared, x), f(x, shared), f(shared, shared[::-1])) for f in operations]

    assert_like_vmap(function, EDGES[kind], shared=[EDGES[kind]], atol=SUBNORMAL)


@pytest.mark.parametrize("kind", "iu")
@pytest.mark.parametrize("constant", [0, 1, 31, 32, 40])
def test_constant_divisors_and_shifts(kind, constant):
    y = EDGES[kind].dtype.type(constant)
    assert_like_vmap(lambda x: [f(x, y) for f in (lax.div, lax.rem, *ON_WORDS)], EDGES[kind])


@pytest.mark.parametrize("kind", UNARY)
def test_unary_operations_at_the_edges(kind):
    assert_like_vmap(lambda x: [f(x) for f in UNARY[kind]], EDGES[kind])


@pytest.mark.parametrize("kind", EDGES)
def test_conversions_saturate_as_in_jax(kind):
    assert_like_vmap(lambda x: [x.astype(edges.dtype) for edges in EDGES.values()], EDGES[kind])


def test_bitcasts_selects_and_clamps():
    def function(x, y, i):
        bits = lax.bitcast_convert_type(x, jnp.uint32)
        return bits, lax.select_n(i % 3, x, y, -x), lax.clamp(x, y, 2.0), jnp.where(i > 0, x, y)

    assert_like_vmap(function, *edge_grid("f", "f", "i"))


def test_a_product_is_rounded_before_it_is_added():
    x = np.random.default_rng(0).normal(size=(3, 200)).astype(np.float32)
    np.testing.assert_array_equal(fused(lambda a, b, c: a * b + c, *x)[0], x[0] * x[1] + x[2])


def test_subnormals_follow_ieee():
    x = np.array([1e-40, -3e-45, 2e-38], np.float32)
    np.testing.assert_array_equal(fused(lambda x: x * 0.25 + x, x)[0], x * np.float32(0.25) + x)
