import csv
import json

import numpy as np
import pytest

import bandax as bx


def test_it_is_a_read_only_mapping(result):
    assert list(result) == ["$5 or $6", "_x"]
    assert "y" not in result
    assert "'_x' (horizon: 2, step: 9, trial: 16)" in repr(result)
    with pytest.raises(KeyError, match="Did you mean '_x'"):
        result["x"]
    with pytest.raises(TypeError):
        result["y"] = result["_x"]


def test_the_study_is_plain_data():
    study = {"rewards": np.fromiter([np.array([1.0]), np.array([2.0, 3.0])], object), "c": np.array(2)}
    assert json.dumps(bx.Result({}, study, {}).study) == '{"rewards": [[1.0], [2.0, 3.0]], "c": 2}'


def test_the_summary_reads_each_point_at_its_own_horizon(result):
    table = result.summary()
    assert list(table.columns[:5]) == ["agent", "c", "horizon", "regret", "regret_se"]
    assert table.horizon.tolist() == [20, 50] * 4
    assert table.c.isna().tolist() == [False] * 6 + [True] * 2
    regrets = np.concatenate([own.final_regret.values.reshape(-1, 16) for own in result.values()])
    rewards = np.concatenate([own.total_reward.values.reshape(-1, 16) for own in result.values()])
    np.testing.assert_allclose(table.regret, regrets.mean(1), rtol=1e-6)
    np.testing.assert_allclose(table.regret_se, regrets.std(1, ddof=1) / 4, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(table.total_reward, rewards.mean(1))
    assert table.optimal[0] == result["$5 or $6"].optimal.sel(c=0.1, horizon=20, step=20)


def test_the_summary_knows_no_measure_by_name(foreign_measures):
    assert foreign_measures.summary().to_dict("list") == {
        "agent": ["=A1", "=A1"],
        "depth": [1, 2],
        "step size": [0.5, -0.25],
        "score": [3, 5],
        "score_se": [1, 2],
        "length": [9, 7],
    }


def test_one_trial_has_no_standard_error():
    table = bx.run(bx.Bernoulli([0.25, 0.75]), bx.UCB(), horizon=2, trials=1).summary()
    assert table.regret.item() == 0.5
    assert np.isnan(table.regret_se.item())


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(foreign_measures, tmp_path):
    foreign_measures.save_summary(tmp_path / "summary.csv")
    rows = list(csv.reader((tmp_path / "summary.csv").read_text().splitlines()))
    assert rows[2] == ["'=A1", "2", "-0.25", "5.0", "2.0", "7.0"]


def test_select(result):
    chosen = result.select(c=[10, 0.1], horizon=50).summary()
    assert chosen.regret.tolist() == result.summary().regret[[5, 1, 7]].tolist()
    assert list(result.select("_x")) == ["_x"]
    with pytest.raises(bx.InputError, match="not run at c=2"):
        result.select(c=2)
    with pytest.raises(bx.InputError, match="Did you mean 'horizon'"):
        result.select(horizn=50)
