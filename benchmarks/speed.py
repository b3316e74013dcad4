"""Times `bx.run` on the CPU beside the three rivals, in one run, for the tables of docs/benchmarks.md.

    python benchmarks/speed.py [--arms 10 2 100 1000] [--algorithms ucb thompson ...]

Run it while nothing else does. All of it takes about fifteen minutes on two cores.
"""

import argparse
import statistics
import time

import jax
import jax.numpy as jnp
from rivals import ALGORITHMS, BETA, EPSILON, RIVALS, means_of

import bandax as bx

TRIALS, HORIZON = 4096, 10_000
ROUNDS = 5
SECONDS_A_CALL = 0.4  # sizes grow fourfold until a call takes longer than this
# Enough to fill every thread, or to vectorise over.
FEWEST_TRIALS = {"numba": 8, "numpy": 256, "jax": 256, "fused": 128}


class UsersUCB(bx.IndexAgent):
    c: float = 2**0.5

    def index(self, key, stats, t):
        return stats.mean + self.c * jnp.sqrt(jnp.log(t) / stats.pulls)


AGENTS = {
    "ucb": bx.UCB(),
    "epsilon_greedy": bx.EpsilonGreedy(EPSILON),
    "boltzmann": bx.Boltzmann(BETA),
    "thompson": bx.Thompson(),
    "kl_ucb": bx.KLUCB(),
}


def bandax(agent, engine, device="cpu"):
    def prepare(algorithm, arms, trials, horizon):
        def simulate():
            problem = bx.Bernoulli(means_of(arms))
            result = bx.run(
                problem,
                {"a": agent},
                horizon=horizon,
                trials=trials,
                engine=engine,
                device=device,
                progress=False,
            )
            return float(result["a"].regret[-1])

        return simulate

    return prepare


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def affordable_size(prepare, algorithm, arms, fewest_trials):
    """The full study; or as many whole trials as take a few seconds; or, for the slowest, short trials.

    Short trials flatter a rival, whose opening round of one pull an arm costs little.
    """
    trials, horizon = fewest_trials, 20
    while (trials, horizon) != (TRIALS, HORIZON):
        simulate = prepare(algorithm, arms, trials, horizon)
        simulate()
        if seconds(simulate) > SECONDS_A_CALL:
            break
        trials, horizon = (
            (trials, min(4 * horizon, HORIZON)) if horizon < HORIZON else (min(4 * trials, TRIALS), horizon)
        )
    return trials, horizon


def compare(algorithm, arms):
    """Each contender's median rate in million steps a second. They take turns, so drift hits all alike."""
    contenders = {"fused": bandax(AGENTS[algorithm], "fused"), **RIVALS}
    if arms == 10:
        contenders["xla"] = bandax(AGENTS[algorithm], "xla")
        if algorithm == "ucb":
            contenders["user"] = bandax(UsersUCB(), "fused")
    runs, regrets = {}, {}
    for name, prepare in contenders.items():
        trials, horizon = affordable_size(prepare, algorithm, arms, FEWEST_TRIALS.get(name, 512))
        horizon = horizon if name in RIVALS else HORIZON
        simulate = prepare(algorithm, arms, trials, horizon)
        regret = simulate()  # the first call compiles, and is not counted
        regrets[name] = f"{regret:.4g}" if horizon == HORIZON else "cut short"
        runs[name] = simulate, trials * horizon
    rates = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, (simulate, steps) in runs.items():
            rates[name].append(steps / seconds(simulate) / 1e6)
    return {name: statistics.median(own) for name, own in rates.items()}, regrets


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, nargs="+", default=[10, 2, 100, 1000])
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=ALGORITHMS)
    options = parser.parse_args()
    print("| Arms | Agent | bandax | Numba | NumPy | JAX | Over the fastest | Regret: bandax, Numba |")
    print("|---:|---|---:|---:|---:|---:|---:|---|")
    notes = []
    for arms in options.arms:
        for algorithm in options.algorithms:
            rate, regret = compare(algorithm, arms)
            ratio = rate["fused"] / max(rate[name] for name in RIVALS)
            rates = " | ".join(f"{rate[name]:.3g}" for name in ("fused", "numba", "numpy", "jax"))
            regrets = f"{regret['fused']}, {regret['numba']}"
            print(f"| {arms} | {algorithm} | {rates} | **{ratio:.1f}x** | {regrets} |", flush=True)
            if "xla" in rate:
                notes.append(
                    f"xla engine, {algorithm}: {rate['xla']:.3g}, {rate['xla'] / rate['jax']:.1f}x plain JAX"
                )
            if "user" in rate:
                notes.append(
                    f"Own UCB1: {rate['user']:.3g}, {rate['fused'] / rate['user']:.2f}x the built-in's time"
                )
    print("", *notes, sep="\n")


if __name__ == "__main__":
    with jax.default_device("cpu"):
        main()
