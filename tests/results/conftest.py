import numpy as np
import pytest
import xarray as xr

import bandax as bx


@pytest.fixture(scope="session")
def result():
    """Two crossed sweeps, one of them the horizon, and labels that other programs would misread."""
    return bx.run(
        bx.Bernoulli({"$a$": 0.1, "=b": 0.6}),
        {"$5 or $6": bx.UCB(bx.sweep([0.1, 1.0, 10.0])), "_x": bx.UCB()},
        horizon=bx.sweep([20, 50]),
        trials=16,
        checkpoints=5,
    )


@pytest.fixture
def foreign_measures():
    """From a problem that is no bandit: its primary measure is final, and it counts episodes."""
    dataset = xr.Dataset(
        {
            "score": ("depth", [3.0, 5.0], {"long_name": "Score", "per_trial": "final_score"}),
            "score_se": ("depth", [1.0, 2.0]),
            "final_score": (("depth", "trial"), [[2.0, 4.0], [3.0, 7.0]]),
            "length": (("depth", "episode"), [[9.0, np.nan], [8.0, 7.0]], {"long_name": "Length"}),
            "length_se": (("depth", "episode"), np.full((2, 2), np.nan)),
        },
        {"depth": [1, 2], "episode": [10, 20], "trial": [0, 1], "step size": ("depth", [0.5, -0.25])},
        {"engine": "xla", "engine_reason": "", "primary": "score"},
    )
    return bx.Result({"=A1": dataset}, {}, {})
