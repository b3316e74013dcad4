"""Rates that change with the step t, counted from 1, as `bx.schedules`. Their parameters can be swept."""

import abc
import math
from typing import Annotated, ClassVar

import jax.numpy as jnp
from jax import Array

from bandax.core.component import Component, derived
from bandax.core.parameters import Bounds, Count, NonNegative, Positive, checked

__all__ = ["Exponential", "Linear", "Logarithmic", "Power", "Schedule", "rate_at"]


class Schedule(Component):
    """Subclass it, and write `__call__`, for a schedule of your own."""

    noun: ClassVar[str] = "a schedule"

    @abc.abstractmethod
    def __call__(self, t: Array) -> Array:
        """The rate at step t, which is a float."""


def rate_at(rate: float | Schedule, t: Array) -> Array:
    """The value at step t of a parameter that is a number or a schedule."""
    if isinstance(rate, Schedule):  # one that grows without end stays finite, so that rate * 0 is 0
        return jnp.minimum(rate(jnp.asarray(t, jnp.float32)), jnp.finfo(jnp.float32).max)
    return jnp.asarray(rate, jnp.float32)


class Power(Schedule):
    """scale * t^exponent. A negative exponent decays: `Power(5, -1)` is 5 / t."""

    scale: NonNegative
    exponent: Annotated[float, Bounds(-4, 4)]

    def __call__(self, t: Array) -> Array:
        return self.scale * t**self.exponent


class Linear(Schedule):
    """A straight line from `start` at step 1 to `end` a number of `steps` later, and then `end`."""

    start: NonNegative
    end: NonNegative
    steps: Count

    def __call__(self, t: Array) -> Array:
        done = jnp.minimum((t - 1) / jnp.asarray(self.steps, jnp.float32), 1)
        return (1 - done) * self.start + done * self.end


class Logarithmic(Schedule):
    """offset + scale * ln t."""

    scale: NonNegative
    offset: NonNegative = 0.0

    def __call__(self, t: Array) -> Array:
        return self.offset + self.scale * jnp.log(t)


class Exponential(Schedule):
    """scale * decay^(t - 1)."""

    scale: Positive
    decay: Positive
    log_decay: float = derived()  # float32 would round a decay such as 0.9999999 by a fifth of its effect

    def __init__(self, scale: float, decay: float) -> None:
        self.scale, self.decay = scale, decay
        self.log_decay = math.log(checked("decay", decay, Positive))

    def __call__(self, t: Array) -> Array:
        return self.scale * jnp.exp(self.log_decay * (t - 1))
