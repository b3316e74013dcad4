"""The `xla` engine's kernel: `jit` and `vmap` of the same function that the fused engine compiles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun
from jax.sharding import make_single_device_sharding


class XlaQueue(NamedTuple):
    device: Any

    def put(self, array: Any) -> jax.Array:
        return jax.device_put(array, self.device)


class XlaKernel:
    """Runs where its first argument lies. One group's arrays stay there; several groups' go by the host."""

    scratch_bytes = 0  # XLA says only once it has compiled

    def __init__(self, traced: jax.stages.Traced, shared: int, lanes: int, devices: Sequence[Any]) -> None:
        avals = traced.jaxpr.in_avals
        batched = jax.vmap(jaxpr_as_fun(traced.jaxpr), [None] * shared + [-1] * (len(avals) - shared), -1)

        def one_group(*arrays: jax.Array) -> list[jax.Array]:
            return [result[None] for result in batched(*arrays[:shared], *(x[0] for x in arrays[shared:]))]

        self.function = jax.jit(one_group, keep_unused=True)
        self._types = [
            (x.shape if i < shared else (1, *x.shape, lanes), x.dtype) for i, x in enumerate(avals)
        ]
        self._compiled: dict[Any, Any] = dict.fromkeys(devices)

    def argument_types(self, sharding: Any = None) -> list[jax.ShapeDtypeStruct]:
        return [jax.ShapeDtypeStruct(shape, dtype, sharding=sharding) for shape, dtype in self._types]

    def compile(self) -> None:
        for device, compiled in self._compiled.items():
            if compiled is None:
                with jax.enable_x64(False):
                    types = self.argument_types(make_single_device_sharding(device))
                    self._compiled[device] = self.function.lower(*types).compile()

    def __call__(self, shared: Sequence[Any], per_lane: Sequence[Any]) -> list[Any]:
        self.compile()
        compiled = self._compiled[shared[0].device]
        with jax.enable_x64(False):
            if len(per_lane[0]) == 1:
                return jax.block_until_ready(compiled(*shared, *per_lane))
            groups = zip(*(np.asarray(x)[:, None] for x in per_lane), strict=True)
            results = [compiled(*shared, *group) for group in groups]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]
