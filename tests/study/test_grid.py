"""Sweeps: their dimensions and labels, and that each point is the study it stands for."""

from collections.abc import Callable

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import bandax as bx
from tests.toys import MEANS, Always, Stateless, play

PROBLEM = bx.Bernoulli(MEANS)
SHORT = {"horizon": 60, "trials": 20}


def assert_point(swept, at, problem, agent, **settings):
    alone = play(problem, agent, **SHORT | settings).final_regret
    xr.testing.assert_equal(swept.final_regret.sel(at).reset_coords(drop=True), alone)


def test_sweeps_cross_and_are_named_after_their_parameters():
    problem = bx.Gaussian(MEANS, sigma=bx.sweep([1, 3]))
    swept = play(problem, bx.UCB(bx.sweep(np.array([2, 0.5, 1]))), **SHORT)
    assert swept.regret.dims == ("sigma", "c", "step")
    assert swept.regret_quantiles.dims == ("sigma", "c", "quantile", "step")
    assert swept.pulls.dims == ("sigma", "c", "arm")
    assert swept.c.values.tolist() == [2, 0.5, 1]
    for sigma, c in [(1, 0.5), (3, 2), (3, 1)]:
        assert_point(swept, {"sigma": sigma, "c": c}, bx.Gaussian(MEANS, sigma), bx.UCB(c))


def test_sweeps_with_one_name_move_in_step():
    agent = bx.UCB(bx.sweep([0.5, 2], name="size"))
    swept = play(PROBLEM, agent, horizon=bx.sweep([30, 60], name="size"), trials=20)
    assert swept.final_regret.dims == ("size", "trial")
    assert (swept.c.values.tolist(), swept.horizon.values.tolist()) == ([0.5, 2], [30, 60])
    assert_point(swept, {"size": 0.5}, PROBLEM, bx.UCB(0.5), horizon=30)
    assert_point(swept, {"size": 2}, PROBLEM, bx.UCB(2))


def test_a_dict_labels_whole_environments():
    easy, hard = bx.Bernoulli([0.5, 0.5, 0.5, 0.6]), bx.Bernoulli([0.5, 0.5, 0.5, 0.51])
    swept = play(bx.sweep({0.1: easy, 0.01: hard}, name="gap"), bx.UCB(), **SHORT)
    assert swept.gap.values.tolist() == [0.1, 0.01]
    assert_point(swept, {"gap": 0.01}, hard, bx.UCB())


def test_one_mean_can_be_swept():
    swept = play(bx.Bernoulli([0, bx.sweep([0.25, 0.5]), 0, 0]), Always(0), horizon=4, trials=1)
    assert swept.regret.isel(step=-1).to_series().to_dict() == {0.25: 1, 0.5: 2}
    assert "means_1" in swept.dims


def test_a_name_that_the_result_uses_gets_its_owner_in_front():
    swept = play(bx.Gaussian([0, 1], 0), bx.ExploreFirst(bx.sweep([2, 5])), **SHORT)
    assert swept.pulls.sel(arm=0).to_series().to_dict() == {2: 2, 5: 5}
    assert swept.pulls.dims == ("agent_pulls", "arm")


def test_parameters_with_one_name_get_their_owners_in_front():
    def agent(epsilon, step_size):
        return bx.EpsilonGreedy(bx.schedules.Power(epsilon, -1), step_size=bx.schedules.Power(step_size, 0))

    swept = play(PROBLEM, agent(bx.sweep([1, 9]), bx.sweep([0.1, 0.5])), **SHORT)
    assert swept.final_regret.dims == ("epsilon_scale", "step_size_scale", "trial")
    assert_point(swept, {"epsilon_scale": 9, "step_size_scale": 0.1}, PROBLEM, agent(9, 0.1))


