"""What a user waits for besides simulation, and peak memory. Each figure comes from a fresh process.

    python benchmarks/costs.py

Needs a Unix, for `resource`. Run it while nothing else does.
"""

import subprocess
import sys
import tempfile
import time

BERNOULLI = "bx.Bernoulli([0.1 + 0.8 * i / 9 for i in range(10)])"
GAUSSIAN = "bx.Gaussian(bx.priors.Normal(0, 1), arms=10)"
AGENTS = [
    "Uniform()",
    "Greedy()",
    "ExploreFirst(10)",
    "EpsilonGreedy()",
    "Boltzmann()",
    "UCB()",
    "UCBTuned()",
]
AGENTS += ["KLUCB()", "MOSS()", "Thompson()", "GradientBandit()"]

FIRST_CALL = """
import time, bandax as bx
def seconds():
    start = time.perf_counter()
    bx.run({problem}, bx.{agent}, horizon=1000, trials=256, device="cpu")
    return time.perf_counter() - start
print(f"{{seconds() - seconds():.2f}}")
"""
PEAK_MEMORY = """
import resource, sys, time, bandax as bx
start = time.perf_counter()
bx.run({problem}, bx.UCB(), horizon={horizon}, trials={trials}, device="cpu")
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"{{peak / 1e6:.0f}} MB | {{time.perf_counter() - start:.1f}} s")
"""


def python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, text=True
    ).stdout.strip()


def main():
    print("| Agent | First call less second, Bernoulli (s) | Gaussian from a prior (s) |\n|---|---:|---:|")
    for agent in AGENTS:
        problems = [BERNOULLI] if agent == "UCBTuned()" else [BERNOULLI, GAUSSIAN]
        extra = [python("-c", FIRST_CALL.format(problem=problem, agent=agent)) for problem in problems]
        print(f"| `{agent}` | {' | '.join(extra)} |", flush=True)

    print("\n| Trials | Steps | Peak memory | Time |\n|---:|---:|---:|---:|")
    for trials, horizon in [(10**6, 1000), (1, 10**8), (128, 10**8)]:
        cost = python("-c", PEAK_MEMORY.format(problem=BERNOULLI, horizon=horizon, trials=trials))
        print(f"| {trials:,} | {horizon:,} | {cost} |", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        python("-m", "bandax", "run", "testbed", "--device", "cpu", "--out", folder)
        print(f"\nbandax run testbed: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
