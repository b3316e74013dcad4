"""The `xla` engine's kernel: `jit` and `vmap` of the same function that the fused engine compiles."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

LANES = 128  # wider, XLA hands a step's small operations to other threads, which costs more than it saves
BATCH_BYTES = 16 * 2**20


def batch_width(trial_bytes: int) -> int:
    """Set by the program alone, since XLA's rounding can change with the width."""
    return max(1, min(LANES, 1 << (BATCH_BYTES // trial_bytes).bit_length() >> 1))


class XlaKernel:
    """Called like a `CpuKernel`: shared arrays, then per-lane ones of shape (groups, *shape, lanes)."""

    def __init__(self, traced: jax.stages.Traced, shared: int, lanes: int) -> None:
        self.scratch_bytes = 0  # XLA says only once it has compiled
        types = traced.jaxpr.in_avals
        axes = [None] * shared + [-1] * (len(types) - shared)
        self._function = jax.jit(jax.vmap(jaxpr_as_fun(traced.jaxpr), axes, -1))
        self._types = [
            jax.ShapeDtypeStruct(x.shape if axis is None else (*x.shape, lanes), x.dtype)
            for x, axis in zip(types, axes, strict=True)
        ]
        self._compiled: Any = None

    def compile(self) -> None:
        if self._compiled is None:
            with jax.enable_x64(False):
                self._compiled = self._function.lower(*self._types).compile()

    def __call__(self, shared: Sequence[np.ndarray], per_lane: Sequence[np.ndarray]) -> list[np.ndarray]:
        self.compile()
        with jax.enable_x64(False):
            groups = [self._compiled(*shared, *group) for group in zip(*per_lane, strict=True)]
        return [np.stack(parts) for parts in zip(*groups, strict=True)]
