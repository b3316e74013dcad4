"""Random words turned into draws, with none of the word's 32 bits thrown away where they matter."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from bandax.core.threefry import as_word

_CERTAIN = np.uint32(2**32 - 1)
# sin(πx) / x and cos(πx) as polynomials in x², highest power first: minimax fits for |x| <= ½.
_SINE = (0.077659406, -0.5982922, 2.5500777, -5.1677103, 3.1415927)
_COSINE = (0.2196968, -1.3318802, 4.058412, -4.934793, 0.99999994)


def unit(word: Array) -> Array:
    """Uniform on (0, 1], with a resolution of 2^-32 near zero."""
    return (word.astype(jnp.float32) + 0.5) * 2.0**-32


def below(word: Array, count: ArrayLike) -> Array:
    """Uniform on the integers from 0 to count - 1."""
    return lax.mulhi(word, as_word(count)).astype(jnp.int32)


def threshold(probability: Any) -> Any:
    """A probability as a word, for `passes`. A float64 NumPy array keeps its precision."""
    return (probability * 2.0**32).round().clip(0.0, float(_CERTAIN)).astype(np.uint32)


def passes(word: Array, threshold: Array) -> Array:
    return (word < threshold) | (threshold == _CERTAIN)


def chance(word: Array, probability: ArrayLike) -> Array:
    """True with the given probability, to within 2^-32."""
    return passes(word, threshold(jnp.asarray(probability, jnp.float32)))


def _polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    total = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * x + coefficient
    return total


def normal_pair(first: Array, second: Array) -> tuple[Array, Array]:
    """Two independent standard normals, by Box and Muller's method. The tails reach 6.7."""
    radius = jnp.sqrt(-2 * jnp.log(unit(first)))
    half_turns = second.astype(jnp.int32).astype(jnp.float32) * math.ldexp(1, -32)
    square = half_turns * half_turns
    # That angle covers the right half of the circle. The word's last bit picks the half.
    mirrored = jnp.where(second & 1 == 1, -radius, radius)
    return radius * half_turns * _polynomial(_SINE, square), mirrored * _polynomial(_COSINE, square)
