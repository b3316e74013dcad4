import re

import pytest

import bandax as bx
from bandax.study.study_file import find_study, read_study

PROBLEM = 'environment = { kind = "Bernoulli", means = [0.1, 0.6] }\n'
AGENT = '[agents.a]\nkind = "UCB"\n'


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        return read_study(tmp_path / "study.toml")

    return read


def test_a_file_builds_what_python_would(read):
    study = read(
        """\ufeffhorizon = { sweep = [10, 20], name = "n" }
        seed = 3
        environment = { kind = "Bernoulli", means = { kind = "Uniform", high = 0.5 }, arms = 4 }
        agents.even = { kind = "Uniform" }
        [agents."a/b"]
        kind = "EpsilonGreedy"
        epsilon = { kind = "Power", scale = { sweep = { low = 1, high = 5 } }, exponent = -1 }
        """
    )
    decay = bx.schedules.Power(bx.sweep({"low": 1, "high": 5}), -1)
    assert repr(study) == repr(
        {
            "horizon": bx.sweep([10, 20], name="n"),
            "seed": 3,
            "environment": bx.Bernoulli(bx.priors.Uniform(high=0.5), arms=4),
            "agents": {"even": bx.Uniform(), "a/b": bx.EpsilonGreedy(decay)},
        }
    )


def test_whole_environments_sweep_and_numeric_labels_are_numbers(read):
    environment = read(
        """[environment]
        name = "gap"
        sweep."0.5" = { kind = "Bernoulli", means = [0, 0.5] }
        sweep."0.25" = { kind = "Bernoulli", means = { kind = 0, sweep = 0.25 } }
        """
        + AGENT
    )["environment"]
    assert (environment.name, environment.labels) == ("gap", (0.5, 0.25))
    assert environment.values[1].labels.tolist() == ["kind", "sweep"]


def test_tables_lie_beside_the_file_and_sweep(read, tmp_path):
    (tmp_path / "one.csv").write_text("arm,y\na,1\nb,0\n")
    (tmp_path / "two.csv").write_text("arm,y\na,1\nb,1\n")
    problem = 'horizon = 2\ntrials = 2\n[environment]\nkind = "Empirical"\narm = "arm"\nreward = "y"\n'
    single = read(problem + 'table = "one.csv"\n' + AGENT)["environment"]
    assert [own.tolist() for own in single.rewards] == [[1], [0]]
    table = bx.run(**read(problem + 'table = { sweep = ["one.csv", "two.csv"] }\n' + AGENT)).summary()
    assert table[["table", "regret"]].values.tolist() == [["one.csv", 1], ["two.csv", 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizon = ", "is not valid TOML"),
        (AGENT, "needs an [environment]"),
        (PROBLEM, "needs a table for each agent"),
        ("trails = 5\n" + PROBLEM + AGENT, "unknown key 'trails'. Did you mean 'trials'?"),
        ("horizon = { swep = [1] }\n" + PROBLEM + AGENT, "Did you mean 'sweep'?"),
        (PROBLEM + AGENT + "horizon = 5", "'horizon', which belongs at the top"),
        (PROBLEM + AGENT + "cc = 1", "agents.a has the unknown key 'cc'. Did you mean 'c'?"),
        (PROBLEM + AGENT + "c = nan", "agents.a: UCB: c must be a number"),
        (PROBLEM + AGENT + "c = { swep = [1] }", "Did you mean 'sweep' for 'swep'?"),
        (PROBLEM + AGENT + 'c = { sweep = [1], nme = "x" }', "Did you mean 'name'?"),
        (PROBLEM + AGENT + "c = { sweep = [] }", "agents.a.c: A sweep needs at least one value"),
        (PROBLEM + AGENT + 'c = { kind = "Powr" }', "Did you mean 'Power'?"),
        (PROBLEM + '[agents.a]\nkind = "Thomson"', "Did you mean 'Thompson'?"),
        (PROBLEM + '[agents.a]\nkind = "run"', "there is no kind 'run'"),
        (PROBLEM + '[agents.a]\nknd = "UCB"', "Did you mean 'kind' for 'knd'?"),
        (PROBLEM + '[agents]\na = "UCB"', "agents.a must be a table"),
        (PROBLEM.replace("0.6", "1.2") + AGENT, "means[1] must be a number from 0 to 1, but is 1.2"),
        (PROBLEM.replace("means", "tabel") + AGENT, "Did you mean 'table'?"),
        (PROBLEM.replace("means", "table") + AGENT, "must be the path of a file"),
        (PROBLEM.replace("means", "successes") + AGENT, "needs a file too"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(bx.InputError, match=re.escape(message)):
        read(text)


def test_the_testbed_is_the_books():
    study = read_study(find_study("testbed"))
    assert (study["trials"], study["horizon"]) == (2000, 1000)
    assert repr(study["environment"]) == repr(bx.Gaussian(bx.priors.Normal(0, 1), arms=10))
    assert study["agents"]["UCB"].arguments["c"].values == tuple(2.0**i for i in range(-4, 3))
    with pytest.raises(bx.InputError, match="Did you mean 'testbed'"):
        find_study("tesbed")
