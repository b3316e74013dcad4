"""Small agents and environments written against the public protocol, and the comparisons that tests share."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import bandax as bx

MEANS = [0.2, 0.4, 0.5, 0.8]  # most tests use four arms, and so share compiled kernels
FOUR_SIGMA = 6e-5


def play(environment, agent, **settings):
    """One agent's dataset."""
    return bx.run(environment, {"agent": agent}, **settings)["agent"]


def assert_near(dataset, name, expected, expected_se=0.0):
    """A measure's last value is within four combined standard errors of the expected one."""
    last = dataset.isel(step=-1) if "step" in dataset.dims else dataset.isel(episode=-1)
    mean, error = last[name].values, np.hypot(last[f"{name}_se"].values, expected_se)
    assert np.all(np.abs(mean - expected) <= 4 * error), f"{name} is {mean} ± {error}, not {expected}"


def assert_share(flags, probability):
    assert stats.binomtest(int(np.sum(flags)), np.size(flags), probability).pvalue > FOUR_SIGMA


def assert_follows(draws, distribution):
    """A chi-squared test, with bins that reach into both tails and that float32 can tell apart.

    The edge at 1e-30 parts off the draws that underflow, and a discrete distribution's zeros.
    """
    draws = np.ravel(draws)
    low, high = distribution.support()
    assert np.all((draws >= low) & (draws <= high))
    levels = [0.001, 0.01, *np.linspace(0.05, 0.95, 19), 0.99, 0.999]
    edges = np.unique([*distribution.ppf(levels), 1e-30]).astype(np.float32)
    edges = edges.astype(float) + np.abs(np.spacing(edges)) / 2  # where rounding to float32 turns
    below = distribution.cdf(edges)
    usable = (np.abs(edges) > 1e-35) & (edges < high - 1e-4) & (below > 5e-4) & (below < 1 - 5e-4)
    edges, below = edges[usable], below[usable]
    distinct = np.diff(below, prepend=0) > 4e-4
    edges, below = edges[distinct], below[distinct]
    counts = np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1)
    assert len(edges) > 0
    assert stats.chisquare(counts, np.diff([0, *below, 1]) * draws.size).pvalue > FOUR_SIGMA


class Stateless(bx.Agent):
    def init(self, key, spec):
        return ()

    def update(self, key, state, feedback, t):
        return state


class Cycle(Stateless):
    """Plays `first`, `first + stride` and so on, modulo `arms`."""

    arms: int
    first: int = 0
    stride: int = 1

    def act(self, key, state, observation, t):
        return (self.first + (t - 1) * self.stride) % self.arms


class Always(Stateless):
    action: int = 0

    def act(self, key, state, observation, t):
        return self.action


class Mixed(Stateless):
    """Plays each action with a fixed probability."""

    probabilities: Any

    def act(self, key, state, observation, t):
        return bx.random.categorical(key, jnp.log(self.probabilities))


class Sampler(bx.Environment):
    """Reports what each of `draws`, a function of a key and `parameters`, gave at the last step."""

    draws: tuple = eqx.field(static=True)
    parameters: Any = ()

    def spec(self):
        return bx.Spec(1)

    def measures(self):
        return {
            "steps": bx.Total("Steps", primary=True),
            "draw": bx.Final("Draw", dims=("kind", "element"), per_trial="draws"),
        }

    def init(self, key):
        return jnp.zeros(jax.eval_shape(self._draw, key).shape)

    def step(self, key, state, action, t):
        return bx.Outcome(self._draw(key), bx.Feedback(action, 0.0), {"steps": 1.0})

    def read(self, key, state, learner, t):
        return {"draw": state}

    def _draw(self, key):
        keys = jax.random.split(key, len(self.draws))
        rows = [draw(keys[i], *self.parameters) for i, draw in enumerate(self.draws)]
        return jnp.stack([jnp.ravel(row).astype(jnp.float32) for row in rows])


def sample(draws, *parameters, engine, trials=20_000):
    """An array of (trial, element) for each function, as that engine computes it."""
    environment = Sampler(tuple(draws), tuple(np.asarray(x, np.float32) for x in parameters))
    dataset = play(environment, Always(), horizon=1, trials=trials, engine=engine)
    return dataset.draws.transpose("kind", "trial", "element").values


class Adversary(bx.Environment):
    """Each arm pays 1 minus the chance that the learner plays it, which it finds by asking the learner."""

    arms: int = eqx.field(static=True, default=3)
    probes: int = eqx.field(static=True, default=4)

    def spec(self):
        return bx.Spec.bounded(self.arms, 0.0, 1.0)

    def measures(self):
        return {"regret": bx.Reading("Regret", better="lower", primary=True), "reward": bx.Total("Reward")}

    def init(self, key):
        return {"rewards": jnp.zeros(self.arms), "regrets": jnp.zeros(self.arms)}

    def observe(self, key, state, learner, t):
        def probe(counts, key):
            return counts.at[learner.agent.act(key, learner.state, None, t)].add(1), None

        counts, _ = jax.lax.scan(probe, jnp.zeros(self.arms), jax.random.split(key, self.probes))
        return state | {"rewards": 1 - counts / self.probes}, None

    def step(self, key, state, action, t):
        reward = state["rewards"][action]
        state = state | {"regrets": state["regrets"] + state["rewards"] - reward}
        return bx.Outcome(state, bx.Feedback(action, reward), {"reward": reward})

    def read(self, key, state, learner, t):
        return {"regret": state["regrets"].max()}


