"""Sets of indices as words of bits: one pass over an array, after which members are cheap to find."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def width(size: int) -> int:
    """How many of a set's `size` indices each of its words stands for."""
    words = -(-size // 32)
    return -(-size // words)


def pack(flags: Array) -> Array:
    """The set of indices at which a vector is true."""
    per_word = width(len(flags))
    whole = len(flags) - len(flags) % per_word
    words = _word_of_each(flags[:whole].reshape(-1, per_word))
    # Padding the last word's flags instead would cost a test for every flag.
    return words if whole == len(flags) else jnp.concatenate([words, _word_of_each(flags[None, whole:])])


def _word_of_each(rows: Array) -> Array:
    bits = np.uint32(1) << lax.broadcasted_iota(jnp.uint32, rows.shape, 1)
    return jnp.where(rows, bits, np.uint32(0)).sum(1, jnp.uint32)


def counts(words: Array) -> Array:
    return lax.population_count(words).astype(jnp.int32)


def highest_bit(word: Array) -> Array:
    return 31 - lax.clz(word).astype(jnp.int32)


def only_member(words: Array, size: int) -> Array:
    """The member of a set that has one."""
    members = jnp.arange(len(words)) * width(size) + highest_bit(words)
    return members[0] if len(words) == 1 else jnp.where(words != 0, members, 0).sum()


def member(words: Array, size: int, rank: Array) -> Array:
    """The member that has `rank` smaller ones."""
    passed = jnp.cumsum(counts(words)) <= rank
    row = passed.sum() if len(words) > 1 else 0
    rank -= jnp.where(passed, counts(words), 0).sum()
    word, bit = words[row], jnp.zeros((), jnp.uint32)
    for level in reversed(range((width(size) - 1).bit_length())):  # halve the bits that are left
        half = np.uint32(1 << level)
        lower = counts((word >> bit) & np.uint32((1 << (1 << level)) - 1))
        bit, rank = jnp.where(rank < lower, bit, bit + half), jnp.where(rank < lower, rank, rank - lower)
    return row * width(size) + bit.astype(jnp.int32)
