import math

import jax.numpy as jnp
import pytest

import bandax as bx
from bandax.core.schedules import Exponential, Linear, Logarithmic, Power, rate_at


@pytest.mark.parametrize(
    ("rate", "t", "expected"),
    [
        (0.25, 7, 0.25),
        (Power(5, -1), 1, 5),
        (Power(2, -0.5), 400, 0.1),
        (Linear(1, 0.2, 100), 1, 1),
        (Linear(1, 0.2, 100), 26, 0.8),
        (Linear(1, 0.2, 100), 101, 0.2),
        (Linear(1, 0.2, 100), 2**31 - 1, 0.2),
        (Logarithmic(2, offset=3), 1, 3),
        (Logarithmic(2), 1000, 2 * math.log(1000)),
        (Exponential(3, 0.5), 1, 3),
        (Exponential(3, 0.5), 4, 3 / 8),
        (Exponential(1, 0.9999999), 10**7, math.exp(-1)),
    ],
    ids=str,
)
def test_values(rate, t, expected):
    assert float(rate_at(rate, jnp.int32(t))) == pytest.approx(expected, rel=1e-6)


def test_endless_growth_stays_finite():
    assert jnp.isfinite(rate_at(Exponential(1, 2), jnp.int32(10**6)))


def test_a_bad_parameter_is_named():
    with pytest.raises(bx.InputError, match=r"Exponential: decay must be .* but is 0"):
        Exponential(1, 0)
