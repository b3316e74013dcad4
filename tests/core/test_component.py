"""Parameters are checked against their annotations, when the object is made."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

import bandax as bx


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bx.EpsilonGreedy(1.2), "epsilon must be a number from 0 to 1 or a schedule, but is 1.2"),
        (lambda: bx.EpsilonGreedy(epsilom=0.1), "no parameter 'epsilom'. Did you mean 'epsilon'"),
        (lambda: bx.UCB(np.nan), "UCB: c must be .* but is nan"),
        (lambda: bx.UCB(np.inf), "UCB: c must be .* but is inf"),
        (lambda: bx.UCB("2"), "c must be a number .* but is '2'"),
        (lambda: bx.UCB(True), "c must be a number .* but is True"),
        (lambda: bx.UCB([1, 2]), r"c must be a number .* but is \[1, 2\]"),
        (lambda: bx.UCB(known_horizon=1), "known_horizon must be True or False, but is 1"),
        (lambda: bx.UCB(1, True, 3), "UCB: too many positional arguments"),
        (lambda: bx.ExploreFirst(), "ExploreFirst: missing .* 'pulls'"),
        (lambda: bx.ExploreFirst(2.5), "pulls must be a whole number from 1 .* but is 2.5"),
        (lambda: bx.ExploreFirst(np.inf), "pulls must be a whole number from 1 .* but is inf"),
        (lambda: bx.Greedy(step_size=0), "step_size must be a number above 0 and at most 1"),
        (lambda: bx.Greedy(initial=10**400), "initial must be a number"),
        (lambda: bx.Thompson(bx.priors.Uniform()), "prior must be a Beta prior or a Normal prior or None"),
        (lambda: bx.Thompson(bx.priors.Beta(), sigma=1), "sigma is for a normal posterior"),
        (lambda: bx.priors.Beta(0, 1), "Beta: a must be .* but is 0"),
        (lambda: bx.priors.Uniform(2, 1), "low must be at most high"),
    ],
)
def test_a_bad_parameter_is_refused_with_its_name_and_value(build, message):
    with pytest.raises(bx.InputError, match=message):
        build()


@pytest.mark.parametrize("two", [2, 2.0, np.float32(2), np.int64(2), np.array(2.0), jnp.array(2.0)], ids=repr)
def test_any_kind_of_number_becomes_the_annotated_one(two):
    assert repr(bx.UCB(two)) == "UCB(c=2.0, known_horizon=False)"
    assert repr(bx.ExploreFirst(two)) == "ExploreFirst(pulls=2, commit=True)"


def test_the_first_positional_argument_is_the_subclass_s_own():
    agent = bx.EpsilonGreedy(0.3)
    assert (agent.epsilon, agent.initial, agent.step_size) == (0.3, None, None)


def test_components_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        bx.UCB().c = 3


def test_a_new_default_without_an_annotation_is_refused():
    class Cautious(bx.EpsilonGreedy):
        epsilon = 0.01

    with pytest.raises(bx.InputError, match=r"`epsilon: float = 0\.01`"):
        Cautious()


def test_a_number_that_float32_would_lose_is_refused():
    class Confident(bx.UCB):
        delta: float = 0.1

    with pytest.raises(bx.InputError, match="delta must fit in a float32"):
        Confident(delta=1e-50)