def test_each_horizon_is_its_own_run():
    swept = play(PROBLEM, bx.MOSS(), horizon=bx.sweep([60, 1000]), trials=20, checkpoints=2)
    assert swept.step.values.tolist() == [30, 60, 500, 1000]
    assert swept.regret.sel(horizon=60).isnull().values.tolist() == [False, False, True, True]
    assert swept.regret.sel(horizon=60, step=60) != swept.regret.sel(horizon=1000, step=60)
    assert_point(swept, {"horizon": 60}, PROBLEM, bx.MOSS())


def test_problems_with_different_arms_keep_their_own_labels():
    problems = {"old": bx.Bernoulli({"a": 0.1, "b": 0.2}), "new": bx.Bernoulli({"c": 0.3, "a": 0.1})}
    pulls = play(bx.sweep(problems), Always(0), horizon=5, trials=1).pulls
    assert pulls.to_series().dropna().to_dict() == {
        ("old", "a"): 5,
        ("old", "b"): 0,
        ("new", "a"): 0,
        ("new", "c"): 5,
    }


class SumsOnes(Stateless):
    size: int = eqx.field(static=True)

    def act(self, key, state, observation, t):
        return jnp.ones(self.size, int).sum()


def test_a_static_field_can_be_swept():
    swept = play(PROBLEM, SumsOnes(bx.sweep([1, 3])), horizon=5, trials=1)
    assert swept.pulls.idxmax("arm").to_series().to_dict() == {1: 1, 3: 3}


class Reduces(Stateless):
    by: Callable

    def act(self, key, state, observation, t):
        return self.by(jnp.array([1, 2]))


def test_swept_functions_are_labelled_by_name():
    swept = play(PROBLEM, Reduces(bx.sweep([jnp.sum, jnp.min])), horizon=5, trials=1)
    assert swept.pulls.idxmax("arm").to_series().to_dict() == {"sum": 3, "min": 1}


def test_a_flag_can_be_swept():
    swept = play(PROBLEM, bx.UCB(known_horizon=bx.sweep([False, True])), **SHORT)
    assert_point(swept, {"known_horizon": True}, PROBLEM, bx.UCB(known_horizon=True))


def test_agents_of_one_class_are_named_after_their_parameters():
    result = bx.run(PROBLEM, (Always(action) for action in (0, 1)), **SHORT)
    assert list(result) == ["Always(action=0)", "Always(action=1)"]


def test_each_agent_has_only_its_own_dimensions():
    result = bx.run(PROBLEM, [bx.UCB(bx.sweep([1, 2])), bx.Greedy()], **SHORT)
    assert {name: result[name].final_regret.dims for name in result} == {
        "UCB": ("c", "trial"),
        "Greedy": ("trial",),
    }


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (lambda: bx.UCB(bx.sweep([])), "at least one value"),
        (lambda: bx.UCB(bx.sweep(0.5)), "a list or a dict of values"),
        (lambda: bx.UCB(bx.sweep(np.array(0.5))), "a list or a dict of values"),
        (lambda: bx.UCB(bx.sweep([1, 1.0])), "repeats a value"),
        (lambda: bx.UCB(bx.sweep([1, bx.sweep([2])])), "cannot hold sweeps"),
        (lambda: bx.UCB(bx.sweep([1, 2], name="regret")), "cannot be named 'regret'"),
        (lambda: bx.UCB(bx.sweep([1, 2], name="a/b")), "letters, digits and underscores"),
        (lambda: bx.UCB(cc=bx.sweep([1, 2])), "Did you mean 'c'"),
        (lambda: bx.Boltzmann(bx.sweep([1, 2], "x"), initial=bx.sweep([1], "x")), "need as many values"),
        (
            lambda: bx.Boltzmann(bx.sweep(range(1000)), initial=bx.sweep(range(1000))),
            "this one has 1,000,000",
        ),
    ],
)
def test_a_bad_sweep_is_refused_with_the_cause(agent, message):
    with pytest.raises(bx.InputError, match=message):
        play(PROBLEM, agent(), **SHORT)
