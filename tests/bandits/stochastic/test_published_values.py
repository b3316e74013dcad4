"""Values that are exact, printed in books, or on which other simulators agree."""

import numpy as np
import pytest
from scipy import stats

import bandax as bx
from tests.toys import assert_near, play

LADDER = bx.Bernoulli(np.linspace(0.1, 0.9, 10))
UNIFORM_ARMS = bx.Bernoulli(bx.priors.Beta(1, 1), arms=10)
TESTBED = bx.Gaussian(bx.priors.Normal(0, 1), arms=10)


@pytest.mark.parametrize(("pulls", "value"), [(25, 50.5525), (100, 32.5839)])
def test_explore_then_commit_has_its_exact_regret(pulls, value):
    gap, horizon = 0.2, 1000
    exact = pulls * gap + (horizon - 2 * pulls) * gap * stats.norm.cdf(-gap * np.sqrt(pulls / 2))
    assert exact == pytest.approx(value, abs=1e-4)
    played = play(
        bx.Gaussian([0, gap]), bx.ExploreFirst(pulls), horizon=horizon, trials=40_000, checkpoints=1
    )
    assert_near(played, "regret", exact)


@pytest.mark.parametrize(
    ("problem", "agent", "horizon", "trials", "regret", "standard_error"),
    [
        (LADDER, bx.UCB(), 10_000, 2000, 375, 1),
        (LADDER, bx.UCB(), 2000, 2000, 205.6, 0.3),
        (LADDER, bx.Thompson(), 10_000, 1000, 47.2, 0.8),
        (LADDER, bx.KLUCB(), 10_000, 500, 63.6, 2.9),
        (UNIFORM_ARMS, bx.Thompson(), 1000, 5000, 27.6, 0.4),
        (UNIFORM_ARMS, bx.UCB(), 1000, 5000, 130.6, 0.5),
        (UNIFORM_ARMS, bx.UCBTuned(), 1000, 5000, 36.3, 0.3),
        (TESTBED, bx.Thompson(bx.priors.Normal(0, 1)), 1000, 5000, 70.0, 0.9),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, bx.Component) else None,
)
def test_regret_matches_independent_simulations(problem, agent, horizon, trials, regret, standard_error):
    played = play(problem, agent, horizon=horizon, trials=trials, checkpoints=1)
    assert_near(played, "regret", regret, standard_error)


def test_the_ten_armed_testbed_of_sutton_and_barto():
    agent = bx.EpsilonGreedy(bx.sweep([0, 0.1]), initial=0)
    played = play(TESTBED, agent, horizon=1000, trials=10_000, checkpoints=10).isel(step=-1)
    greedy, exploring = played.sel(epsilon=0), played.sel(epsilon=0.1)
    best = (greedy.total_reward.mean() + greedy.realised_regret) / 1000
    assert best == pytest.approx(1.539, abs=4 * 0.587 / 100)  # the best of ten normals deviates by 0.587
    assert greedy.reward == pytest.approx(1, abs=0.06)  # the book has "about 1" and "about one-third"
    assert greedy.optimal == pytest.approx(1 / 3, abs=0.04)
    assert 0.75 < exploring.optimal < 0.91


class Experiment(bx.Bernoulli):
    """Keeps each trial's counts, as an analyst would."""

    def measures(self):
        return {
            "reward": bx.Total("Reward", primary=True),
            "wins": bx.Total("Wins", dims=("arm",), per_trial="own_wins"),
            "pulls": bx.Total("Pulls", dims=("arm",), per_trial="own_pulls"),
        }

    def step(self, key, state, action, t):
        outcome, pulled = super().step(key, state, action, t), action == np.arange(self.arms)
        reward = outcome.feedback.reward
        return outcome._replace(terms={"reward": reward, "wins": pulled * reward, "pulls": pulled})

    def read(self, key, state, learner, t):
        return {}


def test_thompson_sampling_biases_an_a_b_test():
    played = play(Experiment([0.5, 0.5]), bx.Thompson(), horizon=785, trials=10_000, checkpoints=1)
    pulls = played.own_pulls.values
    means = played.own_wins.values / pulls
    z = (means[:, 0] - means[:, 1]) / np.sqrt((means * (1 - means) / pulls).sum(1))
    rejected = np.mean(np.abs(z) > 1.96)
    assert rejected == pytest.approx(0.13, abs=0.005 + 4 * np.sqrt(0.13 * 0.87 / 10_000))  # given to 2 places
    assert means.mean() == pytest.approx(0.48, abs=0.005 + 4 * means.std() / np.sqrt(means.size))
