"""Distributions over an arm's mean, as `bx.priors`: a problem draws from one, an agent believes one."""

import abc
from typing import Annotated, ClassVar

from jax import Array

from bandax.core import random
from bandax.core.component import Component
from bandax.core.errors import InputError
from bandax.core.parameters import Bounds, Positive, Real, checked

__all__ = ["Beta", "Normal", "Prior", "Uniform"]


class Prior(Component):
    """Subclass it for a prior of your own."""

    noun: ClassVar[str] = "a prior"

    @abc.abstractmethod
    def sample(self, key: Array, shape: tuple[int, ...]) -> Array:
        """Independent draws."""

    def support(self) -> tuple[float, float]:
        """The least and the greatest possible draw."""
        return -float("inf"), float("inf")


class Beta(Prior):
    """Beta(a, b), with mean a / (a + b)."""

    noun: ClassVar[str] = "a Beta prior"
    a: Annotated[float, Bounds(1e-6, 1e10)] = 1.0
    b: Annotated[float, Bounds(1e-6, 1e10)] = 1.0

    def sample(self, key: Array, shape: tuple[int, ...]) -> Array:
        return random.beta(key, self.a, self.b, shape)

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0


class Normal(Prior):
    """Normal with a mean and a standard deviation, `sigma`."""

    noun: ClassVar[str] = "a Normal prior"
    mean: Real = 0.0
    sigma: Positive = 1.0

    def sample(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self.mean + self.sigma * random.normal(key, shape)


class Uniform(Prior):
    """Uniform between `low` and `high`."""

    low: Real = 0.0
    high: Real = 1.0

    def __check_init__(self) -> None:
        if checked("low", self.low, Real) > checked("high", self.high, Real):
            raise InputError(f"low must be at most high, but they are {self.low} and {self.high}.")

    def sample(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self.low + (self.high - self.low) * random.uniform(key, shape)

    def support(self) -> tuple[float, float]:
        return self.low, self.high
