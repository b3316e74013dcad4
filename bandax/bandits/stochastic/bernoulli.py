from typing import Any, Self

from jax import Array

from bandax.bandits.stochastic.problem import ParametricBandit
from bandax.core import draws
from bandax.core.errors import InputError
from bandax.core.parameters import Probability
from bandax.core.priors import Prior
from bandax.core.protocols import Spec
from bandax.core.sweep import sweepable
from bandax.core.tables import Source, Table


class Bernoulli(ParametricBandit):
    """Arms that pay 1 with probability `means[arm]`, and otherwise 0.

    Args:
        means: a list; a dict or Series, whose keys label the arms; or a prior, from which each
            trial draws `arms` means.

    >>> bx.Bernoulli({"old": 0.1, "new": 0.12}).arms
    2
    >>> bx.Bernoulli(bx.priors.Beta(1, 1), arms=10)
    Bernoulli(means=Beta(a=1.0, b=1.0), arms=10)
    """

    def __init__(self, means: Any, arms: int | None = None, labels: Any = None) -> None:
        if isinstance(means, Prior) and not 0 <= means.support()[0] <= means.support()[1] <= 1:
            raise InputError(f"means must lie from 0 to 1, but {means} draws outside that. Try a Beta prior.")
        self.set_means(means, arms, labels, Probability)

    @classmethod
    @sweepable
    def from_table(
        cls, table: Source, *, arm: str, successes: str, total: str, decimal: str | None = None
    ) -> Self:
        """Arms from a summary, a file or a DataFrame, each with the mean successes / total.

        Rows for the same arm add up. `decimal` is "." or ",", for a file that leaves it unclear.
        """
        rows = Table(table, arm=arm, successes=successes, total=total, decimal=decimal)
        wins, tries = rows.numbers("successes", counts=True), rows.numbers("total", counts=True)
        rows.require(wins <= tries, "successes", f"more than the {total!r} beside it")
        arms = rows.labels("arm")
        wins, tries = wins.groupby(arms).sum(), tries.groupby(arms).sum()
        if (tries == 0).any():
            raise InputError(
                f"{rows.name}: arm {tries.index[tries == 0].tolist()[0]!r} has no data: its {total!r} is 0."
            )
        return cls(wins / tries)

    def spec(self) -> Spec:
        return Spec.binary(self.arms)

    def law(self, means: Any) -> Any:
        return draws.threshold(means)

    def reward(self, words: tuple[Array, Array], law: Any, arm: Array) -> Array:
        return draws.passes(words[0], law[arm])
