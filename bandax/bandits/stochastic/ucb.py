import math

import jax.numpy as jnp
from jax import Array

from bandax.bandits.stochastic.agent import IndexAgent
from bandax.bandits.stochastic.statistics import Stats
from bandax.core.parameters import NonNegative
from bandax.core.schedules import Schedule, rate_at


class UCB(IndexAgent):
    """Upper confidence bounds: the index is mean + c sqrt(ln t / n).

    The default c is UCB1 (Auer, Cesa-Bianchi and Fischer, 2002), made for rewards from 0 to 1; `c`
    is not rescaled for other problems. With `known_horizon`, ln T stands for ln t.

    >>> bx.UCB(0.5, known_horizon=True)
    UCB(c=0.5, known_horizon=True)
    """

    c: NonNegative | Schedule = math.sqrt(2)
    known_horizon: bool = False

    def index(self, key: Array, stats: Stats, t: Array) -> Array:
        steps = stats.horizon if self.known_horizon else t
        return stats.mean + rate_at(self.c, t) * jnp.sqrt(jnp.log(steps)) * stats.width
