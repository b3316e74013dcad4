"""What kernels have in common on every target: their arguments, and where a group's part of each lies."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bandax.fuse.lowering import Function
from bandax.fuse.memory import element_bytes
from bandax.fuse.program import Block, Var
from bandax.fuse.target import Target


class Kernel:
    """A lowered program. Its first `shared` parameters are the same in every lane.

    The other parameters, and the results, have the layout (groups, *shape, lanes of a group). With
    `in_place` the results overwrite those parameters. Results do not depend on the target.
    """

    def __init__(self, program: Block, shared: int, target: Target, in_place: bool) -> None:
        self.function = Function(program, shared, target, in_place)
        self.target, self.group = target, target.group
        self.scratch_bytes = self.function.memory.scratch_bytes  # for one group
        self.tables: list[Any] = [var.constant for var in self.function.tables]

    def _shape(self, var: Var, groups: int) -> tuple[int, ...]:
        return (groups, *var.shape, self.group) if var in self.function.private else var.shape

    def _outputs(self, inputs: Sequence[Any], groups: int, empty: Callable[..., Any]) -> list[Any]:
        """Room for the results, once the inputs are checked: machine code would trust them blindly."""
        arguments = self.function.arguments
        outputs = [empty(self._shape(var, groups), var.dtype) for var in self.function.outputs]
        for array, var in zip([*inputs, *outputs], arguments, strict=True):
            shape, scattered = (
                self._shape(var, groups),
                isinstance(array, np.ndarray) and not array.flags.c_contiguous,
            )
            if array.shape != shape or array.dtype.char != np.dtype(var.dtype).char or scattered:
                raise TypeError(f"expected contiguous {var.dtype}{shape}, got {array.dtype}{array.shape}")
        return outputs

    def _call(self) -> str:
        """Text that runs `%group` from `%lane` on, given `%scratch` and an `%array` for each argument."""
        lines, pointers, ptr = [], [], self.target.pointer
        for i, var in enumerate(self.function.arguments):
            stride = var.size * self.group * element_bytes(var.kind) if var in self.function.private else 0
            lines.append(f"%offset{i} = mul i64 %group, {stride}")
            lines.append(f"%pointer{i} = getelementptr i8, {ptr} %array{i}, i64 %offset{i}")
            pointers.append(f"{ptr} %pointer{i}, ")
        return "\n".join([*lines, f"call void @program({''.join(pointers)}{ptr} %scratch, i64 %lane)"])
