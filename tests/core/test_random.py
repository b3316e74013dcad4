"""Every sampler against scipy, as each engine compiles it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import bandax as bx
from tests.toys import FOUR_SIGMA, assert_follows, assert_share, sample

SIZE = 5  # odd, since draws are made in pairs
WEIGHTS = np.array([0.1, 0.0, 0.6, 0.05, 0.25])
TABLE = stats.rv_discrete(values=(range(5), WEIGHTS))


def each(draw):
    """A sampler of one value, as a sampler of a vector."""
    return lambda key: jax.vmap(draw)(jax.random.split(key, SIZE))


def weighted(*weights):
    return stats.rv_discrete(values=(range(len(weights)), np.divide(weights, sum(weights))))


OWN = {
    "uniform": (lambda key: bx.random.uniform(key, (SIZE,)), stats.uniform()),
    "exponential": (lambda key: bx.random.exponential(key, (SIZE,)), stats.expon()),
    "normal": (lambda key: bx.random.normal(key, (SIZE,)), stats.norm()),
    "one normal": (each(bx.random.normal), stats.norm()),
    "bernoulli": (lambda key: bx.random.bernoulli(key, 0.3, (SIZE,)), weighted(7, 3)),
    "randint": (lambda key: bx.random.randint(key, (SIZE,), -2, 5), stats.randint(-2, 5)),
    "categorical": (each(lambda key: bx.random.categorical(key, jnp.log(WEIGHTS))), TABLE),
    "rows of logits": (lambda key: bx.random.categorical(key, jnp.log(np.tile(WEIGHTS, (SIZE, 1)))), TABLE),
    "any_of": (each(lambda key: bx.random.any_of(key, jnp.array([True, False, True]))), weighted(1, 0, 1)),
    "argmax": (each(lambda key: bx.random.argmax(key, jnp.array([2, 1, 2, 2.0]))), weighted(1, 0, 1, 1)),
    "epsilon_greedy": (
        each(lambda key: bx.random.epsilon_greedy(key, jnp.array([1, 1, 0.0]), 0.3)),
        weighted(45, 45, 10),
    ),
    "boltzmann": (
        each(lambda key: bx.random.boltzmann(key, jnp.array([1, 0, 1, 0.5]), 2.0)),
        weighted(*special.softmax([2, 0, 2, 1])),
    ),
    "at_step": (
        lambda key: jax.vmap(lambda t: bx.random.uniform(bx.random.at_step(key, t << 26)))(jnp.arange(SIZE)),
        stats.uniform(),
    ),
    "Normal prior": (lambda key: bx.priors.Normal(3, 0.5).sample(key, (SIZE,)), stats.norm(3, 0.5)),
    "Uniform prior": (lambda key: bx.priors.Uniform(-1, 3).sample(key, (SIZE,)), stats.uniform(-1, 4)),
    "Beta prior": (lambda key: bx.priors.Beta(2, 5).sample(key, (SIZE,)), stats.beta(2, 5)),
}
JAX = {
    "uniform": (lambda key: jax.random.uniform(key, (SIZE,), minval=-1), stats.uniform(-1, 2)),
    "normal": (lambda key: jax.random.normal(key, (SIZE,)), stats.norm()),
    "bernoulli": (lambda key: jax.random.bernoulli(key, 0.3, (SIZE,)), weighted(7, 3)),
    "randint": (lambda key: jax.random.randint(key, (SIZE,), -2, 5), stats.randint(-2, 5)),
    "categorical": (lambda key: jax.random.categorical(key, jnp.log(WEIGHTS), shape=(SIZE,)), TABLE),
    "exponential": (lambda key: jax.random.exponential(key, (SIZE,)), stats.expon()),
    "gumbel": (lambda key: jax.random.gumbel(key, (SIZE,)), stats.gumbel_r()),
    "laplace": (lambda key: jax.random.laplace(key, (SIZE,)), stats.laplace()),
    "logistic": (lambda key: jax.random.logistic(key, (SIZE,)), stats.logistic()),
    "cauchy": (lambda key: jax.random.cauchy(key, (SIZE,)), stats.cauchy()),
    "truncated_normal": (
        lambda key: jax.random.truncated_normal(key, -1, 2, (SIZE,)),
        stats.truncnorm(-1, 2),
    ),
    "geometric": (lambda key: jax.random.geometric(key, 0.3, (SIZE,)), stats.geom(0.3)),
    "binomial": (lambda key: jax.random.binomial(key, 60, 0.3, (SIZE,)), stats.binom(60, 0.3)),
    "choice": (lambda key: jax.random.choice(key, 5, (SIZE,), p=WEIGHTS), TABLE),
    "permutation": (each(lambda key: jax.random.permutation(key, 4)[1]), stats.randint(0, 4)),
    "split": (each(jax.random.uniform), stats.uniform()),
    "fold_in": (
        lambda key: jax.vmap(lambda i: jax.random.uniform(jax.random.fold_in(key, i)))(jnp.arange(SIZE)),
        stats.uniform(),
    ),
}
FAMILIES = {"bx": OWN, "jax": JAX}


@pytest.fixture(scope="module", params=["fused", "xla"])
def drawn(request):
    return {
        (family, name): draws
        for family, table in FAMILIES.items()
        for name, draws in zip(
            table, sample([f for f, _ in table.values()], engine=request.param), strict=True
        )
    }


@pytest.mark.parametrize(("family", "name"), [(f, name) for f, table in FAMILIES.items() for name in table])
def test_draws_have_their_distribution_and_are_independent(drawn, family, name):
    draws, distribution = drawn[family, name], FAMILIES[family][name][1]
    assert_follows(draws, distribution)
    if hasattr(distribution, "pmf"):
        assert distribution.pmf(np.unique(draws)).all()
    for values in (draws, np.abs(draws - np.median(draws))):  # a pair of normals could share its size alone
        if values.std():
            neighbours = stats.spearmanr(np.hstack([values[1:], values[:-1, :1]]))[
                0
            ]  # and the previous trial
            assert np.abs(neighbours - np.eye(SIZE + 1)).max() < 5 / np.sqrt(len(draws))


def test_the_samplers_of_jax_that_do_not_fuse_still_take_our_keys():
    def poisson(key):
        return jax.random.poisson(jax.random.key(jax.random.bits(key)), 3.0)

    gammas, counts = sample([lambda key: jax.random.gamma(key, 2.5), poisson], engine="auto", trials=5000)
    assert_follows(gammas, stats.gamma(2.5))
    assert_follows(counts, stats.poisson(3))


def gamma(key, a):
    return bx.random.gamma(key, a)


def beta(key, a, b):
    return bx.random.beta(key, a, b)


def test_gamma_is_right_for_tiny_and_huge_shapes(engine):
    shapes = [0.001, 0.01, 0.3, 0.999, 1, 1.5, 7, 300, 3e6, 1e9]
    (draws,) = sample([gamma], shapes, engine=engine, trials=100_000)
    for shape, column in zip(shapes, draws.T, strict=True):
        assert_follows(column, stats.gamma(shape))


def test_beta_is_right_for_tiny_and_huge_shapes(engine):
    pairs = [(0.01, 0.01), (0.5, 0.5), (0.2, 3), (3, 0.7), (1, 1), (2, 5), (1, 1e7), (100, 1e9), (1e7, 3e7)]
    (draws,) = sample([beta], *np.transpose(pairs), engine=engine, trials=100_000)
    for pair, column in zip(pairs, draws.T, strict=True):
        assert_follows(column, stats.beta(*pair))


def test_long_vectors_of_gamma_draws_are_right_in_every_element():
    (draws,) = sample([gamma], np.ones(70), engine="fused")  # a shape of 1 is rejected most often
    assert_follows(draws, stats.expon())
    assert stats.chisquare((draws < 0.1).sum(0)).pvalue > FOUR_SIGMA


def best(key, values):
    return bx.random.argmax(key, values)


@pytest.mark.parametrize("size", [33, 100])
def test_ties_far_apart_in_a_long_vector_are_equally_likely(engine, size):
    tied = [0, 1, 16, 17, 31, size - 1]
    (draws,) = sample([best], np.isin(np.arange(size), tied), engine=engine)
    chosen, counts = np.unique(draws, return_counts=True)
    assert chosen.tolist() == tied
    assert stats.chisquare(counts).pvalue > FOUR_SIGMA


def coin(key, p):
    return bx.random.bernoulli(key, p)


def test_certain_events_always_happen_and_impossible_ones_never(engine):
    (draws,) = sample([coin], [0, 1, 0.999], engine=engine)
    assert draws[:, :2].mean(0).tolist() == [0, 1]
    assert_share(draws[:, 2], 0.999)


def softmax_choice(key, values, inverse_temperature):
    return bx.random.boltzmann(key, values, inverse_temperature)


@pytest.mark.parametrize("inverse_temperature", [1e7, 1e30])
def test_boltzmann_splits_equal_values_evenly_however_cold(engine, inverse_temperature):
    (draws,) = sample([softmax_choice], [0.9, 0.5, 0.9], inverse_temperature, engine=engine)
    assert set(np.unique(draws)) == {0, 2}
    assert_share(draws == 0, 0.5)


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_samplers_take_the_keys_of_jax(make_key):
    assert_follows(bx.random.normal(make_key(0), (200, 100)), stats.norm())
