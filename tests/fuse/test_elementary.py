import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax

from tests.fuse.harness import EDGES, assert_like_vmap, edge_grid, fused


def spread(low, high, signed=False):
    """Evenly, and evenly in the logarithm."""
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [rng.uniform(low, high, 20_000), np.exp(rng.uniform(np.log(low), np.log(high), 20_000))]
    )
    return (x * rng.choice([-1, 1], len(x)) if signed else x).astype(np.float32)


# The function, its float64 counterpart, where to compare them, and the most units in the last place.
FUNCTIONS = {
    "log": (jnp.log, np.log, np.append(spread(1e-37, 1e38), spread(0.5, 2)), 2),
    "log2": (jnp.log2, np.log2, spread(1e-37, 1e38), 3),
    "log1p": (jnp.log1p, np.log1p, np.append(spread(1e-30, 3e38), spread(1e-9, 0.999, True)), 2),
    "exp": (jnp.exp, np.exp, spread(1e-9, 87, True), 2),
    "expm1": (jnp.expm1, np.expm1, spread(1e-30, 88.7, True), 2),
    "logistic": (jax.nn.sigmoid, scipy.special.expit, spread(1e-9, 80, True), 3),
    "tanh": (jnp.tanh, np.tanh, spread(1e-30, 30, True), 4),
    "sinh": (jnp.sinh, np.sinh, spread(1e-30, 89, True), 8),
    "cosh": (jnp.cosh, np.cosh, spread(1e-9, 89, True), 5),
    "atanh": (jnp.arctanh, np.arctanh, spread(1e-30, 0.9999, True), 3),
    "sin": (jnp.sin, np.sin, spread(1e-30, 3, True), 3),
    "cos": (jnp.cos, np.cos, spread(1e-30, 3, True), 3),
    "tan": (jnp.tan, np.tan, spread(1e-30, 3, True), 5),
    "atan": (jnp.arctan, np.arctan, spread(1e-30, 100, True), 3),
    "asin": (jnp.arcsin, np.arcsin, spread(1e-30, 1, True), 4),
    "acos": (jnp.arccos, np.arccos, spread(1e-30, 1, True), 4),
    "cbrt": (jnp.cbrt, np.cbrt, spread(1e-37, 1e38, True), 2),
    "rsqrt": (lax.rsqrt, lambda x: x**-0.5, spread(1e-37, 1e38), 2),
    "erf": (lax.erf, scipy.special.erf, spread(1e-30, 6, True), 4),
    "erfc": (lax.erfc, scipy.special.erfc, spread(1e-9, 9, True), 8),
    "erf_inv": (lax.erf_inv, scipy.special.erfinv, spread(1e-30, 0.99999, True), 6),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_accuracy_against_float64(name):
    function, reference, x, units = FUNCTIONS[name]
    exact = reference(x.astype(np.float64))
    error = np.abs(fused(function, x)[0] - exact) / np.spacing(np.abs(exact).astype(np.float32))
    assert error.max() <= units


@pytest.mark.parametrize("name", FUNCTIONS)
def test_edges_agree_with_jax(name):
    x = EDGES["f"]
    if name in ("sin", "cos", "tan"):  # large angles are held to their own bound below
        x = x[~(np.isfinite(x) & (np.abs(x) > 1e3))]
    assert_like_vmap(FUNCTIONS[name][0], x, rtol=1e-5, atol=2e-38)


def test_large_angles():
    x = spread(1, 3e38, True)
    sine, cosine = fused(lambda x: (jnp.sin(x), jnp.cos(x)), x)
    bound = 2e-7 + np.abs(x.astype(float)) * 2.0**-44
    assert (np.abs(sine - np.sin(x.astype(float))) <= bound).all()
    assert (np.abs(cosine - np.cos(x.astype(float))) <= bound).all()
    np.testing.assert_allclose(sine**2 + cosine**2, 1, atol=1e-6)


def test_two_argument_functions_at_the_edges():
    assert_like_vmap(lambda x, y: (x**y, jnp.arctan2(x, y)), *edge_grid("f", "f"), rtol=1e-6, atol=2e-38)
    assert_like_vmap(jnp.nextafter, *edge_grid("f", "f"))


def test_powers_are_accurate_and_those_of_two_exact():
    x, y = spread(1e-6, 2e9), spread(1e-3, 4, True)
    np.testing.assert_allclose(fused(lax.pow, x, y)[0], x.astype(float) ** y, rtol=2e-7)
    k = np.arange(-120, 120, dtype=np.float32)
    np.testing.assert_array_equal(fused(lambda k: (2.0**k, lax.exp2(k)), k), [2.0 ** k.astype(float)] * 2)


def test_functions_that_jax_builds_from_these():
    def function(x):
        special = jax.scipy.special
        return (
            jax.nn.softplus(x),
            jax.nn.gelu(x),
            special.ndtr(x),
            special.xlogy(x, 2 + x * x),
            x**-3,
            jnp.log10(x),
        )

    assert_like_vmap(function, spread(1e-3, 4, True)[::100], rtol=1e-5, atol=1e-6)
