"""Views, updates, folds and the expansions built on them, on short arrays and on long ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from bandax.core import threefry
from tests.fuse.harness import EDGES, assert_like_vmap, samples

# Short axes are unrolled and indexed by selects. Long ones take loops, gathers and scatters.
SHAPES = pytest.mark.parametrize("shape", [(3, 4), (5, 37)])
KINDS = pytest.mark.parametrize("kind", "fib")


def wild_indices(shape, seed):
    rng = np.random.default_rng(seed)
    near, far = (
        rng.integers(-45, 45, (40, *shape)) // rng.choice([1, 9], (40, *shape)),
        rng.choice(EDGES["i"], (40, *shape)),
    )
    return np.where(rng.random(near.shape) < 0.8, near, far).astype(np.int32)


@SHAPES
@KINDS
def test_views(shape, kind):
    def function(x):
        zero = jnp.zeros((), x.dtype)
        return (
            (x.T, x[::-1, 1::2], x.reshape(-1), x.T.reshape(shape), x[None, :, None], x[:0], jnp.diag(x)),
            (jnp.concatenate([x, x[:0], x[:1]]), jnp.stack([x, x[::-1]], 1), jnp.split(x, [1, 3], 1)),
            (jnp.tile(x, (2, 2)), jnp.roll(x, 2, 1), jnp.repeat(x, 2, 0), jnp.unstack(x), jnp.tril(x)),
            (lax.pad(x, zero, [(1, 2, 1), (-1, 1, 0)]), lax.reshape(x, (x.size,), (1, 0))),
        )

    assert_like_vmap(function, samples(kind, shape))


@SHAPES
@KINDS
def test_reads_at_any_index(shape, kind):
    def function(table, x, i, j, many):
        def reads(y):
            rows = jnp.take_along_axis(y, jnp.broadcast_to(many, (shape[0], 3)), 1)
            modes = [y.at[i, many].get(mode=mode) for mode in ("fill", "clip")]
            plain = y[i], y[i, j], y[:, j], y[1, j], y[many], y[many, many], y[0][i.astype(jnp.uint32)]
            return plain, modes, rows, lax.dynamic_slice(y, (i, j), (2, 3))

        return reads(x), reads(table)

    indices = wild_indices((), 1), wild_indices((), 2), wild_indices((3,), 3)
    assert_like_vmap(function, samples(kind, shape), *indices, shared=[samples(kind, shape, 4)[0]])


@pytest.mark.parametrize("extra", [-1, 0, 1])
def test_a_counter_is_checked_as_soon_as_it_can_leave_the_range(extra):
    def function(x):
        counter = lax.iota(jnp.int32, len(x) + extra)
        reads = [x.at[counter].get(mode=mode, wrap_negative_indices=False) for mode in ("fill", "clip")]
        written = x.at[counter].add(counter, wrap_negative_indices=False)
        shifted = x[0] << lax.iota(jnp.int32, 32 + extra)
        return reads, written, shifted, lax.pad(x[::-1], 7, [(extra, -extra, 0)])

    assert_like_vmap(function, samples("i", (40,)))


@pytest.mark.parametrize("mask_registers", [False, True])
@pytest.mark.parametrize("length", [3, 40])
def test_logic_with_and_without_mask_registers(length, mask_registers):
    def function(flag, x, y):
        def turn(i, carry):
            seen, flags = carry
            return seen ^ (x[i] & flag) | y[i], (flags.at[x.sum() % length].set(seen) | x) ^ y

        looped = lax.fori_loop(0, y.sum(), turn, (flag, y))
        return looped, (x & y).any(), (x | ~y).all(), jnp.where(x ^ flag, jnp.nan, y).max(), x & False

    arguments = samples("b", (length,), 1), samples("b", (length,), 2)
    assert_like_vmap(function, *arguments, shared=[np.True_], mask_registers=mask_registers)


@SHAPES
@KINDS
def test_writes_at_any_index(shape, kind):
    def function(table, x, i, j, many):
        value = x[0, 0]
        written = [
            x.at[i].set(x[0]),
            x.at[i, j].set(value),
            x.at[:, j].set(x[:, 1]),
            table.at[i, j].set(value),
        ]
        written += [x.at[i, j].set(value, mode="clip"), lax.dynamic_update_slice(x, x[1:, :2], (i, j))]
        if kind != "b":
            at = x.at[many, many[::-1]]
            written += [at.add(value), at.subtract(value), at.min(value), at.max(value), at.multiply(2)]
            written += [jax.vmap(lambda row, k: row.at[k].add(1))(x[:3], many), jnp.bincount(many, length=5)]
        return written, x

    indices = wild_indices((), 1), wild_indices((), 2), wild_indices((3,), 3)
    assert_like_vmap(function, samples(kind, shape), *indices, shared=[samples(kind, shape, 4)[0]])


@SHAPES
@pytest.mark.parametrize("kind", "fiub")
def test_folds(shape, kind):
    def function(x):
        folds = [jnp.sum, jnp.max, jnp.min, jnp.argmax, jnp.argmin, jnp.any, jnp.all]
        results = [fold(x, axis) for fold in folds for axis in (0, 1, None)] + [x[:0].sum(), x[:, :4].prod(1)]
        if kind != "b":
            running = (lax.cumsum, lax.cummax, lax.cummin)
            results += [fold(x, axis, reverse=bool(axis)) for fold in running for axis in (0, 1)]
            results += [
                lax.cumprod(x, 0),
                lax.reduce((x, x), (x.dtype.type(0),) * 2, lambda a, b: (a[0] + b[0], a[1] + b[1]), (1,)),
            ]
        if kind != "f":
            results += [fold(x, (0,)) for fold in (lax.reduce_xor, lax.reduce_and, lax.reduce_or)]
        return results

    assert_like_vmap(function, samples(kind, shape))


@pytest.mark.parametrize("length", [1, 3, 40])
def test_extremes_and_order_with_nan_and_infinity(length):
    x = np.random.default_rng(0).choice(EDGES["f"], (300, length))
    x[:3] = np.array([[-np.inf], [np.inf], [np.nan]])
    x[100:] = np.nan_to_num(x[100:])

    def function(x):
        extremes = x.max(), x.min(), x.argmax(), x.argmin(), lax.cummax(x), jnp.nanmax(x)
        return extremes, jnp.sort(x), jnp.argsort(x), jnp.searchsorted(jnp.sort(x), x[0])

    assert_like_vmap(function, x)


@SHAPES
def test_sorting(shape):
    def function(x, y):
        return jnp.sort(x, 0), jnp.lexsort((x[0], y[0])), lax.top_k(x, 2), lax.top_k(y, 3), jnp.median(x[0])

    assert_like_vmap(function, samples("f", shape), samples("i", shape, 1))


@SHAPES
def test_products(shape):
    def function(table, x):
        batched = jnp.einsum("bi,bj->jbi", x, x[:, :2]), jnp.einsum("bi,bi->b", x, table)
        return x @ table.T, x[0] @ x[1], table @ x[0], jnp.outer(x[0], x[1]), jnp.tensordot(x, table), batched

    assert_like_vmap(function, samples("f", shape), shared=[samples("f", shape, 1)[0]])


@pytest.mark.parametrize("size", [3, 8])
def test_linear_algebra(size):
    def function(x, b):
        positive = x @ x.T + 10 * jnp.eye(size)
        factor = jnp.linalg.cholesky(positive)
        solves = [
            lax.linalg.triangular_solve(positive, x, left_side=left, lower=lower, transpose_a=transposed)
            for left, lower, transposed in [(True, True, False), (False, True, False), (True, False, True)]
        ]
        needs_pivots = positive[::-1]
        by_lu = (
            jnp.linalg.solve(needs_pivots, b),
            jnp.linalg.inv(needs_pivots),
            jnp.linalg.slogdet(needs_pivots),
        )
        return (
            factor,
            solves,
            by_lu,
            jax.scipy.linalg.cho_solve((factor, True), b),
            jnp.linalg.cholesky(-positive),
        )

    rng = np.random.default_rng(0)
    x, b = rng.normal(size=(20, size, size)), rng.normal(size=(20, size))
    assert_like_vmap(function, x.astype(np.float32), b.astype(np.float32), rtol=1e-4, atol=1e-5)


def test_gradients_of_a_small_network():
    def loss(weights, x, label):
        hidden = jax.nn.relu(jnp.tanh(weights @ x))
        return -jax.nn.log_softmax(jax.checkpoint(jnp.sin)(weights.T @ hidden))[label]

    rng = np.random.default_rng(0)
    weights, x = rng.normal(size=(20, 6, 4)).astype(np.float32), rng.normal(size=(20, 4)).astype(np.float32)
    assert_like_vmap(
        jax.value_and_grad(loss), weights, x, samples("i", (), count=20) % 4, rtol=1e-4, atol=1e-5
    )


def test_jax_random_draws_what_it_does_under_xla():
    def function(words, i):
        random, keys = jax.random, jax.random.split(threefry.wrap(words), 12)
        logits = jnp.arange(4.0)
        return (
            (
                random.bits(keys[0], (3, 13)),
                random.key_data(random.fold_in(keys[i], i)),
                random.uniform(keys[1], (5,)),
            ),
            (
                random.normal(keys[2], (40,)),
                random.bernoulli(keys[3], 0.3),
                random.randint(keys[4], (3,), -2, 9),
            ),
            (
                random.categorical(keys[5], logits),
                random.choice(keys[6], 4, p=logits / 6),
                random.permutation(keys[7], 6),
            ),
            (random.exponential(keys[8]), random.laplace(keys[9]), random.truncated_normal(keys[10], -1, 2)),
            (jax.vmap(random.gumbel)(keys), lax.scan(lambda _, key: (None, random.uniform(key)), None, keys)),
        )

    words = np.random.default_rng(0).integers(0, 2**32, (40, 3), np.uint32)
    assert_like_vmap(function, words, samples("i", ()), rtol=1e-5, atol=1e-6)
