"""Each agent against its equation, written again in float64 NumPy with no code in common."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, special

import bandax as bx
from tests.toys import MEANS, assert_near, play

HORIZON, TRIALS = 150, 6000
STEPS = [3, 10, 40, HORIZON]
SIGMA = 0.7
ROWS = [[2.0, 2.5, 6.0], [3.0, 3.5, 4.0], [4.0, 4.0, 4.5], [3.0, 5.0, 6.0]]  # bounded, from 2 to 6

BERNOULLI = bx.Bernoulli(MEANS), MEANS, lambda rng, arm: rng.random(len(arm)) < np.take(MEANS, arm)
GAUSSIAN = bx.Gaussian(MEANS, SIGMA), MEANS, lambda rng, arm: rng.normal(np.take(MEANS, arm), SIGMA)
BOUNDED = (
    bx.Empirical(ROWS),
    np.mean(ROWS, 1),
    lambda rng, arm: np.array(ROWS)[arm, rng.integers(0, 3, len(arm))],
)


def simulate(problem, score, *, opens=True, initial=0.0, step_size=None, learn=None):
    """Regret at `STEPS` in each trial, of an agent that plays the highest `score`."""
    (_, means, pull), rng, trial = problem, np.random.default_rng(0), np.arange(TRIALS)
    n, total, squares, extra = np.zeros((4, TRIALS, len(means)))
    seen = SimpleNamespace(rng=rng, n=n, total=total, extra=extra, q=np.full(n.shape, float(initial)))
    regrets = []
    for seen.t in range(1, HORIZON + 1):
        with np.errstate(all="ignore"):
            seen.variance = squares / n - (total / n) ** 2
            scores = -n if opens and seen.t <= len(means) else score(seen)
        arm = np.argmax((scores == scores.max(1, keepdims=True)) * rng.random(n.shape), 1)
        reward, at = pull(rng, arm) * 1.0, (trial, arm)
        if learn:
            learn(seen, at, reward)
        n[at], total[at], squares[at] = n[at] + 1, total[at] + reward, squares[at] + reward**2
        if step_size is None or (opens and seen.t <= len(means)):
            seen.q[at] = total[at] / n[at]
        else:
            seen.q[at] += step_size(seen.t) * (reward - seen.q[at])
        if seen.t in STEPS:
            regrets.append(n @ (max(means) - np.array(means)))
    return regrets


def greedy(s):
    return s.q


def epsilon_greedy(epsilon):
    return lambda s: s.q * (s.rng.random((TRIALS, 1)) >= epsilon(s.t))


def boltzmann(beta):
    return lambda s: beta(s.t) * s.q + s.rng.gumbel(size=s.q.shape)


def moss(sigma):
    return lambda s: s.q + np.sqrt(4 * sigma**2 / s.n * np.log(np.maximum(1, HORIZON / (4 * s.n))))


def tuned(low, span):
    def score(s):
        bound = np.minimum(1 / 4, s.variance / span**2 + np.sqrt(2 * np.log(s.t) / s.n))
        return (s.q - low) / span + np.sqrt(np.log(s.t) / s.n * bound)

    return score


def divergence(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def kl_ucb(c, low=0, span=1):
    def score(s):
        # Few pairs of mean and count occur, so each is solved once.
        pairs, places = np.unique((s.q - low) / span + 1j * s.n, return_inverse=True)
        p, budget = pairs.real, (np.log(s.t) + c * np.log(np.log(s.t))) / pairs.imag
        q = p.copy()
        for halving in range(1, 30):
            higher = q + (1 - p) / 2**halving
            q = np.where(divergence(p, higher) <= budget, higher, q)
        return q[places].reshape(s.q.shape)

    return score


def normal_thompson(mean, precision, sigma):
    def score(s):
        posterior = precision + s.n / sigma**2
        return s.rng.normal((mean * precision + s.total / sigma**2) / posterior, posterior**-0.5)

    return score


def coin_flips(s, at, reward):
    s.extra[at] += s.rng.random(TRIALS) < (reward - 2) / 4


def gradient(step_size, baseline):
    def learn(s, at, reward):
        earlier = reward if s.t == 1 else s.total.sum(1) / (s.t - 1)
        change = step_size * (reward - earlier * baseline)
        s.extra -= change[:, None] * special.softmax(s.extra, 1)
        s.extra[at] += change

    return {"score": lambda s: s.extra + s.rng.gumbel(size=s.q.shape), "learn": learn, "opens": False}


CASES = [
    (BERNOULLI, bx.Uniform(), {"score": lambda s: 0 * s.q, "opens": False}),
    (BERNOULLI, bx.Greedy(), {"score": greedy}),
    (
        GAUSSIAN,
        bx.Greedy(initial=3, step_size=0.1),
        {"score": greedy, "opens": False, "initial": 3, "step_size": lambda t: 0.1},
    ),
    (BERNOULLI, bx.EpsilonGreedy(0.2), {"score": epsilon_greedy(lambda t: 0.2)}),
    (
        GAUSSIAN,
        bx.EpsilonGreedy(bx.schedules.Power(8, -1), step_size=bx.schedules.Linear(0.9, 0.1, 100)),
        {"score": epsilon_greedy(lambda t: 8 / t), "step_size": lambda t: np.interp(t, [1, 101], [0.9, 0.1])},
    ),
    (BERNOULLI, bx.Boltzmann(4), {"score": boltzmann(lambda t: 4)}),
    (GAUSSIAN, bx.Boltzmann(bx.schedules.Logarithmic(1.5)), {"score": boltzmann(lambda t: 1.5 * np.log(t))}),
    (BERNOULLI, bx.ExploreFirst(3, commit=False), {"score": lambda s: -s.n if s.t <= 12 else s.q}),
    (BERNOULLI, bx.UCB(0.7), {"score": lambda s: s.q + 0.7 * np.sqrt(np.log(s.t) / s.n)}),
    (BERNOULLI, bx.UCB(1, known_horizon=True), {"score": lambda s: s.q + np.sqrt(np.log(HORIZON) / s.n)}),
    (BOUNDED, bx.UCBTuned(), {"score": tuned(2, 4)}),
    (BERNOULLI, bx.MOSS(), {"score": moss(0.5)}),
    (GAUSSIAN, bx.MOSS(), {"score": moss(SIGMA)}),
    (BERNOULLI, bx.KLUCB(3), {"score": kl_ucb(3)}),
    (BOUNDED, bx.KLUCB(), {"score": kl_ucb(0, 2, 4)}),
    (GAUSSIAN, bx.KLUCB(), {"score": lambda s: s.q + SIGMA * np.sqrt(2 * np.log(s.t) / s.n)}),
    (
        BERNOULLI,
        bx.Thompson(bx.priors.Beta(0.3, 4)),
        {"score": lambda s: s.rng.beta(0.3 + s.total, 4 + s.n - s.total), "opens": False},
    ),
    (
        BOUNDED,
        bx.Thompson(),
        {"score": lambda s: s.rng.beta(1 + s.extra, 1 + s.n - s.extra), "opens": False, "learn": coin_flips},
    ),
    (GAUSSIAN, bx.Thompson(), {"score": normal_thompson(0, 0, SIGMA)}),
    (
        GAUSSIAN,
        bx.Thompson(bx.priors.Normal(1, 0.5), sigma=1.5),
        {"score": normal_thompson(1, 4, 1.5), "opens": False},
    ),
    (BOUNDED, bx.GradientBandit(0.2), gradient(0.2, baseline=True)),
    (BOUNDED, bx.GradientBandit(0.2, baseline=False), gradient(0.2, baseline=False)),
]


@pytest.mark.parametrize(
    ("problem", "agent", "equation"), CASES, ids=[f"{a}-{type(p[0]).__name__}" for p, a, _ in CASES]
)
def test_regret_matches_the_equation(problem, agent, equation):
    played = play(problem[0], agent, horizon=HORIZON, trials=10_000, checkpoints=STEPS, engine="fused")
    for step, regrets in zip(STEPS, simulate(problem, **equation), strict=True):
        assert_near(played.sel(step=[step]), "regret", regrets.mean(), regrets.std() / np.sqrt(TRIALS))


def test_exploring_picks_among_all_arms():
    played = play(bx.Bernoulli([0, 0, 1, 0]), bx.EpsilonGreedy(0.2), horizon=1004, trials=1000)
    assert_near(played, "pulls", 1 + np.array([50, 50, 850, 50]))


def test_the_opening_round_is_in_random_order():
    played = play(bx.Bernoulli(MEANS), bx.UCB(), horizon=bx.sweep([1, 4]), trials=4000)
    assert_near(played.sel(horizon=1), "pulls", 0.25)
    assert (played.pulls.sel(horizon=4) == 1).all()


def test_ties_break_afresh_at_each_step_wherever_the_best_arm_is():
    # Greedy's means stay tied at 0 until the paying arm pays, and then it never leaves that arm.
    problems = bx.sweep({"first": [0.01, 0, 0, 0], "last": [0, 0, 0, 0.01]})
    played = play(bx.Bernoulli(problems), bx.Greedy(), horizon=1004, trials=4000)
    wrong_pulls = 3 + 0.99 * 0.75 * np.sum((1 - 0.01 / 4) ** np.arange(1000))
    assert_near(played, "regret", 0.01 * wrong_pulls)


def stats_of(successes, pulls):
    pulls, successes = np.float64(pulls), np.float64(successes)
    mean, shortfall = np.float32(successes / pulls), np.float32((pulls - successes) / pulls)
    known = {
        "mean": mean,
        "pulls": np.float32(pulls),
        "shortfall": shortfall,
        "spec": bx.Spec.binary(len(mean)),
    }
    return bx.Stats(
        **dict.fromkeys(bx.Stats._fields)
        | known
        | {"width": np.float32(pulls**-0.5), "variance": mean * shortfall}
    )


@pytest.mark.parametrize("pulls", [1, 10, 1000, 10**5, 10**7, 10**9])
def test_the_kl_index_solves_its_equation(pulls):
    successes, t = (
        np.unique(np.round(np.array([0, 1e-7, 1e-3, 0.1, 0.5, 0.9, 0.999, 1]) * pulls)),
        2.0 * pulls,
    )
    index = bx.KLUCB().index(None, stats_of(successes, [pulls] * len(successes)), np.float32(t))
    for p, found in zip(successes / pulls, index, strict=True):
        excess = lambda q, p=p: pulls * divergence(p, q) - np.log(t)  # noqa: E731
        root = 1 if p == 1 else optimize.brentq(excess, p, 1 - 1e-15, xtol=1e-20, rtol=1e-12)
        assert float(found) == pytest.approx(root, rel=1e-6)


@pytest.mark.parametrize("agent", [bx.UCBTuned(), bx.Thompson(bx.priors.Beta())], ids=repr)
def test_an_agent_that_needs_bounded_rewards_refuses_others(agent):
    with pytest.raises(bx.InputError, match=r"'agent' cannot play Gaussian: .* needs bounded rewards"):
        play(bx.Gaussian(MEANS), agent, horizon=10)


def test_ucb_tuned_narrows_with_the_variance_once_an_arm_has_many_pulls():
    # Below about 32 ln t pulls the cap of 1/4 binds, so short trials never see the variance.
    means, budget = np.array([0.01, 0.1, 0.5]), np.log(1e6) / 1e5
    index = bx.UCBTuned().index(None, stats_of(means * 1e5, [1e5] * 3), np.float32(1e6))
    bounds = [0.0099 + np.sqrt(2 * budget), 0.09 + np.sqrt(2 * budget), 1 / 4]
    np.testing.assert_allclose(index, means + np.sqrt(budget * np.array(bounds)), rtol=1e-6)
