"""Small studies that between them use every agent, every problem and every kind of trial loop."""

import numpy as np

import bandax as bx
from bandax.study import catalogue
from tests.toys import MEANS, Adversary, Chain, Delayed, QLearner

TEN_ARMS = bx.Bernoulli(np.linspace(0.1, 0.9, 10))
FROM_A_PRIOR = bx.Gaussian(bx.priors.Normal(0, 1), arms=10)
AGENTS = {name: kind(3) if kind is bx.ExploreFirst else kind() for name, kind in catalogue.agents().items()}

OF_TEN_ARMS = {name: (TEN_ARMS, agent) for name, agent in AGENTS.items()} | {
    "Gaussian Thompson": (FROM_A_PRIOR, bx.Thompson()),
    "scheduled Boltzmann": (FROM_A_PRIOR, bx.Boltzmann(bx.schedules.Power(0.5, 0.7), step_size=0.1)),
}
STUDIES = OF_TEN_ARMS | {
    "70 arms": (bx.Bernoulli(bx.priors.Beta(0.5, 2), arms=70), bx.Thompson()),
    "own data, delayed": (Delayed(bx.Empirical([[0.0, 0.3, 1.0], [0.2, 0.9], [0.5], MEANS]), 3, 2), bx.UCB()),
    "adversary": (Adversary(), bx.EpsilonGreedy()),
    "episodes": (Chain(0.2, states=300), QLearner()),
}


def assert_same_bits(dataset, expected):
    assert list(dataset) == list(expected)
    for name in expected:
        bits = [own[name].values.view(np.uint64) for own in (dataset, expected)]
        np.testing.assert_array_equal(*bits, err_msg=name)
