"""Studies near the stated limits, where plain float32 arithmetic gives wrong answers."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import bandax as bx
from tests.toys import FOUR_SIGMA, MEANS, Always, assert_near, play


def test_counts_and_sums_go_on_past_two_to_the_24():
    horizon = 2**24 + 2**21 + 1
    played = play(
        bx.Bernoulli([0, 0, 0, 1]), bx.Greedy(), horizon=horizon, trials=1, checkpoints=[horizon - 1]
    )
    assert played.pulls.values.tolist() == [1, 1, 1, horizon - 3]
    assert played.total_reward.item() == horizon - 3
    assert played.reward[-1] == played.optimal[-1] == 1  # of the last step alone


def test_regret_and_reward_are_exact_over_ten_million_steps():
    played = play(bx.Gaussian([1000.1, 1000.2, 0, 0], 0), Always(0), horizon=10**7, trials=1)
    assert played.final_regret.item() == pytest.approx(1e6, rel=1e-6)
    assert played.total_reward.item() == pytest.approx(1000.1e7, rel=1e-7)


@pytest.mark.parametrize(
    ("agent", "horizon"),
    [(bx.UCB(), 100_000), (bx.Thompson(), 30_000), (bx.GradientBandit(), 30_000)],
    ids=["UCB", "Thompson", "GradientBandit"],
)
def test_adding_1000_to_every_reward_changes_nothing(agent, horizon):
    means = np.array([0, 0, 0, 0.1])
    problem = bx.Gaussian(bx.sweep({0: means, 1000: means + 1000}, name="offset"))
    played = play(problem, agent, horizon=horizon, trials=128, checkpoints=1)
    assert_near(played.sel(offset=1000), "regret", played.regret[0].item(), played.regret_se[0].item())


class ChecksVariance(bx.IndexAgent):
    """Plays arm 0, whose noise is 2, for as long as its sample variance is plausible."""

    def index(self, key, stats, t):
        plausible = jnp.abs(stats.variance[0] - 4) < 6 * 4 * jnp.sqrt(2 / stats.pulls[0])
        return jnp.array([1.0, 0.0]) * jnp.where(plausible | (stats.pulls[0] < 1000), 1, -1)


def test_the_variance_of_rewards_near_1000_is_right():
    played = play(bx.Gaussian([1000, 1000], 2), ChecksVariance(), horizon=10**6, trials=8)
    assert played.pulls[1] == 1


def test_clicks_rarer_than_a_float32_uniform_can_tell_come_at_their_rate():
    rate, horizon, trials = 2e-8, 2**22, 256  # a 23-bit uniform would give none, or six times too many
    played = play(bx.Bernoulli([rate]), Always(), horizon=horizon, trials=trials, checkpoints=1)
    assert stats.binomtest(int(played.total_reward.sum()), horizon * trials, rate).pvalue > FOUR_SIGMA


@pytest.mark.parametrize("means", [[1e-7, 2e-7, 0, 0], [1 - 2e-9, 1 - 1e-9, 0, 0]], ids=["near 0", "near 1"])
def test_tiny_gaps_count_in_full(means):
    played = play(bx.Bernoulli(means), Always(0), horizon=1000, trials=1)
    assert played.final_regret.item() == pytest.approx(1000 * (means[1] - means[0]), rel=1e-6)
    assert played.optimal[-1] == 0


def test_thompson_tells_apart_draws_that_round_to_one():
    # Under this prior every draw is 1 in float32. Arm 0 never pays, and its ten pulls must still count.
    agent = bx.Thompson(bx.priors.Beta(1e10, 1))
    played = play(bx.Bernoulli([0, 1, 1, 1]), agent, horizon=200, trials=200)
    assert played.pulls[0] < 10


def test_boltzmann_that_cools_without_end_still_plays_the_best_arm():
    played = play(
        bx.Gaussian(MEANS, 0), bx.Boltzmann(bx.schedules.Exponential(1, 2)), horizon=1000, trials=20
    )
    assert played.optimal[-1] == 1
