"""Sampling with probability proportional to exp(beta * value), from integer weights.

Integers add up exactly. So no weight is lost by coming after a large one, the order of the actions
cannot matter, and the total can follow a change to one weight for ever without drifting.
Probabilities are right to within 2^-29.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from bandax.core import draws
from bandax.core.choice import NO_ACTION
from bandax.core.threefry import words

# Weights start with this total, and are worked out afresh when it leaves the range.
_TOTAL, _LEAST_TOTAL, _GREATEST_TOTAL = 2.0**30, 2.0**28, 0.99 * 2.0**32


def _relative_weight(value: Array, reference: Array, beta: ArrayLike) -> Array:
    # Subtracting before scaling keeps equal values equally likely however large beta is.
    return jnp.exp(beta * jnp.where(value == reference, 0, value - reference))


class Softmax(NamedTuple):
    weights: Array  # round(scale * exp(beta * (value - reference)))
    total: Array  # 0 if a value is NaN
    reference: Array
    scale: Array

    @classmethod
    def of(cls, values: Array, beta: ArrayLike) -> "Softmax":
        best = values.max()
        relative = _relative_weight(values, best, beta)
        scale = _TOTAL / relative.sum()
        weights = (scale * relative + 0.5).astype(jnp.uint32)
        return cls(weights, weights.sum(), best, scale)

    def after_change(self, values: Array, i: Array, beta: ArrayLike) -> "Softmax":
        """The same distribution as `of(values, beta)`, given that only `values[i]` has changed."""
        exact = self.scale * _relative_weight(values[i], self.reference, beta)
        weight, others = (exact + 0.5).astype(jnp.uint32), self.total - self.weights[i]
        changed = self._replace(weights=self.weights.at[i].set(weight), total=others + weight)
        total = others.astype(jnp.float32) + exact
        in_range = (total > _LEAST_TOTAL) & (total < _GREATEST_TOTAL)
        return lax.cond(in_range, lambda: changed, lambda: Softmax.of(values, beta))

    def draw(self, key: Array) -> Array:
        target = draws.below(words(key)[0], self.total).astype(jnp.uint32)
        return jnp.where(self.total > 0, (jnp.cumsum(self.weights) <= target).sum(), NO_ACTION)


def boltzmann(key: Array, values: Array, beta: ArrayLike = 1.0) -> Array:
    """An index i of a vector, with probability proportional to exp(beta * values[i])."""
    return Softmax.of(values, beta).draw(key)
