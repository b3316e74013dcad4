"""bandax: a batched simulator for exploration.

>>> result = bx.run(bx.Bernoulli([0.1, 0.5, 0.6]), [bx.UCB(), bx.Thompson()], horizon=1000, trials=100)
>>> list(result)
['UCB', 'Thompson']
"""

import importlib.metadata

from bandax.bandits.stochastic.agent import IndexAgent
from bandax.bandits.stochastic.bernoulli import Bernoulli
from bandax.bandits.stochastic.boltzmann import Boltzmann
from bandax.bandits.stochastic.empirical import Empirical
from bandax.bandits.stochastic.explore_first import ExploreFirst
from bandax.bandits.stochastic.gaussian import Gaussian
from bandax.bandits.stochastic.gradient import GradientBandit
from bandax.bandits.stochastic.greedy import EpsilonGreedy, Greedy
from bandax.bandits.stochastic.kl_ucb import KLUCB
from bandax.bandits.stochastic.moss import MOSS
from bandax.bandits.stochastic.statistics import Stats
from bandax.bandits.stochastic.thompson import Thompson
from bandax.bandits.stochastic.ucb import UCB
from bandax.bandits.stochastic.ucb_tuned import UCBTuned
from bandax.bandits.stochastic.uniform import Uniform
from bandax.core import priors, random, schedules
from bandax.core.component import Component
from bandax.core.errors import InputError, SimulationError
from bandax.core.measures import Final, Reading, Total
from bandax.core.protocols import Agent, Environment, Feedback, Learner, Outcome, Spec
from bandax.core.sums import Sum
from bandax.core.sweep import sweep
from bandax.results.result import Result, load
from bandax.study.conformance import check_agent, check_environment
from bandax.study.run import run

__version__ = importlib.metadata.version("bandax")

__all__ = [
    "KLUCB",
    "MOSS",
    "UCB",
    "Agent",
    "Bernoulli",
    "Boltzmann",
    "Component",
    "Empirical",
    "Environment",
    "EpsilonGreedy",
    "ExploreFirst",
    "Feedback",
    "Final",
    "Gaussian",
    "GradientBandit",
    "Greedy",
    "IndexAgent",
    "InputError",
    "Learner",
    "Outcome",
    "Reading",
    "Result",
    "SimulationError",
    "Spec",
    "Stats",
    "Sum",
    "Thompson",
    "Total",
    "UCBTuned",
    "Uniform",
    "__version__",
    "check_agent",
    "check_environment",
    "load",
    "priors",
    "random",
    "run",
    "schedules",
    "sweep",
]
