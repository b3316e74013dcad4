"""The random generator: Threefry-2x32 at 13 rounds (Salmon, Moraes, Dror and Shaw, 2011).

A key is three words: two of cipher key, and a step. The cipher's counter is (step, draw), so the
key for any step of a stream costs nothing to make, and no two draws of a trial share a counter.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import define_prng_impl
from jax.typing import ArrayLike

ROUNDS = 13
KEY_WORDS = 3
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24)
# Draws from here up make new keys, and those below make random bits.
_FIRST_SPLIT, _FOLD_IN = np.uint32(2**31), np.uint32(2**32 - 1)


def as_word(x: ArrayLike) -> Array:
    return jnp.asarray(x).astype(jnp.uint32)


@jax.jit
def encrypt(key0: Array, key1: Array, x: Array, y: Array) -> tuple[Array, Array]:
    """Two random words from two words of key and two of counter."""
    schedule = (key0, key1, key0 ^ key1 ^ np.uint32(0x1BD11BDA))
    x, y = lax.add(x, key0), lax.add(y, key1)
    for i in range(ROUNDS):
        left, right = np.uint32(_ROTATIONS[i % 8]), np.uint32(32 - _ROTATIONS[i % 8])
        x = lax.add(x, y)
        y = lax.bitwise_xor(lax.bitwise_or(lax.shift_left(y, left), lax.shift_right_logical(y, right)), x)
        if i % 4 == 3:
            n = i // 4 + 1
            x, y = lax.add(x, schedule[n % 3]), lax.add(y, lax.add(schedule[(n + 1) % 3], np.uint32(n)))
    return x, y


def _words(data: Array, draw: ArrayLike) -> tuple[Array, Array]:
    return encrypt(data[0], data[1], data[2], as_word(draw))


def interleave(pair: tuple[Array, Array], shape: tuple[int, ...]) -> Array:
    """An array filled from two vectors in turn, so that both halves of each block are used."""
    return jnp.stack(pair, -1).reshape(-1)[: math.prod(shape)].reshape(shape)


def random_bits(data: Array, bit_width: int, shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    x, y = _words(data, lax.iota(jnp.uint32, size if bit_width == 64 else (size + 1) // 2))
    if bit_width == 64:
        return (x.astype(jnp.uint64) << 32 | y).reshape(shape)
    return interleave((x, y), shape).astype(f"uint{bit_width}")


def split(data: Array, shape: tuple[int, ...]) -> Array:
    x, y = _words(data, _FIRST_SPLIT + lax.iota(jnp.uint32, math.prod(shape)).reshape(shape))
    return jnp.stack([x, y, jnp.zeros_like(x)], -1)


def fold_in(data: Array, number: ArrayLike) -> Array:
    return jnp.stack([*_words(data, _FOLD_IN), as_word(number)])


def _seed(seed: Array) -> Array:
    zero = np.uint32(0)
    return jnp.stack([*encrypt(zero, zero, as_word(seed), zero), zero])


_IMPLEMENTATION = define_prng_impl(
    key_shape=(KEY_WORDS,),
    seed=_seed,
    split=split,
    random_bits=random_bits,
    fold_in=fold_in,
    name="bandax",
    tag="bx",
)


def wrap(data: ArrayLike) -> Array:
    """Raw words as a key that `jax.random` takes."""
    return jax.random.wrap_key_data(data, impl=_IMPLEMENTATION)  # type: ignore[arg-type]


KEY_TYPE = jax.eval_shape(wrap, jax.ShapeDtypeStruct((KEY_WORDS,), np.uint32)).dtype


def _own_data(key: Array) -> Array:
    """The words of a key. One of JAX's own kinds of key seeds one of ours."""
    return (
        jax.random.key_data(key) if key.dtype == KEY_TYPE else jax.random.bits(key, (KEY_WORDS,), jnp.uint32)
    )


def stream(seed: Array, trial: Array, purpose: int) -> Array:
    """The key of one use of randomness in one trial. Hashed, since neighbouring raw keys are related."""
    return wrap(jnp.stack([*encrypt(seed[0], seed[1], as_word(trial), np.uint32(purpose)), np.uint32(0)]))


def at_step(key: Array, step: ArrayLike) -> Array:
    """The key that stands at `step` in the same stream as `key`. Each step's draws are independent."""
    data = _own_data(key)
    return wrap(jnp.stack([data[0], data[1], as_word(step)]))


def words(key: Array, draw: ArrayLike = 0) -> tuple[Array, Array]:
    """Two random words for each number in `draw`. The same key and number give the same words."""
    return _words(_own_data(key), draw)