class Queue(NamedTuple):
    inner: Any
    actions: jax.Array
    rewards: jax.Array
    sent: jax.Array


class Delayed(bx.Environment):
    """A bandit whose feedback is `delay` steps late, and then waits for a step that `batch` divides."""

    inner: bx.Environment
    delay: int = 0
    batch: int = 1
    capacity: int = eqx.field(static=True, default=16)

    def spec(self):
        return self.inner.spec()

    def measures(self):
        return self.inner.measures()

    def init(self, key):
        return Queue(self.inner.init(key), jnp.zeros(self.capacity, int), jnp.zeros(self.capacity), 0)

    def step(self, key, state, action, t):
        outcome, slot = self.inner.step(key, state.inner, action, t), (t - 1) % self.capacity
        actions, rewards = (
            state.actions.at[slot].set(action),
            state.rewards.at[slot].set(outcome.feedback.reward),
        )
        due = jnp.where(t % self.batch == 0, jnp.maximum(t - self.delay - state.sent, 0), 0)
        oldest_first = (state.sent + jnp.arange(self.capacity)) % self.capacity
        return bx.Outcome(
            Queue(outcome.state, actions, rewards, state.sent + due),
            bx.Feedback(actions[oldest_first], rewards[oldest_first]),
            outcome.terms,
            delivered=due,
        )

    def read(self, key, state, learner, t):
        return self.inner.read(key, state.inner, learner, t)


class Walker(NamedTuple):
    position: jax.Array
    episodes: jax.Array  # begun


class Chain(bx.Environment):
    """Action 1 moves right, unless it slips and stays, and action 0 left. The last state pays 1 and ends
    the episode. Episodes start 1, 2, ... `farthest` states from it, in turn."""

    slip: float = 0.0
    farthest: int = 9
    states: int = eqx.field(static=True, default=5000)
    limit: int = eqx.field(static=True, default=8)

    def spec(self):
        return bx.Spec.binary(2, observations=self.states, episode_limit=self.limit)

    def measures(self):
        return {
            "arrivals": bx.Total("Arrivals", better="higher", primary=True),
            "length": bx.Total("Length", per_step=True, per_trial="steps_taken"),
            "values": bx.Final("Estimated value", dims=("distance",), per_trial="final_values"),
        }

    def coordinates(self):
        return {"distance": range(1, 13)}

    def init(self, key):
        return Walker(0, 0)

    def reset(self, key, state):
        return Walker(self.states - 2 - state.episodes % self.farthest, state.episodes + 1)

    def observe(self, key, state, learner, t):
        return state, state.position

    def step(self, key, state, action, t):
        move = jnp.where(action == 1, ~bx.random.bernoulli(key, self.slip), -1)
        position = jnp.maximum(state.position + move, 0)
        arrived = position == self.states - 1
        feedback = bx.Feedback(action, arrived, state.position, position, terminated=arrived)
        return bx.Outcome(state._replace(position=position), feedback, {"arrivals": arrived, "length": 1})

    def read(self, key, state, learner, t):
        nearest = self.states - 2 - jnp.arange(12)
        return {"values": jax.vmap(lambda position: learner.agent.value(learner.state, position))(nearest)}


class QLearner(bx.Agent):
    """Greedy Q-learning from optimistic values, with ties to the right, so it draws nothing at random.

    Its step size is 1 and 1/2 in alternate episodes. Powers of two keep rounding out of the comparison.
    """

    def init(self, key, spec):
        return jnp.ones((spec.observations, spec.actions)), jnp.float32(1)

    def act(self, key, state, observation, t):
        return (state[0][observation, 1] >= state[0][observation, 0]).astype(int)

    def update(self, key, state, feedback, t):
        table, step_size = state
        future = jnp.where(feedback.terminated, 0, table[feedback.next_observation].max())
        error = feedback.reward + future / 2 - table[feedback.observation, feedback.action]
        return table.at[feedback.observation, feedback.action].add(step_size * error), step_size

    def end_episode(self, key, state, t):
        return state[0], 1.5 - state[1]

    def value(self, state, observation):
        return state[0][observation].max()


class Rightward(bx.Agent):
    """Always moves right. Its "values" at distances 1 to 3 count terminations, truncations and episodes."""

    def init(self, key, spec):
        return jnp.zeros(spec.observations)

    def act(self, key, state, observation, t):
        return 1

    def update(self, key, state, feedback, t):
        return state.at[-2].add(feedback.terminated).at[-3].add(feedback.truncated)

    def end_episode(self, key, state, t):
        return state.at[-4].add(1)

    def value(self, state, observation):
        return state[observation]
