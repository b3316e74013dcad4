from typing import Any

from jax import Array

from bandax.bandits.stochastic.problem import ParametricBandit
from bandax.core import draws
from bandax.core.errors import InputError
from bandax.core.parameters import NonNegative, Real, checked_array
from bandax.core.protocols import Spec


class Gaussian(ParametricBandit):
    """Arms that pay `means[arm]` plus normal noise.

    Args:
        means: a list; a dict or Series, whose keys label the arms; or a prior, from which each
            trial draws `arms` means.
        sigma: the noise's standard deviation: one, or one for each arm. Agents may know it.

    >>> bx.Gaussian(bx.priors.Normal(0, 1), arms=10).spec().rewards
    'unbounded'
    """

    sigma: Any

    def __init__(self, means: Any, sigma: Any = 1.0, arms: int | None = None, labels: Any = None) -> None:
        self.set_means(means, arms, labels, Real)
        self.sigma = checked_array("sigma", sigma, NonNegative)
        if self.sigma.shape not in ((), (self.arms,)):
            raise InputError(
                f"sigma must be one number, or one for each of the {self.arms} arms, but is {sigma!r}."
            )

    def spec(self) -> Spec:
        return Spec(self.arms, sigma=self.sigma)

    def law(self, means: Any) -> Any:
        return means

    def reward(self, words: tuple[Array, Array], law: Any, arm: Array) -> Array:
        return law[arm] + (self.sigma[arm] if self.sigma.ndim else self.sigma) * draws.normal_pair(*words)[0]
