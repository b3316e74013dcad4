import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bandax as bx
from tests.toys import MEANS, Always, Cycle, assert_follows, assert_near, play


def rewards(problem, arm, engine="fused", horizon=1):
    played = play(problem, Always(arm), horizon=horizon, trials=50_000, checkpoints=1, engine=engine)
    return played.total_reward.values


def test_bernoulli_rewards(engine):
    problem = bx.Bernoulli([0, 0.03, 0.6, 1])
    assert [rewards(problem, arm, engine, 20).mean() for arm in (0, 3)] == [0, 20]
    assert_follows(rewards(problem, 1, engine, 20), stats.binom(20, 0.03))
    assert_follows(rewards(problem, 2, engine, 20), stats.binom(20, 0.6))


def test_gaussian_rewards(engine):
    problem = bx.Gaussian([-2, 1000], sigma=[3, 1])
    assert_follows(rewards(problem, 0, engine), stats.norm(-2, 3))
    assert_follows(rewards(problem, 1, engine), stats.norm(1000, 1))
    assert_follows(rewards(problem, 0, engine, 16), stats.norm(-32, 12))  # so pulls are independent


def test_empirical_rewards(engine):
    problem = bx.Empirical([[7], [5, 1, 2, 1], [9, 8]])
    assert set(rewards(problem, 0, engine)) == {7}
    assert_follows(rewards(problem, 1, engine), stats.rv_discrete(values=([1, 2, 5], [0.5, 0.25, 0.25])))
    assert_follows(rewards(problem, 2, engine), stats.randint(8, 10))


def test_each_trial_draws_its_own_means_independently_of_the_noise():
    gaussian = bx.Gaussian(bx.priors.Normal(1, 3), sigma=4, arms=10)
    assert_follows(rewards(gaussian, 0), stats.norm(1, 5))
    assert_follows(rewards(gaussian, 9, horizon=2), stats.norm(2, np.sqrt(36 + 32)))
    assert_follows(
        rewards(bx.Bernoulli(bx.priors.Beta(2, 5), arms=3), 0, horizon=10), stats.betabinom(10, 2, 5)
    )


def test_every_measure_of_a_known_sequence_of_pulls(engine):
    problem = bx.Gaussian({"w": 1, "x": 4, "y": 2, "z": 4}, sigma=0)
    played = play(
        problem, Cycle(3), horizon=7, trials=3, checkpoints=[2, 3], engine=engine
    )  # w x, y, w x y w
    assert played.step.values.tolist() == [2, 3, 7]
    assert played.regret.values.tolist() == played.realised_regret.values.tolist() == [3, 5, 13]
    assert played.reward.values.tolist() == [2.5, 2, 2]
    assert played.optimal.values.tolist() == [0.5, 0, 0.25]
    assert played.simple_regret.values.tolist() == [0, 2, 3]
    assert played.pulls.to_series().to_dict() == {"w": 3, "x": 2, "y": 2, "z": 0}
    assert played.final_regret.values.tolist() == [13] * 3
    assert played.total_reward.values.tolist() == [15] * 3


def test_simple_regret_is_that_of_the_best_sample_mean():
    played = play(bx.Gaussian([0, 0.2]), bx.ExploreFirst(25), horizon=50, trials=20_000, checkpoints=1)
    assert_near(played, "simple_regret", 0.2 * stats.norm.cdf(-0.2 * np.sqrt(25 / 2)))


def test_one_arm_has_no_regret():
    assert (play(bx.Bernoulli([0.4]), bx.Thompson(), horizon=50, trials=5).final_regret == 0).all()


def test_a_problem_keeps_its_own_copy_of_the_means():
    means = np.array(MEANS)
    problem = bx.Gaussian(means, 0)
    means[0] = 9
    assert play(problem, Always(0), horizon=1, trials=1).total_reward.item() == pytest.approx(MEANS[0])


def test_tables_give_labelled_arms():
    log = pd.DataFrame({"item": ["b", "a", "b", "a", "b", "b"], "click": [1, 0, 1, 1, 1, 0]})
    summary = pd.DataFrame({"item": ["b", "a", "b"], "clicks": [1, 1, 2], "views": [2, 2, 2]})
    for problem in (
        bx.Empirical.from_table(log, arm="item", reward="click"),
        bx.Bernoulli.from_table(summary, arm="item", successes="clicks", total="views"),
    ):
        played = play(problem, Always(0), horizon=100, trials=1)
        assert played.pulls.to_series().to_dict() == {"a": 100, "b": 0}
        assert played.final_regret.item() == 25


def test_clicks_may_be_true_and_false():
    problem = bx.Empirical({"a": np.array([True, False]), "b": [True, True, False, True]})
    assert play(problem, Always(0), horizon=100, trials=1).final_regret.item() == 25


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bx.Bernoulli([0.1, 1.2]), r"means\[1\] must be a number from 0 to 1, but is 1.2"),
        (lambda: bx.Bernoulli(np.array([0.1, np.nan])), r"means\[1\] must be .* but is nan"),
        (lambda: bx.Bernoulli([0.1, None]), r"means\[1\] must be .* but is None"),
        (lambda: bx.Bernoulli([]), "a number for each arm"),
        (lambda: bx.Bernoulli(0.5), "a number for each arm"),
        (lambda: bx.Bernoulli([[0.1, 0.2]]), "flat list"),
        (lambda: bx.Bernoulli([0.1], arms=2), "arms is 2, but there are 1 means"),
        (lambda: bx.Bernoulli(bx.priors.Beta()), "say how many arms"),
        (lambda: bx.Bernoulli(bx.priors.Beta(), arms=0), "arms must be a whole number from 1"),
        (lambda: bx.Bernoulli(bx.priors.Normal(), arms=2), "means must lie from 0 to 1"),
        (lambda: bx.Bernoulli([0.1, 0.2], labels=["a", "a"]), "'a' comes twice"),
        (lambda: bx.Gaussian([0, np.inf]), r"means\[1\] must be .* but is inf"),
        (lambda: bx.Gaussian([0, 1], sigma=-1), "sigma must be a number from 0 .* but is -1"),
        (lambda: bx.Gaussian([0, 1], sigma=[1, 1, 1]), "one for each of the 2 arms"),
        (lambda: bx.Empirical({"a": [1], "b": []}), "arm 'b' has no list of rewards"),
        (lambda: bx.Empirical({"a": [1, np.nan]}), r"rewards\['a'\]\[1\] must be .* but is nan"),
        (lambda: bx.Empirical("clicks.csv"), "use from_table"),
    ],
)
def test_a_bad_problem_is_refused_with_the_cause(build, message):
    with pytest.raises(bx.InputError, match=message):
        build()
