import jax.numpy as jnp
from jax import Array

from bandax.bandits.stochastic.agent import IndexAgent
from bandax.bandits.stochastic.statistics import Stats


class MOSS(IndexAgent):
    """Minimax-optimal UCB: the index is mean + 2 sigma sqrt(max(0, ln(T / (K n))) / n).

    For rewards from 0 to 1, sigma is 1/2 and this is Audibert and Bubeck's (2009). For unit normal
    noise it is Lattimore and Szepesvári's (2020, chapter 9).

    >>> bx.MOSS()
    MOSS()
    """

    def index(self, key: Array, stats: Stats, t: Array) -> Array:
        surprise = jnp.maximum(0, jnp.log(stats.horizon / (stats.spec.actions * stats.pulls)))
        return stats.mean + 2 * stats.spec.sigma * jnp.sqrt(surprise / stats.pulls)
