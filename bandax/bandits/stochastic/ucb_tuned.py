import jax.numpy as jnp
from jax import Array

from bandax.bandits.stochastic.agent import IndexAgent
from bandax.bandits.stochastic.statistics import Stats
from bandax.core.errors import InputError
from bandax.core.protocols import Spec


class UCBTuned(IndexAgent):
    """UCB1-Tuned: the index is mean + sqrt(ln t / n * min(1/4, variance + sqrt(2 ln t / n))).

    From Auer, Cesa-Bianchi and Fischer (2002), section 4. Rewards must be bounded, and are in effect
    rescaled to lie from 0 to 1.

    >>> bx.UCBTuned()
    UCBTuned()
    """

    def check(self, spec: Spec) -> None:
        super().check(spec)
        if spec.rewards == "unbounded":
            raise InputError("it needs bounded rewards, and this problem's are unbounded. Try UCB or KLUCB")

    def index(self, key: Array, stats: Stats, t: Array) -> Array:
        budget, span = jnp.log(t) / stats.pulls, stats.spec.high - stats.spec.low
        variance_bound = jnp.minimum(span**2 / 4, stats.variance + span**2 * jnp.sqrt(2 * budget))
        return stats.mean + jnp.sqrt(budget * variance_bound)
