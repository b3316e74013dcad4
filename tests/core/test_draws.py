"""The ends of the range of random words, which no affordable sample reaches."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from bandax.core import draws

LAST = 2**32 - 1


def words(*values):
    return jnp.array(np.array(values, np.uint32))


@pytest.mark.parametrize("p", [1e-9, 5e-8, 1e-7, 0.25])
def test_the_share_of_words_that_pass_is_the_probability(p):
    passing = round(p * 2**32)
    assert draws.chance(words(0, passing - 1, passing, LAST), p).tolist() == [True, True, False, False]


def test_no_word_passes_at_zero_and_every_word_at_one():
    assert not draws.chance(words(0, 1, LAST), 0.0).any()
    assert draws.chance(words(0, 1, LAST), 1.0).all()


def test_normal_tails_reach_beyond_six_sigma():
    sine, cosine = draws.normal_pair(words(0, 0, LAST), words(0, 1, 0))
    assert cosine[0] == -cosine[1] > stats.norm.isf(2.0**-32)
    assert np.isfinite([sine, cosine]).all()


def test_integers_stay_below_their_bound():
    assert draws.below(words(0, LAST), 7).tolist() == [0, 6]
