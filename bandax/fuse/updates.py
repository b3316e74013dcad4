"""Primitives that overwrite part of an array. Each rule changes a buffer that holds its first operand."""

from collections.abc import Callable

from jax import lax

from bandax.fuse.builder import Builder, Index, Value
from bandax.fuse.element_rules import apply
from bandax.fuse.memory import Array, Buffer
from bandax.fuse.program import Op
from bandax.fuse.views import locate

UpdateRule = Callable[..., None]  # (builder, op, buffer, mask, *other operands)


def _update_slice(
    b: Builder, op: Op, table: Buffer, mask: Value | None, update: Array, *starts: Array
) -> None:
    shape = op.outputs[0].shape
    corner = [
        b.clamp(start.only(), n - length)
        for start, n, length in zip(starts, shape, update.shape, strict=True)
    ]
    b.each(
        update.shape,
        lambda index: table.store(shape, tuple(map(b.plus, corner, index)), update.at(index), mask),
    )


def _scatter(combine: str | None) -> UpdateRule:
    def rule(b: Builder, op: Op, table: Buffer, mask: Value | None, indices: Array, updates: Array) -> None:
        shape = op.outputs[0].shape

        def write(index: Index) -> None:
            target, inside = locate(b, op.params["dimension_numbers"], index, shape, indices, updates.shape)
            value = updates.at(index)
            if combine:
                value = apply(b, combine, table.load(shape, target), value)
            clips = op.params["mode"] == lax.GatherScatterMode.CLIP
            table.store(shape, target, value, mask if clips else b.both(mask, inside))

        b.each(updates.shape, write)

    return rule


UPDATE_RULES: dict[str, UpdateRule] = {
    "dynamic_update_slice": _update_slice,
    "scatter": _scatter(None),
    **{f"scatter-{combine}": _scatter(combine) for combine in ("add", "sub", "mul", "min", "max")},
}
