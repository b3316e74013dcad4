import jax.numpy as jnp
from jax import Array

from bandax.bandits.stochastic.agent import IndexAgent
from bandax.bandits.stochastic.statistics import Stats
from bandax.core.parameters import NonNegative


class KLUCB(IndexAgent):
    """The index is the largest q with n kl(mean, q) <= ln t + c ln ln t (Garivier and Cappé, 2011).

    For bounded rewards, rescaled to lie from 0 to 1, kl is the Bernoulli divergence. For unbounded
    ones it is the normal one, (q - mean)² / (2 sigma²). The paper proves its bound for c = 3, and
    advises c = 0. Where ln ln t is negative, it counts as 0.

    >>> bx.KLUCB()
    KLUCB(c=0.0)
    """

    c: NonNegative = 0.0

    def index(self, key: Array, stats: Stats, t: Array) -> Array:
        spec = stats.spec
        budget = (jnp.log(t) + self.c * jnp.log(jnp.maximum(jnp.log(t), 1))) / stats.pulls
        if spec.rewards == "unbounded":
            return stats.mean + spec.sigma * jnp.sqrt(2 * budget)
        if spec.rewards == "binary":
            return bernoulli_upper_bound(stats.mean, stats.shortfall, budget)
        span = spec.high - spec.low
        return bernoulli_upper_bound((stats.mean - spec.low) / span, stats.shortfall / span, budget)


def bernoulli_upper_bound(p: Array, not_p: Array, budget: Array) -> Array:
    """The q above p with kl(p, q) = budget.

    Newton's method runs on y = ln((1 - p) / (1 - q)), in which the divergence is convex and nearly
    straight, and nothing cancels when q is near p. From this start, three steps reach float32's limit.
    """
    p, not_p, budget = jnp.maximum(p, 1e-20), jnp.maximum(not_p, 1e-20), jnp.maximum(budget, 1e-12)
    y = (budget + jnp.sqrt(2 * budget * p * not_p)) / not_p
    for _ in range(3):
        rise = -not_p * jnp.expm1(-y)  # q - p
        y -= (not_p * y - p * jnp.log1p(rise / p) - budget) * (p + rise) / rise
    return p - not_p * jnp.expm1(-y)
