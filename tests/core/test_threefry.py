import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from bandax.core import threefry
from tests.toys import FOUR_SIGMA

SEED = np.zeros(2, np.uint32)


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [
        ((0, 0), (0, 0), (0x9D1C5EC6, 0x8BD50731)),
        ((0xFFFFFFFF,) * 2, (0xFFFFFFFF,) * 2, (0xFD36D048, 0x2D17272C)),
        ((0x13198A2E, 0x03707344), (0x243F6A88, 0x85A308D3), (0xBA3E4725, 0xF27D669E)),
    ],
)
def test_the_known_answers_of_random123(key, counter, expected):
    assert tuple(map(int, threefry.encrypt(*np.array([*key, *counter], np.uint32)))) == expected


def test_neighbouring_trials_differ_in_every_bit_half_the_time():
    trials = 2**17
    first = jax.jit(jax.vmap(lambda trial: threefry.words(threefry.stream(SEED, trial, 0))[0]))
    words = np.asarray(first(jnp.arange(trials)))
    flips = np.unpackbits((words[::2] ^ words[1::2]).view(np.uint8)).reshape(-1, 32).sum(0)
    assert stats.chi2(32).sf(((flips - trials / 4) ** 2 / (trials / 8)).sum()) > FOUR_SIGMA


def test_no_two_steps_or_draws_share_their_words():
    key, steps = threefry.stream(SEED, 0, 0), jnp.array([0, 1, 2, 2**24, 2**26, 2**26 + 1, 2**31 - 1])
    blocks = jax.vmap(lambda t: jnp.stack(threefry.words(threefry.at_step(key, t), jnp.arange(200)), 1))(
        steps
    )
    assert len(np.unique(blocks.reshape(-1, 2), axis=0)) == len(steps) * 200


def test_a_key_its_splits_and_its_folds_all_differ():
    key = threefry.stream(SEED, 0, 0)
    keys = [key, *jax.random.split(key, 3), *(jax.random.fold_in(key, i) for i in range(3))]
    assert len(np.unique([jax.random.bits(each, (4,)) for each in keys])) == 4 * len(keys)
