"""Which engine runs, and when it compiles."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import bandax as bx
from tests.toys import MEANS, play


def test_new_numbers_do_not_recompile(engine):
    traces = []

    class Counted(bx.IndexAgent):
        c: float = 1.0

        def index(self, key, stats, t):
            traces.append(t)
            return stats.mean + self.c * jnp.sqrt(jnp.log(t) / stats.pulls)

    first = play(bx.Bernoulli(MEANS), Counted(), horizon=100, trials=10, engine=engine)
    traces.clear()
    compilations = []

    def listen(event, seconds, **details):
        compilations.extend([event] * ("compile" in event))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        agent, problem = Counted(bx.sweep([1, np.float32(3), 0.5])), bx.Bernoulli([1, 0, 0, 0])
        play(problem, agent, horizon=bx.sweep([7, 300]), trials=600, seed=5, checkpoints="all", engine=engine)
        other = play(bx.Bernoulli(MEANS), Counted(3), horizon=100, trials=10, engine=engine)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert traces == compilations == []
    assert other.regret[-1] > first.regret[-1]  # the new value is used


class OwnUCB(bx.IndexAgent):
    c: float = 1.0

    def index(self, key, stats, t):
        return stats.mean + self.c * jnp.sqrt(jnp.log(t) / stats.pulls)


def test_a_users_index_agent_fuses_and_plays_as_the_built_in_one():
    own, built_in = (
        play(bx.Bernoulli(MEANS), kind(0.8), horizon=300, trials=200) for kind in (OwnUCB, bx.UCB)
    )
    assert own.attrs["engine"] == "fused"
    assert (own.final_regret == built_in.final_regret).mean() > 0.95


class CallsBack(bx.IndexAgent):
    def index(self, key, stats, t):
        return jax.pure_callback(np.asarray, stats.mean, stats.mean, vmap_method="expand_dims")


class DrawsGamma(bx.IndexAgent):
    def index(self, key, stats, t):
        return stats.mean * jax.random.gamma(key, stats.pulls) / stats.pulls


def test_auto_falls_back_to_xla_and_says_why():
    result = bx.run(bx.Bernoulli([0, 0, 1, 0]), [CallsBack(), bx.Greedy()], horizon=10, trials=4)
    assert [result[name].attrs["engine"] for name in ("CallsBack", "Greedy")] == ["xla", "fused"]
    assert "pure_callback" in result["CallsBack"].attrs["engine_reason"]
    xr.testing.assert_equal(result["CallsBack"].pulls, result["Greedy"].pulls)


@pytest.mark.parametrize(("agent", "operation"), [(CallsBack(), "pure_callback"), (DrawsGamma(), "gamma")])
def test_asking_for_the_fused_engine_names_what_it_cannot_compile(agent, operation):
    with pytest.raises(bx.InputError, match=f"'agent': the fused engine cannot compile .*{operation}"):
        play(bx.Bernoulli(MEANS), agent, horizon=10, engine="fused")


class BranchesOnANumber(OwnUCB):
    def index(self, key, stats, t):
        return stats.mean if self.c > 1 else -stats.mean


def test_branching_on_a_traced_parameter_gets_advice():
    with pytest.raises(TypeError, match=r"jnp\.where"):
        play(bx.Bernoulli(MEANS), BranchesOnANumber(), horizon=10)


class OneIndex(bx.IndexAgent):
    def index(self, key, stats, t):
        return stats.mean.sum()


def test_an_index_of_the_wrong_shape_is_refused():
    with pytest.raises(bx.InputError, match=r"OneIndex\.index must return a number for each arm"):
        play(bx.Bernoulli(MEANS), OneIndex(), horizon=10)
