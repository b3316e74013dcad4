import jax
import numpy as np
import pytest

import bandax as bx


def test_a_sum_goes_on_growing_by_terms_below_its_rounding():
    start = bx.Sum.of(2.0**25)
    total = jax.lax.fori_loop(0, 1_000_000, lambda _, total: total.plus(0.1), start)
    assert float(total.since(start)) == pytest.approx(1e6 * np.float32(0.1), rel=1e-6)
    assert float(total.plus(0.25).since(total)) == pytest.approx(0.25, rel=1e-5)
