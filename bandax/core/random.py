"""Fast, accurate samplers, as `bx.random`. They take any JAX key, and all of them fuse.

Arguments come in the order of `jax.random`'s, without its options. As there, a key is used once:
split it for a second draw.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bandax.core import draws
from bandax.core import gamma as _gamma
from bandax.core.choice import any_of, argmax, epsilon_greedy
from bandax.core.softmax import boltzmann
from bandax.core.threefry import at_step, interleave, words

__all__ = [
    "any_of",
    "argmax",
    "at_step",
    "bernoulli",
    "beta",
    "boltzmann",
    "categorical",
    "epsilon_greedy",
    "exponential",
    "gamma",
    "normal",
    "randint",
    "uniform",
]

Shape = tuple[int, ...]


def _pairs(key: Array, shape: Shape) -> tuple[Array, Array]:
    return words(key, jnp.arange((math.prod(shape) + 1) // 2))


def _words(key: Array, shape: Shape) -> Array:
    return interleave(_pairs(key, shape), shape)


def _vectors(shape: Shape | None, *parameters: ArrayLike) -> tuple[Shape, list[Array]]:
    shape = jnp.broadcast_shapes(*map(jnp.shape, parameters)) if shape is None else shape
    return shape, [jnp.broadcast_to(jnp.asarray(x, jnp.float32), shape).reshape(-1) for x in parameters]


def uniform(key: Array, shape: Shape = ()) -> Array:
    """Uniform between 0 and 1, and never equal to either."""
    return jnp.minimum(draws.unit(_words(key, shape)), 1 - 2.0**-24)


def exponential(key: Array, shape: Shape = ()) -> Array:
    """Exponential with mean 1. The tail reaches 22."""
    return -jnp.log(uniform(key, shape))


def normal(key: Array, shape: Shape = ()) -> Array:
    """Standard normal. The tails reach 6.7."""
    return interleave(draws.normal_pair(*_pairs(key, shape)), shape)


def bernoulli(key: Array, p: ArrayLike = 0.5, shape: Shape | None = None) -> Array:
    """True with probability p, to within 2^-32."""
    return draws.chance(_words(key, jnp.shape(p) if shape is None else shape), p)


def randint(key: Array, shape: Shape, minval: ArrayLike, maxval: ArrayLike) -> Array:
    """An integer from minval up to, and not including, maxval. As in JAX, minval if there is none."""
    count = jnp.broadcast_to(jnp.where(jnp.greater(maxval, minval), jnp.subtract(maxval, minval), 1), shape)
    return draws.below(_words(key, shape), count) + minval


def categorical(key: Array, logits: Array) -> Array:
    """An index i along the last axis, with probability proportional to exp(logits[..., i])."""
    if logits.ndim > 1:
        return jax.vmap(categorical)(jax.random.split(key, len(logits)), logits)
    return boltzmann(key, logits)


def gamma(key: Array, a: ArrayLike, shape: Shape | None = None) -> Array:
    """Gamma with shape parameter a and scale 1."""
    shape, vectors = _vectors(shape, a)
    return _gamma.gamma(key, *vectors).reshape(shape)


def beta(key: Array, a: ArrayLike, b: ArrayLike, shape: Shape | None = None) -> Array:
    """Beta(a, b)."""
    shape, vectors = _vectors(shape, a, b)
    return jax.nn.sigmoid(_gamma.beta_log_odds(key, *vectors)).reshape(shape)
