"""The one trial loop serves adversaries, delays and episodes, on both engines."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr
from scipy import stats

import bandax as bx
from bandax.engine.trial import TrialLoop
from tests.toys import MEANS, Adversary, Chain, Cycle, Delayed, Mixed, QLearner, Rightward, assert_near, play


def test_an_adversary_foresees_the_policy_but_not_the_draw(engine):
    policies = {"sure": np.array([0.0, 1.0, 0.0]), "mixed": np.array([0.6, 0.3, 0.1])}
    played = play(Adversary(), Mixed(bx.sweep(policies)), horizon=300, trials=256, engine=engine)
    sure, mixed = played.sel(probabilities="sure"), played.sel(probabilities="mixed")
    assert (sure.final_regret == 300).all()
    assert_near(mixed, "reward", 300 * (1 - 0.6**2 - 0.3**2 - 0.1**2))
    assert_near(mixed, "regret", 300 * (0.6**2 + 0.3**2 + 0.1**2 - 0.1))


def test_an_adversary_that_sees_its_state_defeats_ucb(engine):
    played = play(Adversary(), bx.UCB(), horizon=10_000, trials=32, engine=engine)
    # UCB earns only when it breaks a tie, and the arm it plays least, a third of the time at most, the rest.
    assert played.reward[-1] < 100
    assert (played.final_regret + played.reward[-1]).mean() == pytest.approx(6675, rel=0.01)


def test_a_delay_of_zero_changes_no_bit(engine):
    problem = bx.Empirical([[0.0, 0.3, 1.0], [0.2, 0.9], [0.5], [0.1, 0.6]])
    settings = {"horizon": 200, "trials": 64, "engine": engine}
    agent = bx.Thompson()  # on these rewards its update draws at random too
    delayed, direct = play(Delayed(problem), agent, **settings), play(problem, agent, **settings)
    # XLA may add up the gaps in another order in another program. Only the fused engine fixes the order.
    exact = list(direct) if engine == "fused" else ["pulls", "total_reward", "optimal", "simple_regret"]
    xr.testing.assert_equal(delayed[exact], direct[exact])
    xr.testing.assert_allclose(delayed, direct, rtol=1e-6)


class Echo(bx.Agent):
    """Plays a hash of its feedback so far, and of the order and the steps in which that came."""

    def init(self, key, spec):
        return jnp.int32(0)

    def act(self, key, state, observation, t):
        return state % 4

    def update(self, key, state, feedback, t):
        return (3 * state + feedback.action + feedback.reward.astype(int) + t) % 1009


def test_late_and_batched_feedback_arrives_in_order_and_on_time(engine):
    means, horizon = [0, 1, 1, 0], 60
    problem = Delayed(bx.Bernoulli(means), bx.sweep([0, 1, 7]), bx.sweep([1, 5]))
    played = play(problem, Echo(), horizon=horizon, trials=2, checkpoints="all", engine=engine)
    for delay in (0, 1, 7):
        for batch in (1, 5):
            state, actions, sent = 0, [], 0
            for t in range(1, horizon + 1):
                actions.append(state % 4)
                while t % batch == 0 and sent < t - delay:
                    state, sent = (3 * state + actions[sent] + means[actions[sent]] + t) % 1009, sent + 1
            np.testing.assert_array_equal(
                played.reward.sel(delay=delay, batch=batch), np.take(means, actions)
            )


def q_learning(steps=np.inf, episodes=np.inf, bootstraps_at_the_limit=True):
    """`QLearner` on `Chain` in plain Python: arrivals after each step and each episode, and the values."""
    table, by_step, by_episode = np.ones((5000, 2), np.float32), [0], []
    while len(by_episode) < episodes and len(by_step) <= steps:
        position, step_size = 4998 - len(by_episode) % 9, np.float32([1, 0.5][len(by_episode) % 2])
        for age in range(1, 9):
            action = int(table[position, 1] >= table[position, 0])
            after = position + 2 * action - 1
            stops = after == 4999 or (age == 8 and not bootstraps_at_the_limit)
            target = np.float32(after == 4999) + (0 if stops else table[after].max() / 2)
            table[position, action] += step_size * (target - table[position, action])
            position = after
            by_step.append(by_step[-1] + (after == 4999))
            if after == 4999 or len(by_step) > steps:
                break
        by_episode.append(by_step[-1])
    return by_step[1:], by_episode, table.max(1)[4998:4986:-1]


def test_a_table_is_learnt_over_a_horizon_that_ends_inside_an_episode(engine):
    played = play(Chain(), QLearner(), horizon=203, trials=3, checkpoints="all", engine=engine)
    arrivals, _, values = q_learning(steps=203)
    np.testing.assert_array_equal(played.arrivals, arrivals)
    np.testing.assert_array_equal(played.final_values, [values] * 3)
    assert played.distance.values.tolist() == list(range(1, 13))
    assert not np.array_equal(values, q_learning(steps=203, bootstraps_at_the_limit=False)[2])


def test_a_table_is_learnt_over_a_number_of_episodes(engine):
    played = play(Chain(), QLearner(), episodes=40, trials=3, checkpoints="all", engine=engine)
    steps, arrivals, values = q_learning(episodes=40)
    assert played.arrivals.dims == ("episode",)
    np.testing.assert_array_equal(played.arrivals, arrivals)
    np.testing.assert_array_equal(played.final_values, [values] * 3)
    assert (played.steps_taken == len(steps)).all()


def test_episodes_of_unequal_length_either_terminate_or_are_truncated(engine):
    played = play(Chain(slip=0.3), Rightward(), episodes=18, trials=512, checkpoints=18, engine=engine)
    terminated, truncated, ended = played.final_values.values.T[:3]
    np.testing.assert_array_equal(terminated, played.final_arrivals)
    assert (terminated + truncated == 18).all()  # arriving on the last allowed step is not also a truncation
    assert (ended == 18).all()
    assert_near(played, "arrivals", 2 * stats.binom(8, 0.7).sf(np.arange(9)).sum())
    assert played.length[-1] == 8  # nine states away


def test_checkpoints_inside_episodes_leave_no_trace():
    def outcomes(checkpoints):
        played = play(Chain(slip=0.3), QLearner(), horizon=300, trials=40, checkpoints=checkpoints)
        return played[["final_arrivals", "final_values"]]

    xr.testing.assert_equal(outcomes(1), outcomes("all"))


def test_the_last_steps_below_the_limit_run():
    last, problem = 2**31 - 1, jax.tree.map(jnp.asarray, bx.Bernoulli(MEANS))

    @jax.jit
    def pulls():
        loop = TrialLoop(Cycle(4), problem, jnp.zeros(2, jnp.uint32), jnp.int32(0), jnp.int32(last))
        return loop.read(loop.advance(loop.begin(), last - 6, last, by_episode=False))["pulls"]

    assert pulls().tolist() == np.bincount(np.arange(last - 6, last) % 4).tolist()
